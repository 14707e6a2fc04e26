//! The reactor: it follows the event log from a replicated cursor, and starts what the reactions ask for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use brine_modules::Context;
use brine_modules::reactions::{self, Action, Reaction};
use brine_proto::wire::automation::Change;
use brine_proto::wire::{PublishRequest, Tree};
use brine_proto::{Event, Hash, Value};
use brine_sls::jinja::Template;
use brine_sls::python;
use brine_store::{Read, ReadAutomation};
use bytes::Bytes;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::{Code, Status};

use super::machine::{machine, on_thread};
use super::runs::{self, Call};
use super::{persist, publication};
use crate::events::{Heard, Reader};
use crate::node::Node;
use crate::{content, jobs};

/// Whose its jobs are, as in Salt.
pub const USER: &str = "Reactor";
/// How long the replicated cursor may trail behind events that needed no reaction.
const MARK_INTERVAL: Duration = Duration::from_secs(5);
/// All later events wait for a template, so one that is stuck is given up.
const RENDER_TIMEOUT: Duration = Duration::from_secs(60);

/// Each glob for tags, with its files.
type Rules = Vec<(String, Vec<String>)>;

/// Ends only with an error, after which it can be called again.
pub async fn react(node: &Arc<Node>, rules: Rules) -> Result<(), Status> {
    let (mark, globs) =
        (node.view().reactor_mark()?, Vec::from_iter(rules.iter().map(|(glob, _)| glob.clone())));
    let cursor = mark.cursor.max(node.view().event_log()?.forgotten);
    let mut reader = Reader::new(node.clone(), cursor, move |event| {
        globs.iter().any(|glob| python::fnmatch(glob, &event.tag))
    });
    let (mut marked, mut mark_by) = (cursor, Instant::now() + MARK_INTERVAL);
    loop {
        let page = match reader.cursor == marked {
            true => reader.next_page().await,
            false => timeout_at(mark_by, reader.next_page()).await.unwrap_or(Ok(Vec::new())),
        };
        let page = page.inspect_err(|status| {
            if status.code() == Code::OutOfRange {
                tracing::error!("the reactor has fallen behind: {}", status.message());
            }
        })?;
        if !page.is_empty() || Instant::now() >= mark_by {
            answer(node, &rules, page).await?;
            node.automate(Bytes::new(), Change::Reacted(reader.cursor)).await?;
            (marked, mark_by) = (reader.cursor, Instant::now() + MARK_INTERVAL);
        }
    }
}

/// A runner that the reactor started must not set it off again.
fn is_own(Heard { tag, data, .. }: &Heard) -> bool {
    (tag.starts_with("salt/run/") || tag.starts_with("salt/wheel/"))
        && data.get("user").and_then(Value::as_str) == Some(USER)
}

async fn answer(node: &Arc<Node>, rules: &Rules, mut page: Vec<Heard>) -> Result<(), Status> {
    page.retain(|heard| !is_own(heard));
    if page.is_empty() {
        return Ok(());
    }
    // Folders that cannot be committed are logged as they are watched, and must not stop the reactor.
    _ = content::sync(node, Tree::Files).await;
    let machine = machine(node, &node.options.id, USER, content::current_pins(node)?, None).await?;
    let (context, epoch) = (Context::new(&machine, None), node.view().epoch()?);
    let mut marked = Instant::now();
    for Heard { cursor, tag, data } in page {
        let event = Arc::new(Event { tag, data });
        let matching = rules.iter().filter(|(glob, _)| python::fnmatch(glob, &event.tag));
        for file in matching.flat_map(|(_, files)| files) {
            answer_with(node, &context, file, &event, &format!("reaction {epoch} {cursor} {file}")).await;
        }
        // Request ids are not remembered for ever, so a slow page is marked as it goes.
        if marked.elapsed() > MARK_INTERVAL {
            node.automate(Bytes::new(), Change::Reacted(cursor)).await?;
            marked = Instant::now();
        }
    }
    Ok(())
}

