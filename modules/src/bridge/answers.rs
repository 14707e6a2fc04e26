//! What a worker may ask of Brine.

use anyhow::{Context as _, bail};
use brine_proto::{Args, Map, Value, map};
use serde::Deserialize;

use super::runners::{Cluster, Publication};
use super::states::{self, History};
use crate::disk::path;
use crate::state::Mode;
use crate::{Caller, Context, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Question {
    ask: String,
    name: String,
    positional: Vec<Value>,
    named: Map,
    test: bool,
    env: String,
    path: String,
    target: Value,
    target_type: String,
    timeout: Option<f64>,
}

pub fn answer(context: &Context, message: &Map) -> Result<Value> {
    let Question { ask, name, positional, named, test, env, path, target, target_type, timeout } =
        message.parse()?;
    let args = Args { positional, named };
    match ask.as_str() {
        "function" => context.call_as(Caller::Python, &name, args),
        "state" => states::run_for_python(context, &name, args, if test { Mode::Test } else { Mode::Apply }),
        "lowstate" => Ok(context.memo::<History>().lowstate()),
        "running" => Ok(context.memo::<History>().returns().into()),
        "file" => file(context, &env, &path),
        "runner" => cluster(context)?.run(&name, args),
        "publish" => {
            let job = Publication { target, target_type, function: name, args, timeout };
            Ok(cluster(context)?.publish(job)?.into())
        }
        _ => bail!("the worker asked for `{ask}`, which Brine does not know"),
    }
}

fn cluster(context: &Context) -> Result<&dyn Cluster> {
    context.bridge().cluster.as_deref().context("only a runner can command agents and call runners")
}

fn file(context: &Context, env: &str, name: &str) -> Result<Value> {
    let files = context.files()?;
    let found = files.stat(env, name)?.zip(files.fetch(env, name)?);
    let describe = |(entry, place): (brine_sls::files::Entry, std::path::PathBuf)| {
        map! { "place" => path::text(&place), "mode" => libc::S_IFREG | entry.mode }
    };
    Ok(found.map(describe).into())
}
