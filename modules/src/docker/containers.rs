//! Finding, starting, stopping and removing containers, and joining them to networks.

use std::time::Duration;

use anyhow::Context as _;
use brine_proto::{Map, Value, map};

use super::{Engine, Route, absent_as_none, at, text_at};
use crate::Result;

/// What the engine waits between its two signals, unless the container says otherwise.
const USUAL_STOP_SECONDS: u64 = 10;

/// What the engine knows of a container.
#[derive(Clone)]
pub struct Container(pub Value);

impl Container {
    /// The engine would also take `name` for the start of another container's id.
    pub fn named(engine: &Engine, name: &str) -> Result<Option<Self>> {
        let found = engine.find(Route::of("containers", name, "json")?)?.map(Self);
        Ok(found.filter(|found| found.name() == name || (name.len() >= 12 && found.id().starts_with(name))))
    }

    /// By its name or the start of its id.
    pub fn get(engine: &Engine, name: &str) -> Result<Self> {
        engine.get(Route::of("containers", name, "json")?).map(Self)
    }

    pub fn create(engine: &Engine, name: Option<&str>, body: &Value) -> Result<Self> {
        let created = engine.post(Route::new("containers/create").with("name", name), Some(body))?;
        Self::get(engine, &text_at(&created, "Id"))
    }

    pub fn id(&self) -> String {
        text_at(&self.0, "Id")
    }

    pub fn name(&self) -> String {
        text_at(&self.0, "Name").trim_start_matches('/').to_owned()
    }

    /// `running`, `paused` or `stopped`.
    pub fn state(&self) -> &'static str {
        match (at(&self.0, "State.Paused").is_truthy(), at(&self.0, "State.Running").is_truthy()) {
            (true, _) => "paused",
            (_, true) => "running",
            _ => "stopped",
        }
    }

    /// Its state by now, unless it is gone.
    pub fn new_state(&self, engine: &Engine) -> Result<Option<&'static str>> {
        Ok(Self::named(engine, &self.id())?.map(|container| container.state()))
    }

    pub fn route(&self, action: &str) -> Result<Route> {
        Route::of("containers", &self.id(), action)
    }

    pub fn act(&self, engine: &Engine, action: &str) -> Result<()> {
        engine.post(self.route(action)?, None).map(drop)
    }

    pub fn signal(&self, engine: &Engine, signal: &str) -> Result<()> {
        engine.post(self.route("kill")?.with("signal", signal), None).map(drop)
    }

    /// `stop` or `restart`, which kill the container if it has not ended after `seconds`.
    pub fn end(&self, engine: &Engine, action: &str, seconds: Option<u64>) -> Result<()> {
        if self.state() == "paused" {
            self.act(engine, "unpause")?;
        }
        let own = at(&self.0, "Config.StopTimeout").parse().ok();
        let seconds = seconds.or(own).unwrap_or(USUAL_STOP_SECONDS);
        engine
            .patient(Duration::from_secs(seconds))
            .post(self.route(action)?.with("t", seconds), None)
            .map(drop)
    }

    /// Stops and removes it, and returns when its name is free.
    pub fn retire(&self, engine: &Engine, seconds: Option<u64>) -> Result<()> {
        if self.state() != "stopped" {
            self.end(engine, "stop", seconds)?;
            if at(&self.0, "HostConfig.AutoRemove").is_truthy() {
                return absent_as_none(engine.post(self.route("wait")?.with("condition", "removed"), None))
                    .map(drop);
            }
        }
        self.remove(engine, false, false)
    }

    pub fn remove(&self, engine: &Engine, force: bool, volumes: bool) -> Result<()> {
        engine.delete(self.route("")?.with("force", force).with("v", volumes)).map(drop)
    }

    pub fn rename(&self, engine: &Engine, name: &str) -> Result<()> {
        engine.post(self.route("rename")?.with("name", name), None).map(drop)
    }

    /// Its place in each network, by the network's name.
    pub fn networks(&self) -> Map {
        at(&self.0, "NetworkSettings.Networks").as_map().cloned().unwrap_or_default()
    }

    /// Joins a network, or leaves it if there is no `endpoint`.
    pub fn connect(&self, engine: &Engine, network: &str, endpoint: Option<&Value>) -> Result<()> {
        let body = map! { "Container" => self.id(), "EndpointConfig" => endpoint.cloned() }.into();
        let route =
            Route::of("networks", network, if endpoint.is_some() { "connect" } else { "disconnect" })?;
        engine.post(route, Some(&body)).map(drop).with_context(|| format!("network {network}"))
    }
}
