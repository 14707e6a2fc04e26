//! The audit trail. A record is written in the same step as what it tells of, so it costs no log entry.

use std::io;

use brine_proto::net::PublicKey;
use brine_proto::wire::{AuditRecord, Job, Key, KeyState, Revision};
use brine_proto::{Hash, Jid, Value, level};

use crate::transaction::Transaction;
use crate::{Read, View, slots};

/// How many records each trail keeps. Every replica must agree on it, so it is no setting.
pub(crate) const RECORDS_KEPT: u64 = if cfg!(test) { 16 } else { 100_000 };
const FIELD_CHARS_MAX: usize = 256;

/// Jobs and logins have a trail of their own, so that a flood of them cannot push out the rest.
#[derive(Clone, Copy)]
pub enum Trail {
    Changes,
    Jobs,
}

const TRAILS: [Trail; 2] = [Trail::Changes, Trail::Jobs];

fn length(state: &impl Read, trail: Trail) -> io::Result<u64> {
    Ok(state.get(&slots::audit_length(trail))?.unwrap_or(0))
}

/// Does nothing at the first feature level, where an older master would not do the same.
pub fn note(
    state: &mut Transaction,
    now: u64,
    user: &str,
    event: &str,
    subject: &str,
    detail: &str,
) -> io::Result<()> {
    if state.level()? == level::FIRST {
        return Ok(());
    }
    let trail =
        if event.starts_with("job.") || event.starts_with("login.") { Trail::Jobs } else { Trail::Changes };
    let (place, number) =
        (length(state, trail)?, length(state, Trail::Changes)? + length(state, Trail::Jobs)? + 1);
    let [user, event, subject, detail] =
        [user, event, subject, detail].map(|text| text.chars().take(FIELD_CHARS_MAX).collect());
    state.put(slots::audit(trail, place), &AuditRecord { number, time: now, user, event, subject, detail });
    state.put(slots::audit_length(trail), &(place + 1));
    if let Some(oldest) = place.checked_sub(RECORDS_KEPT) {
        state.delete(slots::audit(trail, oldest));
    }
    Ok(())
}

/// Notes that a key was moved to another state, or deleted.
pub fn key(
    state: &mut Transaction,
    now: u64,
    user: &str,
    key: &Key,
    to: Option<KeyState>,
    how: &str,
) -> io::Result<()> {
    let event = match to {
        Some(KeyState::Accepted) => "key.accept",
        Some(KeyState::Rejected) => "key.reject",
        None => "key.delete",
        // Anyone can ask, and must not be able to flush the trail that way.
        Some(KeyState::Pending | KeyState::Denied) => return Ok(()),
    };
    let detail = format!("{} {how}", PublicKey(key.public_key.clone()).fingerprint());
    note(state, now, user, event, &key.id, detail.trim_end())
}

/// The arguments are left out, since they may be secrets.
pub fn job(state: &mut Transaction, now: u64, job: &Job, targets: usize) -> io::Result<()> {
    let targeting = job.targeting.clone().unwrap_or_default();
    let expression = match targeting.expression() {
        Value::List(parts) => parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    let detail = format!("job {}, {targets} targeted by {} {expression}", Jid(job.jid), targeting.kind);
    note(state, now, &job.user, "job.publish", &job.function, &detail)
}

pub fn revision(state: &mut Transaction, revision: &Revision) -> io::Result<()> {
    let Revision { number, master, note: remark, .. } = revision;
    let manifest = Hash::from_slice(&revision.manifest).map(|hash| format!("{hash:.12}")).unwrap_or_default();
    let detail = format!("revision {number} ({manifest}) from {master} {remark}");
    note(
        state,
        revision.time,
        &revision.user,
        "content.commit",
        &revision.tree().to_string(),
        detail.trim_end(),
    )
}

impl View {
    /// The newest `limit` records of the audit trail that are `wanted`, oldest first.
    pub fn audit(&self, limit: usize, wanted: impl Fn(&AuditRecord) -> bool) -> io::Result<Vec<AuditRecord>> {
        let mut found = Vec::new();
        for trail in TRAILS {
            let places = (0..length(self, trail)?).rev();
            let records = places.map_while(|place| self.get(&slots::audit(trail, place)).transpose());
            for record in records.filter(|record| record.as_ref().map_or(true, &wanted)).take(limit) {
                found.push(record?);
            }
        }
        found.sort_by_key(|record| record.number);
        Ok(found.split_off(found.len().saturating_sub(limit)))
    }
}
