//! The `manage` runners: who is up, who is connected, and what they run.

use std::cmp::Ordering;

use brine_modules::Arguments;
use brine_proto::wire::command::Action;
use brine_proto::wire::{ChangeKeys, Command, KeyChange, KeyState, request_id};
use brine_proto::{Map, Return, VERSION, Value, map, names};
use brine_store::{Read, View};
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, runner};
use crate::jobs::Found;
use crate::sites::roll::{self, Listed};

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
    async fn ping(&self, context: &Context, asks_everyone: bool) -> Result<(Vec<Found>, Vec<Found>), Status> {
        let agents = context.find(&self.tgt_type, &self.tgt).await?;
        let everyone = || agents.iter().map(|found| found.name.clone()).collect();
        let asked = if asks_everyone { everyone() } else { context.in_contact(&agents) };
        let answers = context.ask(asked, "test.ping", &self.timeouts).await?;
        Ok(agents.into_iter().partition(|found| answers.contains_key(found.shown.as_str())))
    }
}

fn ids(agents: Vec<Found>) -> Value {
    agents.into_iter().map(|found| found.shown).collect()
}

impl Runner for Up {
    async fn run(self, context: Context) -> Result<Return, Status> {
        Ok(Return::ok(ids(self.ping(&context, false).await?.0)))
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
        Ok(Return::ok(map! { "up" => ids(up), "down" => ids(down) }))
    }
}

/// Lists the agents that do not answer a ping.
#[derive(Arguments)]
struct Down {
    /// Delete their keys too. Those of agents in lower sites stay.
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
            let own = down.iter().map(|found| &found.name).filter(|name| names::site_of(name).is_none());
            let deletion = |id: &String| Ok(KeyChange { key: view.key(KeyState::Accepted, id)?, to: None });
            let changes = own.map(deletion).collect::<std::io::Result<_>>()?;
            let action = Some(Action::ChangeKeys(ChangeKeys { changes, user: context.user.clone() }));
            context.node.commit(&Command { request_id: request_id(), speaker: None, action }).await?;
        }
        Ok(Return::ok(ids(down)))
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
        let locate = |found: Found| (found.shown, roll::whereabouts(&context.node, &found.name));
        let agents = context.everyone().await?.into_iter().map(locate).filter(|(id, at)| {
            at.connected == connected && self.subset.as_ref().is_none_or(|subset| subset.contains(id))
        });
        Ok(if self.show_ip {
            Return::ok(
                agents
                    .map(|(id, at)| (id, Some(at.address).filter(|address| !address.is_empty())))
                    .collect::<Map>(),
            )
        } else {
            Return::ok(agents.map(|(id, _)| id).collect::<Value>())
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
        let everyone = roll::everyone(&context.node).await?;
        let versions = move |view: View| {
            let version = |listed: Listed| Ok((listed.facts(&view)?.version, listed));
            everyone.into_iter().map(version).collect::<std::io::Result<Vec<_>>>()
        };
        let numbers = |version: &str| {
            version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
        };
        let mut groups = map! { "Master" => VERSION };
        for (version, listed) in context.node.read(versions).await? {
            let (group, version) = match numbers(&version).cmp(&numbers(VERSION)) {
                _ if !roll::whereabouts(&context.node, &listed.name).connected => {
                    ("Minion offline", Value::Bool(false))
                }
                _ if version.starts_with(brine_compat::STOCK_MARK) => ("Stock minion", version.into()),
                Ordering::Less => ("Minion requires update", version.into()),
                Ordering::Equal => ("Up to date", version.into()),
                Ordering::Greater => ("Minion newer than master", version.into()),
            };
            if let Value::Map(members) = groups.entry(group.into()).or_insert_with(|| Map::new().into()) {
                members.insert(listed.shown(), version);
            }
        }
        Ok(Return::ok(groups))
    }
}
