//! The clients: users who keep running Brine's commands on every master, whatever goes wrong.

pub mod automation;
mod content;
mod jobs;
mod keys;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::Result;
use fastrand::Rng;
use parking_lot::Mutex;

use crate::history::{Action, Micros, Operation, Record, Tree};
use crate::lab::{Host, Lab, pick};
use crate::scenario::{Activity, Role};

pub use jobs::ledger;

/// What the clients share.
pub struct Workload<'a> {
    lab: &'a Lab<'a>,
    /// For tokens and versions, none of which is used twice.
    counter: AtomicU64,
    /// The clients share one pace, so that those whom a fault holds up do not silence the rest.
    next_start: Mutex<Instant>,
    jobs: Mutex<Vec<jobs::Sent<'a>>>,
}

pub struct Client<'a, 'w> {
    name: String,
    lab: &'a Lab<'a>,
    shared: &'w Workload<'a>,
    rng: Rng,
}

impl<'a> Workload<'a> {
    /// Puts its files on the machines.
    pub fn install(lab: &'a Lab<'a>) -> Result<Self> {
        lab.all(Role::Agent).into_iter().try_for_each(jobs::install_effect)?;
        for master in lab.all(Role::Master) {
            content::install(lab, master)?;
            jobs::install_state(master)?;
            automation::install(master)?;
        }
        Ok(Self {
            lab,
            counter: AtomicU64::new(1),
            next_start: Instant::now().into(),
            jobs: Mutex::default(),
        })
    }

    pub fn client(&self, name: &str, seed: u64) -> Client<'a, '_> {
        Client { name: name.to_owned(), lab: self.lab, shared: self, rng: Rng::with_seed(seed) }
    }
}

impl Client<'_, '_> {
    /// Works until the run winds down.
    pub fn work(mut self) -> Result<()> {
        let (scenario, masters) = (&self.lab.plan.scenario, self.lab.all(Role::Master));
        let weighted =
            scenario.mix().into_iter().flat_map(|(activity, weight)| vec![activity; weight.into()]);
        let activities: Vec<_> = weighted.collect();
        while self.await_turn() {
            let via = pick(&mut self.rng, &masters);
            match pick(&mut self.rng, &activities) {
                Activity::Jobs => self.run_job(via),
                Activity::Lookups => self.look_up_recent_job(),
                Activity::Keys => self.touch_keys(via),
                Activity::Pillar => self.touch_content(via, Tree::Pillar),
                Activity::Files => self.touch_content(via, Tree::Files),
                Activity::Automation => self.automate(via),
                Activity::Tree => self.apply_users_tree(via),
            }?;
            self.lab.commands_ended.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Returns whether the run goes on.
    fn await_turn(&mut self) -> bool {
        let mut next_start = self.shared.next_start.lock();
        let start = Instant::now().max(*next_start);
        *next_start = start + self.lab.plan.scenario.workload.every.mul_f64(2.0 * self.rng.f64());
        drop(next_start);
        self.lab.pause_until(start);
        !self.lab.is_winding_down()
    }

    /// Once the fleet is well again, reads everything back, so that a loss shows in the history.
    pub fn audit(mut self) -> Result<()> {
        let lab = self.lab;
        for master in lab.all(Role::Master) {
            lab.until(&format!("{} lists keys", master.name), || self.list_keys(master))?;
        }
        self.audit_jobs()?;
        if lab.plan.scenario.automates() {
            self.audit_automation()?;
        }
        lab.all(Role::Master).into_iter().try_for_each(|master| self.audit_content(master))
    }

    fn fresh_number(&self) -> u64 {
        self.shared.counter.fetch_add(1, Ordering::Relaxed)
    }

    fn now(&self) -> Micros {
        self.lab.recorder.now()
    }

    /// Enters an operation that ends now. The inner result is the operation's own.
    fn record(
        &self,
        via: &Host,
        began: Micros,
        action: Action,
        error: Option<String>,
    ) -> Result<Result<(), String>> {
        let (client, site, ended) = (self.name.clone(), via.site.clone(), self.now());
        let operation =
            Operation { client, via: via.name.clone(), site, began, ended, action, error: error.clone() };
        self.lab.recorder.add(Record::Operation(operation))?;
        Ok(error.map_or(Ok(()), Err))
    }
}
