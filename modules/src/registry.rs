//! Which jobs are running on this machine.
//!
//! Each keeps a file locked. The kernel drops the lock when the process dies, however it dies, so the list
//! is right after `kill -9` or a power cut, and never trusts a process id that has been reused.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use brine_proto::disk::create_private_dir;
use brine_proto::{Map, map};

use crate::{Context, Job, Result};

const FOLDER: &str = "proc";

/// A locked file, which is removed when this is dropped.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    /// The file is whole and locked before its name appears.
    pub fn new(folder: &Path, name: &str, contents: &[u8]) -> io::Result<Self> {
        create_private_dir(folder)?;
        let mut draft = tempfile::NamedTempFile::with_prefix_in(".", folder)?;
        draft.as_file().lock()?;
        draft.write_all(contents)?;
        let path = folder.join(name);
        Ok(Self { _lock: draft.persist(&path)?, path })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // If this fails, the next reader finds the file unlocked and removes it.
        let _ = fs::remove_file(&self.path);
    }
}

/// The names and files of the claims in `folder` whose owners are alive, by name. The others are removed.
pub fn live_claims(folder: &Path) -> io::Result<Vec<(String, File)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut live = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') {
            continue;
        }
        let file = match File::open(entry.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            file => file?,
        };
        match file.try_lock_shared() {
            Ok(()) => _ = fs::remove_file(entry.path()),
            Err(TryLockError::WouldBlock) => live.push((name, file)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    live.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(live)
}

/// Lists the job as running until the claim is dropped.
pub fn register(context: &Context, job: &Job) -> Result<Claim> {
    let jid = job.jid.to_string();
    let record = map! {
        "pid" => std::process::id(),
        "fun" => &job.function,
        "arg" => job.args.to_list(),
        "tgt" => job.target.clone(),
        "tgt_type" => &job.target_type,
        "jid" => &jid,
        "ret" => "",
        "user" => &job.user,
    };
    Ok(Claim::new(&context.cache_path(FOLDER)?, &jid, &record.encode())?)
}

/// The records of the running jobs, oldest first, without the one that asks.
pub fn running(context: &Context) -> Result<Vec<Map>> {
    let own = context.job().map(|job| job.jid.to_string());
    let mut records = Vec::new();
    for (jid, mut file) in live_claims(&context.cache_path(FOLDER)?)? {
        if Some(jid) != own {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            records.push(Map::decode(&bytes)?);
        }
    }
    Ok(records)
}
