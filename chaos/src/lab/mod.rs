//! The fleet of one run: real masters and agents, and what the run knows of them.

mod build;
mod disk;
mod host;
mod jail;
pub mod network;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::Value;

pub use host::{Host, Output, close, kill_all_under};
use network::Network;

use crate::history::{Exit, Leader, Record, Recorder, one_line};
use crate::plan::Plan;
use crate::scenario::Role;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A tight bound on recovery should not fail a slow start.
const START_PATIENCE: Duration = Duration::from_secs(180);
const LAST_LINES: usize = 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(700);

/// The cluster did not do something within the scenario's bound. Any other error is the tool's own.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stuck(pub String);

pub struct Lab<'a> {
    pub plan: &'a Plan,
    pub recorder: &'a Recorder,
    pub hosts: Vec<Host>,
    pub network: Network,
    pub commands_ended: AtomicUsize,
    /// Set once the fleet has first been well.
    pub is_up: AtomicBool,
    /// Set once no more faults or commands should start.
    winding_down: AtomicBool,
    leaders: Mutex<HashMap<String, Leader>>,
}

impl<'a> Lab<'a> {
    /// Starts nothing.
    pub fn build(plan: &'a Plan, recorder: &'a Recorder, scratch: &Path, logs: &Path) -> Result<Self> {
        let (hosts, network) = build::hosts(plan, scratch, logs)?;
        Ok(Self {
            plan,
            recorder,
            hosts,
            network,
            commands_ended: 0.into(),
            is_up: false.into(),
            winding_down: false.into(),
            leaders: Mutex::default(),
        })
    }

    pub fn of(&self, site: &str, role: Role) -> Vec<&Host> {
        self.hosts.iter().filter(|host| host.site == site && host.role == role).collect()
    }

    pub fn all(&self, role: Role) -> Vec<&Host> {
        self.hosts.iter().filter(|host| host.role == role).collect()
    }

    /// The agents of a site and of those below it.
    pub fn commanded_by(&self, site: &str) -> Vec<&Host> {
        let mut sites = vec![site];
        for other in &self.plan.scenario.sites {
            if other.parents.iter().any(|parent| sites.contains(&parent.as_str())) {
                sites.push(&other.name);
            }
        }
        sites.into_iter().flat_map(|site| self.of(site, Role::Agent)).collect()
    }

    pub fn wind_down(&self) {
        self.winding_down.store(true, Ordering::Relaxed);
    }

    pub fn is_winding_down(&self) -> bool {
        self.winding_down.load(Ordering::Relaxed)
    }

    /// Sleeps, but not once the run is winding down.
    pub fn pause_until(&self, end: Instant) {
        while !self.is_winding_down() && Instant::now() < end {
            std::thread::sleep(POLL_INTERVAL.min(end.saturating_duration_since(Instant::now())));
        }
    }

