//! What the agent does unasked: startup states, its schedule with the mine's updates, and beacons. One task owns them.
//!
//! As in Salt, they begin once the agent has got in, and follow pillar as it was at the start or the last refresh.

mod beacons;
mod own_jobs;
mod pillar;
mod scheduler;
mod socket;

use std::time::Duration;

use anyhow::Result;
use brine_modules::duties::{Duty, Listing, Request};
use brine_modules::schedule;
use brine_proto::{Args, Map, Value, map};
use brine_sls::python;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use crate::runner::Runner;
use beacons::Beacons;
use own_jobs::{OwnJob, OwnJobs};
use scheduler::Scheduler;

/// For this long, functions wait for a pillar that is on its way, so that they see what a refresh brings.
const PILLAR_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
struct Options {
    startup_states: String,
    sls_list: Vec<String>,
    top_file: String,
    mine_enabled: bool,
    mine_interval: f64,
    mine_return_job: bool,
    mine_functions: Map,
}

pub struct Duties {
    /// Replaced at each refresh of grains or pillar.
    runner: watch::Receiver<Runner>,
    options: Options,
    schedule: Map,
    beacons: Map,
    /// The few keys that matter here. `None` until the duties begin.
    pillar: Option<Map>,
    scheduler: Scheduler,
    watches: Beacons,
    jobs: OwnJobs,
}

impl Duties {
    pub fn new(runner: watch::Receiver<Runner>) -> Result<Self> {
        let first = runner.borrow().clone();
        let settings = &first.link.settings;
        let mut schedule = Duty::Schedule.entries_in(&settings.0);
        // Salt saves its internal jobs with the user's.
        schedule.retain(|name, _| !python::str(name).starts_with("__"));
        Ok(Self {
            options: settings.view()?,
            beacons: Duty::Beacons.entries_in(&settings.0),
            pillar: None,
            scheduler: Scheduler::default(),
            watches: Beacons::default(),
            jobs: OwnJobs::recover(&first)?,
            schedule,
            runner,
        })
    }

    pub async fn keep(&mut self) {
        let link = self.runner.borrow().link.clone();
        let (mut session, (asker, mut requests)) = (link.session.subscribe(), mpsc::channel(1));
        if !link.options.is_simulated() {
            socket::listen(&link.options.data_dir, asker);
        }
        let (mut fetch, mut is_stale): (Option<BoxFuture<_>>, _) = (None, true);
        let (mut held_until, mut asked) = (Instant::now(), None::<socket::Asked>);
        loop {
            let master = session.borrow_and_update().clone();
            if is_stale && fetch.is_none() && (master.is_some() || link.is_masterless()) {
                fetch = Some(Box::pin(pillar::fetch(self.runner.borrow().clone(), master)));
                (is_stale, held_until) = (false, Instant::now() + PILLAR_PATIENCE);
            }
            let holds_requests = fetch.is_some() && Instant::now() < held_until;
            if let Some((duty, request, reply)) = asked.take_if(|_| !holds_requests) {
                _ = reply.send(self.answer(duty, &request));
            }
            tokio::select! {
                biased;
                Ok(()) = self.runner.changed() => (fetch, is_stale) = (None, true),
                Ok(()) = session.changed(), if is_stale => {}
                Some(fetched) = async { Some(fetch.as_mut()?.await) } => {
                    fetch = None;
                    match fetched {
                        Some(excerpt) => self.take_up(excerpt),
                        None => is_stale = true,
                    }
                }
                () = self.jobs.tend() => {}
                () = self.scheduler.wait() => self.start_what_is_due(),
                () = sleep_until(held_until), if holds_requests => {}
                Some(request) = requests.recv(), if asked.is_none() => {
                    asked = Some(request);
                    if holds_requests {
                        pillar::hurry(&link);
                    }
                }
            }
        }
    }

    /// A pillar with errors changes nothing: half of one would drop jobs, or run them with wrong arguments.
    fn take_up(&mut self, mut excerpt: Map) {
        if self.pillar.is_none() {
            self.start_startup_states();
        }
        if excerpt.contains_key("_errors") {
            tracing::warn!("the pillar has errors, so its schedule and beacons stay as they were");
            excerpt = self.pillar.take().unwrap_or_default();
        }
        self.pillar = Some(excerpt);
        self.reload(Duty::Schedule);
        self.reload(Duty::Beacons);
    }

    fn start_startup_states(&mut self) {
        let (function, positional) = match self.options.startup_states.as_str() {
            "" => return,
            "sls" => ("state.sls", vec![self.options.sls_list.clone().into()]),
            "top" => ("state.top", vec![self.options.top_file.as_str().into()]),
            _ => ("state.highstate", Vec::new()),
        };
        let (args, metadata) = (&Args { positional, named: Map::new() }, &Map::new());
        let job = OwnJob { name: "__startup_states", function, args, metadata, is_returned: true };
        self.jobs.start(&self.runner.borrow(), job);
    }

    fn start_what_is_due(&mut self) {
        let runner = self.runner.borrow().clone();
        self.scheduler.start_due(|task, function| self.jobs.start_task(&runner, task, function));
    }

    /// With nothing to mine there is no such job, so an idle agent starts no process.
    fn mine_job(&self) -> Option<Map> {
        let Options { mine_enabled, mine_interval, mine_return_job, mine_functions, .. } = &self.options;
        let in_pillar = self.pillar.as_ref()?.get("mine_functions").is_some_and(Value::is_truthy);
        (*mine_enabled && (in_pillar || !mine_functions.is_empty())).then(|| {
            map! {
                "function" => "mine.update",
                "minutes" => *mine_interval,
                "maxrunning" => 2,
                "run_on_start" => true,
                "return_job" => *mine_return_job,
            }
        })
    }

    fn listing(&self, duty: Duty) -> Listing {
        let pillar = self.pillar.as_ref().map(|pillar| duty.entries_in(pillar)).unwrap_or_default();
        if duty == Duty::Beacons {
            return Listing { own: self.beacons.clone(), pillar, progress: Map::new() };
        }
        let mut own = self.schedule.clone();
        own.extend(self.mine_job().map(|job| ("__mine_interval".into(), job.into())));
        Listing { own, pillar, progress: self.scheduler.progress() }
    }

    fn reload(&mut self, duty: Duty) {
        let Some(pillar) = &self.pillar else { return };
        let (entries, runner) = (self.listing(duty).merged(), self.runner.borrow());
        match duty {
            Duty::Schedule => self.scheduler.load(&entries, &schedule::whens(&runner.grains, pillar)),
            Duty::Beacons if runner.link.options.is_simulated() => {}
            Duty::Beacons => self.watches.load(entries, &runner),
        }
    }

    /// A change that cannot be saved is not made.
    fn answer(&mut self, duty: Duty, request: &Request) -> Result<Listing> {
        let runner = self.runner.borrow().clone();
        let own = if duty == Duty::Schedule { &mut self.schedule } else { &mut self.beacons };
        let mut changed = own.clone();
        request.apply_to(&mut changed);
        if request.save {
            duty.save(&runner.link.settings, &changed)?;
        }
        if std::mem::replace(own, changed) != *own {
            self.reload(duty);
        }
        if let Some(name) = &request.run {
            self.scheduler.start_now(name, |task, function| self.jobs.start_task(&runner, task, function))?;
        }
        Ok(self.listing(duty))
    }
}