/// Starts one file's reactions. They are known by their place, since a template may name them anew each time.
async fn answer_with(node: &Arc<Node>, context: &Context, file: &str, event: &Arc<Event>, key: &str) {
    let fail = |problem: &str| {
        node.metrics.reactions_failed.inc();
        tracing::error!("the reactor's {file} failed for the event {}: {problem}", event.tag);
    };
    let reactions = match patiently(|| render(context, file, event)).await {
        Ok(reactions) => reactions,
        Err(status) => return fail(status.message()),
    };
    for (place, Reaction { name, action }) in reactions.iter().enumerate() {
        let request_id = Hash::of(format!("{key} {place}").as_bytes());
        match patiently(|| start(node, request_id.into(), action)).await {
            Ok(()) => _ = node.metrics.reactions.inc(),
            Err(status) => fail(&format!("{name}: {}", status.message())),
        }
    }
}

/// Events wait out an election, a full disk, and too many runs.
async fn patiently<T, F: Future<Output = Result<T, Status>>>(attempt: impl Fn() -> F) -> Result<T, Status> {
    loop {
        match persist(&attempt).await {
            Err(status) if status.code() == Code::ResourceExhausted => {
                tracing::warn!("the reactor waits: {}", status.message());
                tokio::time::sleep(MARK_INTERVAL).await;
            }
            done => return done,
        }
    }
}

async fn render(context: &Context, file: &str, event: &Arc<Event>) -> Result<Vec<Reaction>, Status> {
    let (context, file, event) = (context.clone(), file.to_owned(), event.clone());
    let rendering = on_thread(move || {
        let mut all = Vec::new();
        for (env, path, bytes) in sources(&context, &file)? {
            let text = String::from_utf8(bytes).with_context(|| format!("save {path} as UTF-8"))?;
            all.extend(reactions::read(&context, &Template { env, path: Some(&path), text: &text }, &event)?);
        }
        anyhow::Ok(all)
    });
    let too_slow = |_| Status::deadline_exceeded(format!("it took over {RENDER_TIMEOUT:?} to render"));
    let rendered = timeout(RENDER_TIMEOUT, rendering).await.map_err(too_slow)??;
    rendered.map_err(|error| Status::invalid_argument(format!("{error:#}")))
}

/// The environment, path and body of each file that a `salt://` address, a path or a glob for paths stands for.
fn sources<'a>(context: &Context, file: &'a str) -> anyhow::Result<Vec<(&'a str, String, Vec<u8>)>> {
    if let Some(address) = file.strip_prefix("salt://") {
        let (path, env) = address.split_once("?saltenv=").unwrap_or((address, "base"));
        let body =
            context.files()?.read(env, path)?.with_context(|| format!("it is not in saltenv '{env}'"))?;
        return Ok(vec![(env, path.to_owned(), body)]);
    }
    let mut found = Vec::new();
    for path in glob::glob(file)? {
        let path = path?;
        found.push(("base", path.display().to_string(), std::fs::read(&path)?));
    }
    ensure!(
        !found.is_empty(),
        "this master has no such file; put it on every master, or use a salt:// address"
    );
    Ok(found)
}

async fn start(node: &Arc<Node>, request_id: Bytes, action: &Action) -> Result<(), Status> {
    match action {
        Action::Publish(order) => {
            if order.audience.batch.is_some() {
                tracing::warn!(
                    "a reaction's `batch` has no effect; call `runner.state.orchestrate` for batches"
                );
            }
            let request = PublishRequest { request_id, ..publication(node, order) };
            if jobs::publish(node, USER.to_owned(), request).await?.jid == 0 {
                tracing::warn!("no agent matches the target of the reaction local.{}", order.function);
            }
        }
        Action::Call { function, args } => {
            runs::start(node, request_id, &Call::new(USER, function, args)).await?;
        }
    }
    Ok(())
}
