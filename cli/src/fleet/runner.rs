//! `salt-run`: call a runner on a master.

use std::error::Error as _;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use brine_proto::wire::{RunReply, RunRequest, Waiting, request_id};
use brine_proto::{Args, Jid, Value};

use super::exec::{interruption, unless_interrupted};
use super::{Session, SessionFlags, block_on, listen, words};
use crate::exit::Exit;
use crate::flags::{self, ArgumentFlags, Foreign, Invocation, needless, refused};
use crate::operator::Client;
use crate::output::{Outputter, complain};

/// Call a runner, such as jobs.lookup_jid or manage.status.
#[derive(clap::Parser)]
struct Flags {
    /// The runner; without one, all are described
    function: Option<String>,
    /// Its arguments, read as YAML; name=value gives one by name
    arguments: Vec<String>,
    /// Print the documentation of the runner, of a module or of everything
    #[arg(short, long, alias = "documentation", conflicts_with = "arguments")]
    doc: bool,
    /// How long the runners that ping agents wait for them
    #[arg(short, long, value_name = "SECONDS", value_parser = words::parse_span)]
    timeout: Option<Duration>,
    /// Print the job's id and do not wait; the result goes to the job cache
    #[arg(long = "async")]
    is_async: bool,
    /// Print no result
    #[arg(long)]
    quiet: bool,
    #[command(flatten)]
    typing: ArgumentFlags,
    #[command(flatten)]
    session: SessionFlags,
}

/// The others answer from what the masters know, and wait for nothing.
const PINGING_RUNNERS: [&str; 3] = ["manage.down", "manage.status", "manage.up"];

const FOREIGN: &[Foreign] = &[
    flags::HARD_CRASH,
    needless("--skip-grains", "runners use no grains of the master's"),
    refused("--jid=", "the cluster chooses job ids; `--async` prints one at once"),
];

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let flags: Flags = invocation.parse(&[FOREIGN, &flags::PROFILING].concat())?;
    let session = flags.session.open(invocation)?;
    block_on(async {
        let Some(function) = flags.function.as_deref().filter(|_| !flags.doc) else {
            return print_docs(&session, flags.function.as_deref().unwrap_or_default()).await;
        };
        let mut args = flags.typing.typed(&flags.arguments);
        if let Some(timeout) = flags.timeout.filter(|_| PINGING_RUNNERS.contains(&function)) {
            args.named.entry("timeout".into()).or_insert(timeout.as_secs_f64().into());
        }
        if function == "state.event" && !flags.is_async {
            return listen::print_events(&session, args).await;
        }
        let waiting = if flags.is_async { Waiting::NotAtAll } else { Waiting::Resumably };
        let mut reply = call(&session, function, &args, waiting).await?;
        if flags.is_async {
            let jid = Jid(reply.jid);
            complain(&format!(
                "Running in asynchronous mode, under tag salt/run/{jid}\nThe result will be in: salt-run jobs.lookup_jid {jid}"
            ));
            return Ok(Exit::OK);
        } else if reply.goes_on {
            reply = wait_for(&session, Jid(reply.jid)).await?;
        }
        if !flags.quiet {
            print(&session, &reply)?;
        }
        Ok(Exit::from_retcode(reply.retcode))
    })
}

async fn wait_for(session: &Session, jid: Jid) -> Result<RunReply> {
    unless_interrupted(session.operator.await_run(jid.0)).await.unwrap_or_else(|| {
        Err(interruption(&format!(
            "The orchestration carries on. To see its result, or to end it after the present step, run:\n\n\
             salt-run jobs.lookup_jid {jid}\nsalt-run state.soft_kill {jid}"
        )))
    })
}

/// An orchestration's result names its outputter, and comes bare unless another one is asked for.
fn print(session: &Session, reply: &RunReply) -> Result<()> {
    let (value, failed) = (Value::decode(&reply.value)?, reply.retcode != 0);
    let is_bare = session.printer.chosen().is_none_or(|chosen| chosen == Outputter::Highstate);
    match (value.get("data"), value.get("outputter").and_then(Value::as_str), value.get("retcode")) {
        (Some(data), Some(name), Some(_)) if is_bare => {
            session.printer.print(data, Outputter::named(name), failed)
        }
        _ => session.printer.print(&value, Outputter::preferred(Some(&reply.outputter)), failed),
    }
}

async fn call(session: &Session, function: &str, args: &Args, waiting: Waiting) -> Result<RunReply> {
    let request_id = &request_id();
    let may_have_run = &AtomicBool::new(false);
    let attempt = |mut client: Client| async move {
        let (function, args) = (function.to_owned(), args.encode());
        let reply = client
            .run(RunRequest {
                function,
                args,
                may_have_run: may_have_run.load(Relaxed),
                request_id: request_id.clone(),
                waiting: waiting.into(),
            })
            .await;
        // Only a broken connection has a cause. A master's own refusal means that nothing was started.
        reply.inspect_err(|status| _ = may_have_run.fetch_or(status.source().is_some(), Relaxed))
    };
    session.operator.call(attempt).await
}

async fn print_docs(session: &Session, start: &str) -> Result<Exit> {
    let reply = call(session, "doc.runner", &Args::default(), Waiting::ToTheEnd).await?;
    let mut docs = Value::decode(&reply.value)?.into_map().unwrap_or_default();
    docs.retain(|name, _| name.as_str().is_some_and(|name| name.starts_with(start)));
    anyhow::ensure!(!docs.is_empty(), "no runner's name starts with `{start}`");
    session.printer.print_docs(&docs).map(|()| Exit::OK)
}
