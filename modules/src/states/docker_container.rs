//! `docker_container`: containers that should run, be stopped, or not exist.

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};

use crate::docker::containers::Container;
use crate::docker::settings::{Settings, Written};
use crate::docker::{Engine, images, text_at};
use crate::functions::docker::stop;
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] =
    &[state::<Running>("running"), state::<Stopped>("stopped"), state::<Absent>("absent")];

/// Keeps a container running with these settings. One whose image or settings differ is replaced.
#[derive(Arguments)]
struct Running {
    name: String,
    /// It is pulled if it is missing.
    image: String,
    /// Replace the container even if nothing differs.
    #[arg(default)]
    force: bool,
    /// What a watched change does: `force`, or a signal to send.
    #[arg(default = "force")]
    watch_action: String,
    /// With `False`, an existing container that has stopped is left so, and one that ends at once is no failure.
    #[arg(default = true)]
    start: bool,
    /// The seconds that the old container has to stop.
    shutdown_timeout: Option<u64>,
    /// Has no effect: each call has the time that it needs.
    _client_timeout: Option<f64>,
    #[arg(flatten)]
    written: Written,
}

struct Seen {
    settings: Settings,
    container: Option<Container>,
    image: Option<Value>,
}

enum Change {
    /// `changes` are those that are known beforehand.
    Converge {
        seen: Box<Seen>,
        changes: Map,
    },
    Signal(Container),
}

impl Running {
    /// What calls for a new container.
    fn grounds(&self, seen: &Seen, force: bool) -> Map {
        let old = seen.container.as_ref().map(|container| text_at(&container.0, "Image"));
        let new = seen.image.as_ref().map(|image| text_at(image, "Id"));
        match (&seen.container, &seen.image) {
            _ if force => map! { "forced_update" => true },
            (Some(container), Some(image)) if old == new => {
                let differences = seen.settings.differences(container, image);
                Map::from_iter((!differences.is_empty()).then_some(("container", differences)))
            }
            _ => map! { "image" => map! { "old" => old, "new" => new.unwrap_or(self.image.clone()) } },
        }
    }

    fn converging(&self, seen: Seen, force: bool) -> Plan<Change> {
        let (name, mut changes) = (&self.name, self.grounds(&seen, force));
        let Some(container) = seen.container.as_ref().filter(|_| changes.is_empty()) else {
            let comment = format!(
                "Container '{name}' would be {}",
                if seen.container.is_some() { "replaced" } else { "created" }
            );
            return Plan::change(
                Change::Converge { seen: Box::new(seen), changes: changes.clone() },
                comment,
                changes,
            );
        };
        let (networks, mut comments) = (seen.settings.network_differences(container), Vec::new());
        if !networks.is_empty() {
            changes.insert("container", map! { "Networks" => networks });
            comments.push("Network configuration would be updated");
        }
        if self.start && container.state() != "running" {
            changes.insert("state", map! { "old" => container.state(), "new" => "running" });
            comments.push("Container would be started");
        }
        if changes.is_empty() {
            return Plan::done(format!("Container '{name}' is already configured as specified"));
        }
        Plan::change(
            Change::Converge { seen: Box::new(seen), changes: changes.clone() },
            comments.join(". "),
            changes,
        )
    }

    /// The new container is made before the old one is touched, so that settings which the engine refuses cost nothing.
    fn replace(&self, engine: &Engine, seen: &Seen, changes: &mut Map) -> Result<Container> {
        let name = seen.container.is_none().then_some(self.name.as_str());
        let new = Container::create(engine, name, &seen.settings.request(&self.image))?;
        let mut ids = Map::new();
        let prepared = seen.settings.join_networks(engine, &new).and_then(|()| match &seen.container {
            Some(old) => {
                old.retire(engine, self.shutdown_timeout).map(|()| _ = ids.insert("removed", vec![old.id()]))
            }
            None => Ok(()),
        });
        if let Err(error) = prepared {
            new.remove(engine, true, true)?;
            return Err(error);
        }
        ids.insert("added", new.id());
        changes.insert("container_id", ids);
        if name.is_none() {
            new.rename(engine, &self.name)?;
        }
        Ok(new)
    }

    /// Returns the comment. `changes` holds what was done even if a later step fails.
    fn converge(&self, context: &Context, mut seen: Seen, planned: Map, changes: &mut Map) -> Result<String> {
        let (engine, name) = (Engine::of(context)?, &self.name);
        if seen.image.is_none() {
            changes.insert(
                "image",
                images::pull(context, &engine, &self.image)
                    .with_context(|| format!("Failed to pull {}", self.image))?,
            );
            seen.image = images::inspect(&engine, &self.image)?;
        }
        let mut grounds = self.grounds(&seen, planned.contains_key("forced_update"));
        let old_state = seen.container.as_ref().map(Container::state);
        let (container, comment) = match &seen.container {
            Some(container) if grounds.is_empty() => {
                seen.settings.join_networks(&engine, container)?;
                changes.extend(planned.into_iter().filter(|(part, _)| part.as_str() == Some("container")));
                (container.clone(), format!("Updated container '{name}'"))
            }
            old => {
                let new = self.replace(&engine, &seen, changes)?;
                grounds.retain(|_, _| old.is_some());
                changes.extend(grounds);
                (new, format!("{} container '{name}'", if old.is_some() { "Replaced" } else { "Created" }))
            }
        };
        if (self.start || old_state.is_none()) && container.state() != "running" {
            let action = if container.state() == "paused" { "unpause" } else { "start" };
            container.act(&engine, action).with_context(|| format!("Failed to start container '{name}'"))?;
        }
        let new_state = container.new_state(&engine)?;
        if old_state != new_state {
            changes.insert("state", map! { "old" => old_state, "new" => new_state });
        }
        ensure!(!self.start || new_state == Some("running"), "{comment}. Container is not running.");
        Ok(comment)
    }
}

