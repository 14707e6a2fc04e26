//! `docker`: images, containers and registry logins.

use std::io::Read;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::data::one_or_many;
use brine_sls::python;

use crate::docker::containers::Container;
use crate::docker::settings::Written;
use crate::docker::{Engine, Route, at, images, list_at, logins, text_at};
use crate::{Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    VERSION, INFO, LOGIN, PULL, IMAGES_BY_ID, LIST_TAGS, INSPECT_IMAGE, RESOLVE_IMAGE_ID, TAG, RMI, PS, LIST_CONTAINERS,
    INSPECT_CONTAINER, INSPECT, EXISTS, STATE, LOGS, CREATE, START, STOP, RESTART, KILL, PAUSE, UNPAUSE, SIGNAL, RM,
];

/// The versions of the engine and its parts.
#[function(read_only)]
fn version(context: &Context) -> Result<Map> {
    let mut version = Engine::of(context)?.get(Route::new("version"))?.into_map().unwrap_or_default();
    for name in ["Version", "ApiVersion"] {
        let text = version.get(name).map(python::str).unwrap_or_default();
        let numbers =
            text.split(|letter: char| !letter.is_ascii_digit()).map_while(|part| part.parse::<u32>().ok());
        version.insert(format!("{name}Info"), numbers.collect::<Value>());
    }
    Ok(version)
}

/// What the engine says of itself and its machine.
#[function(read_only)]
fn info(context: &Context) -> Result<Value> {
    Engine::of(context)?.get(Route::new("info"))
}

/// Tries these logins of `docker-registries`, or all, and stores them for the `docker` command. Brine's own
/// pulls need no such step.
#[function(reads_content)]
fn login(context: &Context, #[arg(rest)] registries: Vec<String>) -> Result<Map> {
    let (engine, configured) = (Engine::of(context)?, logins::configured(context)?);
    let (mut results, mut errors) = (Map::new(), Vec::new());
    for address in
        if registries.is_empty() { configured.keys().map(python::str).collect() } else { registries }
    {
        let entry = configured
            .get(address.as_str())
            .with_context(|| format!("No match found for registry '{address}'"));
        let done = entry.and_then(|entry| logins::log_in(&engine, &address, entry));
        results.insert(address, done.is_ok());
        errors.extend(done.err().map(|error| format!("{error:#}")));
    }
    let retcode = i32::from(!errors.is_empty());
    context.set_retcode(retcode);
    Ok(map! { "retcode" => retcode, "Errors" => errors, "Results" => results })
}

/// Pulls an image, with its registry's login from `docker-registries`.
#[function(reads_content, lacks = "api_response")]
fn pull(
    context: &Context,
    image: String,
    /// Has no effect: the engine's own settings say which registries are insecure.
    _insecure_registry: Option<bool>,
    /// Has no effect: the engine may be silent for an hour.
    _client_timeout: Option<f64>,
) -> Result<Map> {
    images::pull(context, &Engine::of(context)?, &image)
}

/// Listed images or containers by id, with the time of their creation as Salt gives it.
fn by_id(listed: Vec<Value>) -> Map {
    let describe = |mut details: Map| {
        let (id, created) = (details.remove("Id")?, details.remove("Created")?);
        let time = chrono::DateTime::from_timestamp(created.as_i64()?, 0)?.with_timezone(&chrono::Local);
        let local = time.format("%Y-%m-%d %H:%M:%S %Z").to_string();
        details.extend(map! { "Time_Created_Epoch" => created, "Time_Created_Local" => local });
        Some((id, details))
    };
    listed.into_iter().filter_map(Value::into_map).filter_map(describe).collect()
}

/// The images that have a name, or `all`, by id.
#[function(read_only, name = "images", lacks = "verbose")]
fn images_by_id(context: &Context, #[arg(default)] all: bool) -> Result<Map> {
    let mut listed = images::list(&Engine::of(context)?, all)?;
    listed.retain(|image| all || !images::tags_of(image).is_empty());
    Ok(by_id(listed))
}

