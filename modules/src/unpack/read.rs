//! Going through an archive's members, as streams.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use brine_proto::Value;
use tar::EntryType;

use super::{Kind, MEMBERS_MAX, Member};
use crate::disk::{Access, Account, Doing, Mode};
use crate::{FromValue, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tar,
    Zip,
}

impl FromValue for Format {
    fn from_value(value: Value) -> Result<Self> {
        match String::from_value(value)?.to_lowercase().as_str() {
            "tar" => Ok(Self::Tar),
            "zip" => Ok(Self::Zip),
            _ => bail!("expected tar or zip"),
        }
    }
}

type Visitor<'a> = &'a mut dyn FnMut(Member, &mut dyn Read) -> Result<()>;

pub struct Archive<'a> {
    pub path: &'a Path,
    pub format: Format,
    password: Option<&'a str>,
}

impl<'a> Archive<'a> {
    /// Without a `format`, the file's first bytes decide.
    pub fn open(path: &'a Path, format: Option<Format>, password: Option<&'a str>) -> Result<Self> {
        let is_zip = reader(path)?.fill_buf()?.starts_with(b"PK\x03\x04");
        let format = format.unwrap_or(if is_zip { Format::Zip } else { Format::Tar });
        ensure!(
            password.is_none() || format == Format::Zip,
            "The 'password' argument is only supported for zip archives"
        );
        Ok(Self { path, format, password })
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        self.visit(&mut |member, _| {
            ensure!(members.len() < MEMBERS_MAX, "it has more than {MEMBERS_MAX} members");
            members.push(member);
            Ok(())
        })
        .context("Failed to list the archive")?;
        Ok(members)
    }

    /// Passes each member to `visitor`, with its contents.
    pub fn visit(&self, visitor: Visitor) -> Result<()> {
        match self.format {
            Format::Tar => self.visit_tar(visitor),
            Format::Zip => self.visit_zip(visitor),
        }
    }

    fn visit_tar(&self, visitor: Visitor) -> Result<()> {
        let mut archive = tar::Archive::new(decompressed(reader(self.path)?)?);
        let mut owners = Owners::default();
        for entry in archive.entries()? {
            let mut entry =
                entry.context("it is damaged, or is no tar archive, plain or in gzip, bzip2, xz or zstd")?;
            let header = entry.header();
            let target =
                || Ok::<_, anyhow::Error>(entry.link_name()?.context("a link has no target")?.into_owned());
            let device = || {
                Ok::<_, anyhow::Error>(libc::makedev(
                    header.device_major()?.unwrap_or(0),
                    header.device_minor()?.unwrap_or(0),
                ))
            };
            let kind = match header.entry_type() {
                EntryType::XGlobalHeader => continue,
                EntryType::Directory => Kind::Folder,
                EntryType::Symlink => Kind::Symlink(target()?),
                EntryType::Link => Kind::Hardlink(target()?),
                EntryType::Fifo => Kind::Node(libc::S_IFIFO, 0),
                EntryType::Char => Kind::Node(libc::S_IFCHR, device()?),
                EntryType::Block => Kind::Node(libc::S_IFBLK, device()?),
                _ if entry.path_bytes().ends_with(b"/") => Kind::Folder,
                _ => Kind::File,
            };
            let (access, mtime) = (owners.access(header)?, header.mtime().ok().map(u64::cast_signed));
            visitor(Member { name: entry.path()?.into(), kind, access, mtime }, &mut entry)?;
        }
        // The compression's checksum comes after the last member.
        std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).context("it is damaged")?;
        Ok(())
    }

    fn visit_zip(&self, visitor: Visitor) -> Result<()> {
        let mut archive = zip::ZipArchive::new(reader(self.path)?)?;
        for index in 0..archive.len() {
            let mut file = match self.password {
                Some(password) => archive.by_index_decrypt(index, password.as_bytes())?,
                None => archive.by_index(index)?,
            };
            let name = PathBuf::from(&*file.name()?);
            let kind = if file.is_symlink() {
                let mut target = String::new();
                file.by_ref().take(libc::PATH_MAX as u64).read_to_string(&mut target)?;
                Kind::Symlink(target.into())
            } else if file.is_dir() {
                Kind::Folder
            } else {
                Kind::File
            };
            let mode = file.unix_mode().map(|mode| Mode(mode & 0o7777)).filter(|mode| mode.0 != 0);
            visitor(
                Member { name, kind, access: Access::default().with_mode(mode), mtime: None },
                &mut file,
            )?;
        }
        Ok(())
    }
}

fn reader(path: &Path) -> Result<BufReader<File>> {
    Ok(BufReader::with_capacity(64 << 10, File::open(path).doing("read", path)?))
}

fn decompressed(mut file: BufReader<File>) -> Result<Box<dyn Read>> {
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(ruzstd::decoding::StreamingDecoder::new(file)?),
        _ => Box::new(file),
    })
}

/// The local accounts for the owners that a tar archive records, each looked up once.
#[derive(Default)]
struct Owners(HashMap<[(String, u64); 2], [Account; 2]>);

impl Owners {
    /// As with `tar`, only root keeps the owner, and a name counts before a number.
    fn access(&mut self, header: &tar::Header) -> Result<Access> {
        let mode = header.mode().ok().map(|mode| Mode(mode & 0o7777));
        if !nix::unistd::geteuid().is_root() {
            return Ok(Access::default().with_mode(mode));
        }
        let recorded = [(header.username(), header.uid()), (header.groupname(), header.gid())]
            .map(|(name, id)| (name.ok().flatten().unwrap_or_default().to_owned(), id.unwrap_or(0)));
        if !self.0.contains_key(&recorded) {
            let find = |(name, id): &(String, u64), look_up: fn(&Value) -> Result<Account>| {
                let named = look_up(&name.into())?;
                if named.id.is_some() { Ok(named) } else { look_up(&(*id).into()) }
            };
            self.0.insert(
                recorded.clone(),
                [find(&recorded[0], Account::user)?, find(&recorded[1], Account::group)?],
            );
        }
        let [user, group] = self.0[&recorded].clone().map(Some);
        Ok(Access { user, group, mode })
    }
}
