//! Answers other masters' Raft calls. Only certified masters of this cluster get this far.

use std::io;

use brine_proto::hash::HashingWriter;
use brine_proto::wire::consensus_server::Consensus;
use brine_proto::wire::snapshot_chunk::Chunk;
use brine_proto::wire::{self, Empty, SnapshotChunk};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt as _};
use openraft::Snapshot;
use openraft::raft::{TransferLeaderRequest, VoteRequest};
use tokio::sync::mpsc;
use tonic::{Request, Response, Status, Streaming};

use super::TARGET_HEADER;
use crate::Cluster;
use crate::leader::unavailable;
use crate::storage::SnapshotData;
use crate::types::{append_in, append_reply_out, log_id_in, log_id_out, position_in, vote_in, vote_out};

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Cluster);

impl Service {
    /// A wiped master has its predecessor's address, and must not vote or acknowledge in its name.
    fn for_me<T>(&self, request: Request<T>) -> Result<T, Status> {
        let target = request.metadata().get(TARGET_HEADER).and_then(|id| id.to_str().ok()?.parse().ok());
        match target == Some(self.0.me().id) {
            true => Ok(request.into_inner()),
            false => Err(Status::unavailable("another master is at that address now")),
        }
    }
}

#[tonic::async_trait]
impl Consensus for Service {
    type AppendStream = BoxStream<'static, Result<wire::AppendReply, Status>>;

    async fn append(&self, request: Request<Streaming<wire::AppendRequest>>) -> Reply<Self::AppendStream> {
        let requests = tokio_stream::StreamExt::map_while(self.for_me(request)?, |request| {
            append_in(request.ok()?).inspect_err(|error| tracing::error!("{error}")).ok()
        });
        let results = self.0.raft().stream_append(requests);
        Ok(Response::new(results.map(|result| result.map(append_reply_out).map_err(unavailable)).boxed()))
    }

    async fn request_vote(&self, request: Request<wire::VoteRequest>) -> Reply<wire::VoteReply> {
        let request = self.for_me(request)?;
        let rpc = VoteRequest {
            vote: vote_in(request.vote.unwrap_or_default()),
            last_log_id: request.last.map(log_id_in),
            leadership_transfer: request.leadership_transfer,
        };
        let raft = self.0.raft();
        let reply = if request.pre_vote { raft.pre_vote(rpc).await } else { raft.vote(rpc).await };
        let reply = reply.map_err(unavailable)?;
        Ok(Response::new(wire::VoteReply {
            vote: Some(vote_out(reply.vote)),
            last: reply.last_log_id.map(log_id_out),
            granted: reply.vote_granted,
        }))
    }

    async fn transfer_leader(&self, request: Request<wire::TransferRequest>) -> Reply<Empty> {
        let wire::TransferRequest { from, to, last } = self.for_me(request)?;
        let rpc = TransferLeaderRequest::new(vote_in(from.unwrap_or_default()), to, last.map(log_id_in));
        self.0.raft().handle_transfer_leader(rpc).await.map_err(unavailable)?.map_err(unavailable)?;
        Ok(Response::new(Empty {}))
    }

    async fn install_snapshot(&self, request: Request<Streaming<SnapshotChunk>>) -> Reply<wire::Vote> {
        let mut chunks = self.for_me(request)?;
        let Some(SnapshotChunk { chunk: Some(Chunk::Start(vote)) }) = chunks.message().await? else {
            return Err(Status::invalid_argument("a snapshot starts with the leader's vote"));
        };
        let (sender, records) = mpsc::channel(1);
        let staging = async { self.0.machine().stage(records).await.map_err(Status::from) };
        let (staged, ()) = tokio::try_join!(biased; staging, receive_snapshot(chunks, sender))
            .inspect_err(|status| tracing::warn!("cannot receive a snapshot: {}", status.message()))?;
        let snapshot = Snapshot {
            meta: position_in(staged.position.clone())?,
            snapshot: SnapshotData::Received(staged),
        };
        let reply =
            self.0.raft().install_full_snapshot(vote_in(vote), snapshot).await.map_err(unavailable)?;
        Ok(Response::new(vote_out(reply.vote)))
    }

    async fn propose(&self, request: Request<wire::Proposal>) -> Reply<wire::Outcomes> {
        self.0.append_as_leader(self.for_me(request)?.commands).await.map(Response::new)
    }

    async fn read_index(&self, request: Request<Empty>) -> Reply<wire::LogId> {
        self.for_me(request)?;
        self.0.read_index_as_leader().await.map(Response::new)
    }

    async fn admit(&self, request: Request<wire::AdmitRequest>) -> Reply<Empty> {
        self.0.admit_as_leader(self.for_me(request)?).await?;
        Ok(Response::new(Empty {}))
    }

    async fn identify(&self, _: Request<Empty>) -> Reply<wire::Member> {
        Ok(Response::new(self.0.me().clone()))
    }
}

async fn receive_snapshot(
    mut chunks: impl Stream<Item = Result<SnapshotChunk, Status>> + Unpin,
    records: mpsc::Sender<io::Result<Bytes>>,
) -> Result<(), Status> {
    let mut digest = HashingWriter::new(io::sink());
    loop {
        match chunks.next().await.transpose()?.and_then(|message| message.chunk) {
            Some(Chunk::Records(chunk)) => {
                io::Write::write_all(&mut digest, &chunk)?;
                records.send(Ok(chunk)).await.map_err(unavailable)?;
            }
            Some(Chunk::End(hash)) if hash == Bytes::from(digest.finish().0) => return Ok(()),
            _ => return Err(Status::data_loss("it was cut short or damaged")),
        }
    }
}

#[cfg(test)]
mod tests {
    use brine_proto::Hash;

    use super::*;

    #[tokio::test]
    async fn a_snapshot_that_changed_or_ended_on_its_way_is_refused() {
        let (records, end) =
            (|text: &'static str| Chunk::Records(text.into()), Chunk::End(Hash::of(b"ab").into()));
        for (chunks, is_taken) in [
            (vec![records("a"), records("b"), end.clone()], true),
            (vec![records("a"), records("B"), end.clone()], false),
            (vec![records("a"), end], false),
            (vec![records("a"), records("b")], false),
        ] {
            let (sender, _staging) = mpsc::channel(chunks.len());
            let chunks = tokio_stream::iter(chunks).map(|chunk| Ok(SnapshotChunk { chunk: Some(chunk) }));
            assert_eq!(receive_snapshot(chunks, sender).await.is_ok(), is_taken);
        }
    }
}
