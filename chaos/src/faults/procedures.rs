//! Faults that an operator causes or mends, by the runbooks. Each ends only when the cluster is whole again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde_json::Value;
use walkdir::WalkDir;

use super::Blow;
use crate::lab::{Host, Stuck, members, pick};
use crate::scenario::Role;

const DAMAGED_BYTES: usize = 16;
/// What each job adds to the log that a stopped master is to miss.
const FILLER_BYTES: usize = 30_000;

impl Blow<'_> {
    /// Starts a master, and waits until it votes among the site's usual number.
    fn bring_back(&self, master: &Host) -> Result<()> {
        master.start()?;
        self.lab.await_vote(master, self.masters().len()).map(drop)
    }

    pub(super) fn wipe(&mut self) -> Result<String> {
        let (_turns, victim) = (self.seize(), self.victims[0]);
        self.lab.stop(victim, Signal::SIGKILL)?;
        victim.disk.wipe()?;
        self.hold();
        self.bring_back(victim).map(|()| String::new())
    }

    /// The master runs on its damaged data for a while, if it will, and is then rebuilt from the others.
    pub(super) fn damage(&mut self) -> Result<String> {
        let (_turns, victim) = (self.seize(), self.victims[0]);
        self.lab.stop(victim, pick(&mut self.rng, &[Signal::SIGKILL, Signal::SIGTERM]))?;
        let data = victim.disk.place.join("data");
        let part = data.join(pick(&mut self.rng, &["log", "state", "content"]));
        let file = self.rng.choice(files_with_data(&part)).context("the master has no data to damage")?;
        let mut bytes = fs::read(&file)?;
        let start = self.rng.usize(..bytes.len());
        bytes[start..].iter_mut().take(DAMAGED_BYTES).for_each(|byte| *byte = !*byte);
        fs::write(&file, bytes)?;

        victim.start()?;
        self.hold();
        let verdict = if victim.reap().is_some() { "stopped" } else { "ran on" };
        victim.stop(Signal::SIGKILL, self.lab.bound())?;
        self.lab.insist(victim, &["cluster", "rebuild"])?;
        self.bring_back(victim)?;
        Ok(format!("{} at byte {start}; the master {verdict}", file.strip_prefix(data)?.display()))
    }

    pub(super) fn grow(&mut self) -> Result<String> {
        self.victims = self.lab.of(&self.step.site, Role::Spare);
        let (_turns, spare) = (self.seize(), self.victims[0]);
        spare.start()?;
        self.lab.await_vote(spare, self.masters().len() + 1)?;
        self.hold();
        self.remove(spare).map(|()| String::new())
    }

    pub(super) fn shrink(&mut self) -> Result<String> {
        let (_turns, victim) = (self.seize(), self.victims[0]);
        self.remove(victim)?;
        self.hold();
        self.bring_back(victim).map(|()| String::new())
    }

    /// Takes a master out of the cluster, and then empties its disk.
    fn remove(&mut self, master: &Host) -> Result<()> {
        let (lab, mut others) = (self.lab, self.masters());
        others.retain(|other| other.name != master.name);
        lab.until(&format!("{} is removed", master.name), || {
            let via = pick(&mut self.rng, &others);
            let removed = via.run(&["cluster", "remove", &master.name])?.result();
            // The change may have gone through though its answer was lost.
            let is_gone = |status: Value| members(&status).iter().all(|member| member["name"] != master.name);
            Ok(match via.run(&["cluster", "status"])?.result().map(is_gone) {
                Ok(true) => Ok(()),
                _ => removed.and(Err("it is still listed".to_owned())),
            })
        })?;
        master.stop(Signal::SIGKILL, lab.bound())?;
        master.disk.wipe()
    }

    pub(super) fn force_snapshot(&mut self) -> Result<String> {
        let (_turns, victim) = (self.seize(), self.victims[0]);
        self.lab.stop(victim, Signal::SIGKILL)?;
        let note = match self.compact_past(victim) {
            Ok(index) => format!("the log was compacted past entry {index}"),
            Err(error) if error.is::<Stuck>() => {
                "the log was not compacted, so no snapshot was needed".to_owned()
            }
            Err(error) => return Err(error),
        };
        self.hold();
        self.bring_back(victim).map(|()| note)
    }

    /// Adds to the log until no other master has the entry that the stopped one needs next.
    fn compact_past(&self, stopped: &Host) -> Result<u64> {
        let (lab, filler) = (self.lab, "x".repeat(FILLER_BYTES));
        let (agent, mut last_entry) = (lab.of(&self.step.site, Role::Agent)[0], None);
        lab.until("the log is compacted", || {
            let status = lab.status(&self.step.site)?;
            let others = || members(&status).iter().filter(|member| member["name"] != stopped.name);
            let numbers = |field| others().map(move |member| member[field].as_u64());
            last_entry = last_entry.or(numbers("applied").max().flatten());
            if let Some(index) =
                last_entry.filter(|index| numbers("compacted").min().flatten() > Some(*index))
            {
                return Ok(Ok(index));
            }
            let via =
                self.masters().into_iter().find(|master| status["asked"] == master.name).unwrap_or(stopped);
            via.run(&["exec", "--async", &agent.name, "test.echo", &filler])?;
            Ok(Err("it is not".to_owned()))
        })
    }

    pub(super) fn upgrade(&mut self) -> Result<String> {
        let means = &self.lab.plan.means;
        for programs in [&means.programs].into_iter().chain(&means.old_programs).chain([&means.programs]) {
            self.roll_to(programs)?;
            self.hold();
        }
        self.lab.insist(self.masters()[0], &["cluster", "upgrade", "finalize"]).map(|_| String::new())
    }

    fn roll_to(&self, programs: &Path) -> Result<()> {
        let of_site = self.lab.hosts.iter().filter(|host| host.site == self.step.site);
        for host in of_site.filter(|host| host.role != Role::Spare) {
            let _turn = host.turn.lock();
            self.lab.stop(host, Signal::SIGTERM)?;
            *host.programs.lock() = programs.to_owned();
            if host.role.is_master() { self.bring_back(host) } else { host.start() }?;
        }
        Ok(())
    }

    pub(super) fn rotate_root(&mut self) -> Result<String> {
        let via = pick(&mut self.rng, &self.victims);
        self.lab.insist(via, &["key", "rotate-root"]).map(|_| String::new())
    }
}

/// RocksDB's own logs are only for people to read.
fn files_with_data(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let with_bytes =
        entries.filter(|entry| entry.metadata().is_ok_and(|file| file.is_file() && file.len() > 0));
    let with_data = with_bytes.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"LOG"));
    with_data.map(|entry| entry.into_path()).collect()
}
