//! `docker_image`: images that should be on this machine, or should not.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, map};
use brine_sls::python;

use crate::docker::{Engine, images};
use crate::source::Source;
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<Absent>("absent")];

/// Pulls, builds or loads an image if it is missing, and again when a watched state has changed.
#[derive(Arguments)]
#[arguments(lacks = "sls base pillar pillarenv")]
struct Present {
    name: String,
    tag: Option<String>,
    /// A folder on this machine to build it from.
    build: Option<PathBuf>,
    /// An archive to load it from: a path, or a `salt://` or web address.
    load: Option<String>,
    /// Fetch it even if it is there. Only another image than before is a change.
    #[arg(default)]
    force: bool,
    /// The Dockerfile's path within `build`.
    dockerfile: Option<String>,
    /// With `build`, only `buildargs`.
    #[arg(default)]
    kwargs: Map,
    /// Has no effect: the engine's own settings say which registries are insecure.
    _insecure_registry: Option<bool>,
    /// Has no effect: the engine may be silent for an hour.
    _client_timeout: Option<f64>,
}

impl Present {
    fn image(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.name.clone(), |tag| format!("{}:{tag}", self.name))
    }

    fn action(&self) -> &'static str {
        self.build.as_ref().map(|_| "built").or(self.load.as_ref().map(|_| "loaded")).unwrap_or("pulled")
    }

    /// The change is the id that the image has now.
    fn fetching(&self, id: Option<String>) -> Plan<Option<String>> {
        Plan::change(id, format!("Image {} will be {}", self.image(), self.action()), Map::new())
    }

    fn fetch(&self, context: &Context, engine: &Engine, image: &str) -> Result<Map> {
        if let Some(folder) = &self.build {
            let arguments =
                Map::from_value(self.kwargs.get("buildargs").cloned().unwrap_or(Map::new().into()))?;
            images::build(context, engine, folder, self.dockerfile.as_deref(), &arguments, image)?;
        } else if let Some(archive) = &self.load {
            images::load(engine, &Source::parse(archive, context.saltenv())?.fetch(context)?, image)?;
        } else {
            return images::pull(context, engine, image);
        }
        Ok(map! { "Image" => image, "Id" => images::id(engine, image)? })
    }
}

impl State for Present {
    type Seen = Option<String>;
    type Change = Option<String>;

    fn observe(&self, context: &Context) -> Result<Option<String>> {
        ensure!(self.build.is_none() || self.load.is_none(), "Only one of 'build' and 'load' is permitted.");
        if let Some(name) = self.kwargs.keys().map(python::str).find(|name| name != "buildargs") {
            anyhow::bail!("`{name}` in `kwargs` is an argument of Salt's that Brine lacks");
        }
        images::id(&Engine::of(context)?, &self.image())
    }

    fn plan(&self, id: Option<String>) -> Result<Plan<Option<String>>> {
        let is_settled = id.is_some() && !self.force;
        Ok(if is_settled {
            Plan::done(format!("Image {} already present", self.image()))
        } else {
            self.fetching(id)
        })
    }

    fn apply(&self, old: Option<String>, context: &Context) -> Result<Outcome> {
        let (engine, image, action) = (Engine::of(context)?, self.image(), self.action());
        let report = self
            .fetch(context, &engine, &image)
            .with_context(|| format!("Image {image} was not {action}"))?;
        Ok(match images::id(&engine, &image)? {
            None => Outcome::failed(format!("Image '{image}' is missing although it was {action}")),
            new if new == old => {
                Outcome::ok(format!("Image '{image}' was {action}, but there were no changes"))
            }
            _ => Outcome::ok(format!("Image '{image}' was {action}")).with_changes(report),
        })
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Option<String>>>> {
        Ok(Some(self.fetching(self.observe(context)?)))
    }
}

/// Removes an image's name, and the image if it has no other.
#[derive(Arguments)]
struct Absent {
    name: String,
    /// Several images, in place of `name`.
    images: Option<Vec<String>>,
    /// Remove it even if a stopped container uses it.
    #[arg(default)]
    force: bool,
}

impl State for Absent {
    type Seen = Vec<String>;
    type Change = Vec<String>;

    fn observe(&self, context: &Context) -> Result<Vec<String>> {
        let (engine, mut present) = (Engine::of(context)?, Vec::new());
        for name in self.images.as_deref().unwrap_or(std::slice::from_ref(&self.name)) {
            present.extend(images::id(&engine, name)?.map(|_| name.clone()));
        }
        Ok(present)
    }

    fn plan(&self, present: Vec<String>) -> Result<Plan<Vec<String>>> {
        let comment = match &present[..] {
            [] if self.images.is_some() => return Ok(Plan::done("All specified images are not present")),
            [] => return Ok(Plan::done(format!("Image {} is not present", self.name))),
            [only] => format!("Image {only} will be removed"),
            all => format!("The following images will be removed: {}", all.join(", ")),
        };
        Ok(Plan::change(present, comment, Map::new()))
    }

    fn apply(&self, names: Vec<String>, context: &Context) -> Result<Outcome> {
        let report = images::remove(&Engine::of(context)?, &names, self.force, true)?;
        let outcome = match (report.get("Errors"), &names[..]) {
            (Some(errors), _) => Outcome::failed(Vec::<String>::from_value(errors.clone())?.join("; ")),
            (None, [only]) => Outcome::ok(format!("Image {only} was removed")),
            (None, all) => Outcome::ok(format!("The following images were removed: {}", all.join(", "))),
        };
        let has_changed = ["Layers", "Tags"]
            .iter()
            .any(|part| report.get(*part).is_some_and(|removed| removed.is_truthy()));
        Ok(if has_changed { outcome.with_changes(report) } else { outcome })
    }
}
