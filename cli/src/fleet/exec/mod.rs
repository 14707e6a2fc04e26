//! `salt`: run a function on the agents that match a target.

mod batch;
mod canary;
mod compound;
mod flags;
mod screen;
mod tally;

use std::time::Duration;

use anyhow::Result;
use brine_proto::settings::{Kind, Role, known_to};
use brine_proto::wire::{Resolved, Targeting};
use brine_proto::{Jid, Map, Value};
use brine_sls::yaml;
use futures_util::TryStreamExt;
use tokio::signal::ctrl_c;

use super::job::{Call, NO_MATCH, Publisher};
use super::{Session, block_on, target};
use crate::exit::{Exit, Stop};
use crate::flags::Invocation;
use crate::output::{Outputter, complain, say};
use crate::settings::is_on;
use batch::{BatchSize, Pace, Rollout};
use canary::Ledger;
use flags::Flags;
use screen::{Mode, Screen, no_return};

const EVERYONE: BatchSize = BatchSize::Percent(100.0);

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let flags = Flags::read(invocation)?;
    let calls = calls(&flags).map_err(|problem| invocation.misuse(&problem))?;
    let mut session = flags.session.open(invocation)?;
    if flags.config_dump {
        return dump_settings(&session);
    }
    session.printer = session.printer.filtered_by(&calls[0].args.named);
    let mut publisher = Publisher::new(&session, flags.timeout)?;
    publisher.deliver_within = flags.deliver_within;
    publisher.no_quorum = flags.no_quorum;
    publisher.metadata = flags.metadata.as_deref().map(yaml::argument);
    if flags.is_async {
        publisher.timeout = Duration::ZERO;
    }
    let targeting = flags.targets.targeting(flags.target.as_deref().unwrap_or("*"));
    publisher.sites.clone_from(&targeting.sites);
    let exec = Exec { flags, session, publisher, calls, targeting };
    match exec.flags.resume {
        Some(id) => block_on(exec.resume(id)),
        None => block_on(exec.run(invocation)),
    }
}

/// The functions to run in turn: at least one.
fn calls(flags: &Flags) -> Result<Vec<Call>, String> {
    if flags.doc {
        let words: Vec<_> =
            flags.function.iter().filter(|name| *name != "sys.doc").chain(&flags.arguments).collect();
        return Ok(vec![Call { function: "sys.doc".to_owned(), args: flags.typing.typed(&words) }]);
    }
    let functions: Vec<_> = flags.function.as_deref().unwrap_or_default().split(',').collect();
    if functions.len() > 1 && (flags.is_async || flags.deliver_within.is_some()) {
        return Err(
            "several functions run as one job after another, so --async and --deliver-within take only one"
                .to_owned(),
        );
    }
    let groups = compound::split_arguments(&flags.arguments, &flags.args_separator, functions.len())?;
    let call = |(function, words): (&str, Vec<&str>)| Call {
        function: function.to_owned(),
        args: flags.typing.typed(&words),
    };
    Ok(functions.into_iter().zip(groups).map(call).collect())
}

fn dump_settings(session: &Session) -> Result<Exit> {
    let mut settings = session.settings.0.clone();
    for secret in known_to(Role::Master).filter(|setting| setting.kind == Kind::Secret) {
        if is_on(&session.settings, secret.name) {
            settings.insert(secret.name, "**********");
        }
    }
    session.printer.print(&settings.into(), Outputter::Yaml, false).map(|()| Exit::OK)
}

struct Exec {
    flags: Flags,
    session: Session,
    publisher: Publisher,
    calls: Vec<Call>,
    targeting: Targeting,
}

