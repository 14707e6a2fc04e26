//! How fast a master takes in its children's news. All their backlogs at once would hold up the log for so long
//! that the masters would seem to have lost their quorum.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tonic::Status;

/// The most agents, results or events in one command.
pub const PIECE: usize = 512;
/// One is applied while the next is replicated.
const PIECES_AT_ONCE: usize = 2;
/// Well within the time for which the child waits for its answer.
const TURN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Intake(Semaphore);

impl Default for Intake {
    fn default() -> Self {
        Self(Semaphore::new(PIECE * PIECES_AT_ONCE))
    }
}

impl Intake {
    /// A turn lasts for all pieces of a call, so that in a crowd some calls end, and not all time out.
    pub async fn turn(&self, items: usize) -> Result<SemaphorePermit<'_>, Status> {
        let turn = timeout(TURN_TIMEOUT, self.0.acquire_many(items.min(PIECE) as u32)).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| Status::unavailable("it is busy with other sites' news"))
    }
}
