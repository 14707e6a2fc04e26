//! `salt-run`: functions that run on a master.

mod cache;
mod calling;
mod events;
mod fileserver;
mod jobs;
mod keys;
mod manage;
mod python;
mod salt;
mod state;
mod test;

use std::collections::BTreeMap;
use std::sync::Arc;

use brine_modules::Arguments;
use brine_modules::arguments::Signature;
use brine_proto::wire::{PublishRequest, Published, Targeting, WatchRequest, request_id};
use brine_proto::{Args, Map, Return, Value, suggest};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use tonic::Status;

pub use calling::{call_in, is_orchestration, is_replayable, look_in, not_repeated, run, run_as};

use crate::automation::{DELIVERY_MARGIN, Journal};
use crate::jobs::Found;
use crate::node::Node;

/// A runner is its arguments and what it does with them. Their doc comment is its help.
trait Runner: Arguments + Send + 'static {
    fn run(self, context: Context) -> impl Future<Output = Result<Return, Status>> + Send;
}

type Running = BoxFuture<'static, Result<Return, Status>>;

struct Entry {
    names: &'static [&'static str],
    signature: &'static Signature,
    start: fn(Context, Args) -> crate::Result<Running>,
}

const fn runner<R: Runner>(names: &'static [&'static str]) -> Entry {
    Entry {
        names,
        signature: &R::SIGNATURE,
        start: |context, args| {
            R::SIGNATURE.check_count(args.positional.len())?;
            R::SIGNATURE.strays(&args.named, &[])?;
            Ok(Box::pin(R::bind(&mut args.into())?.run(context)))
        },
    }
}

fn entries() -> impl Iterator<Item = (&'static str, &'static Entry)> {
    const OWN: &[Entry] = &[runner::<Documentation>(&["doc.runner"])];
    let entries = [
        OWN,
        events::RUNNERS,
        cache::RUNNERS,
        fileserver::RUNNERS,
        jobs::RUNNERS,
        keys::RUNNERS,
        manage::RUNNERS,
        python::RUNNERS,
        state::ORCHESTRATIONS,
        state::RUNNERS,
        test::RUNNERS,
        salt::RUNNERS,
    ]
    .into_iter()
    .flatten();
    entries.flat_map(|entry| entry.names.iter().map(move |name| (*name, entry)))
}

/// Whether an agent answers a function that takes no arguments.
pub async fn answers(node: &Arc<Node>, user: String, id: &str, function: &str) -> Result<bool, Status> {
    let context = Context::new(node.clone(), user);
    let agents = context.in_contact(&context.find("list", &vec![id.to_owned()].into()).await?);
    Ok(!context.ask(agents, function, &Timeouts::default()).await?.is_empty())
}

fn unavailable(function: &str) -> String {
    let hint = suggest::closest(function, entries().map(|(name, _)| name))
        .map_or("`salt-run -d` lists the runners".to_owned(), |meant| format!("did you mean `{meant}`?"));
    format!("'{function}' is not available.\nhint: {hint}")
}

#[derive(Clone)]
struct Context {
    node: Arc<Node>,
    user: String,
    /// Set in a run, which another master may replay.
    journal: Option<Arc<Journal>>,
    /// The same each time that an operator repeats this call.
    request_id: Option<bytes::Bytes>,
}

/// How long to wait for agents. The defaults are the master's settings.
#[derive(Arguments, Default)]
struct Timeouts {
    /// Seconds to wait for an agent to start.
    timeout: Option<f64>,
    /// Seconds to wait for one that has started and gone out of contact.
    gather_job_timeout: Option<f64>,
}

impl Context {
    /// Leaves out the agents that have long been gone, for which it is no use to wait out the timeout.
    fn in_contact(&self, agents: &[impl AsRef<str>]) -> Vec<String> {
        let names = agents.iter().map(AsRef::as_ref);
        names.filter(|name| crate::jobs::may_answer(&self.node, name)).map(str::to_owned).collect()
    }

    /// The matches in this site and below it. Runners only look, so an id that two sites claim stands for both.
    async fn find(&self, kind: &str, expression: &Value) -> Result<Vec<Found>, Status> {
        let targeting = Targeting { sites: vec!["*".to_owned()], ..Targeting::new(kind, expression) };
        Ok(crate::jobs::find(&self.node, &targeting).await?.found)
    }

    async fn everyone(&self) -> Result<Vec<Found>, Status> {
        self.find("glob", &"*".into()).await
    }

    /// Runs a function on agents, and returns the values of those that answer, sorted by id.
    async fn ask(&self, agents: Vec<String>, function: &str, timeouts: &Timeouts) -> Result<Map, Status> {
        if agents.is_empty() {
            return Ok(Map::new());
        }
        let targeting = Targeting::new("list", &agents.into());
        let endings = self.command(targeting, function.to_owned(), &Args::default(), timeouts).await?;
        Ok(endings.into_iter().filter_map(|(agent, returned)| Some((agent, returned?.value))).collect())
    }

    /// Runs a job to its end, and gives each target's return if it has one.
    async fn command(
        &self,
        targeting: Targeting,
        function: String,
        args: &Args,
        timeouts: &Timeouts,
    ) -> Result<BTreeMap<String, Option<Return>>, Status> {
        let node = &self.node;
        let milliseconds = |seconds: f64| (seconds * 1000.0) as u64;
        let timeout_ms = milliseconds(timeouts.timeout.unwrap_or(node.options.timeout));
        let gather_timeout_ms =
            milliseconds(timeouts.gather_job_timeout.unwrap_or(node.options.gather_job_timeout));
        let request = PublishRequest {
            request_id: request_id(),
            targeting: Some(targeting),
            function,
            args: args.encode(),
            deliver_within_ms: timeout_ms.saturating_add(DELIVERY_MARGIN.as_millis() as u64),
            ..PublishRequest::default()
        };
        let Published { jid, targets, .. } = match &self.journal {
            Some(journal) => journal.publish(&journal.next_key("job"), &request).await?,
            None => crate::jobs::publish(node, self.user.clone(), request).await?,
        };
        let mut answers: BTreeMap<_, _> = targets.into_iter().map(|agent| (agent, None)).collect();
        if answers.is_empty() {
            return Ok(answers);
        }
        let watch = WatchRequest { jid, timeout_ms, gather_timeout_ms, ..WatchRequest::default() };
        let mut events = crate::jobs::watch(node.clone(), watch).await?;
        while let Some(event) = events.next().await {
            let returned = event?
                .reports
                .into_iter()
                .filter_map(|report| Some((report.agent, Some(report.ending?.to_return()?))));
            answers.extend(returned);
        }
        Ok(answers)
    }
}

/// Describes every runner.
#[derive(Arguments)]
struct Documentation {}

impl Runner for Documentation {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let describe = |signature: &Signature| {
            let parameters = signature.parameters();
            let lines =
                parameters.iter().map(|parameter| format!("\n{}: {}", parameter.names[0], parameter.about));
            format!("{}\n{}", signature.about, lines.collect::<String>())
        };
        let mut docs = context.in_python(|runners| runners.docs()).await?;
        docs.extend(entries().map(|(name, entry)| (name.into(), describe(entry.signature).into())));
        Ok(Return::ok(docs))
    }
}
