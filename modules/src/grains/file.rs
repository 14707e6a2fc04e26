//! The `grains` file beside the settings, which holds the grains that users set.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Context as _;
use brine_proto::disk::read_if_present;
use brine_proto::{Map, Settings, Value};
use brine_sls::{Error, yaml};

use crate::{Context, Result, disk};

fn folder(settings: &Settings) -> Option<PathBuf> {
    settings.get("config_dir")?.as_str().map(PathBuf::from)
}

pub(super) fn read(settings: &Settings) -> Result<Map, Error> {
    let Some(path) = folder(settings).map(|folder| folder.join("grains")) else { return Ok(Map::new()) };
    let name = path.display().to_string();
    let bytes = read_if_present(&path).map_err(|error| Error::new(format!("cannot read {name}: {error}")))?;
    let text = String::from_utf8(bytes.unwrap_or_default())
        .map_err(|error| Error::new(format!("{name} is not UTF-8: {error}")))?;
    match yaml::load(&text, &name)? {
        Value::Null => Ok(Map::new()),
        Value::Map(grains) => Ok(grains),
        other => Err(Error::new(format!("{name} holds {}, not a dictionary", other.kind()))
            .hint("write one `name: value` on each line")),
    }
}

/// Changes top-level grains for this job, in the file, and for the agent. `None` deletes one.
pub fn save(context: &Context, changes: impl IntoIterator<Item = (Value, Option<Value>)>) -> Result<()> {
    anyhow::ensure!(context.job().is_some(), "only a job can change grains");
    let folder = folder(context.settings()).context("there is no settings folder to keep grains in")?;
    let path = folder.join("grains");
    let failed = || format!("cannot write {}", path.display());
    // Two jobs that set different grains at once must not lose each other's.
    let lock = std::fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).with_context(failed)?;
    lock.lock().with_context(failed)?;

    let mut saved = read(context.settings())?;
    let mut grains = Map::clone(&context.grains());
    for (name, value) in changes {
        for held in [&mut saved, &mut grains] {
            match &value {
                Some(value) => held.insert(name.clone(), value.clone()),
                None => held.remove(&name),
            };
        }
    }
    let text = yaml::dump(&saved.into(), &yaml::DumpStyle::default());
    disk::write(&path, text.as_bytes())?;
    context.upstream().grains_changed(&grains)?;
    context.set_grains(grains);
    Ok(())
}
