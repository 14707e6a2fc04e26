//! `brine import salt` and `brine export salt`: from a Salt master to the cluster, and back.

mod caches;
pub mod export;
pub mod import;
mod source;

use anyhow::Result;
use brine_proto::Map;
use brine_proto::wire::{ListAgentsRequest, SaltExport, SaltExportRequest, SaltImport};

use super::Session;
use crate::exit::Exit;
use crate::operator::Operator;
use crate::output::Outputter;

/// The system to move from or to.
#[derive(Clone, clap::ValueEnum)]
enum System {
    Salt,
}

async fn read_cluster(operator: &Operator, with_private_key: bool) -> Result<SaltExport> {
    operator
        .repair(|mut client| async move { client.export_salt(SaltExportRequest { with_private_key }).await })
        .await
}

async fn send(operator: &Operator, batch: &SaltImport) -> Result<()> {
    operator.repair(|mut client| async move { client.import_salt(batch.clone()).await }).await.map(drop)
}

/// `salt-key --stock`: the machines that have yet to change over.
pub(super) async fn list_stock(session: &Session) -> Result<Exit> {
    let request = ListAgentsRequest { with_grains: false };
    let listed = session.operator.call(|mut client| async move { client.list_agents(request).await }).await?;
    let stock = listed.agents.into_iter().filter(|agent| agent.version.starts_with(brine_compat::STOCK_MARK));
    let versions: Map = stock.map(|agent| (agent.id, agent.version)).collect();
    session.printer.print(&versions.into(), Outputter::Nested, false).map(|()| Exit::OK)
}