fn sorted(names: impl Iterator<Item = String>) -> Value {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The names of all images.
#[function(read_only)]
fn list_tags(context: &Context) -> Result<Value> {
    Ok(sorted(images::list(&Engine::of(context)?, false)?.iter().flat_map(images::tags_of)))
}

/// All that the engine knows of an image.
#[function(read_only)]
fn inspect_image(context: &Context, name: String) -> Result<Value> {
    Engine::of(context)?.get(Route::of("images", &name, "json")?)
}

/// An image's id, or `False`.
#[function(read_only)]
fn resolve_image_id(context: &Context, name: String) -> Result<Value> {
    Ok(images::id(&Engine::of(context)?, &name)?.map_or(false.into(), Value::from))
}

/// Gives an image a further name.
#[function]
fn tag(
    context: &Context,
    name: String,
    repository: String,
    #[arg(default = "latest")] tag: String,
    /// Has no effect: the engine always moves a name that is in use.
    _force: Option<bool>,
) -> Result<bool> {
    images::tag(&Engine::of(context)?, &name, &format!("{repository}:{tag}")).map(|()| true)
}

/// Removes images' names, and the images that have no other.
#[function]
fn rmi(
    context: &Context,
    #[arg(rest)] names: Vec<String>,
    #[arg(default)] force: bool,
    #[arg(default = true)] prune: bool,
) -> Result<Map> {
    let report = images::remove(&Engine::of(context)?, &names, force, prune)?;
    context.set_retcode(report.contains_key("Errors").into());
    Ok(report)
}

fn containers(context: &Context, all: bool, filters: Map) -> Result<Vec<Value>> {
    let listed = |(name, value): (Value, Value)| {
        (name, one_or_many(&value).iter().map(python::str).collect::<Value>())
    };
    let route = Route::new("containers/json")
        .with("all", all)
        .with("filters", filters.into_iter().map(listed).collect::<Map>());
    Ok(Engine::of(context)?.get(route)?.as_list().unwrap_or_default().to_vec())
}

/// The running containers, or `all`, by id.
#[function(read_only, lacks = "verbose host")]
fn ps(context: &Context, #[arg(default)] filters: Map, #[arg(default)] all: bool) -> Result<Map> {
    containers(context, all, filters).map(by_id)
}

/// The names of the running containers, or of `all`.
#[function(read_only)]
fn list_containers(context: &Context, #[arg(default)] all: bool) -> Result<Value> {
    let listed = containers(context, all, Map::new())?;
    let names = listed.iter().flat_map(|container| list_at(container, "Names"));
    Ok(sorted(names.map(|name| python::str(name).trim_start_matches('/').to_owned())))
}

/// All that the engine knows of a container.
#[function(read_only)]
fn inspect_container(context: &Context, name: String) -> Result<Value> {
    Ok(Container::get(&Engine::of(context)?, &name)?.0)
}

/// All that the engine knows of a container or, if there is none of that name, of an image.
#[function(read_only)]
fn inspect(context: &Context, name: String) -> Result<Value> {
    inspect_container(context, name.clone()).or_else(|_| inspect_image(context, name))
}

/// Whether there is such a container.
#[function(read_only)]
fn exists(context: &Context, name: String) -> Result<bool> {
    Ok(Container::named(&Engine::of(context)?, &name)?.is_some())
}

/// `running`, `paused` or `stopped`.
#[function(read_only)]
fn state(context: &Context, name: String) -> Result<&'static str> {
    Ok(Container::get(&Engine::of(context)?, &name)?.state())
}

