//! Sending a parent what waits for it, in batches: changes to the inventory, and then how its jobs stand.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::names;
use brine_proto::wire::site_call::Call;
use brine_proto::wire::site_command::Change;
use brine_proto::wire::target_news::News;
use brine_proto::wire::{Acknowledge, Empty, Notice, ReturnPart, TargetNews, TargetStatus, Upward};
use brine_store::{Read, ReadSites, View};
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tonic::Status;

use super::census::Census;
use super::commit;
use super::uplink::Uplink;
use crate::node::Node;

/// A batch takes no more once it is this large.
pub const BATCH_BYTES: usize = 1 << 20;
const NOTICES_PER_BATCH: usize = 4096;
/// How long news that ends no target waits for company. A quick job then goes up in one batch.
const GATHER_TIME: Duration = Duration::from_millis(200);
/// A parent that restarts knows to within this when it last heard from the site.
const KEEP_IN_TOUCH: Duration = Duration::from_secs(60);

/// How far the outbox has been sent: all of one notice, and some parts of the return in the next.
#[derive(Clone, Copy, Default)]
struct Place {
    notice: u64,
    parts: u32,
}

#[derive(Default)]
struct Batch {
    news: Vec<TargetNews>,
    bytes: usize,
    ends_a_target: bool,
    notices: Vec<u64>,
    reached: Place,
}

pub struct Pusher {
    census: Census,
    notices: watch::Receiver<()>,
    sent: Place,
    /// Sent, and still in the outbox.
    to_drop: Vec<u64>,
    /// Since when there has been news that can wait.
    gathering: Option<Instant>,
    pushed: Instant,
}

impl Pusher {
    pub fn new(node: &Node) -> Self {
        Self {
            census: Census::new(node),
            notices: node.hub.notices.subscribe(),
            sent: Place::default(),
            to_drop: Vec::new(),
            gathering: None,
            pushed: Instant::now(),
        }
    }

    pub async fn step(&mut self, node: &Arc<Node>, uplink: &Uplink) -> Result<(), Status> {
        // What the parent holds is unknown after a failure.
        self.push(node, uplink).await.inspect_err(|_| self.census.start_again())
    }

    async fn push(&mut self, node: &Arc<Node>, uplink: &Uplink) -> Result<(), Status> {
        let (tag, from, site) = (uplink.tag, self.sent, node.sites.name().to_owned());
        self.notices.mark_unchanged();
        let batch = node.read(move |view| Batch::read(&view, tag, from, &site)).await?;
        // After the results are read, so that grains which a job has set arrive no later than its result.
        self.census.prepare(node, uplink).await?;
        let has_news =
            !batch.notices.is_empty() || self.census.has_news() || self.pushed.elapsed() > KEEP_IN_TOUCH;
        let waited = has_news.then(|| self.gathering.get_or_insert_with(Instant::now).elapsed());
        if !batch.ends_a_target
            && batch.bytes < BATCH_BYTES
            && waited.is_none_or(|waited| waited < GATHER_TIME)
        {
            if timeout(GATHER_TIME - waited.unwrap_or_default(), self.notices.changed()).await.is_err() {
                self.drop_sent(node, tag).await?;
            }
            return Ok(());
        }
        let (agents, is_full) = self.census.take_news(node).await?;
        if !agents.is_empty() || !batch.news.is_empty() || self.pushed.elapsed() > KEEP_IN_TOUCH {
            uplink
                .call::<Empty>(node, Call::Push(Upward { agents, targets: batch.news, ..Upward::default() }))
                .await?;
            self.pushed = Instant::now();
        }
        (self.sent, self.gathering) = (batch.reached, self.gathering.filter(|_| is_full));
        self.to_drop.extend(batch.notices);
        if self.to_drop.len() >= NOTICES_PER_BATCH {
            self.drop_sent(node, tag).await?;
        }
        Ok(())
    }

    async fn drop_sent(&mut self, node: &Node, parent: u64) -> Result<(), Status> {
        if !self.to_drop.is_empty() {
            let sent = Acknowledge { parent, numbers: self.to_drop.clone(), child: String::new() };
            commit(node, Change::NoticesSent(sent)).await?;
            self.to_drop.clear();
        }
        Ok(())
    }
}

impl Batch {
    fn read(view: &View, parent: u64, from: Place, site: &str) -> io::Result<Self> {
        let mut batch = Self { reached: from, ..Self::default() };
        for (number, notice) in view.notices(parent, from.notice, NOTICES_PER_BATCH)? {
            if batch.bytes >= BATCH_BYTES || !batch.add(view, &notice, site)? {
                break;
            }
            batch.notices.push(number);
            batch.reached = Place { notice: number, parts: 0 };
        }
        Ok(batch)
    }

    /// Adds how a notice's targets stand now, and returns whether all of that fitted.
    fn add(&mut self, view: &View, Notice { jid, targets, ended }: &Notice, site: &str) -> io::Result<bool> {
        let Some(passage) = view.passage_of(*jid)? else { return Ok(true) };
        self.ends_a_target |= ended;
        for name in targets {
            let Some(target) = view.target(*jid, name)? else { continue };
            let (status, way) = (target.status(), target.passage.unwrap_or_default());
            let mut news = Vec::new();
            match view.stored_ending(*jid, name)? {
                None if names::is_remote(name) => news.extend(way.reported.map(News::Standing)),
                None => news.push(News::Standing(status.into())),
                // Its ending has a notice of its own.
                Some(_) if !ended => {}
                Some(ending) if way.declined && status == TargetStatus::Expired => {
                    news.push(News::Declined(ending.reason))
                }
                Some(ending) => {
                    while self.reached.parts < ending.parts && self.bytes < BATCH_BYTES {
                        let number = self.reached.parts;
                        let data = view.part(*jid, name, number)?.unwrap_or_default();
                        self.bytes += data.len();
                        news.push(News::Part(ReturnPart { jid: 0, number, data }));
                        self.reached.parts += 1;
                    }
                    if self.reached.parts >= ending.parts {
                        self.bytes += ending.encoded_len();
                        news.push(News::Ending(ending));
                    }
                }
            }
            let (is_whole, name) =
                (!matches!(news.last(), Some(News::Part(_))), names::from_above(site, name));
            self.bytes += passage.len() + name.len();
            let about = |news| TargetNews { passage: passage.clone(), name: name.clone(), news: Some(news) };
            self.news.extend(news.into_iter().map(about));
            if !is_whole {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
