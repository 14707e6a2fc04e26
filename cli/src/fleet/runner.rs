//! `salt-run`: call a runner on a master.

use std::error::Error as _;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use brine_proto::wire::{RunReply, RunRequest};
use brine_proto::{Args, Value};

use super::{Session, SessionFlags, block_on, words};
use crate::exit::Exit;
use crate::flags::{self, ArgumentFlags, Foreign, Invocation, needless, refused};
use crate::operator::Client;
use crate::output::Outputter;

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
    refused("--async", "runners are not jobs, and end at once"),
    refused("--jid=", "runners are not jobs, and have no id"),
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
        let reply = call(&session, function, &args).await?;
        if !flags.quiet {
            let outputter = Outputter::preferred(Some(&reply.outputter));
            session.printer.print(&Value::decode(&reply.value)?, outputter, reply.retcode != 0)?;
        }
        Ok(Exit::from_retcode(reply.retcode))
    })
}

async fn call(session: &Session, function: &str, args: &Args) -> Result<RunReply> {
    let may_have_run = &AtomicBool::new(false);
    let attempt = |mut client: Client| async move {
        let (function, args) = (function.to_owned(), args.encode());
        let reply = client.run(RunRequest { function, args, may_have_run: may_have_run.load(Relaxed) }).await;
        // Only a broken connection has a cause. A master's own refusal means that nothing was started.
        reply.inspect_err(|status| _ = may_have_run.fetch_or(status.source().is_some(), Relaxed))
    };
    session.operator.call(attempt).await
}

async fn print_docs(session: &Session, start: &str) -> Result<Exit> {
    let reply = call(session, "doc.runner", &Args::default()).await?;
    let mut docs = Value::decode(&reply.value)?.into_map().unwrap_or_default();
    docs.retain(|name, _| name.as_str().is_some_and(|name| name.starts_with(start)));
    anyhow::ensure!(!docs.is_empty(), "no runner's name starts with `{start}`");
    session.printer.print_docs(&docs).map(|()| Exit::OK)
}