/// What a container has printed.
#[function(read_only)]
fn logs(
    context: &Context,
    name: String,
    /// Only this many of the last lines.
    tail: Option<String>,
    /// Only since this many seconds after 1970.
    since: Option<i64>,
    #[arg(default)] timestamps: bool,
) -> Result<String> {
    let engine = Engine::of(context)?;
    let container = Container::get(&engine, &name)?;
    let route = container.route("logs")?.with("stdout", true).with("stderr", true);
    let mut bytes = Vec::new();
    engine
        .send("GET", route.with("tail", tail).with("since", since).with("timestamps", timestamps), &[], ())?
        .read_to_end(&mut bytes)?;
    let text = if at(&container.0, "Config.Tty").is_truthy() { bytes } else { unframed(&bytes) };
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Without a terminal, each piece of output follows eight bytes that end in its length.
fn unframed(mut framed: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(([_, _, _, _, length @ ..], rest)) = framed.split_first_chunk::<8>() {
        let piece;
        (piece, framed) = rest.split_at(rest.len().min(u32::from_be_bytes(*length) as usize));
        text.extend(piece);
    }
    text
}

/// Creates a container, after pulling its image if that is missing.
#[function(reads_content)]
fn create(
    context: &Context,
    image: String,
    name: Option<String>,
    #[arg(default)] start: bool,
    #[arg(flatten)] written: Written,
) -> Result<Map> {
    let (engine, settings) = (Engine::of(context)?, written.read()?);
    if images::id(&engine, &image)?.is_none() {
        images::pull(context, &engine, &image)?;
    }
    let container = Container::create(&engine, name.as_deref(), &settings.request(&image))?;
    settings.join_networks(&engine, &container)?;
    let mut report = map! { "Id" => text_at(&container.0, "Id"), "Name" => container.name() };
    if start {
        container.act(&engine, "start")?;
        report.insert("Started", true);
    }
    Ok(report)
}

/// Salt's report of a change of state. A container that is in the `wanted` one already is left alone.
fn change(
    context: &Context,
    name: &str,
    wanted: &str,
    act: impl FnOnce(&Engine, &Container) -> Result<()>,
) -> Result<Map> {
    let engine = Engine::of(context)?;
    let container = Container::get(&engine, name)?;
    let old = container.state();
    if old == wanted {
        let comment = format!("Container '{name}' already {wanted}");
        return Ok(
            map! { "result" => false, "state" => map! { "old" => old, "new" => old }, "comment" => comment },
        );
    }
    act(&engine, &container)?;
    let new = container.new_state(&engine)?;
    Ok(
        map! { "result" => new.unwrap_or("stopped") == wanted, "state" => map! { "old" => old, "new" => new } },
    )
}

/// Starts a container.
#[function]
fn start(context: &Context, name: String) -> Result<Map> {
    change(context, &name, "running", |engine, container| container.act(engine, "start"))
}

/// Stops a container, and kills it if it has not ended after `timeout` seconds.
#[function]
pub(crate) fn stop(
    context: &Context,
    name: String,
    timeout: Option<u64>,
    #[arg(default)] unpause: bool,
) -> Result<Map> {
    change(context, &name, "stopped", |engine, container| {
        ensure!(
            unpause || container.state() != "paused",
            "Container '{name}' is paused; give `unpause=True`"
        );
        container.end(engine, "stop", timeout)
    })
}

/// Stops a container if it is running, and starts it.
#[function]
fn restart(context: &Context, name: String, timeout: Option<u64>) -> Result<Map> {
    let engine = Engine::of(context)?;
    let container = Container::get(&engine, &name)?;
    container.end(&engine, "restart", timeout)?;
    let new = container.new_state(&engine)?;
    let (is_running, states) = (new == Some("running"), map! { "old" => container.state(), "new" => new });
    Ok(map! { "result" => is_running, "state" => states, "restarted" => is_running })
}

/// Kills a container's processes.
#[function]
fn kill(context: &Context, name: String) -> Result<Map> {
    change(context, &name, "stopped", |engine, container| container.act(engine, "kill"))
}

/// Freezes a container's processes.
#[function(alias = "freeze")]
fn pause(context: &Context, name: String) -> Result<Map> {
    change(context, &name, "paused", |engine, container| container.act(engine, "pause"))
}

/// Undoes `docker.pause`.
#[function(alias = "unfreeze")]
fn unpause(context: &Context, name: String) -> Result<Map> {
    change(context, &name, "running", |engine, container| container.act(engine, "unpause"))
}

/// Sends a container a signal, by name or number.
#[function]
fn signal(context: &Context, name: String, signal: String) -> Result<bool> {
    let engine = Engine::of(context)?;
    Container::get(&engine, &name)?.signal(&engine, &signal).map(|()| true)
}

/// Removes a container, and lists its id.
#[function]
fn rm(
    context: &Context,
    name: String,
    /// Kill it if it is running.
    #[arg(default)]
    force: bool,
    /// Also remove its unnamed volumes.
    #[arg(default)]
    volumes: bool,
    /// Stop it if it is running.
    #[arg(default)]
    stop: bool,
    timeout: Option<u64>,
) -> Result<Vec<String>> {
    let engine = Engine::of(context)?;
    let container = Container::get(&engine, &name)?;
    if container.state() != "stopped" && !force {
        ensure!(stop, "Container '{name}' is running, use force=True to forcibly remove this container");
        container.end(&engine, "stop", timeout)?;
    }
    crate::docker::absent_as_none(container.remove(&engine, force, volumes))?;
    Ok(vec![container.id()])
}
