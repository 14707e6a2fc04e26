//! The records about other sites. A child is known by its name, and a parent by its tag.

use brine_proto::wire::{
    Child, Facts, Notice, Order, Parent, Post, Receipt, Route, SignedProfile, Whereabouts,
};
use bytes::Bytes;

use super::Slot;

impl<T> Slot<T> {
    /// Narrows names, which are `SITE/ID`, to one site's.
    pub fn site(mut self, site: &str) -> Self {
        self.key.extend(site.bytes().chain([b'/']));
        self
    }
}

pub fn own_profile() -> Slot<SignedProfile> {
    Slot::at(b"So")
}

/// By Raft id.
pub fn posts() -> Slot<Post> {
    Slot::at(b"Sm")
}

pub fn parents() -> Slot<Parent> {
    Slot::at(b"Sp")
}

pub fn children() -> Slot<Child> {
    Slot::at(b"Sc")
}

/// The number of the last entry in any outbox.
pub fn last_entry() -> Slot<u64> {
    Slot::at(b"Sn")
}

/// By parent.
pub fn notice_counts() -> Slot<u64> {
    Slot::at(b"Sb")
}

/// By the time until which they are kept, then passage.
pub fn old_receipts() -> Slot<Receipt> {
    Slot::at(b"Sr")
}

pub fn old_receipt(receipt: &Receipt) -> Slot<Receipt> {
    Slot::at([&old_receipts().number(receipt.until).key, &receipt.passage[..]].concat())
}

/// By site, then child.
pub fn routes() -> Slot<Route> {
    Slot::at(b"T")
}

/// By name.
pub fn whereabouts(child: &str) -> Slot<Whereabouts> {
    Slot::at(b"U").id(child)
}

/// By name.
pub fn facts(child: &str) -> Slot<Facts> {
    Slot::at(b"X").id(child)
}

/// By number.
pub fn orders(child: &str) -> Slot<Order> {
    Slot::at(b"V").id(child)
}

/// By number.
pub fn notices(parent: u64) -> Slot<Notice> {
    Slot::at(b"W").number(parent)
}

pub fn receipt(passage: &[u8]) -> Slot<Receipt> {
    Slot::at([b"Y", passage].concat())
}

pub fn passage(jid: u64) -> Slot<Bytes> {
    Slot::at(b"Z").number(jid)
}
