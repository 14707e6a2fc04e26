//! `brine cluster backup`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brine_proto::map;
use brine_proto::net::describe;
use brine_proto::wire::{BodyChunk, Empty, Inventory};
use tokio::runtime::Handle;
use tonic::Streaming;

use crate::Master;
use crate::exit::Exit;
use crate::fleet::words::{counted, or_null, timestamp};
use crate::fleet::{Session, SessionFlags, block_on};
use crate::output::complain;

#[derive(clap::Args)]
pub(in crate::fleet) struct Flags {
    #[command(flatten)]
    file: BackupFile,
    /// Read FILE through instead of writing it; this needs no master
    #[arg(long)]
    verify: bool,
}

#[derive(clap::Args)]
pub struct BackupFile {
    /// The backup
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// The backup is encrypted, in the age format, with the first line of this file
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

impl BackupFile {
    pub fn open(&self) -> Result<File> {
        File::open(&self.path).with_context(|| format!("cannot read {}", self.path.display()))
    }

    pub fn passphrase(&self) -> Result<Option<String>> {
        self.passphrase_file.as_deref().map(first_line).transpose()
    }
}

fn first_line(file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let line = text.trim_start_matches('\u{feff}').lines().next().filter(|line| !line.is_empty());
    line.map(str::to_owned)
        .with_context(|| format!("the first line of {} is empty; put the passphrase there", file.display()))
}

impl Flags {
    pub(super) fn run(self, session: &Session, flags: &SessionFlags, master: &Master) -> Result<Exit> {
        let (path, passphrase) = (self.file.path.display(), self.file.passphrase()?);
        if self.verify {
            let inventory = (master.verify_backup)(self.file.open()?, passphrase)
                .with_context(|| format!("cannot use {path}"))?;
            return show(session, flags, &inventory, &format!("{path} is sound."));
        }
        block_on(async {
            let chunks =
                session.operator.repair(|mut client| async move { client.backup(Empty {}).await }).await?;
            let mut download = Download { chunks, runtime: Handle::current(), rest: io::Cursor::default() };
            let save = || (master.save_backup)(&mut download, &self.file.path, passphrase);
            show(session, flags, &tokio::task::block_in_place(save)?, &format!("Wrote and verified {path}."))
        })
    }
}

pub(super) fn show(
    session: &Session,
    flags: &SessionFlags,
    inventory: &Inventory,
    headline: &str,
) -> Result<Exit> {
    let Inventory { root_fingerprint, keys, jobs, revisions, warnings, .. } = inventory;
    let header = inventory.header.clone().unwrap_or_default();
    let time = timestamp(header.time).unwrap_or_default();
    let data = map! {
        "cluster_id" => or_null(&header.cluster_id),
        "master" => &header.master,
        "time" => &time,
        "version" => &header.version,
        "level" => header.level,
        "index" => header.index,
        "root_fingerprint" => root_fingerprint,
        "accepted_keys" => *keys,
        "jobs" => *jobs,
        "revisions" => *revisions,
        "warnings" => warnings.clone(),
    };
    warnings.iter().for_each(|warning| complain(&format!("warning: {warning}")));
    let holds =
        [counted(*keys, "accepted key"), counted(*jobs, "job"), counted(*revisions, "revision")].join(", ");
    let readable = || {
        let (master, index) = (&header.master, header.index);
        format!(
            "{headline}\n\nTaken:     {time}, from {master}, at entry {index}\nHolds:     {holds}\nRoot key:  {root_fingerprint}"
        )
    };
    session.report(flags, data, readable).map(|()| Exit::OK)
}

/// The master's stream, for a blocking reader.
struct Download {
    chunks: Streaming<BodyChunk>,
    runtime: Handle,
    rest: io::Cursor<Vec<u8>>,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rest.position() == self.rest.get_ref().len() as u64 {
            let next = self.runtime.block_on(self.chunks.message());
            let Some(chunk) = next.map_err(|status| io::Error::other(describe(&status)))? else {
                return Ok(0);
            };
            self.rest = io::Cursor::new(chunk.data.into());
        }
        self.rest.read(buffer)
    }
}
