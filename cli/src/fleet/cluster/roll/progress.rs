//! Which masters an unfinished roll has done. It is kept on the machine where the roll runs.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use brine_proto::{Jid, Settings, disk};
use serde::{Deserialize, Serialize};

use super::Flags;
use crate::fleet::words::age;
use crate::settings;

/// In microseconds. After this long, the same command more likely means the next upgrade than the last one.
const RESUMES_WITHIN: u64 = 86_400 * 1_000_000;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    command: Vec<String>,
    updated: u64,
    done: Vec<String>,
}

pub struct Progress {
    path: PathBuf,
    record: Record,
    _lock: File,
}

impl Progress {
    pub fn open(settings: &Settings, flags: &Flags) -> Result<Self> {
        let path = settings::path(settings, "cachedir").join("roll.json");
        let lock = crate::logging::open(&path.with_extension("lock"))
            .with_context(|| format!("cannot keep the roll's progress in {}", path.display()))?;
        lock.try_lock().map_err(|_| anyhow!("another roll is running on this machine"))?;

        let saved = disk::read_if_present(&path)?.filter(|_| !flags.start_over);
        let saved = saved.map(|bytes| serde_json::from_slice::<Record>(&bytes)).transpose();
        let saved = saved.with_context(|| format!("{} is damaged; add --start-over", path.display()))?;
        if let Some(Record { command, updated, done }) = &saved {
            let is_the_same =
                *command == flags.command && Jid::now().0.saturating_sub(*updated) < RESUMES_WITHIN;
            ensure!(
                is_the_same || flags.resume,
                "an unfinished roll did {} ({})\nhint: add --resume to take only the other masters, or --start-over \
                 to take them all",
                done.join(", "),
                age(*updated)
            );
        }
        let record = Record { command: flags.command.clone(), ..saved.unwrap_or_default() };
        let progress = Self { path, record, _lock: lock };
        if flags.start_over {
            progress.forget()?;
        }
        Ok(progress)
    }

    pub fn done(&self) -> &[String] {
        &self.record.done
    }

    pub fn add(&mut self, master: &str) -> Result<()> {
        self.record.done.push(master.to_owned());
        self.record.updated = Jid::now().0;
        disk::write_durably(&self.path, &serde_json::to_vec(&self.record)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn forget(&self) -> Result<()> {
        if self.path.exists() {
            fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))?;
        }
        Ok(())
    }
}
