//! `service`: whether services run.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use brine_proto::{Map, map};

use super::{Beacon, Sighting, call, each_named};
use crate::{Arguments, Context, Result};

#[derive(Arguments)]
struct Options {
    services: Map,
}

#[derive(Arguments)]
struct Wishes {
    #[arg(default)]
    onchangeonly: bool,
    #[arg(default = true)]
    emitatstartup: bool,
    /// How long a change must have lasted.
    #[arg(default)]
    delay: Duration,
    /// A file, such as a pid file, that a stopped service has left if it crashed.
    uncleanshutdown: Option<PathBuf>,
    /// Tell only of this state.
    is_running_state: Option<bool>,
}

struct Service {
    name: String,
    wishes: Wishes,
    was_running: Option<bool>,
    /// When the change that has not been told yet was seen.
    changed: Option<Instant>,
}

pub fn make(options: Map) -> Result<Box<dyn Beacon>> {
    let services = each_named(Options::from_named(options)?.services)?.into_iter();
    let services = services.map(|(name, wishes)| Service { name, wishes, was_running: None, changed: None });
    Ok(Box::new(Vec::from_iter(services)))
}

impl Service {
    fn is_news(&mut self, is_running: bool) -> bool {
        let before = self.was_running.replace(is_running);
        if before.map_or(self.wishes.emitatstartup, |before| before != is_running) {
            self.changed = Some(Instant::now());
        }
        let has_lasted = self.changed.take_if(|changed| changed.elapsed() >= self.wishes.delay).is_some();
        (has_lasted || !self.wishes.onchangeonly)
            && self.wishes.is_running_state.is_none_or(|wanted| wanted == is_running)
    }
}

impl Beacon for Vec<Service> {
    fn look(&mut self, context: &Context) -> Result<Vec<Sighting>> {
        let mut sightings = Vec::new();
        for service in self {
            let is_running = call(context, "service.status", vec![service.name.as_str().into()])?.is_truthy();
            if service.is_news(is_running) {
                let (name, mut state) = (&service.name, map! { "running" => is_running });
                let relic = service.wishes.uncleanshutdown.as_ref().filter(|_| !is_running);
                state.extend(relic.map(|file| ("uncleanshutdown".into(), file.exists().into())));
                sightings.push((name.clone(), map! { name => state, "service_name" => name }));
            }
        }
        Ok(sightings)
    }
}
