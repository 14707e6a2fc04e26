//! OpenSSH's files of keys.

pub mod authorized;
pub mod known;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nix::unistd::User;

use super::{read_table, tool, write_table};
use crate::disk::{self, Access, Draft, Mode, Owner};
use crate::process::which;
use crate::source::checksum::Algorithm;
use crate::{Result, accounts};

/// A key's hash, as pairs of digits with colons between them. `None` if it is not a key.
pub fn fingerprint(key: &str, algorithm: Algorithm) -> Option<String> {
    let digest = algorithm.of_reader(&BASE64_STANDARD.decode(key).ok()?[..]).ok()?;
    Some(Vec::from_iter((0..digest.len()).step_by(2).map(|at| &digest[at..at + 2])).join(":"))
}

/// The full name of a type of key.
pub fn key_type(given: &str) -> Result<&str> {
    Ok(match given {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        full if is_key_type(full) => full,
        other => anyhow::bail!("Incorrect encryption key type '{other}'."),
    })
}

fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
        && !word.contains(char::is_whitespace)
}

/// A file of keys, a user's or the machine's.
pub struct KeyFile {
    pub text: String,
    path: PathBuf,
    user: Option<String>,
    /// `None` also for a user whom an earlier state of a dry run may be going to add.
    account: Option<User>,
}

impl KeyFile {
    /// A relative `config` is under the user's home. As for sshd, `%u` is the user and `%h` the home.
    pub fn open(user: Option<&str>, config: &str) -> Result<Self> {
        ensure!(
            user.is_some() || config.starts_with('/'),
            "If not specifying a \"user\", specify an absolute \"config\"."
        );
        let account = user.map(accounts::user).transpose()?.flatten();
        let home = account.as_ref().map(|account| account.dir.clone()).unwrap_or_default();
        let expanded = config
            .split("%%")
            .map(|part| part.replace("%u", user.unwrap_or_default()).replace("%h", &disk::path::text(&home)));
        let path = home.join(Vec::from_iter(expanded).join("%"));
        let mut file = Self { text: String::new(), path, user: user.map(Into::into), account };
        if file.user.is_none() || file.account.is_some() {
            refuse_foreign_links(&file.path)?;
            file.text = read_table(&file.path)?;
        }
        Ok(file)
    }

    pub fn save(&self) -> Result<()> {
        if let Some(user) = &self.user {
            let home = &self.account.as_ref().with_context(|| format!("User '{user}' does not exist"))?.dir;
            ensure!(
                home.is_dir() || !self.path.starts_with(home),
                "the home of {user}, {}, does not exist",
                home.display()
            );
        }
        if self.path.exists() {
            return write_table(&self.path, &self.text);
        }
        let owner = self.account.as_ref().map(|user| Owner {
            user: Some(user.uid.as_raw().into()),
            group: Some(user.gid.as_raw().into()),
        });
        let access = |private, public| match &owner {
            Some(owner) => owner.with_mode(Some(Mode(private))),
            None => Ok(Access::default().with_mode(Some(Mode(public)))),
        };
        let folder = disk::parent(&self.path);
        // A folder outside the home may be for other users' keys too.
        let is_own = self.account.as_ref().is_some_and(|user| folder.starts_with(&user.dir));
        disk::make_dirs(folder, &if is_own { access(0o700, 0o755)? } else { Access::default() })?;
        Draft::filled(&disk::follow(&self.path)?, &access(0o600, 0o644)?, self.text.as_bytes())?.commit()?;
        // Under SELinux, sshd reads the files only with their proper label.
        if which("restorecon").is_some() {
            tool("restorecon")?.arg(folder).arg(&self.path).run()?;
        }
        Ok(())
    }
}

/// A user could otherwise make root edit any file, by putting a link to it in place of their keys.
fn refuse_foreign_links(path: &Path) -> Result<()> {
    for place in path.ancestors() {
        let Some(link) = disk::inspect(place)?.filter(|found| found.is_symlink() && found.uid() != 0) else {
            continue;
        };
        let target = disk::follow(place)?;
        let nearest = target.ancestors().find_map(|place| place.metadata().ok());
        ensure!(
            nearest.is_some_and(|found| found.uid() == link.uid()),
            "{} is a link to {}, which the link's owner does not own",
            place.display(),
            target.display()
        );
    }
    Ok(())
}
