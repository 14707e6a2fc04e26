//! Lines to particular masters, for what only one of them can do or tell.

use brine_proto::wire::{ClusterReport, Empty, MasterReport, MasterState};
use futures_util::stream::FuturesUnordered;
use futures_util::{Stream, StreamExt};

use super::{Client, Operator};

/// A master that has answered. Its line never reconnects, so it reaches one run of that master only.
pub struct Direct {
    pub client: Client,
    /// The cluster as that master saw it.
    pub report: ClusterReport,
}

impl Direct {
    /// The master's account of itself.
    pub fn itself(&self) -> Option<&MasterReport> {
        self.report.masters.iter().find(|master| master.name == self.report.asked && master.reachable)
    }

    pub fn state(&self) -> MasterState {
        self.itself().and_then(|master| master.state.clone()).unwrap_or_default()
    }
}

impl Operator {
    /// Every master that answers, this machine's included.
    pub async fn survey(&self) -> Vec<Direct> {
        self.answers().collect().await
    }

    /// The master with this name, if it answers.
    pub async fn reach(&self, name: &str) -> Option<Direct> {
        let named = self.answers().filter(|master| std::future::ready(master.report.asked == name));
        std::pin::pin!(named).next().await
    }

    /// Has the next call connect afresh, as the master that took the last one may have restarted.
    pub async fn hang_up(&self) {
        self.line.lock().await.take();
    }

    fn answers(&self) -> impl Stream<Item = Direct> {
        let ask = async |route| {
            let mut client = self.routes.open(route).await?.client;
            let report = client.cluster_status(Empty {}).await.ok()?.into_inner();
            Some(Direct { client, report })
        };
        FuturesUnordered::from_iter(self.routes.all().into_iter().map(ask)).filter_map(std::future::ready)
    }
}
