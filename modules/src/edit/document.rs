//! A text file as it is read for an edit, and as it is written back.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use brine_proto::Value;

use super::encoding::BYTE_ORDER_MARK;
use super::{Encoding, Unencodable, diff};
use crate::disk::{self, Access, Doing};
use crate::{FromValue, Result};

/// The largest file that is edited, rendered or returned whole, since that takes memory.
const WHOLE_FILE_MAX: u64 = 256 << 20;

pub fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let found = path.metadata().doing("read", path)?;
    // Opening a pipe would wait for a writer.
    ensure!(found.is_file(), "{} is not a regular file", path.display());
    let mut bytes = Vec::with_capacity(found.len().min(WHOLE_FILE_MAX) as usize);
    if found.len() <= WHOLE_FILE_MAX {
        File::open(path)
            .and_then(|file| file.take(WHOLE_FILE_MAX + 1).read_to_end(&mut bytes))
            .doing("read", path)?;
    }
    ensure!(
        found.len().max(bytes.len() as u64) <= WHOLE_FILE_MAX,
        "{} is larger than the {} MiB that Brine reads at once",
        path.display(),
        WHOLE_FILE_MAX >> 20
    );
    Ok(bytes)
}

pub struct Document {
    /// The contents without a byte order mark, and with LF if every line ends in CRLF.
    pub text: String,
    path: PathBuf,
    exists: bool,
    encoding: Encoding,
    marked: bool,
    crlf: bool,
}

impl Document {
    pub fn open(path: &Path, encoding: Option<Encoding>) -> Result<Self> {
        ensure!(path.exists(), "{}: file not found", path.display());
        Self::open_or_new(path, encoding)
    }

    /// A missing file reads as an empty one.
    pub fn open_or_new(path: &Path, encoding: Option<Encoding>) -> Result<Self> {
        let exists = path.exists();
        let bytes = if exists { read_whole(path)? } else { Vec::new() };
        ensure!(
            encoding.is_some() || !bytes.contains(&0),
            "Cannot perform string replacements on a binary file: {}",
            path.display()
        );
        let encoding = encoding.unwrap_or_default();
        let encoding = if bytes.is_empty() { encoding } else { encoding.of_existing(&bytes) };
        let decoded = encoding.decode(&bytes).doing("read", path)?;
        let text = decoded.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&decoded);
        let breaks = text.matches('\n').count();
        let crlf = breaks > 0 && text.matches("\r\n").count() == breaks && !text.contains("\r\r\n");
        let (marked, text) =
            (text.len() < decoded.len(), if crlf { text.replace("\r\n", "\n") } else { text.into() });
        Ok(Self { text, path: disk::follow(path)?, exists, encoding, marked, crlf })
    }

    pub fn exists(&self) -> bool {
        self.exists
    }

    /// Puts the CRs back into the text, for an edit that is about them.
    pub fn show_line_ends(&mut self) {
        self.text = self.with_line_ends(&self.text);
        self.crlf = false;
    }

    fn with_line_ends(&self, text: &str) -> String {
        if self.crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.into() }
    }

    /// The change to `text`, or `None` if the file holds that already.
    pub fn revise(&self, text: &str) -> Result<Option<Revision>> {
        if self.exists && text == self.text {
            return Ok(None);
        }
        let mark = if self.marked { BYTE_ORDER_MARK.to_string() } else { String::new() };
        let [old, new] = [&self.text, text].map(|text| mark.clone() + &self.with_line_ends(text));
        let bytes = self.encoding.encode(&new, Unencodable::Strict).doing("write", &self.path)?;
        Ok((!self.exists || old != new).then(|| Revision { path: self.path.clone(), old, new, bytes }))
    }
}

/// An edit that is ready to be shown or made.
pub struct Revision {
    path: PathBuf,
    old: String,
    new: String,
    bytes: Vec<u8>,
}

impl Revision {
    /// The text before and after, fit to be shown.
    pub fn sides(&self) -> Result<[String; 2]> {
        let shown = |text| Encoding::Utf8.encode(text, Unencodable::Strict);
        Ok([shown(&self.old)?, shown(&self.new)?].map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    pub fn diff(&self) -> Result<String> {
        let [old, new] = self.sides()?;
        Ok(diff::describe(old.as_bytes(), new.as_bytes()))
    }

    /// The diff, or only `True`.
    pub fn report(&self, show_changes: bool) -> Result<Value> {
        Ok(if show_changes { self.diff()?.into() } else { true.into() })
    }

    pub fn commit(&self, backup: &Backup) -> Result<()> {
        if let (Some(suffix), Ok(old)) = (&backup.0, self.path.metadata()) {
            let mut copy = self.path.clone().into_os_string();
            copy.push(suffix);
            disk::copy_file(&self.path, Path::new(&copy), &Access::of(&old)).context("The backup failed")?;
        }
        disk::write(&self.path, &self.bytes)
    }
}

/// The `backup` argument of edits: the suffix for a copy of the old file, or `False`.
#[derive(Clone, Default)]
pub struct Backup(pub Option<String>);

impl FromValue for Backup {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Bool(true) => Some(".bak".into()),
            value if value.is_truthy() => Some(String::from_value(value)?),
            _ => None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn appended(before: &[u8], encoding: Option<&str>) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, before).unwrap();
        let encoding = encoding.map(|name| Encoding::from_value(name.into()).unwrap());
        let document = Document::open(file.path(), encoding).unwrap();
        assert!(document.text.starts_with("a\n"));
        document.revise(&format!("{}z\n", document.text)).unwrap().unwrap().commit(&Backup(None)).unwrap();
        std::fs::read(file).unwrap()
    }

    #[test]
    fn the_mark_the_line_ends_and_foreign_bytes_are_kept() {
        assert_eq!(appended(b"\xef\xbb\xbfa\r\n\xe9\r\n", None), b"\xef\xbb\xbfa\r\n\xe9\r\nz\r\n");
        assert_eq!(appended(b"a\nmixed\r\n", None), b"a\nmixed\r\nz\n");
        assert_eq!(appended(b"\xfe\xff\0a\0\n", Some("utf-16")), b"\xfe\xff\0a\0\n\0z\0\n");
    }
}
