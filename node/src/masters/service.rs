//! Answers the other masters.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::masters_server::Masters;
use brine_proto::wire::{
    BodiesRequest, BodyChunk, Empty, HoldRequest, Observation, ObserveRequest, ProbeAnswer, TreeRef,
};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::broadcast::error::TryRecvError;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{SPEAKS_EVERY, open_observation, own_state};
use crate::node::Node;
use crate::{Reply, content};

/// How long changes are gathered into one message.
const GATHER_TIME: Duration = Duration::from_millis(20);

pub struct Service(pub Arc<Node>);

fn replaced() -> Status {
    Status::unavailable("another master is at that address now")
}

#[tonic::async_trait]
impl Masters for Service {
    type ObserveStream = BoxStream<'static, Result<Observation, Status>>;
    type BodiesStream = ReceiverStream<Result<BodyChunk, Status>>;

    async fn observe(&self, request: Request<ObserveRequest>) -> Reply<Self::ObserveStream> {
        let ObserveRequest { master, relay } = request.into_inner();
        if master == self.0.cluster.me().id {
            let (sender, observations) = mpsc::channel(1);
            tokio::spawn(report_sightings(self.0.clone(), sender));
            return Ok(Response::new(ReceiverStream::new(observations).boxed()));
        }
        let member =
            self.0.cluster.roster().members.remove(&master).filter(|_| relay).ok_or_else(replaced)?;
        Ok(Response::new(open_observation(&self.0, master, member).await?.boxed()))
    }

    async fn hold(&self, request: Request<HoldRequest>) -> Reply<Empty> {
        let request = request.into_inner();
        if request.target != self.0.cluster.me().id {
            return Err(replaced());
        }
        content::hold(&self.0, request.tree(), content::hash(&request.manifest)?, Some(request.source))
            .await?;
        Ok(Response::new(Empty {}))
    }

    async fn bodies(&self, request: Request<BodiesRequest>) -> Reply<Self::BodiesStream> {
        let request = request.into_inner();
        Ok(Response::new(self.0.content.shelf(request.tree()).bodies.send(content::hashes(&request)?)))
    }

    async fn answer_probe(&self, request: Request<ProbeAnswer>) -> Reply<Empty> {
        self.0.stock.probes.deliver(request.get_ref());
        Ok(Response::new(Empty {}))
    }

    async fn sync_folders(&self, request: Request<TreeRef>) -> Reply<Empty> {
        self.0.barrier().await?;
        content::sync(&self.0, request.get_ref().tree()).await?;
        Ok(Response::new(Empty {}))
    }
}

/// Ends when the observer has gone, or has missed changes and must start again.
async fn report_sightings(node: Arc<Node>, sender: mpsc::Sender<Result<Observation, Status>>) -> Option<()> {
    let (mut sightings, mut changes) = node.presence.follow();
    let (mut drain, mut news) = (node.drain.wanted.subscribe(), node.news.subscribe());
    loop {
        let state = Some(own_state(&node));
        sender.send(Ok(Observation { state, sightings: std::mem::take(&mut sightings) })).await.ok()?;
        sleep(GATHER_TIME).await;
        tokio::select! {
            change = changes.recv() => sightings.push(change.ok()?),
            _ = news.changed() => {}
            _ = timeout(node.cluster.heartbeats(SPEAKS_EVERY), drain.changed()) => {}
        }
        loop {
            match changes.try_recv() {
                Ok(change) => sightings.push(change),
                Err(TryRecvError::Empty) => break,
                Err(_) => return None,
            }
        }
    }
}
