//! Checkpoints: entries at which every master holds on to its state for a while, so that they can be compared.
//!
//! A checkpoint is a proposal with no commands, which means nothing to a master that does not know of them.

use std::io;

use brine_store::survey::Digest;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tonic::Status;

use crate::Cluster;

/// In heartbeats: how long a master has to get to a checkpoint.
const ARRIVAL_TIMEOUT: u32 = 60;

impl Cluster {
    /// Appends a checkpoint, and returns its index or that of a later one.
    pub async fn checkpoint(&self) -> Result<u64, Status> {
        let before = *self.machine().applied.borrow();
        let mut checkpoints = self.machine().checkpoints.subscribe();
        let append = async {
            self.append(Vec::new()).await?;
            let kept = checkpoints.wait_for(|kept| kept.keys().any(|index| *index > before)).await;
            Ok(kept.ok().and_then(|kept| kept.keys().next_back().copied()).unwrap_or_default())
        };
        let late = |_| Status::unavailable("the checkpoint was not committed in time");
        timeout(self.heartbeats(ARRIVAL_TIMEOUT), append).await.map_err(late)?
    }

    /// The hash of this master's state as of a checkpoint.
    pub async fn digest_at(&self, index: u64) -> io::Result<Digest> {
        let missed = || {
            io::Error::new(
                io::ErrorKind::TimedOut,
                format!("it is behind, or passed over entry {index}; try again"),
            )
        };
        let mut checkpoints = self.machine().checkpoints.subscribe();
        let arrival =
            async { checkpoints.wait_for(|kept| kept.contains_key(&index)).await.ok()?.get(&index).cloned() };
        let moment =
            timeout(self.heartbeats(ARRIVAL_TIMEOUT), arrival).await.ok().flatten().ok_or_else(missed)?;
        spawn_blocking(move || moment.digest()).await?.ok_or_else(missed)?
    }

    /// Reads every entry of the log from the disk.
    pub async fn read_log_through(&self) -> io::Result<()> {
        let log = self.0.log.clone();
        spawn_blocking(move || log.read_through()).await?.map(drop)
    }
}
