//! The cluster's feature level: the gate for what is newer than it.

use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use brine_proto::{disk, level};
use brine_store::Read;
use tonic::Status;

use crate::node::Node;
use crate::options::Options;

impl Node {
    /// Refuses what needs a higher level than the cluster has. Every commit passes through here.
    pub async fn require_level(&self, needed: u32) -> Result<(), Status> {
        if needed <= level::FIRST || needed <= self.view().level()? {
            return Ok(());
        }
        self.barrier().await?;
        match self.view().level()? {
            level if level >= needed => Ok(()),
            level => Err(Status::failed_precondition(format!(
                "this needs feature level {needed}, and the cluster is at level {level}; once every master is \
                 upgraded, run `brine cluster upgrade finalize`"
            ))),
        }
    }
}

/// Refuses data that only `feature_level_max` keeps this master from reading.
pub fn check_cap(options: &Options) -> Result<()> {
    let format = disk::data_format(&options.data_dir).ok().flatten().unwrap_or(level::FIRST);
    ensure!(
        format <= options.level() || format > level::LATEST,
        "the data in {} is at feature level {format}, and `feature_level_max` is {}; raise or remove the setting",
        options.data_dir.display(),
        options.level()
    );
    Ok(())
}

/// Runs before the state takes a level, so that no older program ever opens a state that is beyond it.
pub fn mark_data(data_dir: &Path, spoken: u32, level: u32) -> io::Result<()> {
    if level > spoken {
        return Err(io::Error::other(level::too_old(level, spoken)));
    }
    disk::raise_data_format(data_dir, level)
}
