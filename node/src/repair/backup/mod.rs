//! Backups. The master streams one, and the command checks it, encrypts it and writes it to a file.

pub mod archive;
mod export;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use age::scrypt;
use anyhow::{Context, Result, anyhow, bail, ensure};
use brine_proto::disk;
use brine_proto::wire::Inventory;
use tempfile::NamedTempFile;

use archive::{Contents, Discard};
pub use export::{header, stream};

const AGE_MAGIC: &[u8] = b"age-encryption.org/";
/// As the `age` program has them. They are fixed, so that a slow machine reads what a fast one wrote.
const WORK_FACTOR: u8 = 18;
const WORK_FACTOR_MAX: u8 = 22;

/// Writes a backup to `path`, which is replaced only once the whole of it has been verified and synced.
pub fn save_backup(backup: &mut dyn Read, path: &Path, passphrase: Option<String>) -> Result<Inventory> {
    let save = || {
        ensure!(path.metadata().ok().is_none_or(|found| found.is_file()), "it is not a regular file");
        let path = std::path::absolute(path)?;
        let folder = path.parent().context("it has no folder")?;
        let mut file = NamedTempFile::new_in(folder)?;
        let contents = match passphrase {
            None => archive::read(Tee(backup, &mut file), &mut Discard)?,
            Some(passphrase) => copy_encrypted(backup, &mut file, passphrase)?,
        };
        file.as_file().sync_all()?;
        file.persist(&path)?;
        disk::sync_dir(folder)?;
        Ok(contents.inventory())
    };
    save().with_context(|| format!("cannot write the backup to {}", path.display()))
}

fn copy_encrypted(backup: &mut dyn Read, file: impl Write, passphrase: String) -> Result<Contents> {
    let mut recipient = scrypt::Recipient::new(passphrase.into());
    recipient.set_work_factor(WORK_FACTOR);
    let mut output = age::Encryptor::with_recipients([&recipient as _].into_iter())?.wrap_output(file)?;
    let contents = archive::read(Tee(backup, &mut output), &mut Discard)?;
    output.finish()?;
    Ok(contents)
}

pub fn verify_backup(file: File, passphrase: Option<String>) -> Result<Inventory> {
    Ok(archive::read(open(file, passphrase)?, &mut Discard)?.inventory())
}

/// The archive in a backup's file.
pub fn open(file: File, passphrase: Option<String>) -> Result<Box<dyn Read>> {
    let mut input = BufReader::new(file);
    let passphrase = match (input.fill_buf()?.starts_with(AGE_MAGIC), passphrase) {
        (false, None) => return Ok(Box::new(input)),
        (false, Some(_)) => bail!("it is not encrypted; leave out --passphrase-file"),
        (true, None) => bail!("it is encrypted; give its passphrase with --passphrase-file"),
        (true, Some(passphrase)) => passphrase,
    };
    let mut identity = scrypt::Identity::new(passphrase.into());
    identity.set_max_work_factor(WORK_FACTOR_MAX);
    let decrypted =
        age::Decryptor::new_buffered(input).and_then(|sealed| sealed.decrypt([&identity as _].into_iter()));
    Ok(Box::new(decrypted.map_err(|error| anyhow!("the passphrase is wrong, or it is damaged ({error})"))?))
}

/// Writes down what is read through it.
struct Tee<R, W>(R, W);

impl<R: Read, W: Write> Read for Tee<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.write_all(&buffer[..length])?;
        Ok(length)
    }
}
