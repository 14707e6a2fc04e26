//! What the commands need of the master's own code. It is handed in, so that `brine-agent` links none of it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use brine_proto::Settings;
use brine_proto::wire::Inventory;

use crate::daemon::Daemon;
use crate::doctor::Examiner;

type Passphrase = Option<String>;

pub struct Master {
    pub run: Daemon,
    pub check: Examiner,
    pub diagnose: Examiner,
    pub save_backup: fn(&mut dyn Read, &Path, Passphrase) -> Result<Inventory>,
    pub verify_backup: fn(File, Passphrase) -> Result<Inventory>,
    pub restore: fn(&Settings, user: &str, File, Passphrase, force: bool) -> Result<Inventory>,
    pub recover: fn(&Settings, user: &str) -> Result<Inventory>,
    pub rebuild: fn(&Settings) -> Result<Option<PathBuf>>,
}
