//! The `state` runners: orchestration.

use brine_modules::conductor::ALL_STATES;
use brine_modules::{Arguments, FromValue};
use brine_proto::{Args, Jid, Map, Return, Value, map};
use tonic::Status;

use super::{Context, Entry, Runner, runner};
use crate::automation::{self, Journal};

/// Each of these is called as a run, which another master can take over.
pub const ORCHESTRATIONS: &[Entry] = &[
    runner::<Orchestrate>(&["state.orchestrate", "state.orch", "state.sls"]),
    runner::<Single>(&["state.orchestrate_single"]),
    runner::<High>(&["state.orchestrate_high"]),
    runner::<ShowSls>(&["state.orchestrate_show_sls", "state.orch_show_sls"]),
];

pub const RUNNERS: &[Entry] = &[
    runner::<Pause>(&["state.pause", "state.set_pause"]),
    runner::<Resume>(&["state.resume", "state.rm_pause"]),
    runner::<SoftKill>(&["state.soft_kill"]),
];

#[derive(Arguments)]
struct Setup {
    /// The environment of the SLS files.
    saltenv: Option<String>,
    /// Only show what would change.
    test: Option<bool>,
    /// SLS names to leave out, or a list of `sls:` and `id:` entries.
    exclude: Option<Value>,
    /// Pillar to lay over the master's own.
    pillar: Option<Map>,
    /// The environment of the pillar.
    pillarenv: Option<String>,
    /// The renderer that decrypts `pillar`.
    pillar_enc: Option<String>,
    /// Has no effect: orchestrations run side by side.
    _queue: Option<bool>,
}

impl Setup {
    /// Calls a `state` function on the master, and gives its result under the master's id.
    async fn call(self, context: Context, function: &str, mut args: Args) -> Result<Return, Status> {
        let journal = context.journal.ok_or_else(|| Status::internal("an orchestration has no journal"))?;
        let given = map! {
            "saltenv" => self.saltenv, "test" => self.test, "exclude" => self.exclude, "pillar" => self.pillar,
            "pillarenv" => self.pillarenv, "pillar_enc" => self.pillar_enc, "concurrent" => true,
        };
        args.named.extend(given.into_iter().filter(|(_, value)| !value.is_null()));
        let Return { value, retcode, .. } = automation::perform(&journal, function, args).await?;
        let id = journal.job.targeting.clone().unwrap_or_default().expression();
        Ok(Return { retcode: retcode.min(1), success: retcode == 0, ..Return::ok(map! { id => value }) })
    }
}

fn in_order(positional: Vec<Value>) -> Args {
    Args { positional, named: Map::new() }
}

/// Runs the states of SLS files on the master. Those of the `salt` module command the agents.
#[derive(Arguments)]
#[arguments(lacks = "orchestration_jid")]
struct Orchestrate {
    /// The SLS names.
    mods: Value,
    #[arg(flatten)]
    setup: Setup,
}

impl Runner for Orchestrate {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let run = self.setup.call(context, "state.sls", in_order(vec![self.mods])).await?;
        let value = map! { "data" => run.value, "outputter" => "highstate", "retcode" => run.retcode }.into();
        Ok(Return { value, ..run })
    }
}

/// Runs one state on the master, such as `state.orchestrate_single salt.wheel key.list_all`.
#[derive(Arguments)]
struct Single {
    /// The state function.
    fun: String,
    /// Its `name`.
    name: String,
    #[arg(flatten)]
    setup: Setup,
    /// The state's arguments.
    #[arg(extra)]
    kwargs: Map,
}

impl Runner for Single {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let args = Args { positional: vec![self.fun.into(), self.name.into()], named: self.kwargs };
        self.setup.call(context, "state.single", args).await
    }
}

/// Runs states that are given as data on the master.
#[derive(Arguments)]
struct High {
    /// The states, in the shape that `state.orchestrate_show_sls` prints.
    data: Value,
    #[arg(flatten)]
    setup: Setup,
}

impl Runner for High {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.setup.call(context, "state.high", in_order(vec![self.data])).await
    }
}

/// Shows SLS files as they render on the master.
#[derive(Arguments)]
struct ShowSls {
    /// The SLS names.
    mods: Value,
    #[arg(flatten)]
    setup: Setup,
}

impl Runner for ShowSls {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.setup.call(context, "state.show_sls", in_order(vec![self.mods])).await
    }
}

/// A place in a running orchestration.
#[derive(Arguments)]
struct Place {
    /// The orchestration's job id.
    jid: Value,
    /// The id of a state. The default is whichever comes next.
    state_id: Option<String>,
}

impl Place {
    /// With no order, takes back the state's, or all.
    async fn order(self, context: Context, order: Option<Map>) -> Result<Return, Status> {
        let jid = String::from_value(self.jid).and_then(|jid| Ok(jid.parse::<Jid>()?));
        let jid = jid.map_err(|error| Status::invalid_argument(error.to_string()))?;
        let edit = |orders: &mut Map| match (&order, self.state_id.as_deref()) {
            (Some(order), id) => _ = orders.insert(id.unwrap_or(ALL_STATES), order.clone()),
            (None, Some(id)) => _ = orders.remove(id),
            (None, None) => orders.clear(),
        };
        Journal::steer(context.node, jid, edit).await.map(Return::ok)
    }
}

/// Has an orchestration wait before a state.
#[derive(Arguments)]
struct Pause {
    #[arg(flatten)]
    place: Place,
    /// The seconds to wait. The default is until `state.resume`.
    duration: Option<f64>,
}

impl Runner for Pause {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.place.order(context, Some(Map::from_iter(self.duration.map(|it| ("duration", it))))).await
    }
}

/// Undoes `state.pause` or `state.soft_kill`.
#[derive(Arguments)]
struct Resume {
    #[arg(flatten)]
    place: Place,
}

impl Runner for Resume {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.place.order(context, None).await
    }
}

/// Has an orchestration end before a state, and return what it has done.
#[derive(Arguments)]
struct SoftKill {
    #[arg(flatten)]
    place: Place,
}

impl Runner for SoftKill {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.place.order(context, Some(map! { "kill" => true })).await
    }
}
