//! The runners for events, the reactor and rollouts.

use brine_modules::Arguments;
use brine_modules::runners::Listening;
use brine_proto::wire::{FollowEventsRequest, request_id};
use brine_proto::{Event, Jid, Map, Return, Value, map};
use brine_store::ReadAutomation;
use futures_util::{StreamExt, TryStreamExt};
use tonic::Status;

use super::{Context, Entry, Runner, runner};
use crate::automation::duties;
use crate::events;

pub const RUNNERS: &[Entry] = &[
    runner::<Send>(&["event.send"]),
    runner::<Add>(&["reactor.add"]),
    runner::<Delete>(&["reactor.delete"]),
    runner::<IsLeader>(&["reactor.is_leader"]),
    runner::<List>(&["reactor.list"]),
    runner::<Rollouts>(&["rollout.list"]),
    runner::<Listening>(&["state.event"]),
];

/// The most events that one call gathers for a caller that cannot stream.
const GATHERED_MAX: usize = 1000;

/// Fires an event.
#[derive(Arguments)]
struct Send {
    /// Its tag.
    tag: String,
    /// Its payload.
    #[arg(default)]
    data: Map,
}

impl Runner for Send {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let of_run = context.journal.map(|journal| journal.request_id(&journal.next_key("event")));
        let event = Event::new(self.tag, self.data);
        events::fire_once(&context.node, of_run.or(context.request_id).unwrap_or_else(request_id), &[event])
            .await?;
        Ok(Return::ok(true))
    }
}

impl Runner for Listening {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let count =
            usize::try_from(self.count).ok().filter(|count| *count <= GATHERED_MAX).ok_or_else(|| {
                Status::invalid_argument(format!(
                    "here `state.event` needs a `count` of at most {GATHERED_MAX}"
                ))
            })?;
        let request = FollowEventsRequest { after: self.cursor, tags: self.tagmatch };
        let followed = events::serve(context.node, request).await?.skip(1).take(count).map_ok(|followed| {
            let event = followed.event.unwrap_or_default();
            let data = Map::decode(&event.data).unwrap_or_default();
            map! { "tag" => event.tag, "data" => data, "_cursor" => followed.cursor }
        });
        Ok(Return::ok(followed.try_collect::<Vec<_>>().await?))
    }
}

/// Lists the cluster's reactions: each glob for tags, with its files.
#[derive(Arguments)]
struct List {}

impl Runner for List {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let reactions = duties::reactions(&context.node.view())?.into_iter();
        Ok(Return::ok(Value::from_iter(reactions.map(|(tag, files)| map! { tag => files }))))
    }
}

/// Gives a tag these files, or with none takes away those that it has.
async fn change(context: Context, tag: &str, files: Vec<String>) -> Result<Return, Status> {
    let exists = duties::reactions(&context.node.view())?.iter().any(|(glob, _)| glob == tag);
    let (status, comment) = match (files.is_empty(), exists) {
        (false, false) => (true, "Reactor added."),
        (false, true) => (false, "Reactor already exists."),
        (true, true) => (true, "Reactor deleted."),
        (true, false) => (false, "Reactor does not exists."),
    };
    if status {
        duties::set_reaction(&context.node, tag, files).await?;
    }
    Ok(Return::ok(map! { "status" => status, "comment" => comment }))
}

/// Adds a reaction to the whole cluster. It stays until it is deleted.
#[derive(Arguments)]
struct Add {
    /// A glob for tags.
    event: String,
    /// Its files.
    reactors: Vec<String>,
}

impl Runner for Add {
    async fn run(self, context: Context) -> Result<Return, Status> {
        if self.reactors.is_empty() || self.event.contains(char::is_control) {
            return Err(Status::invalid_argument("a reaction takes a glob for tags, and at least one file"));
        }
        change(context, &self.event, self.reactors).await
    }
}

/// Deletes a reaction. One that is in a master's settings comes back when that master starts again.
#[derive(Arguments)]
struct Delete {
    /// Its glob for tags.
    event: String,
}

impl Runner for Delete {
    async fn run(self, context: Context) -> Result<Return, Status> {
        change(context, &self.event, Vec::new()).await
    }
}

/// Says whether this is the master that reacts, which is the cluster's leader.
#[derive(Arguments)]
struct IsLeader {}

impl Runner for IsLeader {
    async fn run(self, context: Context) -> Result<Return, Status> {
        Ok(Return::ok(context.node.cluster.is_leader()))
    }
}

/// Lists the rollouts that `salt --resume` can go on with.
#[derive(Arguments)]
struct Rollouts {}

impl Runner for Rollouts {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let list = context.node.read(|view| {
            let mut listed = Map::new();
            for id in view.rollout_ids()? {
                let Some(rollout) = view.rollout(id)? else { continue };
                let functions = Map::decode(&rollout.plan).unwrap_or_default().remove("functions");
                let entry = map! { "functions" => functions, "waiting" => rollout.waiting, "failed" => rollout.failed };
                listed.insert(Jid(id).to_string(), entry);
            }
            Ok(listed)
        });
        list.await.map(Return::ok)
    }
}
