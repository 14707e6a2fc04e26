//! One run, from inside its sandbox: build the lab, work it, break it, let it heal, and read everything back.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::SigSet;

use crate::faults::Nemesis;
use crate::history::{Exit, Record, Recorder, Recovery, one_line};
use crate::lab::{Lab, Stuck, kill_all_under};
use crate::plan::Plan;
use crate::sandbox::{finish, mount, tool};
use crate::scenario::Role;
use crate::workload::{self, Workload};
use crate::{lab, recovery};

/// Conducts the run planned in `folder`, and leaves its history and logs there. It is cut short when standard
/// input closes.
pub fn conduct(folder: &Path) -> Result<()> {
    SigSet::all().thread_unblock()?;
    let (plan, folder) = (Plan::load(folder)?, std::path::absolute(folder)?);
    let (scratch, is_walled) =
        (tempfile::Builder::new().prefix("brine-chaos-").tempdir()?, plan.means.powers.namespaces);
    let (ended, ending) = mpsc::channel();
    let (place, cut_short) = (scratch.path().canonicalize()?, ended.clone());
    let run = thread::spawn(move || run_and_record(&plan, &place, &folder));
    thread::spawn(move || {
        ended.send(run.join().unwrap_or_else(|_| Err(anyhow!("the run met a bug in this tool"))))
    });
    thread::spawn(move || {
        cut_short.send(io::copy(&mut io::stdin(), &mut io::sink()).map(drop).map_err(Into::into))
    });
    let outcome = ending.recv()?;

    lab::close();
    kill_all_under(&scratch.path().canonicalize()?);
    if is_walled {
        _ = finish(tool("umount").args(["--no-mtab", "--lazy"]).arg(scratch.path()));
    }
    outcome
}

fn run_and_record(plan: &Plan, scratch: &Path, folder: &Path) -> Result<()> {
    let recorder = Recorder::create(folder)?;
    let prepared = if plan.means.powers.namespaces { furnish(plan, scratch) } else { Ok(()) };
    let lab = prepared.and_then(|()| Lab::build(plan, &recorder, scratch, &folder.join("logs")));
    match &plan.swarm {
        Some(swarm) => swarm.measure(&lab?, folder),
        None => {
            lab.and_then(|lab| run(&lab)).or_else(|error| recorder.add(Record::Trouble(format!("{error:#}"))))
        }
    }
}

/// The lab's files are in memory that goes with the namespaces, and so is what libfaketime leaves behind.
/// A swarm's masters are on disk, since their syncs are part of what it measures.
fn furnish(plan: &Plan, scratch: &Path) -> Result<()> {
    finish(tool("ip").args(["link", "set", "lo", "up"]))?;
    match plan.swarm {
        Some(_) => mount(&["--bind"], scratch, scratch)?,
        None => mount(&["-t", "tmpfs", "-o", "mode=700"], "lab", scratch)?,
    }
    let shared_memory = Path::new("/dev/shm");
    let is_needed = shared_memory.is_dir() && !scratch.starts_with(shared_memory);
    if is_needed { mount(&["-t", "tmpfs"], "lab", shared_memory) } else { Ok(()) }
}

fn run(lab: &Lab) -> Result<()> {
    let workload = Workload::install(lab)?;
    recovery::bring_up(lab).context("the fleet did not come up, before any fault; see the logs")?;
    for site in &lab.plan.scenario.sites {
        workload.client("setup", 0).publish_first_version(lab.of(&site.name, Role::Master)[0])?;
    }
    lab.is_up.store(true, Ordering::Relaxed);
    let done = &AtomicBool::new(false);
    let recovery = thread::scope(|scope| {
        let sites = lab.plan.scenario.sites.iter();
        let watchers: Vec<_> = sites.map(|site| spawn(scope, lab, || lab.watch(&site.name, done))).collect();
        let recovery = join([spawn(scope, lab, || {
            work_and_break(lab, &workload)?;
            recover(lab, &workload)
        })]);
        done.store(true, Ordering::Relaxed);
        join(watchers).and(recovery)
    })?;
    for agent in lab.all(Role::Agent) {
        lab.recorder.add(Record::Ledger(workload::ledger(agent)?))?;
    }
    note_panics(lab)?;
    recovery.into_iter().try_for_each(|recovery| lab.recorder.add(Record::Recovery(recovery)))
}

/// The clients work for the scenario's duration, and on until the last fault has ended.
fn work_and_break(lab: &Lab, workload: &Workload) -> Result<()> {
    let (plan, nemesis) = (lab.plan, &Nemesis::new(lab));
    let end = Instant::now() + plan.scenario.duration;
    thread::scope(|scope| {
        let mut seeds = fastrand::Rng::with_seed(plan.seed);
        let clients = (1..=plan.scenario.workload.clients).map(|number| {
            let client = workload.client(&format!("client {number}"), seeds.u64(..));
            spawn(scope, lab, || client.work())
        });
        let clients: Vec<_> = clients.collect();
        let lanes = 0..plan.scenario.faults.overlap.min(plan.schedule.len());
        let faults = join(lanes.map(|_| spawn(scope, lab, || nemesis.work())).collect::<Vec<_>>());
        lab.pause_until(end);
        lab.wind_down();
        join(clients).and(faults).map(drop)
    })
}

fn recover(lab: &Lab, workload: &Workload) -> Result<Recovery> {
    let began = lab.recorder.now();
    // A procedure that got stuck may have left a master stopped.
    lab.all(Role::Master).into_iter().try_for_each(|master| master.start())?;
    let masters = recovery::await_masters(lab);
    let agents = if masters.is_ok() { recovery::await_agents(lab) } else { Ok(()) };
    let ended = lab.recorder.now();
    // Agents may be silent because something was lost, and the audit would show what.
    let audited = masters.and_then(|()| workload.client("audit", lab.plan.seed).audit());
    let stuck = match agents.and(audited).and_then(|()| recovery::compare_replicas(lab)) {
        Ok(()) => None,
        Err(error) => Some(error.downcast::<Stuck>()?.0),
    };
    Ok(Recovery { began, ended, stuck })
}

/// A panic in one task need not end a daemon.
fn note_panics(lab: &Lab) -> Result<()> {
    for host in &lab.hosts {
        let log = host.read_log();
        if let Some(place) = log.find("panicked at") {
            let (host, at, last_words) = (host.name.clone(), lab.recorder.now(), one_line(&log[place..]));
            lab.recorder.add(Record::Exit(Exit { host, at, how: "a panic".to_owned(), last_words }))?;
        }
    }
    Ok(())
}

/// When one thread fails, the others wind down.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    lab: &'scope Lab,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> ScopedJoinHandle<'scope, Result<T>> {
    scope.spawn(|| work().inspect_err(|_| lab.wind_down()))
}

fn join<'scope, T>(threads: impl IntoIterator<Item = ScopedJoinHandle<'scope, Result<T>>>) -> Result<Vec<T>> {
    let join =
        |thread: ScopedJoinHandle<_>| thread.join().unwrap_or_else(|_| Err(anyhow!("a thread panicked")));
    threads.into_iter().map(join).collect::<Vec<_>>().into_iter().collect()
}
