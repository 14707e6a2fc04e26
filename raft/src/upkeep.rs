//! The cluster's standing chores: finding peers and compacting the log.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use brine_proto::net::describe;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::Cluster;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
const CHORE_INTERVAL: Duration = Duration::from_secs(1);
/// In heartbeats. After this long, openraft's own timer has fired.
const HASTE_LASTS: u32 = 7;

impl Cluster {
    pub(crate) async fn discover_forever(&self) {
        let mut troubles = HashMap::<_, Option<String>>::new();
        // In the first round, peers may simply be starting too.
        for rounds in 0u64.. {
            let peers = &self.config().peers;
            let results = join_all(peers.iter().map(|address| self.peers().discover(address))).await;
            for (address, result) in peers.iter().zip(results) {
                let trouble = result.err().map(|status| describe(&status));
                match (troubles.insert(address, trouble.clone()), trouble) {
                    (Some(before), Some(trouble)) if before.as_ref() != Some(&trouble) || rounds == 1 => {
                        tracing::warn!("cannot reach the master at {address}: {trouble}");
                    }
                    (Some(Some(_)), None) => tracing::info!("reached the master at {address}"),
                    _ => {}
                }
            }
            sleep(DISCOVERY_INTERVAL).await;
        }
    }

    pub(crate) async fn do_chores_forever(&self) -> io::Result<()> {
        loop {
            sleep(CHORE_INTERVAL).await;
            _ = timeout(CHORE_INTERVAL, self.finish_membership_change()).await;
            self.compact().await?;
        }
    }

    /// Once the log is half as large again as it should be, cuts it back.
    async fn compact(&self) -> io::Result<()> {
        let (metrics, keep) = (self.metrics(), self.config().log_bytes);
        let Some(applied) = metrics.last_applied else { return Ok(()) };
        let exceeds = |index, bytes| {
            Ok::<_, io::Error>(self.0.log.bytes_after(index)?.is_some_and(|after| after > bytes))
        };
        let (mut low, mut high) = (metrics.purged.map_or(0, |id| id.index + 1), applied.index);
        if !exceeds(low, keep.saturating_add(keep / 2))? {
            return Ok(());
        }
        while low < high {
            let middle = low.midpoint(high);
            if exceeds(middle, keep)? { low = middle + 1 } else { high = middle }
        }
        let trigger = self.raft().trigger();
        // Only what a snapshot covers is purged. The rest goes in the next round.
        trigger.snapshot().await.map_err(io::Error::other)?;
        trigger.purge_log(low).await.map_err(io::Error::other)
    }

    /// Takes note that a master's connection broke. If it led, the others need not wait out their random
    /// time-outs. A pre-vote disturbs nobody, so a false alarm costs nothing.
    pub async fn suspect(&self, id: u64) {
        let since = Instant::now();
        while self.roster().leader == Some(id) && since.elapsed() < self.heartbeats(HASTE_LASTS) {
            _ = self.raft().trigger().elect(true).await;
            sleep(self.heartbeats(1).mul_f64(0.2 + 0.4 * fastrand::f64())).await;
        }
    }
}
