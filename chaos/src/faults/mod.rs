//! Carrying out the schedule. Each fault strikes, lasts, and is undone by whoever began it.

mod kinds;
mod machines;
mod network;
mod procedures;

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

pub use kinds::{Kind, Need, Target};

use crate::history::{Fault, Micros, Record};
use crate::lab::{Host, Lab, Stuck, names, pick};
use crate::plan::Step;
use crate::scenario::Role;

/// Hands the steps out in order, to as many threads as faults may overlap.
pub struct Nemesis<'a> {
    lab: &'a Lab<'a>,
    start: Instant,
    steps: Mutex<std::slice::Iter<'a, Step>>,
    /// By site, held through a procedure.
    operators: HashMap<&'a str, Mutex<()>>,
}

/// One fault under way.
struct Blow<'a> {
    lab: &'a Lab<'a>,
    step: &'a Step,
    /// In the lab's order, which is the order of locking.
    victims: Vec<&'a Host>,
    rng: Rng,
    began: Micros,
}

impl<'a> Nemesis<'a> {
    pub fn new(lab: &'a Lab<'a>) -> Self {
        let operators = lab.plan.scenario.sites.iter().map(|site| (site.name.as_str(), Mutex::new(())));
        Self {
            lab,
            start: Instant::now(),
            steps: lab.plan.schedule.iter().into(),
            operators: operators.collect(),
        }
    }

    /// Takes steps until none is left, or the cluster is stuck in one.
    pub fn work(&self) -> Result<()> {
        loop {
            let mut steps = self.steps.lock();
            let Some(step) = steps.next() else { return Ok(()) };
            match steps.len() + 1 == self.lab.plan.schedule.len() {
                true => self.lab.let_clients_work_until(self.start + step.at),
                false => self.lab.pause_until(self.start + step.at),
            }
            // Taken before the next step is handed out, so that procedures keep their order.
            let _operator = step.kind.is_procedure().then(|| self.operators[step.site.as_str()].lock());
            drop(steps);
            if self.lab.is_winding_down() {
                return Ok(());
            }
            Blow::aim(self.lab, step).land()?;
        }
    }
}

impl<'a> Blow<'a> {
    fn aim(lab: &'a Lab<'a>, step: &'a Step) -> Self {
        let mut rng = Rng::with_seed(step.dice);
        let (masters, agents) = (lab.of(&step.site, Role::Master), lab.of(&step.site, Role::Agent));
        let leader = lab.leader(&step.site);
        let (leaders, followers): (Vec<_>, Vec<_>) =
            masters.iter().partition(|master| Some(&master.name) == leader.as_ref());
        let victims = match &step.target {
            Target::Leader => vec![rng.choice(leaders).unwrap_or_else(|| pick(&mut rng, &masters))],
            Target::Follower => vec![rng.choice(followers).unwrap_or(masters[0])],
            Target::Masters => masters,
            Target::Agent => vec![pick(&mut rng, &agents)],
            Target::Agents => agents,
            Target::Site => [masters, agents].concat(),
            Target::Named(name) => lab.hosts.iter().filter(|host| host.name == *name).collect(),
        };
        Self { lab, step, victims, rng, began: lab.recorder.now() }
    }

    fn land(mut self) -> Result<()> {
        let (note, stuck) = match self.strike().map_err(anyhow::Error::downcast) {
            Ok(note) => (note, None),
            Err(Ok(Stuck(why))) => {
                // Another lost disk could now be one too many.
                self.lab.wind_down();
                (String::new(), Some(why))
            }
            Err(Err(error)) => return Err(error.context(format!("the fault `{}`", self.step.kind))),
        };
        let (kind, hosts, ended) = (self.step.kind, names(&self.victims), self.lab.recorder.now());
        self.lab.recorder.add(Record::Fault(Fault { kind, hosts, began: self.began, ended, note, stuck }))
    }

    /// Returns what a reader should know beyond the kind and the victims.
    fn strike(&mut self) -> Result<String> {
        match self.step.kind {
            Kind::Kill => self.kill(),
            Kind::Freeze => self.freeze(),
            Kind::Restart => self.restart(),
            Kind::Partition => self.partition(),
            Kind::OneWay => self.one_way(),
            Kind::Bridge => self.bridge(),
            Kind::BlackHole => self.black_hole(),
            Kind::Delay => self.delay(),
            Kind::Reset => self.reset(),
            Kind::ClockJump => self.jump_clock(),
            Kind::FullDisk => self.fill_disk(),
            Kind::Wipe => self.wipe(),
            Kind::Damage => self.damage(),
            Kind::PowerCut => self.cut_power(),
            Kind::Grow => self.grow(),
            Kind::Shrink => self.shrink(),
            Kind::Snapshot => self.force_snapshot(),
            Kind::Upgrade => self.upgrade(),
            Kind::RotateRoot => self.rotate_root(),
            Kind::CutSite => self.cut_site(),
            Kind::CutLink => self.cut_link(),
        }
    }

    /// Waits until no other fault has a hand on the victims. This one begins then.
    fn seize(&mut self) -> Vec<MutexGuard<'a, ()>> {
        // All or none: a daemon whose turn is held is not revived, and the fault under way may need it.
        loop {
            match self.victims.iter().map(|victim| victim.turn.try_lock().ok_or(*victim)).collect() {
                Ok(turns) => {
                    self.began = self.lab.recorder.now();
                    return turns;
                }
                Err(busy) => drop(busy.turn.lock()),
            }
        }
    }

    fn hold(&self) {
        if !self.step.lasts.is_zero() {
            self.lab.let_clients_work_until(Instant::now() + self.step.lasts);
        }
    }

    fn masters(&self) -> Vec<&'a Host> {
        self.lab.of(&self.step.site, Role::Master)
    }

    fn each(&self, act: impl Fn(&Host) -> Result<()>) -> Result<()> {
        self.victims.iter().try_for_each(|victim| act(victim))
    }
}
