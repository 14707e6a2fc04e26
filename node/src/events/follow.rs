//! Reading the event log from a cursor, as it grows.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{FollowEventsRequest, FollowedEvent, StoredEvent};
use brine_proto::{Event, Map};
use brine_sls::python::{self, regex::Regex};
use brine_store::{ReadAutomation, View};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::timeout;
use tonic::Status;

use super::payload;
use crate::node::Node;

/// The feature level that events need.
const LEVEL: u32 = 2;
const LOOKED_AT_MAX: u64 = 4096;
/// A page is held with its payloads, of which one may be a large return.
const PAGE_EVENTS_MAX: usize = 32;
/// How often a follower that hears nothing makes sure that its master is still in the cluster.
const QUORUM_CHECK: Duration = Duration::from_secs(2);

pub struct Heard {
    /// Following from it gives the events after this one.
    pub cursor: u64,
    pub tag: String,
    pub data: Map,
}

/// It ends only after an error.
pub type Stream = BoxStream<'static, Result<Heard, Status>>;

type Filter = Arc<dyn Fn(&StoredEvent) -> bool + Send + Sync>;

/// Follows the events after a cursor. `None` means from now on, and 0 from the oldest that is kept.
pub async fn follow(node: Arc<Node>, after: Option<u64>) -> Result<Stream, Status> {
    follow_tags(node, after, |_| true).await
}

/// Like [`follow`], and reads the payloads of no other events than those whose tags are `wanted`.
pub async fn follow_tags(
    node: Arc<Node>,
    after: Option<u64>,
    wanted: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Result<Stream, Status> {
    let cursor = start(&node, after).await?;
    let reader = Reader::new(node, cursor, move |event| wanted(&event.tag));
    let pages = stream::try_unfold(reader, |mut reader| async move {
        let page = reader.next_page().await?;
        Ok::<_, Status>(Some((stream::iter(page.into_iter().map(Ok)), reader)))
    });
    Ok(pages.try_flatten().boxed())
}

/// Follows for an operator.
pub async fn serve(
    node: Arc<Node>,
    FollowEventsRequest { after, tags }: FollowEventsRequest,
) -> Result<BoxStream<'static, Result<FollowedEvent, Status>>, Status> {
    let (cursor, pattern) = (start(&node, after).await?, Regex::new(&format!(r"\A(?:{tags})\Z")).ok());
    let wanted = move |tag: &str| {
        python::fnmatch(&tags, tag)
            || pattern.as_ref().is_some_and(|pattern| matches!(pattern.matches(tag), Ok(Some(_))))
    };
    let events = follow_tags(node, Some(cursor), wanted).await?.map_ok(|Heard { cursor, tag, data }| {
        FollowedEvent { cursor, event: Some((&Event { tag, data }).into()) }
    });
    Ok(stream::iter([Ok(FollowedEvent { cursor, event: None })]).chain(events).boxed())
}

async fn start(node: &Node, after: Option<u64>) -> Result<u64, Status> {
    node.barrier().await?;
    node.require_level(LEVEL).await?;
    let log = node.view().event_log()?;
    match after {
        None => Ok(log.last),
        Some(0) => Ok(log.forgotten),
        Some(cursor) if cursor > log.last => {
            Err(Status::out_of_range(format!("there is no event {cursor}; the last one is {}", log.last)))
        }
        Some(cursor) if cursor < log.forgotten => Err(missed(cursor, log.forgotten)),
        Some(cursor) => Ok(cursor),
    }
}

fn missed(cursor: u64, forgotten: u64) -> Status {
    Status::out_of_range(format!(
        "the events after {cursor} and up to {forgotten} are no longer kept; follow from 0 for all that are, or \
         raise `keep_events_seconds` and `event_log_bytes`"
    ))
}

pub struct Reader {
    node: Arc<Node>,
    /// The last event that has been looked at.
    pub cursor: u64,
    wanted: Filter,
}

impl Reader {
    pub fn new(
        node: Arc<Node>,
        cursor: u64,
        wanted: impl Fn(&StoredEvent) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { node, cursor, wanted: Arc::new(wanted) }
    }

    /// Waits for further events, and gives those that are wanted, which may be none. It is safe to cancel.
    pub async fn next_page(&mut self) -> Result<Vec<Heard>, Status> {
        let (node, cursor, wanted) = (&self.node, self.cursor, self.wanted.clone());
        let mut fired = node.hub.events.subscribe();
        while node.view().event_log()?.last <= cursor {
            if timeout(QUORUM_CHECK, fired.changed()).await.is_err() && !node.cluster.has_quorum() {
                node.barrier().await?;
            }
        }
        let page;
        (self.cursor, page) = node.read(move |view| read_page(&view, cursor, &wanted)).await?;
        if self.cursor == cursor {
            return Err(missed(cursor, node.view().event_log()?.forgotten));
        }
        Ok(page)
    }
}

fn read_page(view: &View, after: u64, wanted: &Filter) -> io::Result<(u64, Vec<Heard>)> {
    let (mut cursor, mut page) = (after, Vec::new());
    while cursor - after < LOOKED_AT_MAX
        && page.len() < PAGE_EVENTS_MAX
        && let Some(event) = view.event(cursor + 1)?
    {
        cursor += 1;
        if !wanted(&event) {
            continue;
        }
        match payload::read(view, &event)? {
            Some(data) => page.push(Heard { cursor, tag: event.tag, data }),
            None => tracing::warn!(
                "the event {} is passed over: its job has left the cache; raise `job_cache_bytes`",
                event.tag
            ),
        }
    }
    Ok((cursor, page))
}
