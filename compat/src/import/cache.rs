//! A Salt master's `cachedir`: its job cache, and the grains that it last saw.

use std::io;
use std::path::{Path, PathBuf};

use brine_proto::wire::{Ending, Job, TargetStatus, Targeting};
use brine_proto::{Args, Jid, Map, Value, disk};

use super::{at, entries};
use crate::wire::{Fields, command, pack};

/// A job, and how it ended on each minion.
pub struct CachedJob {
    pub job: Job,
    pub endings: Vec<(String, Ending)>,
}

/// What is absent reads as nothing.
fn read(file: &Path) -> io::Result<Value> {
    let Some(bytes) = disk::read_if_present(file).map_err(at(file))? else { return Ok(Value::Null) };
    pack::decode(&bytes, pack::ITEMS_MAX).map_err(|refused| at(file)(io::Error::other(refused)))
}

/// Salt 3008 has a file of grains for each minion, and earlier releases one of grains and pillar.
pub fn grains(cachedir: &Path, id: &str) -> io::Result<Option<Map>> {
    match read(&cachedir.join("grains").join(format!("{id}.p")))?.into_map() {
        None => Ok(read(&cachedir.join("minions").join(id).join("data.p"))?
            .get("grains")
            .and_then(Value::as_map)
            .cloned()),
        found => Ok(found),
    }
}

pub fn job_folders(cachedir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for (_, group) in entries(&cachedir.join("jobs"))?.into_iter().filter(|(_, group)| group.is_dir()) {
        folders.extend(entries(&group)?.into_iter().map(|(_, folder)| folder));
    }
    Ok(folders)
}

/// `None` for what is no minion's job: a runner's, or an id that was never used.
pub fn job(folder: &Path) -> io::Result<Option<CachedJob>> {
    let Ok(mut load) = Fields::of(read(&folder.join(".load.p"))?) else { return Ok(None) };
    let function =
        load.optional_text("fun").filter(|name| !name.starts_with("runner.") && !name.starts_with("wheel."));
    // With `unique_jid`, a process id follows the time.
    let jid = load.optional_text("jid").and_then(|jid| jid.split('_').next()?.parse::<Jid>().ok());
    let (Some(function), Some(jid)) = (function, jid) else { return Ok(None) };
    let kind = load.optional_text("tgt_type").unwrap_or("glob".into());
    let job = Job {
        jid: jid.0,
        user: load.optional_text("user").unwrap_or("root".into()),
        function,
        args: Args::from_list(load.list("arg")).encode(),
        targeting: Some(Targeting::new(&kind, &load.take("tgt"))),
        ..Job::default()
    };
    Ok(Some(CachedJob { job, endings: endings(folder)? }))
}

fn endings(folder: &Path) -> io::Result<Vec<(String, Ending)>> {
    let mut endings = Vec::new();
    for (id, place) in entries(folder)?.into_iter().filter(|(_, place)| place.is_dir()) {
        let Ok(mut returned) = Fields::of(read(&place.join("return.p"))?) else { continue };
        returned.0.insert("out", read(&place.join("out.p"))?);
        endings.push((id, Ending::returned(&command::result(&mut returned))));
    }
    let targets = read(&folder.join(".minions.p"))?;
    let silent = targets.as_list().unwrap_or_default().iter().filter_map(Value::as_str);
    let silent = silent.filter(|id| endings.binary_search_by(|(other, _)| other.as_str().cmp(id)).is_err());
    let lost = Ending::without_return(TargetStatus::Interrupted, "Salt's job cache has no return from it");
    endings.extend(Vec::from_iter(silent.map(|id| (id.to_owned(), lost.clone()))));
    Ok(endings)
}
