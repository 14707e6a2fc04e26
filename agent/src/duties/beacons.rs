//! Running the beacons, each on a thread of its own so that a hung mount stalls no other, and sending their events.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use anyhow::{Result, ensure};
use brine_modules::beacons::{BEACONS_MAX, Sighting, Watch};
use brine_proto::{Event, Map, Value};
use brine_sls::python;
use tokio::sync::mpsc;

use crate::client::Client;
use crate::runner::Runner;

/// While this many events wait for a master, further ones are dropped, with a warning.
const EVENTS_WAITING_MAX: usize = 4096;
const EVENTS_PER_REQUEST: usize = 64;

#[derive(Default)]
pub struct Beacons {
    /// Each one's options and, if it runs, what stops it by being dropped.
    known: HashMap<String, (Value, Option<Sender<()>>)>,
    /// Made for the first beacon.
    outbox: Option<mpsc::Sender<Event>>,
}

impl Beacons {
    /// A beacon whose options have not changed goes on as it was.
    pub fn load(&mut self, mut entries: Map, runner: &Runner) {
        if entries.remove("enabled").is_some_and(|enabled| !enabled.is_truthy()) {
            entries.clear();
        }
        self.known.retain(|name, (config, _)| entries.get(name.as_str()) == Some(config));
        for (name, config) in entries.into_iter().map(|(name, config)| (python::str(&name), config)) {
            if !self.known.contains_key(&name) {
                let stop = self.start(&name, &config, runner).unwrap_or_else(|error| {
                    tracing::error!("the beacon `{name}` is ignored: {error:#}");
                    None
                });
                self.known.insert(name, (config, stop));
            }
        }
    }

    fn start(&mut self, name: &str, config: &Value, runner: &Runner) -> Result<Option<Sender<()>>> {
        ensure!(self.known.len() < BEACONS_MAX, "{BEACONS_MAX} are the most");
        ensure!(!runner.link.is_masterless(), "a masterless machine has nowhere to send events");
        let watch = Watch::new(name, config)?;
        if !watch.is_enabled() {
            return Ok(None);
        }
        let outbox = self.outbox.get_or_insert_with(|| open_outbox(runner.client())).clone();
        let tell = move |sightings: Vec<Sighting>| {
            let mut events = sightings.into_iter().map(|(tag, data)| Event { tag, data });
            if events.try_for_each(|event| outbox.try_send(event).map_err(drop)).is_err() {
                tracing::warn!(
                    "events of beacons are dropped: {EVENTS_WAITING_MAX} are waiting for a master"
                );
            }
        };
        let (settings, grains, (stop, stopped)) =
            (runner.link.settings.clone(), runner.grains.clone(), channel());
        std::thread::Builder::new()
            .name("beacon".into())
            .spawn(move || watch.keep(settings, grains, &stopped, tell))?;
        Ok(Some(stop))
    }
}

fn open_outbox(client: Arc<Client>) -> mpsc::Sender<Event> {
    let (outbox, mut waiting) = mpsc::channel(EVENTS_WAITING_MAX);
    tokio::spawn(async move {
        let (mut events, mut session) = (Vec::new(), client.link.session.subscribe());
        while waiting.recv_many(&mut events, EVENTS_PER_REQUEST).await > 0 {
            _ = session.wait_for(Option::is_some).await;
            if let Err(error) = client.send_events(std::mem::take(&mut events)).await {
                tracing::warn!("events of beacons are lost: {error}");
            }
        }
    });
    outbox
}
