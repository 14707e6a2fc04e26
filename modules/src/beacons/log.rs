//! `log`: the new lines of a file that match expressions. It follows the name through a rotation.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use brine_proto::{Map, map};
use brine_sls::python::Regex;

use super::{Beacon, Sighting, each_named};
use crate::disk::Doing;
use crate::{Arguments, Context, Result};

/// The rest waits for the next look.
const LOOK_BYTES_MAX: u64 = 8 << 20;
/// A longer line is cut.
const LINE_BYTES_MAX: usize = 16 << 10;

#[derive(Arguments)]
struct Options {
    file: PathBuf,
    #[arg(default)]
    tags: Map,
}

#[derive(Arguments)]
struct Tag {
    regex: String,
}

struct Log {
    path: PathBuf,
    tags: Vec<(String, Regex)>,
    file: Option<File>,
    /// What the file held before the first look is not news.
    has_looked: bool,
    /// The start of a line that is still being written.
    unfinished: Vec<u8>,
}

pub fn make(options: Map) -> Result<Box<dyn Beacon>> {
    let Options { file, tags } = Options::from_named(options)?;
    let tags = each_named(tags)?.into_iter().map(|(tag, Tag { regex })| Ok((tag, Regex::new(&regex)?)));
    let tags = tags.collect::<Result<_>>()?;
    Ok(Box::new(Log { path: file, tags, file: None, has_looked: false, unfinished: Vec::new() }))
}

impl Log {
    fn read_new(&mut self) -> io::Result<Vec<u8>> {
        let (mut bytes, is_first) = (Vec::new(), !std::mem::replace(&mut self.has_looked, true));
        if let Some(file) = &mut self.file {
            let own = file.metadata()?;
            if own.len() < file.stream_position()? {
                file.rewind()?;
            }
            let is_finished = file.take(LOOK_BYTES_MAX).read_to_end(&mut bytes)? < LOOK_BYTES_MAX as usize;
            let is_replaced =
                self.path.metadata().is_ok_and(|now| (now.dev(), now.ino()) != (own.dev(), own.ino()));
            if !(is_finished && is_replaced) {
                return Ok(bytes);
            }
            bytes.push(b'\n');
        }
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(bytes),
            file => self.file.insert(file?),
        };
        if is_first {
            file.seek(SeekFrom::End(0))?;
        }
        file.take(LOOK_BYTES_MAX).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn sightings_in(&self, line: &str) -> Vec<Sighting> {
        let matching = self.tags.iter().filter(|(_, regex)| matches!(regex.matches(line), Ok(Some(_))));
        matching
            .map(|(tag, _)| (tag.clone(), map! { "match" => "yes", "raw" => line, "error" => "" }))
            .collect()
    }
}

impl Beacon for Log {
    fn look(&mut self, _: &Context) -> Result<Vec<Sighting>> {
        let mut sightings = Vec::new();
        for piece in self.read_new().doing("read", &self.path)?.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece.iter().take(LINE_BYTES_MAX - self.unfinished.len()));
            if piece.ends_with(b"\n") {
                let bytes = std::mem::take(&mut self.unfinished);
                let text = String::from_utf8_lossy(&bytes);
                let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
                sightings.extend(if line.is_empty() { Vec::new() } else { self.sightings_in(line) });
            }
        }
        Ok(sightings)
    }

    fn follows_changes(&self) -> bool {
        true
    }
}
