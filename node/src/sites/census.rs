//! Keeping a parent's copy of the inventory equal to this site's: its own agents, and those of the sites below.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::site_call::Call;
use brine_proto::wire::{AgentNews, Directory, Empty, Facts, Holdings, HoldingsRequest, Upward, Whereabouts};
use brine_proto::{Hash, Jid, names};
use brine_store::{Read, ReadSites, View};
use prost::Message;
use tokio::sync::broadcast::{self, error::TryRecvError};
use tokio::time::Instant;
use tonic::Status;

use super::atlas::{atlas, directory_of};
use super::reports::BATCH_BYTES;
use super::roll;
use super::uplink::Uplink;
use crate::jobs;
use crate::node::Node;

/// Mends what a push from an earlier leader, applied late, may have undone.
const COMPARE_INTERVAL: Duration = Duration::from_secs(600);

pub struct Census {
    changes: broadcast::Receiver<String>,
    /// The sites that the parent was last told of, the child that each is read from, and when.
    compared: Option<(Directory, BTreeMap<String, String>, Instant)>,
    /// [`Uplink::upsets`] at that time.
    upsets: u64,
    books: Books,
}

/// Agents are named as this site names them.
#[derive(Default)]
struct Books {
    /// What the parent holds.
    held: HashMap<String, Whereabouts>,
    to_check: BTreeSet<String>,
}

impl Census {
    pub fn new(node: &Node) -> Self {
        Self { changes: node.hub.agents.subscribe(), compared: None, upsets: 0, books: Books::default() }
    }

    pub fn start_again(&mut self) {
        self.compared = None;
    }

    /// Notes which agents may have changed. When the sites have, tells the parent, and compares everything.
    pub async fn prepare(&mut self, node: &Arc<Node>, uplink: &Uplink) -> Result<(), Status> {
        let mut has_missed_some = false;
        loop {
            match self.changes.try_recv() {
                Ok(name) if !name.is_empty() => _ = self.books.to_check.insert(name),
                Ok(_) | Err(TryRecvError::Lagged(_)) => has_missed_some = true,
                Err(_) => break,
            }
        }
        let atlas = atlas(node)?;
        let (sites, sources) = (directory_of(atlas.subtree()), roll::sources(node, &atlas));
        let is_current = |(told, read_from, at): &(_, _, Instant)| {
            *told == sites && *read_from == sources && at.elapsed() < COMPARE_INTERVAL
        };
        let is_upset = std::mem::replace(&mut self.upsets, uplink.upsets()) != self.upsets;
        if is_upset || !self.compared.as_ref().is_some_and(is_current) {
            let upward =
                Upward { sites: Some(sites.clone()), epoch: node.view().epoch()?, ..Upward::default() };
            uplink.call::<Empty>(node, Call::Push(upward)).await?;
            self.books.held = holdings(node, uplink).await?;
            (self.compared, has_missed_some) = (Some((sites, sources, Instant::now())), true);
        }
        if has_missed_some {
            let everyone = roll::everyone(node).await?.into_iter().map(|listed| listed.name);
            self.books.to_check = everyone.chain(self.books.held.keys().cloned()).collect();
        }
        Ok(())
    }

    pub fn has_news(&self) -> bool {
        !self.books.to_check.is_empty()
    }

    /// What the parent lacks, and whether there is more than fitted. From here on it counts as sent.
    pub async fn take_news(&mut self, node: &Arc<Node>) -> Result<(Vec<AgentNews>, bool), Status> {
        let Some((_, sources, _)) = self.compared.as_ref().filter(|_| self.has_news()) else {
            return Ok((Vec::new(), false));
        };
        let (mut books, sources, reader) = (std::mem::take(&mut self.books), sources.clone(), node.clone());
        let taken;
        (taken, self.books) =
            node.read(move |view| Ok((books.take_news(&reader, &view, &sources)?, books))).await?;
        Ok(taken)
    }
}

async fn holdings(node: &Node, uplink: &Uplink) -> Result<HashMap<String, Whereabouts>, Status> {
    let (mut held, mut after) = (HashMap::new(), String::new());
    loop {
        let Holdings { agents } = uplink.call(node, Call::Holdings(HoldingsRequest { after })).await?;
        let Some(last) = agents.last() else { return Ok(held) };
        after = last.name.clone();
        let own_name = |name: &str| names::seen_from(node.sites.name(), name).to_owned();
        held.extend(
            agents.into_iter().map(|agent| (own_name(&agent.name), agent.whereabouts.unwrap_or_default())),
        );
    }
}

impl Books {
    fn take_news(
        &mut self,
        node: &Node,
        view: &View,
        sources: &BTreeMap<String, String>,
    ) -> io::Result<(Vec<AgentNews>, bool)> {
        let (mut news, mut bytes, mut wavering) = (Vec::new(), 0, Vec::new());
        while bytes < BATCH_BYTES
            && let Some(name) = self.to_check.pop_first()
        {
            let (mut now, held) = (look_up(node, view, sources, &name)?, self.held.get(&name));
            if let Some((whereabouts, _)) = now.as_mut().filter(|(now, _)| !now.connected)
                && !names::is_remote(&name)
                && jobs::may_answer(node, &name)
            {
                // It is changing masters, which the parent need not hear of.
                whereabouts.connected = held.is_some_and(|held| held.connected);
                wavering.push(name.clone());
            }
            let essence =
                |at: &Whereabouts| (at.connected, at.facts_hash, at.connected.then(|| at.address.clone()));
            if now.as_ref().map(|(now, _)| essence(now)) == held.map(essence) {
                continue;
            }
            let (whereabouts, facts) = now.unzip();
            let has_facts =
                held.map(|held| held.facts_hash) == whereabouts.as_ref().map(|now| now.facts_hash);
            let item = AgentNews {
                name: names::from_above(node.sites.name(), &name),
                whereabouts: whereabouts.clone(),
                facts: facts.flatten().filter(|_| !has_facts),
            };
            bytes += item.encoded_len();
            news.push(item);
            match whereabouts {
                Some(whereabouts) => self.held.insert(name, whereabouts),
                None => self.held.remove(&name),
            };
        }
        let is_full = !self.to_check.is_empty();
        self.to_check.extend(wavering);
        Ok((news, is_full))
    }
}

/// An agent as a parent should have it. One that has never connected has no facts.
fn look_up(
    node: &Node,
    view: &View,
    sources: &BTreeMap<String, String>,
    name: &str,
) -> io::Result<Option<(Whereabouts, Option<Facts>)>> {
    let (mut whereabouts, facts) = match names::site_of(name).map(|site| sources.get(site)) {
        Some(None) => return Ok(None),
        Some(Some(child)) => match view.whereabouts(child, name)? {
            Some(whereabouts) => (whereabouts, view.remote_facts(child, name)?),
            None => return Ok(None),
        },
        None if !view.has_agent(name)? => return Ok(None),
        None => {
            let facts = view.facts(name)?;
            let facts_hash = facts.as_ref().map_or(0, |facts| Hash::of(&facts.encode_to_vec()).short());
            (Whereabouts { facts_hash, ..roll::own_whereabouts(node, name) }, facts)
        }
    };
    if whereabouts.last_seen != 0 {
        whereabouts.last_seen = Jid::now().0.saturating_sub(whereabouts.last_seen).max(1);
    }
    Ok(Some((whereabouts, facts)))
}
