//! openraft's calls to another master. A peer that goes silent is caught by the connection's keepalive.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use brine_proto::hash::HashingWriter;
use brine_proto::net::describe;
use brine_proto::wire::snapshot_chunk::Chunk;
use brine_proto::wire::{self, Member, SnapshotChunk};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use openraft::RaftNetworkFactory;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{
    Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
};
use openraft::raft::{
    AppendEntriesRequest, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::peers::Client;
use super::{Lane, Peers};
use crate::storage::SnapshotData;
use crate::types::{Types, Vote, append_out, append_reply_in, log_id_in, log_id_out, vote_in, vote_out};

/// A master that restarts answers no command until the leader has tried it again.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const SNAPSHOT_STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Network(pub Arc<Peers>);

pub struct Link {
    peers: Arc<Peers>,
    member: Member,
    /// The lane for appends.
    lane: Lane,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, _: u64, member: &Member) -> Link {
        Link { peers: self.0.clone(), member: member.clone(), lane: Lane::Log }
    }

    async fn new_heartbeat_client(&mut self, _: u64, member: &Member) -> Link {
        Link { peers: self.0.clone(), member: member.clone(), lane: Lane::Control }
    }
}

fn unreachable(status: Status) -> Unreachable<Types> {
    Unreachable::from_string(describe(&status))
}

impl Link {
    fn client(&self, lane: Lane) -> Result<Client, Unreachable<Types>> {
        self.peers.client(&self.member, lane).map_err(unreachable)
    }

    async fn ask_vote(
        &self,
        rpc: VoteRequest<Types>,
        pre_vote: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let request = wire::VoteRequest {
            vote: Some(vote_out(rpc.vote)),
            last: rpc.last_log_id.map(log_id_out),
            pre_vote,
            leadership_transfer: rpc.leadership_transfer,
        };
        let reply =
            self.client(Lane::Control)?.request_vote(request).await.map_err(unreachable)?.into_inner();
        Ok(VoteResponse::new(
            vote_in(reply.vote.unwrap_or_default()),
            reply.last.map(log_id_in),
            reply.granted,
        ))
    }
}

impl NetBackoff<Types> for Link {
    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(std::iter::repeat(RETRY_PAUSE)))
    }
}

/// A named type, since the compiler cannot prove a call with a boxed stream to be `Send`.
struct Requests(BoxStream<'static, wire::AppendRequest>);

impl Stream for Requests {
    type Item = wire::AppendRequest;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

type AppendReplies<'s> = BoxStream<'s, Result<StreamAppendResult<Types>, RPCError<Types>>>;

impl NetStreamAppend<Types> for Link {
    fn stream_append<'s, S>(
        &'s mut self,
        input: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Result<AppendReplies<'s>, RPCError<Types>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        // openraft takes it that its requests stop being read once it drops the replies.
        let (held, dropped) = tokio::sync::oneshot::channel::<()>();
        let requests = Requests(input.map(append_out).take_until(dropped).boxed());
        Box::pin(async move {
            let replies = self.client(self.lane)?.append(requests).await.map_err(unreachable)?.into_inner();
            let replies = replies.map(move |reply| {
                let _held = &held;
                Ok(append_reply_in(reply.map_err(unreachable)?))
            });
            Ok(replies.boxed())
        })
    }
}

impl NetVote<Types> for Link {
    async fn vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(rpc, false).await
    }

    async fn pre_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(rpc, true).await
    }
}

impl NetTransferLeader<Types> for Link {
    async fn transfer_leader(
        &mut self,
        rpc: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let request = wire::TransferRequest {
            from: Some(vote_out(*rpc.from_leader())),
            to: *rpc.to_node_id(),
            last: rpc.last_log_id().copied().map(log_id_out),
        };
        self.client(Lane::Control)?.transfer_leader(request).await.map_err(unreachable)?;
        Ok(Ok(()))
    }
}

impl NetSnapshot<Types> for Link {
    type SnapshotData = SnapshotData;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, SnapshotData>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let SnapshotData::Outgoing(records) = snapshot.snapshot else {
            return Err(ReplicationClosed::new("a received snapshot is never passed on").into());
        };
        let (sender, chunks) = mpsc::channel(1);
        let mut client = self.client(Lane::Transfer)?;
        let transfer = async {
            let sending = async { send_snapshot(vote, records, sender).await.map_err(Status::from) };
            tokio::try_join!(biased; client.install_snapshot(ReceiverStream::new(chunks)), sending)
        };
        tokio::select! {
            closed = cancel => Err(closed.into()),
            done = transfer => Ok(SnapshotResponse::new(vote_in(done.map_err(unreachable)?.0.into_inner()))),
        }
    }
}

async fn send_snapshot(
    vote: Vote,
    mut records: mpsc::Receiver<io::Result<Bytes>>,
    sender: mpsc::Sender<SnapshotChunk>,
) -> io::Result<()> {
    let send = async |chunk| {
        let sent = sender.send_timeout(SnapshotChunk { chunk: Some(chunk) }, SNAPSHOT_STALL_TIMEOUT).await;
        sent.map_err(io::Error::other)
    };
    send(Chunk::Start(vote_out(vote))).await?;
    let mut digest = HashingWriter::new(io::sink());
    while let Some(chunk) = records.recv().await.transpose()? {
        io::Write::write_all(&mut digest, &chunk)?;
        send(Chunk::Records(chunk)).await?;
    }
    send(Chunk::End(digest.finish().0.into())).await
}
