//! What a restore or a recovery does to the state, before a cluster is started on it.

use std::io;

use brine_proto::wire::{AuditRecord, Credentials, Position, Revision};

use crate::apply::{audit, automation, custody, jobs};
use crate::transaction::Transaction;
use crate::{Read, Store, slots};

const CLOSED: &str = "the cluster was restored or recovered, and cannot tell whether it started";

pub struct NewEpoch {
    pub number: u64,
    /// Where the new cluster's log starts.
    pub position: Position,
    /// Revisions whose bodies did not survive.
    pub lost: Vec<Revision>,
    pub note: AuditRecord,
}

impl Store {
    /// Closes what was open, since the state no longer knows how it went on.
    pub fn begin_epoch(&self, epoch: &NewEpoch) -> io::Result<()> {
        let (mut state, AuditRecord { time, user, event, subject, detail, .. }) =
            (Transaction::new(self.view()), &epoch.note);
        for jid in state.open_jobs()? {
            jobs::interrupt(&mut state, jid, CLOSED, *time)?;
        }
        automation::runs::close_all(&mut state, *time)?;
        // They may have been used up or revoked since.
        for token in state.tokens()? {
            state.delete(slots::tokens().id(&token.name()));
        }
        for revision in &epoch.lost {
            state.delete(slots::revisions(revision.tree()).number(revision.number));
        }
        // The key file has the latest root, and the new masters' settings their secret.
        custody::update(&mut state, |credentials| *credentials = Credentials::default())?;
        audit::note(&mut state, *time, user, event, subject, detail)?;
        state.put(slots::epoch(), &epoch.number);
        state.put(slots::position(), &epoch.position);
        state.commit()?;
        self.view().0.flush().map_err(io::Error::other)
    }
}
