//! openraft's types, and their translation to and from Brine's own messages.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, io};

use brine_proto::wire::entry::Payload;
use brine_proto::wire::{self, Member, Outcomes, Proposal};
use openraft::EntryPayload;
use openraft::impls::leader_id_adv::LeaderId;
use openraft::raft::{AppendEntriesRequest, StreamAppendError, StreamAppendResult};
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, StoredMembershipOf, VoteOf};

use crate::storage::Machine;

openraft::declare_raft_types!(pub Types: D = Commands, R = Outcomes, Node = Member);

pub type Raft = openraft::Raft<Types, Machine>;
pub type LogId = LogIdOf<Types>;
pub type Vote = VoteOf<Types>;
pub type Entry = EntryOf<Types>;
pub type Membership = openraft::Membership<u64, Member>;

/// A proposal that shows only its size, since openraft logs entries and commands hold secrets.
#[derive(Clone)]
pub struct Commands(pub Proposal);

impl fmt::Display for Commands {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} commands", self.0.commands.len())
    }
}

impl fmt::Debug for Commands {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub fn log_id_out(id: LogId) -> wire::LogId {
    wire::LogId { term: id.leader_id.term, node: id.leader_id.node_id, index: id.index }
}

pub fn log_id_in(id: wire::LogId) -> LogId {
    LogId::new(LeaderId { term: id.term, node_id: id.node }, id.index)
}

pub fn vote_out(vote: Vote) -> wire::Vote {
    wire::Vote { term: vote.leader_id.term, node: vote.leader_id.node_id, committed: vote.committed }
}

pub fn vote_in(vote: wire::Vote) -> Vote {
    Vote { leader_id: LeaderId { term: vote.term, node_id: vote.node }, committed: vote.committed }
}

pub fn membership_out(membership: &Membership) -> wire::Membership {
    let voters = |ids: &BTreeSet<u64>| wire::Voters { ids: ids.iter().copied().collect() };
    wire::Membership {
        configs: membership.get_joint_config().iter().map(voters).collect(),
        members: membership.nodes().map(|(id, member)| (*id, member.clone())).collect(),
    }
}

fn membership_in(membership: wire::Membership) -> io::Result<Membership> {
    if membership.configs.is_empty() {
        return Ok(Membership::default());
    }
    let configs = membership.configs.into_iter().map(|voters| voters.ids.into_iter().collect()).collect();
    Membership::new::<BTreeMap<_, _>>(configs, membership.members).map_err(io::Error::other)
}

pub fn position_in(position: wire::Position) -> io::Result<SnapshotMetaOf<Types>> {
    let membership = membership_in(position.membership.unwrap_or_default())?;
    Ok(SnapshotMetaOf::<Types> {
        last_log_id: position.applied.map(log_id_in),
        last_membership: StoredMembershipOf::<Types>::new(position.membership_id.map(log_id_in), membership),
    })
}

pub fn entry_out(entry: Entry) -> wire::Entry {
    let payload = match entry.payload {
        EntryPayload::Blank => Payload::Blank(wire::Empty {}),
        EntryPayload::Normal(commands) => Payload::Proposal(commands.0),
        EntryPayload::Membership(membership) => Payload::Membership(membership_out(&membership)),
    };
    wire::Entry { id: Some(log_id_out(entry.log_id)), payload: Some(payload) }
}

pub fn entry_in(entry: wire::Entry) -> io::Result<Entry> {
    let payload = match entry.payload {
        Some(Payload::Blank(_)) => EntryPayload::Blank,
        Some(Payload::Proposal(proposal)) => EntryPayload::Normal(Commands(proposal)),
        Some(Payload::Membership(membership)) => EntryPayload::Membership(membership_in(membership)?),
        None => return Err(io::Error::other("a log entry is from a newer release of Brine")),
    };
    Ok(Entry { log_id: log_id_in(entry.id.unwrap_or_default()), payload })
}

pub fn append_out(request: AppendEntriesRequest<Types>) -> wire::AppendRequest {
    wire::AppendRequest {
        vote: Some(vote_out(request.vote)),
        previous: request.prev_log_id.map(log_id_out),
        entries: request.entries.into_iter().map(entry_out).collect(),
        committed: request.leader_commit.map(log_id_out),
    }
}

pub fn append_in(request: wire::AppendRequest) -> io::Result<AppendEntriesRequest<Types>> {
    Ok(AppendEntriesRequest {
        vote: vote_in(request.vote.unwrap_or_default()),
        prev_log_id: request.previous.map(log_id_in),
        entries: request.entries.into_iter().map(entry_in).collect::<io::Result<_>>()?,
        leader_commit: request.committed.map(log_id_in),
    })
}

pub fn append_reply_out(result: StreamAppendResult<Types>) -> wire::AppendReply {
    use wire::append_reply::Refusal;
    let (matched, refusal) = match result {
        Ok(matched) => (matched.map(log_id_out), None),
        Err(StreamAppendError::Conflict(id)) => (None, Some(Refusal::Conflict(log_id_out(id)))),
        Err(StreamAppendError::HigherVote(vote)) => (None, Some(Refusal::HigherVote(vote_out(vote)))),
    };
    wire::AppendReply { matched, refusal }
}

pub fn append_reply_in(reply: wire::AppendReply) -> StreamAppendResult<Types> {
    use wire::append_reply::Refusal;
    match reply.refusal {
        None => Ok(reply.matched.map(log_id_in)),
        Some(Refusal::Conflict(id)) => Err(StreamAppendError::Conflict(log_id_in(id))),
        Some(Refusal::HigherVote(vote)) => Err(StreamAppendError::HigherVote(vote_in(vote))),
    }
}
