//! A master's own questions to a stock minion. They are jobs to the minion, but never enter the log.
//!
//! The answer comes as a return on another connection, and behind a balancer to another master.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use brine_compat::wire::command::PROBE_MAX;
use brine_proto::Value;
use brine_proto::wire::{ProbeAnswer, random_id};
use brine_raft::Lane;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::masters;
use crate::node::Node;

/// A probe's number is that of its asker, and then this many bits that count the asker's probes.
const COUNT_BITS: u32 = 24;
const ANSWERS_QUEUED_MAX: usize = 4;
const RELAY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Default)]
pub struct Probes(Mutex<HashMap<u64, mpsc::Sender<ProbeAnswer>>>);

/// One subscriber's probes.
pub struct Asker {
    node: Arc<Node>,
    number: u64,
    /// Those that put the present question. An answer to any of them will do.
    open: Range<u64>,
    answers: mpsc::Receiver<ProbeAnswer>,
}

impl Probes {
    /// Whether it was this master that asked.
    pub fn deliver(&self, answer: &ProbeAnswer) -> bool {
        let asker = self.0.lock().get(&(answer.probe >> COUNT_BITS)).cloned();
        asker.map(|asker| _ = asker.try_send(answer.clone())).is_some()
    }
}

pub async fn pass_on(node: &Node, answer: ProbeAnswer) {
    if !node.stock.probes.deliver(&answer) {
        let tell =
            async |other| masters::client(node, &other, Lane::Control)?.answer_probe(answer.clone()).await;
        _ = tokio::time::timeout(RELAY_TIMEOUT, join_all(masters::others(node).into_iter().map(tell))).await;
    }
}

impl Asker {
    pub fn new(node: Arc<Node>) -> Self {
        let (number, (sender, answers)) =
            ((random_id() & PROBE_MAX) >> COUNT_BITS, mpsc::channel(ANSWERS_QUEUED_MAX));
        let first = number << COUNT_BITS;
        node.stock.probes.0.lock().insert(number, sender);
        Self { node, number, open: first..first, answers }
    }

    pub fn next_probe(&mut self) -> u64 {
        self.open.end += 1;
        self.open.end - 1
    }

    pub fn drop_question(&mut self) {
        self.open.start = self.open.end;
    }

    /// Who answers the present question, and what. That closes it. Cancelling it loses nothing.
    pub async fn answer(&mut self) -> (String, Value) {
        while let Some(answer) = self.answers.recv().await {
            if self.open.contains(&answer.probe) {
                self.drop_question();
                return (answer.id, Value::decode(&answer.value).unwrap_or_default());
            }
        }
        std::future::pending().await
    }
}

impl Drop for Asker {
    fn drop(&mut self) {
        self.node.stock.probes.0.lock().remove(&self.number);
    }
}
