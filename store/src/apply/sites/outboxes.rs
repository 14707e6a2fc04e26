//! The outboxes to children and parents. An entry stays until the other site has committed it.

use std::io;

use brine_proto::wire::{Notice, Order, Target};

use super::children::update_child;
use crate::slots::{self, sites as at};
use crate::transaction::Transaction;
use crate::{Change, Read, ReadSites};

/// Keeps what one notice turns into well within a message.
const NOTICE_TARGETS_MAX: usize = 2048;

fn next_number(state: &mut Transaction) -> io::Result<u64> {
    let number = state.get(&at::last_entry())?.unwrap_or_default() + 1;
    state.put(at::last_entry(), &number);
    Ok(number)
}

pub fn order(state: &mut Transaction, child: &str, jid: u64, targets: Vec<String>) -> io::Result<()> {
    let number = next_number(state)?;
    state.put(at::orders(child).number(number), &Order { jid, targets });
    state.announce(Change::Orders);
    update_child(state, child, |child| child.orders += 1)
}

pub fn drop_orders(state: &mut Transaction, child: &str, numbers: &[u64]) -> io::Result<()> {
    for &number in numbers {
        if state.get(&at::orders(child).number(number))?.is_some() {
            state.delete(at::orders(child).number(number));
            update_child(state, child, |child| child.orders -= 1)?;
        }
    }
    Ok(())
}

/// Has the parents that wait for a target hear how it stands now.
pub fn notify(state: &mut Transaction, jid: u64, name: &str, target: &Target) -> io::Result<()> {
    for &parent in target.passage.iter().flat_map(|passage| &passage.senders) {
        notice(state, parent, jid, &[name.to_owned()], !target.status().is_open())?;
    }
    Ok(())
}

pub fn notice(
    state: &mut Transaction,
    parent: u64,
    jid: u64,
    targets: &[String],
    ended: bool,
) -> io::Result<()> {
    for targets in targets.chunks(NOTICE_TARGETS_MAX) {
        let number = next_number(state)?;
        state.put(at::notices(parent).number(number), &Notice { jid, targets: targets.to_vec(), ended });
        count_notice(state, parent, jid, 1)?;
        state.announce(Change::Notices);
    }
    Ok(())
}

pub fn drop_notices(state: &mut Transaction, parent: u64, numbers: &[u64]) -> io::Result<()> {
    for &number in numbers {
        if let Some(notice) = state.get(&at::notices(parent).number(number))? {
            state.delete(at::notices(parent).number(number));
            count_notice(state, parent, notice.jid, -1)?;
        }
    }
    Ok(())
}

fn count_notice(state: &mut Transaction, parent: u64, jid: u64, change: i64) -> io::Result<()> {
    state.put(
        at::notice_counts().number(parent),
        &state.notices_waiting(parent)?.saturating_add_signed(change),
    );
    if let Some(mut progress) = state.progress(jid)? {
        progress.unreported = progress.unreported.saturating_add_signed(change);
        state.put(slots::progress().number(jid), &progress);
    }
    Ok(())
}
