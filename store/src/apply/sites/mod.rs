//! Sites: who is above and below, and the jobs that pass between them.

mod children;
pub mod downward;
mod outboxes;
mod upward;

use std::io;

use brine_proto::wire::site_command::Change as SiteChange;
use brine_proto::wire::{Parent, Refusal, SiteCommand};

pub use children::{admit, dismiss};
pub use downward::{forget_job, hand_down, withdraw};
pub use outboxes::notify;

use super::{Applied, refuse};
use crate::slots::sites as at;
use crate::transaction::Transaction;
use crate::{Change, ReadSites};

pub fn apply(state: &mut Transaction, command: SiteCommand, now: u64) -> Applied {
    let Some(change) = command.change else { return refuse(Refusal::Malformed) };
    match change {
        SiteChange::Post(post) => {
            state.put(at::posts().number(post.master), &post);
            state.announce(Change::Sites);
        }
        SiteChange::SetProfile(profile) => {
            state.put(at::own_profile(), &profile);
            state.announce(Change::Sites);
        }
        SiteChange::MeetParent(parent) => meet_parent(state, parent)?,
        SiteChange::Receive(receive) => {
            for delivery in receive.deliveries {
                downward::receive(state, receive.parent, delivery, now)?;
            }
        }
        SiteChange::Absorb(absorb) => return children::absorb(state, absorb, now),
        SiteChange::NoticesSent(sent) => outboxes::drop_notices(state, sent.parent, &sent.numbers)?,
        SiteChange::OrdersSent(sent) => outboxes::drop_orders(state, &sent.child, &sent.numbers)?,
        SiteChange::ForgetReceipts(forget) => {
            for receipt in forget.receipts {
                state.delete(at::old_receipt(&receipt));
                state.delete(at::receipt(&receipt.passage));
            }
        }
    }
    Ok(None)
}

/// An address leads to one parent, and a parent that no address leads to is forgotten.
fn meet_parent(state: &mut Transaction, news: Parent) -> io::Result<()> {
    let mut met = Parent { tag: news.tag, ..Parent::default() };
    for mut parent in state.parents()? {
        parent.doors.retain(|old| news.doors.iter().all(|new| new.configured != old.configured));
        match parent {
            parent if parent.tag == news.tag => met = parent,
            parent if parent.doors.is_empty() => state.delete(at::parents().number(parent.tag)),
            parent => state.put(at::parents().number(parent.tag), &parent),
        }
    }
    met.doors.extend(news.doors);
    met.lineage = news.lineage.or(met.lineage);
    met.directory = news.directory.or(met.directory);
    state.put(at::parents().number(met.tag), &met);
    state.announce(Change::Sites);
    Ok(())
}
