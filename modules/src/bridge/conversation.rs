//! One request to a worker, with the questions that it asks on the way. `link.py` is the other side.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use brine_proto::{Map, Settings, Value, map};
use brine_sls::python;
use tracing::Level;

use super::tree::Tree;
use super::worker::{Allowance, Worker};
use super::{ENGINE_MODULES, Kind, Supply, answers};
use crate::arguments::BadArgument;
use crate::engine::WATCHING_MODULES;
use crate::functions::FUNCTIONS;
use crate::states::STATES;
use crate::table::{Entry, Table};
use crate::{Context, Result, environment};

/// An exception that Python did not catch.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Raised {
    pub message: String,
    /// Where it was raised in the file that was being rendered.
    pub line: Option<usize>,
}

/// What a worker has been sent of the job, so that only changes are sent again.
#[derive(Default)]
pub struct Shown {
    settings: Option<Arc<Settings>>,
    grains: Option<Arc<Map>>,
    pillar: Option<Arc<Map>>,
    tree: Option<Arc<Tree>>,
    environment: BTreeMap<String, String>,
}

impl Shown {
    fn catch_up(&mut self, context: &Context) -> Result<Map> {
        fn news<T>(shown: &mut Option<Arc<T>>, current: Arc<T>) -> Option<Arc<T>> {
            let old = shown.replace(current.clone());
            old.is_none_or(|old| !Arc::ptr_eq(&old, &current)).then_some(current)
        }
        let (pillar, tree) = (context.pillar()?, super::tree(context)?);
        let mut scene = map! { "changes" => context.bridge().changes.load(Ordering::Relaxed) };
        let data = [
            ("opts", news(&mut self.settings, context.settings().clone()).map(|settings| settings.0.clone())),
            ("grains", news(&mut self.grains, context.grains()).map(Arc::unwrap_or_clone)),
            ("pillar", news(&mut self.pillar, pillar).map(Arc::unwrap_or_clone)),
        ];
        scene.extend(data.into_iter().filter_map(|(name, part)| Some((name.into(), part?.into()))));
        if let Some(tree) = news(&mut self.tree, tree) {
            let replacing = |kind: Kind| {
                let names = tree.outline(kind).iter().filter(|_| context.bridge().supply == Supply::Synced);
                (kind.folder(), names.collect::<Value>())
            };
            scene.insert(
                "overridden",
                [Kind::Function, Kind::State].map(replacing).into_iter().collect::<Map>(),
            );
            scene.insert("folders", tree.to_map());
        }
        let mut environment = environment::all();
        environment.remove("NOTIFY_SOCKET");
        if environment != self.environment {
            scene.insert("environ", environment.iter().collect::<Map>());
            self.environment = environment;
        }
        Ok(scene)
    }
}

/// What a worker is told once, as it starts.
pub fn introduction(context: &Context) -> Map {
    fn names<E: Entry>(table: &Table<E>) -> Value {
        table.all().into_iter().map(|(name, _)| name).collect()
    }
    let native = map! {
        "functions" => names(&FUNCTIONS),
        "states" => names(&STATES),
        "runners" => context.bridge().cluster.as_ref().map(|cluster| cluster.runners()).unwrap_or_default(),
        "engine_modules" => ENGINE_MODULES.to_vec(),
        "watching_modules" => WATCHING_MODULES.to_vec(),
    };
    let log_level = match () {
        () if tracing::enabled!(Level::DEBUG) => 10,
        () if tracing::enabled!(Level::INFO) => 20,
        () => 30,
    };
    map! { "native" => native, "log_level" => log_level, "use_salt" => context.is_set("python_use_salt") }
}

/// Has the worker call its function `operation` with these arguments.
pub fn request(context: &Context, operation: &str, mut arguments: Map) -> Result<Value> {
    let worker = context.bridge().workers.lease(context)?;
    arguments.insert("request", operation);
    // A worker that is left in the middle of a conversation is of no further use.
    let mut reply =
        converse(context, &worker, arguments).inspect_err(|error| worker.end(|_| format!("{error:#}")))?;
    let Some(error) = reply.get("error") else { return Ok(reply.remove("answer").unwrap_or_default()) };
    let message = python::str(error);
    if reply.get("bad_arguments").is_some_and(Value::is_truthy) {
        return Err(BadArgument { name: None, problem: message }.into());
    }
    Err(Raised { message, line: reply.get("line").and_then(|line| line.parse().ok()) }.into())
}

/// The time that Brine takes to answer the worker's questions does not count against the worker.
fn converse(context: &Context, worker: &Worker, request: Map) -> Result<Map> {
    let seconds =
        context.settings().get("python_timeout").and_then(Value::as_f64).filter(|limit| *limit > 0.0);
    let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let mut allowance = Allowance::new(limit.unwrap_or(Duration::MAX));
    let mut outgoing = Some(request);
    loop {
        if let Some(mut message) = outgoing.take() {
            message.insert("scene", worker.shown.lock().catch_up(context)?);
            worker.send(&message, &mut allowance)?;
        }
        let message = worker.receive(&mut allowance)?;
        if let Some(text) = message.get("log") {
            log(message.get("level").and_then(Value::as_i64).unwrap_or_default(), &python::str(text));
        } else if message.contains_key("ask") {
            outgoing = Some(match answers::answer(context, &message) {
                Ok(answer) => map! { "answer" => answer },
                Err(error) => {
                    map! { "error" => format!("{error:#}"), "bad_arguments" => error.is::<BadArgument>() }
                }
            });
        } else {
            return Ok(message);
        }
    }
}

fn log(level: i64, text: &str) {
    match level {
        40.. => tracing::error!("{text}"),
        30.. => tracing::warn!("{text}"),
        20.. => tracing::info!("{text}"),
        _ => tracing::debug!("{text}"),
    }
}
