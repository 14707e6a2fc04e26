//! Keeping a cluster sound: rotations, the audit trail, checks, backups and recovery.

mod backup;
mod diagnosis;
mod preflight;
mod recovery;
mod rotation;
mod service;
mod staging;
mod verification;

use brine_proto::level;
use brine_proto::wire::command::Action;
use brine_proto::wire::custody::Change;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{AuditRecord, Command, Custody, request_id};
use brine_store::Read;
use bytes::Bytes;
use tonic::Status;

pub use backup::{save_backup, verify_backup};
pub use preflight::{check, diagnose};
pub use recovery::{rebuild, recover, restore};
pub(crate) use rotation::{follow_credentials, rotate_root};
pub(crate) use service::Inspector;
pub(crate) use staging::finish_swap;
pub(crate) use verification::scrub_forever;

use crate::node::Node;

/// What to do about a damaged log or state.
pub(crate) const REBUILD_HINT: &str = "stop this master, run `brine cluster rebuild` and start it again; if it \
                                       has no peers, restore a backup with `brine cluster restore`";

/// RocksDB's errors, and whatever has passed through openraft, are text.
pub(crate) fn speaks_of_damage(error: &anyhow::Error) -> bool {
    let text = format!("{error:#}");
    ["Corruption", "state is damaged", "entry is damaged", ".sst: No such file", "wal_dir contains"]
        .iter()
        .any(|sign| text.contains(sign))
}

impl Node {
    /// Enters an act in the audit trail. The act is done, so a failure here is only logged.
    pub(crate) async fn audit(&self, user: &str, event: &str, subject: &str, detail: &str) {
        if self.view().level().is_ok_and(|level| level == level::FIRST) {
            return;
        }
        let [event, subject, detail] = [event, subject, detail].map(str::to_owned);
        let note = AuditRecord { event: event.clone(), subject, detail, ..AuditRecord::default() };
        if let Err(status) = self.change_custody(user, request_id(), Change::Note(note)).await {
            tracing::warn!("`{event}` by {user} is not in the audit trail: {}", status.message());
        }
    }

    pub(crate) async fn change_custody(
        &self,
        user: &str,
        request_id: Bytes,
        change: Change,
    ) -> Result<Option<Answer>, Status> {
        let action = Action::Custody(Custody { user: user.to_owned(), change: Some(change) });
        self.commit(&Command { request_id, action: Some(action), ..Command::default() }).await
    }
}

/// For the commands that run with no master.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
