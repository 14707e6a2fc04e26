//! What is done once per cluster: reactions, the masters' schedule, orchestrations and rollouts.
//!
//! Whatever has an effect is committed under a request id or a key that any master would choose alike. So a master
//! that takes over starts from the last replicated mark, and what had been done already is not done again.

mod batches;
mod conductor;
pub mod duties;
mod journal;
mod machine;
mod reactor;
pub mod rollouts;
pub mod runs;
mod schedule;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use brine_modules::conductor::Order;
use brine_proto::wire::{PublishRequest, Targeting};
use tonic::Status;

pub use journal::Journal;
pub use machine::perform;

use crate::node::Node;

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// How long a job stays open for agents beyond its timeout. It covers a failover.
pub const DELIVERY_MARGIN: Duration = Duration::from_secs(60);

tokio::task_local! {
    static UNATTENDED: ();
}

/// Whether this is work for which nobody chose this master. Its folders are then not held against it.
pub fn is_unattended() -> bool {
    UNATTENDED.try_get().is_ok()
}

fn unattended<F: Future>(work: F) -> impl Future<Output = F::Output> {
    UNATTENDED.scope((), work)
}

/// Reads the settings now, and returns the task that acts on them.
pub fn take_part(node: Arc<Node>) -> Result<impl Future<Output = Result<()>>> {
    let own = duties::own(&node)?;
    Ok(async move {
        tokio::try_join!(duties::post(&node, own), unattended(duties::lead(&node)), runs::tend(&node))
            .map(drop)
    })
}

/// Whether the trouble is the lack of a quorum, or of another master.
fn will_pass(status: &Status) -> bool {
    status.code() == tonic::Code::Unavailable
}

/// Tries until the cluster gives an answer, through any election.
async fn persist<T, F: Future<Output = Result<T, Status>>>(attempt: impl Fn() -> F) -> Result<T, Status> {
    loop {
        match attempt().await {
            Err(status) if will_pass(&status) => tokio::time::sleep(RETRY_PAUSE).await,
            done => return done,
        }
    }
}

fn timeout_ms(node: &Node, order: &Order) -> u64 {
    (order.audience.timeout.unwrap_or(node.options.timeout) * 1000.0) as u64
}

/// The request for an order's whole audience, with no request id yet.
fn publication(node: &Node, order: &Order) -> PublishRequest {
    let audience = &order.audience;
    let targeting = Targeting::new(&audience.tgt_type, &audience.tgt);
    PublishRequest {
        targeting: Some(Targeting { sites: audience.sites.clone(), ..targeting }),
        function: order.function.clone(),
        args: order.args.encode(),
        deliver_within_ms: timeout_ms(node, order).saturating_add(DELIVERY_MARGIN.as_millis() as u64),
        subset: audience.subset.unwrap_or(0),
        ..PublishRequest::default()
    }
}

fn in_words(status: Status) -> io::Error {
    io::Error::other(status.message().to_owned())
}