impl Exec {
    async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let flags = &self.flags;
        let safe_limit = flags.batch_safe_limit.filter(|limit| *limit > 1);
        let batch = flags.batch.or(flags.is_resumable().then_some(EVERYONE));
        if !flags.preview_target && batch.is_none() && safe_limit.is_none() {
            return self.all_at_once().await;
        }
        let resolved = self.publisher.resolve(&self.targeting).await?;
        if flags.preview_target {
            self.session.printer.print(&Value::from_iter(&resolved.agents), Outputter::Nested, false)?;
            return if resolved.agents.is_empty() { Err(no_return()) } else { Ok(Exit::OK) };
        }
        if let Some(size) = batch {
            return self.in_batches(resolved, size).await;
        }
        if safe_limit.is_none_or(|limit| resolved.agents.len() < limit) {
            return self.all_at_once().await;
        }
        if flags.is_async {
            return Err(
                invocation.misuse("--batch-safe-limit is reached, and batches cannot run with --async")
            );
        }
        say("\nNOTICE: Too many minions targeted, switching to batch execution.")?;
        self.in_batches(resolved, flags.batch_safe_size).await
    }

    async fn all_at_once(&self) -> Result<Exit> {
        let Self { flags, session, publisher, calls, targeting } = self;
        let job = publisher.publish(&calls[0], targeting, flags.subset).await?;
        if job.is_none() {
            say(NO_MATCH)?;
        }
        if flags.is_async {
            job.iter()
                .flat_map(|job| &job.strangers)
                .for_each(|id| complain(&format!("warning: no accepted key has the id {id}")));
            say(&format!(
                "Executed command with job ID: {}",
                job.map_or("0".to_owned(), |job| job.jid.to_string())
            ))?;
            return Ok(Exit::OK);
        }
        let Some(job) = job else {
            session.printer.print(&Map::new().into(), Outputter::Nested, false)?;
            return Err(no_return());
        };
        let mode = match &calls[..] {
            _ if flags.is_static => Mode::Static,
            [only] if only.function == "sys.doc" => Mode::Docs,
            _ => Mode::Streamed,
        };
        let (jid, mut screen) =
            (job.jid, Screen::new(mode, flags, session, job.targets.len() + job.strangers.len()));
        screen.announce(jid)?;
        let shown = compound::follow(publisher, calls, job)
            .try_for_each(|outcome| std::future::ready(screen.show(outcome)));
        let left_behind =
            || format!("The job carries on. To see its returns, run:\n\nsalt-run jobs.lookup_jid {jid}");
        match unless_interrupted(shown).await {
            Some(shown) => shown.and_then(|()| screen.finish()),
            None => Err(interruption(&left_behind())),
        }
    }

    async fn in_batches(&self, resolved: Resolved, size: BatchSize) -> Result<Exit> {
        let Self { flags, session, publisher, calls, targeting } = self;
        if resolved.agents.is_empty() {
            say(NO_MATCH)?;
            return Err(no_return());
        }
        let strangers = target::unmatched(targeting, &resolved.agents);
        let (mut agents, away) = batch::roll_call(publisher, resolved).await?;
        if flags.subset > 0 {
            agents = fastrand::choose_multiple(agents, flags.subset as usize);
            agents.sort();
        }
        let mut ledger = None;
        if flags.is_resumable() && !agents.is_empty() {
            // Those that are away wait for a later `--resume`.
            let all = agents.iter().chain(away.iter().filter(|_| flags.subset == 0)).cloned().collect();
            ledger = Some(Ledger::begin(&session.operator, flags, calls, &publisher.sites, all).await?);
        }
        self.roll_out(agents, &[away, strangers].concat(), size, ledger).await
    }

    async fn resume(mut self, id: Jid) -> Result<Exit> {
        let resumed = Ledger::resume(&self.session.operator, id, &mut self.flags).await?;
        if resumed.agents.is_empty() {
            resumed.ledger.close().await?.inspect(|left| complain(left));
            return Ok(Exit::OK);
        }
        (self.calls, self.publisher.sites) = (resumed.calls, resumed.sites.clone());
        let targeting = Targeting { sites: resumed.sites, ..target::list_of(&resumed.agents) };
        let resolved = self.publisher.resolve(&targeting).await?;
        let gone = target::unmatched(&targeting, &resolved.agents);
        let (_, away) = batch::roll_call(&self.publisher, resolved).await?;
        let silent = [away, gone].concat();
        let agents = resumed.agents.into_iter().filter(|agent| !silent.contains(agent)).collect();
        self.roll_out(agents, &silent, self.flags.batch.unwrap_or(EVERYONE), Some(resumed.ledger)).await
    }

    async fn roll_out(
        &self,
        agents: Vec<String>,
        silent: &[String],
        size: BatchSize,
        ledger: Option<Ledger>,
    ) -> Result<Exit> {
        let Self { flags, session, publisher, calls, .. } = self;
        let mode = if flags.is_static { Mode::Static } else { Mode::Batched };
        let mut screen = Screen::new(mode, flags, session, agents.len());
        for agent in silent {
            screen.narrate(&format!("Minion {agent} did not respond. No job will be sent."))?;
        }
        if agents.is_empty() {
            return Err(no_return());
        }
        let failhard = flags.failhard || is_on(&session.settings, "failhard");
        let pace = Pace {
            size: size.of(agents.len()),
            pause: flags.batch_wait.unwrap_or_default(),
            canaries: flags.canary.map_or(0, |canary| canary.of(agents.len())),
            failures_max: (flags.max_failures.map(|most| most.share_of(agents.len())))
                .or((failhard || flags.canary.is_some()).then_some(0)),
        };
        ledger.iter().try_for_each(|ledger| screen.remark(&format!("Rollout {}", ledger.id), false))?;
        let mut rollout = Rollout::new(publisher, calls, agents, pace, ledger.as_ref());
        match unless_interrupted(rollout.run(&mut screen)).await {
            Some(Ok(())) => {}
            Some(Err(error)) => return Err(anyhow::anyhow!("{error:#}\n{}", rollout.unfinished())),
            None => return Err(interruption(&rollout.unfinished())),
        }
        let exit = screen.finish();
        if let Some(ledger) = &ledger {
            ledger.close().await?.inspect(|left| complain(left));
        }
        exit.map(
            |exit| {
                if exit == Exit::OK && rollout.is_halted && ledger.is_some() { Exit::FAILED } else { exit }
            },
        )
    }
}

/// Gives nothing if the user presses Ctrl-C first.
pub(super) async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        done = work => Some(done),
        Ok(()) = ctrl_c() => None,
    }
}

pub(super) fn interruption(left_behind: &str) -> anyhow::Error {
    Stop::new(Exit::FAILED, format!("\nExiting gracefully on Ctrl-c\n{left_behind}")).into()
}
