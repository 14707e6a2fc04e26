//! Keeps a job with thousands of targets from filling the queue to the log ahead of every other job.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Prime, since job ids are times and may be round.
const LINES: usize = 61;
/// Enough for full entries, and few enough to be applied in some milliseconds.
const COMMITS_PER_LINE: usize = 512;

/// Each job's claims and reports wait in a line that few other jobs share.
pub struct Turns([Semaphore; LINES]);

impl Default for Turns {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Semaphore::new(COMMITS_PER_LINE)))
    }
}

impl Turns {
    pub async fn take(&self, jid: u64) -> Option<SemaphorePermit<'_>> {
        self.0[(jid % LINES as u64) as usize].acquire().await.ok()
    }
}
