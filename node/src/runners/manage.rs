//! The `manage` runners: who is up, who is connected, and what they run.

use std::cmp::Ordering;

use brine_modules::Arguments;
use brine_proto::wire::command::Action;
use brine_proto::wire::{ChangeKeys, Command, KeyChange, KeyState, Targeting, request_id};
use brine_proto::{Map, Return, VERSION, Value, map};
use brine_store::{Read, View};
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, runner};

pub(super) const RUNNERS: &[Entry] = &[
    runner::<Both>(&["manage.status"]),
    runner::<Up>(&["manage.up"]),
    runner::<Down>(&["manage.down"]),
    runner::<Present>(&[
        "manage.present",
        "manage.alived",
        "manage.allowed",
        "manage.joined",
        "manage.reaped",
        "manage.list_state",
    ]),
    runner::<Absent>(&[
        "manage.not_present",
        "manage.not_alived",
        "manage.not_allowed",
        "manage.not_joined",
        "manage.not_reaped",
        "manage.list_not_state",
    ]),
    runner::<Versions>(&["manage.versions"]),
];

/// Lists the agents that answer a ping.
#[derive(Arguments)]
struct Up {
    /// The agents to ping.
    #[arg(default = "*")]
    tgt: Value,
    /// The kind of target.
    #[arg(default = "glob")]
    tgt_type: String,
    #[arg(flatten)]
    timeouts: Timeouts,
}

impl Up {
    /// Those that answer, and those that do not.
    async fn ping(
        &self,
        context: &Context,
        asks_everyone: bool,
    ) -> Result<(Vec<String>, Vec<String>), Status> {
        let agents =
            crate::jobs::resolve(&context.node, &Targeting::new(&self.tgt_type, &self.tgt)).await?.agents;
        let asked = if asks_everyone { agents.clone() } else { context.in_contact(&agents) };
        let answers = context.ask(asked, "test.ping", &self.timeouts).await?;
        Ok(agents.into_iter().partition(|id| answers.contains_key(id.as_str())))
    }
}

impl Runner for Up {
    async fn run(self, context: Context) -> Result<Return, Status> {
        Ok(Return::ok(self.ping(&context, false).await?.0))
    }
}

/// Lists the agents that answer a ping, and those that do not.
#[derive(Arguments)]
struct Both {
    /// Accepted as in Salt, where it has no effect either.
    #[arg(name = "output")]
    _output: Option<bool>,
    #[arg(flatten)]
    ping: Up,
}

impl Runner for Both {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let (up, down) = self.ping.ping(&context, false).await?;
        Ok(Return::ok(map! { "up" => up, "down" => down }))
    }
}

/// Lists the agents that do not answer a ping.
#[derive(Arguments)]
struct Down {
    /// Delete their keys too.
    #[arg(default = false)]
    removekeys: bool,
    #[arg(flatten)]
    ping: Up,
}

impl Runner for Down {
    async fn run(self, context: Context) -> Result<Return, Status> {
        // No key is deleted on the word of presence alone.
        let (_, down) = self.ping.ping(&context, self.removekeys).await?;
        if self.removekeys {
            let view = context.node.view();
            let deletion = |id: &String| Ok(KeyChange { key: view.key(KeyState::Accepted, id)?, to: None });
            let changes = down.iter().map(deletion).collect::<std::io::Result<_>>()?;
            let action = Some(Action::ChangeKeys(ChangeKeys { changes, user: context.user.clone() }));
            context.node.commit(&Command { request_id: request_id(), speaker: None, action }).await?;
        }
        Ok(Return::ok(down))
    }
}

/// Lists the agents that are connected to some master, without asking them anything.
#[derive(Arguments)]
struct Present {
    /// Only among these ids.
    subset: Option<Vec<String>>,
    /// Give each one's address too.
    #[arg(default = false)]
    show_ip: bool,
}

impl Present {
    async fn list(self, context: &Context, connected: bool) -> Result<Return, Status> {
        let (presence, mut ids) =
            (&context.node.presence, context.node.read(|view| view.accepted_ids()).await?);
        ids.retain(|id| {
            presence.is_connected(id) == connected
                && self.subset.as_ref().is_none_or(|subset| subset.contains(id))
        });
        let with_address =
            |id: &String| (id.clone(), presence.last_session(id).map(|seen| seen.sighting.address));
        Ok(if self.show_ip {
            Return::ok(ids.iter().map(with_address).collect::<Map>())
        } else {
            Return::ok(ids)
        })
    }
}

impl Runner for Present {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.list(&context, true).await
    }
}

/// Lists the accepted agents that are connected to no master.
#[derive(Arguments)]
struct Absent {
    #[arg(flatten)]
    among: Present,
}

impl Runner for Absent {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.among.list(&context, false).await
    }
}

/// Groups the agents by how their release of Brine compares with this master's.
#[derive(Arguments)]
struct Versions {}

impl Runner for Versions {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let versions = |view: View| {
            let version = |id: String| Ok((view.facts(&id)?.unwrap_or_default().version, id));
            view.accepted_ids()?.into_iter().map(version).collect::<std::io::Result<Vec<_>>>()
        };
        let numbers = |version: &str| {
            version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
        };
        let mut groups = map! { "Master" => VERSION };
        for (version, id) in context.node.read(versions).await? {
            let (group, version) = match numbers(&version).cmp(&numbers(VERSION)) {
                _ if !context.node.presence.is_connected(&id) => ("Minion offline", Value::Bool(false)),
                Ordering::Less => ("Minion requires update", version.into()),
                Ordering::Equal => ("Up to date", version.into()),
                Ordering::Greater => ("Minion newer than master", version.into()),
            };
            if let Value::Map(members) = groups.entry(group.into()).or_insert_with(|| Map::new().into()) {
                members.insert(id, version);
            }
        }
        Ok(Return::ok(groups))
    }
}