impl State for Running {
    type Seen = Seen;
    type Change = Change;

    fn observe(&self, context: &Context) -> Result<Seen> {
        let (settings, engine) = (self.written.read()?, Engine::of(context)?);
        Ok(Seen {
            settings,
            container: Container::named(&engine, &self.name)?,
            image: images::inspect(&engine, &self.image)?,
        })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Change>> {
        Ok(self.converging(seen, self.force))
    }

    fn apply(&self, change: Change, context: &Context) -> Result<Outcome> {
        match change {
            Change::Signal(container) => {
                container.signal(&Engine::of(context)?, &self.watch_action)?;
                let comment = format!("Sent signal {} to container", self.watch_action);
                Ok(Outcome::ok(comment).with_changes(map! { "signal" => &self.watch_action }))
            }
            Change::Converge { seen, changes: planned } => {
                let mut changes = Map::new();
                let done = self.converge(context, *seen, planned, &mut changes);
                Ok(done
                    .map_or_else(|error| Outcome::failed(format!("{error:#}")), Outcome::ok)
                    .with_changes(changes))
            }
        }
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Change>>> {
        let (seen, signal) = (self.observe(context)?, &self.watch_action);
        Ok(Some(match seen.container.clone().filter(|_| signal != "force") {
            Some(container) => {
                let comment = format!("Signal {signal} would be sent to container");
                Plan::change(Change::Signal(container), comment, map! { "signal" => signal })
            }
            None => self.converging(seen, true),
        }))
    }
}

/// Stops containers.
#[derive(Arguments)]
struct Stopped {
    name: String,
    /// Several containers, in place of `name`.
    containers: Option<Vec<String>>,
    /// The seconds that each has to stop.
    shutdown_timeout: Option<u64>,
    /// Stop paused containers too.
    #[arg(default)]
    unpause: bool,
    #[arg(default = true)]
    error_on_absent: bool,
}

impl State for Stopped {
    type Seen = Vec<(String, Option<&'static str>)>;
    type Change = Vec<String>;

    fn observe(&self, context: &Context) -> Result<Self::Seen> {
        let (engine, names) =
            (Engine::of(context)?, self.containers.clone().unwrap_or(vec![self.name.clone()]));
        let state_of = |name: String| {
            Ok((name.clone(), Container::named(&engine, &name)?.map(|container| container.state())))
        };
        names.into_iter().map(state_of).collect()
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Vec<String>>> {
        let named = |wanted: &[Option<&str>]| -> Vec<String> {
            seen.iter().filter(|(_, state)| wanted.contains(state)).map(|(name, _)| name.clone()).collect()
        };
        let (absent, paused, alive) =
            (named(&[None]), named(&[Some("paused")]), named(&[Some("running"), Some("paused")]));
        ensure!(
            absent.is_empty() || !self.error_on_absent,
            "The following container(s) are absent: {}",
            absent.join(", ")
        );
        ensure!(
            paused.is_empty() || self.unpause,
            "The following container(s) are paused: {}",
            paused.join(", ")
        );
        if alive.is_empty() {
            return Ok(Plan::done("All specified containers are not running"));
        }
        let comment = format!("The following container(s) will be stopped: {}", alive.join(", "));
        Ok(Plan::change(alive, comment, Map::new()))
    }

    fn apply(&self, names: Vec<String>, context: &Context) -> Result<Outcome> {
        let (mut changes, mut errors) = (Map::new(), Vec::new());
        for name in &names {
            match stop(context, name.clone(), self.shutdown_timeout, self.unpause) {
                Ok(report) => _ = changes.insert(name, report),
                Err(error) => errors.push(format!("Failed to stop container '{name}': {error:#}")),
            }
        }
        let stopped = Outcome::ok(format!("The following container(s) were stopped: {}", names.join(", ")));
        Ok(if errors.is_empty() { stopped } else { Outcome::failed(errors.join("; ")) }.with_changes(changes))
    }
}

/// Removes a container.
#[derive(Arguments)]
struct Absent {
    name: String,
    /// Kill it if it is running.
    #[arg(default)]
    force: bool,
}

impl State for Absent {
    type Seen = Option<Container>;
    type Change = Container;

    fn observe(&self, context: &Context) -> Result<Option<Container>> {
        Container::named(&Engine::of(context)?, &self.name)
    }

    fn plan(&self, container: Option<Container>) -> Result<Plan<Container>> {
        let Some(container) = container else {
            return Ok(Plan::done(format!("Container '{}' does not exist", self.name)));
        };
        ensure!(
            self.force || container.state() == "stopped",
            "Container is running, set force to True to forcibly remove it"
        );
        Ok(Plan::change(container, format!("Container '{}' will be removed", self.name), Map::new()))
    }

    fn apply(&self, container: Container, context: &Context) -> Result<Outcome> {
        container.remove(&Engine::of(context)?, self.force, false)?;
        let manner = if container.state() == "stopped" { "Successfully" } else { "Forcibly" };
        Ok(Outcome::ok(format!("{manner} removed container '{}'", self.name))
            .with_changes(map! { "removed" => vec![container.id()] }))
    }
}
