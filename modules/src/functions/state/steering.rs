//! `state`: pausing and ending a run from another job, and runs that wait for someone's approval.

use brine_proto::disk::{create_private_dir, read_if_present, write_durably};
use brine_proto::{Args, Jid, Map, Value, map};

use crate::disk::{self, Doing};
use crate::engine::pauses::{self, ALL};
use crate::{Context, FromValue, Function, Result, function, registry};

pub const FUNCTIONS: &[Function] =
    &[PAUSE, RESUME, SOFT_KILL, GET_PAUSES, REQUEST, CHECK_REQUEST, RUN_REQUEST, CLEAR_REQUEST, CLEAR_CACHE];

const REQUESTS: &str = "state_requests";

struct JobId(Jid);

impl FromValue for JobId {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(String::from_value(value)?.parse()?))
    }
}

/// Has a run wait before the state with this id, or before its next one.
#[function(control)]
fn pause(
    context: &Context,
    jid: JobId,
    state_id: Option<String>,
    /// The seconds to wait. The default is until `state.resume`.
    duration: Option<f64>,
) -> Result<()> {
    let order: Map = duration.map(|seconds| ("duration", seconds)).into_iter().collect();
    pauses::change(context, jid.0, |orders| _ = orders.insert(state_id.as_deref().unwrap_or(ALL), order))
}

/// Undoes `state.pause` or `state.soft_kill` for one id, or for all.
#[function(control)]
fn resume(context: &Context, jid: JobId, state_id: Option<String>) -> Result<()> {
    pauses::change(context, jid.0, |orders| {
        orders.retain(|id, _| state_id.is_some() && id.as_str() != state_id.as_deref())
    })
}

/// Has a run end before the state with this id, or before its next one, and return what it has done.
#[function(control)]
fn soft_kill(context: &Context, jid: JobId, state_id: Option<String>) -> Result<()> {
    pauses::change(context, jid.0, |orders| {
        _ = orders.insert(state_id.as_deref().unwrap_or(ALL), map! { "kill" => true })
    })
}

/// The orders that these running jobs have been given, or all.
#[function(quick)]
fn get_pauses(context: &Context, #[arg(default)] jid: Vec<JobId>) -> Result<Map> {
    let mut paused = Map::new();
    for mut job in registry::running(context)? {
        let JobId(running) = JobId::from_value(job.remove("jid").unwrap_or_default())?;
        let orders = pauses::read(context, running)?;
        if !orders.is_empty() && (jid.is_empty() || jid.iter().any(|wanted| wanted.0 == running)) {
            paused.insert(running.to_string(), orders);
        }
    }
    Ok(paused)
}

fn requests(context: &Context) -> Result<Map> {
    let path = context.cache_path(REQUESTS)?;
    Ok(Map::decode(&read_if_present(&path).doing("read", &path)?.unwrap_or_default())?)
}

/// Only root can read the file, since it may hold pillar.
fn change_requests<T>(context: &Context, edit: impl FnOnce(&mut Map) -> T) -> Result<T> {
    let (path, mut requests) = (context.cache_path(REQUESTS)?, requests(context)?);
    let edited = edit(&mut requests);
    create_private_dir(disk::parent(&path))
        .and_then(|()| write_durably(&path, &requests.encode()))
        .doing("write", &path)?;
    Ok(edited)
}

fn apply(context: &Context, mods: Value, mut named: Map, test: bool) -> Result<Value> {
    named.insert("test", test);
    context.call("state.apply", Args { positional: vec![mods], named })
}

/// Makes a dry run of `state.apply`, and keeps the call for `state.run_request`.
#[function(reads_content)]
fn request(
    context: &Context,
    #[arg(default)] mods: Value,
    #[arg(default = "default")] name: String,
    /// The arguments of `state.apply`.
    #[arg(extra)]
    mut kwargs: Map,
) -> Result<Value> {
    let test_run = apply(context, mods.clone(), kwargs.clone(), true)?;
    kwargs.insert("test", true);
    let kept = map! { "test_run" => test_run.clone(), "mods" => mods, "kwargs" => kwargs };
    change_requests(context, |requests| requests.insert(name, kept))?;
    Ok(test_run)
}

/// The request of this name, or all by name.
#[function(quick)]
fn check_request(context: &Context, name: Option<String>) -> Result<Value> {
    let mut requests = requests(context)?;
    Ok(match name {
        Some(name) => requests.remove(name.as_str()).unwrap_or(Map::new().into()),
        None => requests.into(),
    })
}

/// Carries out a request, and forgets it.
#[function(reads_content)]
fn run_request(
    context: &Context,
    #[arg(default = "default")] name: String,
    /// Further arguments of `state.apply`. With `test=True` the request is kept.
    #[arg(extra)]
    kwargs: Map,
) -> Result<Value> {
    let Some(mut kept) = requests(context)?.remove(name.as_str()).and_then(Value::into_map) else {
        return Ok(Map::new().into());
    };
    let (test, mut named) = (
        kwargs.get("test").is_some_and(Value::is_truthy),
        Map::from_value(kept.remove("kwargs").unwrap_or_default())?,
    );
    named.extend(kwargs);
    let returned = apply(context, kept.remove("mods").unwrap_or_default(), named, test)?;
    // A run that was refused, or did not compile, returns a list of reasons.
    if !test && returned.as_map().is_some() {
        clear_request(context, Some(name))?;
    }
    Ok(returned)
}

/// Forgets the request of this name, or all.
#[function]
fn clear_request(context: &Context, name: Option<String>) -> Result<bool> {
    change_requests(context, |requests| match name {
        Some(name) => requests.remove(name.as_str()).is_some(),
        None => {
            requests.clear();
            true
        }
    })
}

/// Removes the compiled states that a Salt minion has left in the cache, and names them. Brine keeps none.
#[function]
fn clear_cache(context: &Context) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for entry in std::fs::read_dir(context.cache_path("")?).into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cache.p") && entry.file_type()?.is_file() && disk::remove(&entry.path())? {
            removed.push(name);
        }
    }
    Ok(removed)
}
