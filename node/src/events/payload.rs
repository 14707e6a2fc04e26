//! Events' payloads, in Salt's shapes.

use std::io;

use brine_proto::wire::{Job, StoredEvent};
use brine_proto::{Args, Jid, Map, Return, Value, map};
use brine_store::{Read, View};

use crate::jobs::shown;

/// `None` for an event about a job that has left the cache.
pub fn read(view: &View, event: &StoredEvent) -> io::Result<Option<Map>> {
    let data = if event.jid == 0 { Map::decode(&event.data).ok() } else { of_job(view, event)? };
    Ok(data.map(|mut data| {
        data.insert("_stamp", Jid(event.time).time().format("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string());
        data
    }))
}

fn of_job(view: &View, StoredEvent { jid, tag, target, .. }: &StoredEvent) -> io::Result<Option<Map>> {
    let Some(job) = view.job(*jid)? else { return Ok(None) };
    let returned = view.ending(*jid, target)?.and_then(|ending| ending.to_return());
    let mut data = match returned {
        None if !target.is_empty() => return Ok(None),
        returned if !tag.starts_with("salt/job/") => of_run(&job, returned),
        Some(returned) => of_return(&job, tag.splitn(5, '/').last().unwrap_or_default(), returned),
        None => of_new_job(view, &job)?,
    };
    data.extend(Value::decode(&job.metadata).ok().filter(Value::is_truthy).map(|it| ("metadata".into(), it)));
    Ok(Some(data))
}

fn of_new_job(view: &View, job: &Job) -> io::Result<Map> {
    let targeting = job.targeting.clone().unwrap_or_default();
    Ok(map! {
        "jid" => Jid(job.jid).to_string(),
        "tgt_type" => &targeting.kind,
        "tgt" => targeting.expression(),
        "user" => &job.user,
        "fun" => &job.function,
        "arg" => Value::decode(&job.args).unwrap_or_default(),
        "minions" => Value::from_iter(view.targets(job.jid)?.iter().map(|(name, target)| shown(name, target))),
        "missing" => Value::List(Vec::new()),
    })
}

fn of_return(job: &Job, id: &str, Return { value, retcode, success, outputter }: Return) -> Map {
    let mut data = map! {
        "cmd" => "_return",
        "id" => id,
        "success" => success,
        "return" => value,
        "retcode" => retcode,
        "jid" => Jid(job.jid).to_string(),
        "fun" => &job.function,
        "fun_args" => Value::decode(&job.args).unwrap_or_default(),
        "user" => &job.user,
    };
    data.extend(outputter.map(|name| ("out".into(), name.into())));
    data.extend((!job.schedule.is_empty()).then(|| ("schedule".into(), job.schedule.as_str().into())));
    data
}

/// The payload of `salt/run/JID/new` or, with a return, of `salt/run/JID/ret`.
pub fn of_run(job: &Job, returned: Option<Return>) -> Map {
    let Args { mut positional, named } = Args::decode(&job.args).unwrap_or_default();
    positional.extend((!named.is_empty()).then(|| named.into()));
    let mut data = map! {
        "fun" => &job.function, "jid" => Jid(job.jid).to_string(), "user" => &job.user, "fun_args" => positional,
    };
    if let Some(Return { value, success, .. }) = returned {
        data.extend(map! { "return" => value, "success" => success });
    }
    data
}
