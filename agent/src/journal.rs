//! What the agent keeps on disk about jobs with effects.
//!
//! `JID.lock` is locked for as long as the job's process lives, so a restarted agent can wait for it.
//! `JID.ending` is its result, a protobuf `Ending`, kept until the cluster has committed it.
//! `JID.record` is how a job that the agent started itself is to enter the job cache.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use brine_proto::wire::{Ending, RecordRequest, TargetStatus};
use brine_proto::{Jid, disk};
use bytes::Bytes;
use prost::Message;

use crate::Options;

#[derive(Clone)]
pub struct Journal {
    folder: PathBuf,
}

impl Journal {
    pub fn open(options: &Options) -> io::Result<Self> {
        Self::at(options.data_dir.join("jobs"))
    }

    /// For the jobs that the agent starts by itself, whose ids no master knows.
    pub fn of_own_jobs(options: &Options) -> io::Result<Self> {
        Self::at(options.data_dir.join("scheduled"))
    }

    fn at(folder: PathBuf) -> io::Result<Self> {
        disk::create_private_dir(&folder)?;
        Ok(Self { folder })
    }

    fn path(&self, jid: u64, kind: &str) -> PathBuf {
        self.folder.join(format!("{}.{kind}", Jid(jid)))
    }

    /// The jobs that an earlier run of the agent left.
    pub fn jobs(&self) -> io::Result<BTreeSet<u64>> {
        let paths =
            fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        Ok(paths.iter().filter_map(|path| Some(path.file_stem()?.to_str()?.parse::<Jid>().ok()?.0)).collect())
    }

    /// Returns the lock, for the job's process to inherit. The file is empty, so a full disk has room for it.
    pub fn begin(&self, jid: u64) -> io::Result<File> {
        let lock = File::create_new(self.path(jid, "lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    pub fn note(&self, jid: u64, record: &RecordRequest) -> io::Result<()> {
        disk::write_durably(&self.path(jid, "record"), &record.encode_to_vec())
    }

    pub fn record(&self, jid: u64) -> Option<RecordRequest> {
        RecordRequest::decode(Bytes::from(fs::read(self.path(jid, "record")).ok()?)).ok()
    }

    pub fn finish(&self, jid: u64, ending: &Ending) -> io::Result<()> {
        disk::write_durably(&self.path(jid, "ending"), &ending.encode_to_vec())
    }

    /// Blocks until the job's process, if it has one, has ended.
    pub fn wait(&self, jid: u64) {
        _ = File::open(self.path(jid, "lock")).and_then(|lock| lock.lock());
    }

    /// How a job whose process has ended turned out. `death` says what happened if it left no result.
    pub fn ending(&self, jid: u64, death: &str) -> io::Result<Ending> {
        let path = self.path(jid, "ending");
        let reason = match disk::read_if_present(&path)?.map(|bytes| Ending::decode(Bytes::from(bytes))) {
            Some(Ok(ending)) if ending.status() == TargetStatus::Returned => return Ok(ending),
            Some(_) => format!("its result in {} is damaged", path.display()),
            None => death.to_owned(),
        };
        Ok(Ending::without_return(TargetStatus::Interrupted, reason))
    }

    /// A removal that fails or is lost only means that the ending is reported again.
    pub fn forget(&self, jid: u64) {
        for kind in ["record", "lock", "ending"] {
            _ = fs::remove_file(self.path(jid, kind));
        }
    }
}