    /// Also waits for the workload's minimum of commands.
    pub fn let_clients_work_until(&self, end: Instant) {
        let ended = || self.commands_ended.load(Ordering::Relaxed);
        let goal = ended().saturating_add(self.plan.scenario.workload.minimum);
        self.pause_until(end);
        while !self.is_winding_down() && ended() < goal {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    pub fn bound(&self) -> Duration {
        let bound = self.plan.scenario.recover_within;
        if self.is_up.load(Ordering::Relaxed) { bound } else { bound.max(START_PATIENCE) }
    }

    /// Tries until `attempt` gives a value instead of a reason. Past the bound, the error is [`Stuck`].
    pub fn until<T>(&self, what: &str, mut attempt: impl FnMut() -> Result<Result<T, String>>) -> Result<T> {
        let began = Instant::now();
        loop {
            match attempt()? {
                Ok(value) => return Ok(value),
                Err(why) if began.elapsed() > self.bound() => {
                    let bound = humantime::format_duration(self.bound());
                    return Err(Stuck(format!("waited {bound} until {what}: {why}")).into());
                }
                Err(_) => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// Runs a command until it succeeds.
    pub fn insist(&self, host: &Host, args: &[&str]) -> Result<Value> {
        self.until(&format!("`brine {}` works on {}", args.join(" "), host.name), || {
            Ok(host.run(args)?.result())
        })
    }

    /// Waits until a master says itself that it takes commands and votes among exactly `voters` members.
    pub fn await_vote(&self, master: &Host, voters: usize) -> Result<Value> {
        self.until(&format!("{} is one of {voters} voters", master.name), || {
            self.revive(master)?;
            let status = master.run(&["cluster", "status"])?.json();
            let votes = |member: &Value| member["role"] == "leader" || member["role"] == "follower";
            let is_predecessor =
                |member: &Value| member["name"] == master.name && member["reachable"] != true;
            Ok(if status["asked"] != master.name {
                Err("it does not answer".to_owned())
            } else if let Some(problem) = status["problem"].as_str() {
                Err(one_line(problem))
            } else if members(&status).len() != voters || !members(&status).iter().all(votes) {
                let roles =
                    members(&status).iter().map(|member| format!("{} is {}", member["name"], member["role"]));
                Err(roles.collect::<Vec<_>>().join(", "))
            } else if members(&status).iter().any(is_predecessor) {
                Err("the vote is still with the member that it was before it lost its data".to_owned())
            } else {
                Ok(status)
            })
        })
    }

    pub fn stop(&self, host: &Host, signal: Signal) -> Result<()> {
        self.note_exit(host)?;
        match host.stop(signal, self.bound())? {
            true => Ok(()),
            false => Err(Stuck(format!("{} did not end on {signal}", host.name)).into()),
        }
    }

    fn note_exit(&self, host: &Host) -> Result<bool> {
        let Some(status) = host.reap() else { return Ok(false) };
        let log = host.read_log();
        // Other threads may log a little more after the error that ends the daemon.
        let error = log.lines().rev().take(LAST_LINES).find(|line| line.starts_with("error:"));
        let last_words = one_line(error.or(log.lines().next_back()).unwrap_or_default());
        let exit =
            Exit { host: host.name.clone(), at: self.recorder.now(), how: status.to_string(), last_words };
        self.recorder.add(Record::Exit(exit)).map(|()| true)
    }

    /// Starts a daemon again that has ended by itself, as a service manager would.
    pub fn revive(&self, host: &Host) -> Result<()> {
        if self.note_exit(host)? { host.start() } else { Ok(()) }
    }

    pub fn leader(&self, site: &str) -> Option<String> {
        self.leaders.lock().get(site)?.name.clone()
    }

    /// Records a site's changes of leader and its daemons' unasked exits, until `done`.
    pub fn watch(&self, site: &str, done: &AtomicBool) -> Result<()> {
        while !done.load(Ordering::Relaxed) {
            for host in self.hosts.iter().filter(|host| host.site == site) {
                host.turn.try_lock().map_or(Ok(()), |_turn| self.revive(host))?;
            }
            self.note_leader(site, &self.status(site)?)?;
            std::thread::sleep(WATCH_INTERVAL);
        }
        Ok(())
    }

    /// `brine cluster status` from some master that has a quorum, or null.
    pub fn status(&self, site: &str) -> Result<Value> {
        let mut masters = self.of(site, Role::Master);
        fastrand::shuffle(&mut masters);
        // One in the hands of a fault may only keep the question waiting.
        masters.sort_by_cached_key(|master| master.turn.is_locked());
        for master in masters {
            if let Ok(status) = master.run(&["cluster", "status"])?.result() {
                return Ok(status);
            }
        }
        Ok(Value::Null)
    }

    pub fn note_leader(&self, site: &str, status: &Value) -> Result<()> {
        let name = status["leader"].as_str().map(str::to_owned);
        let term = status["term"].as_u64().unwrap_or(0);
        let leader = Leader { site: site.to_owned(), at: self.recorder.now(), name, term };
        match self.leaders.lock().insert(site.to_owned(), leader.clone()) {
            Some(before) if (&before.name, before.term) == (&leader.name, term) => Ok(()),
            _ => self.recorder.add(Record::Leader(leader)),
        }
    }
}

/// The masters in the output of `brine cluster status`.
pub fn members(status: &Value) -> &[Value] {
    status["masters"].as_array().map_or(&[], Vec::as_slice)
}

/// One of some things, which must not be none.
pub fn pick<T: Copy>(rng: &mut fastrand::Rng, things: &[T]) -> T {
    things[rng.usize(..things.len())]
}

pub fn names(hosts: &[&Host]) -> Vec<String> {
    hosts.iter().map(|host| host.name.clone()).collect()
}
