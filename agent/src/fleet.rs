//! The mine and the other agents, as a function on this one reaches them.

use std::io;
use std::sync::Arc;

use brine_modules::fleet::{Fleet, MineChange, MineQuery, PeerJob};
use brine_proto::net::describe;
use brine_proto::wire::{Data, MineRequest, MineUpdate, PeerRequest, PeerRunRequest, Targeting, request_id};
use brine_proto::{Args, Map, Value};
use brine_sls::python;
use tokio::runtime::Handle;

use crate::client::Client;

/// Its methods block, so they must be called off the runtime's own thread.
pub struct ThroughMasters {
    pub client: Arc<Client>,
    pub runtime: Handle,
}

impl ThroughMasters {
    fn wait_for_map(&self, reply: impl Future<Output = io::Result<Data>>) -> io::Result<Map> {
        Map::decode(&self.runtime.block_on(reply)?.cbor).map_err(io::Error::other)
    }
}

impl Fleet for ThroughMasters {
    fn read_mine(&self, query: &MineQuery) -> io::Result<Map> {
        let request = MineRequest {
            targeting: Some(Targeting::new(&query.target_type, &query.target)),
            functions: query.functions.encode().into(),
        };
        self.wait_for_map(
            self.client.send(request, |mut agents, asked| async move { agents.read_mine(asked).await }),
        )
    }

    fn change_mine(&self, MineChange { clear, forget, entries }: MineChange) -> io::Result<()> {
        let entries =
            entries.iter().map(|(name, entry)| (python::str(name), entry.encode().into())).collect();
        let update = MineUpdate { agents: Vec::new(), clear, forget, entries };
        let sent =
            self.client.send(update, |mut agents, update| async move { agents.update_mine(update).await });
        self.runtime.block_on(sent).map(drop)
    }

    fn publish(&self, job: &PeerJob) -> io::Result<Map> {
        let request = PeerRequest {
            request_id: request_id(),
            targeting: Some(Targeting::new(&job.target_type, &job.target)),
            function: job.function.clone(),
            args: job.args.encode(),
            timeout: job.timeout,
        };
        self.wait_for_map(
            self.client.send(request, |mut agents, job| async move { agents.peer_publish(job).await }),
        )
    }

    /// A runner may have effects, so a call that is cut off is not repeated.
    fn run(&self, function: &str, args: Args) -> io::Result<Value> {
        let request = &PeerRunRequest { function: function.to_owned(), args: args.encode() };
        let once = self.client.call(|mut agents| async move { Ok(agents.peer_run(request.clone()).await) });
        let reply = self.runtime.block_on(once)?.map_err(|status| io::Error::other(describe(&status)))?;
        Value::decode(&reply.into_inner().cbor).map_err(io::Error::other)
    }

    fn is_master(&self) -> bool {
        false
    }
}
