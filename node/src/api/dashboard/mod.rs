//! The dashboard: its files, which are part of the program, and the data that its pages ask for.

mod fleet;
mod jobs;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query};
use axum::http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use brine_proto::{Args, Hash, Map, Value, map};
use brine_sls::python;

use super::command::Command;
use super::exchange::{Answer, Exchange, Failure, JSON, header, to_json};
use super::{Api, no_such_path};
use crate::access::{Form, User, logins};
use crate::node::{Node, blocking};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "icon.svg",
    "style.css",
    "agents.js",
    "audit.js",
    "data.js",
    "dom.js",
    "job.js",
    "jobs.js",
    "keys.js",
    "login.js",
    "main.js",
    "masters.js",
    "mesh.js",
    "results.js",
    "run.js",
    "table.js",
];

/// Past this, JavaScript would round an integer.
const EXACT_INTEGER_MAX: u128 = 1 << 53;

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/dashboard", get(async || Redirect::to("dashboard/")))
        .route("/dashboard/", get(async || file(Path("index.html".to_owned())).await))
        .route("/dashboard/{file}", get(file))
        .route("/dashboard/data/systems", get(systems))
        .route("/dashboard/data/{topic}", get(data).post(data))
}

async fn file(Path(name): Path<String>) -> Answer {
    let (_, text) = FILES.iter().find(|(known, _)| *known == name).ok_or_else(no_such_path)?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, media_type)], *text).into_response())
}

/// What the login form offers.
async fn systems(exchange: Exchange) -> Answer {
    let systems = exchange.node.settings.get("external_auth").and_then(Value::as_map);
    exchange.reply(systems.iter().flat_map(|systems| systems.keys().cloned()).collect::<Value>()).await
}

/// Pages ask again and again, so what has not changed is not sent.
async fn data(
    method: Method,
    Path(topic): Path<String>,
    Query(query): Query<Vec<(String, String)>>,
    exchange: Exchange,
) -> Answer {
    let fields = if method == Method::POST {
        Command::first_in(&exchange)?
    } else {
        Command(query.into_iter().collect())
    };
    let found = look_up(&exchange, method, &topic, fields).await.map_err(Failure::admitting_forbidden)?;
    let text = blocking(move || Ok(to_json(&exact(found)))).await?;
    let tag = format!("\"{:.32}\"", Hash::of(text.as_bytes()));
    if header(&exchange.headers, IF_NONE_MATCH) == Some(&tag) {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    }
    Ok(([(ETAG, tag)], exchange.send(JSON, text).await?).into_response())
}

async fn look_up(exchange: &Exchange, method: Method, topic: &str, fields: Command) -> Answer<Value> {
    let (node, token) = (&exchange.node, exchange.token()?);
    let user = match topic {
        "masters" | "session" => logins::onlooker(node, token).await?,
        _ => exchange.user().await?,
    };
    let asker = Asker { node, user, fields };
    match (method, topic) {
        (Method::GET, "session") => Ok(asker.session().into()),
        (Method::GET, "masters") => asker.masters().await,
        (Method::GET, "mesh") => asker.mesh().await,
        (Method::GET, "agents") => asker.agents().await,
        (Method::GET, "grains") => asker.grains().await,
        (Method::GET, "keys") => asker.keys().await,
        (Method::POST, "keys") => asker.change_keys().await,
        (Method::GET, "audit") => asker.audit().await,
        (Method::GET, "jobs") => asker.jobs().await,
        (Method::GET, "job") => asker.job().await,
        (Method::GET, "preview") => asker.preview().await,
        (Method::POST, "jobs") => asker.publish().await,
        _ => Err(no_such_path()),
    }
}

/// A user, and what a page has sent on that user's behalf.
struct Asker<'a> {
    node: &'a Arc<Node>,
    user: User,
    fields: Command,
}

impl Asker<'_> {
    /// The names are those under which commands are granted the same.
    fn needs(&self, form: Form, function: &str) -> Answer<()> {
        Ok(self.user.may_call(form, function, &Args::default())?)
    }

    fn session(&self) -> Map {
        let options = &self.node.options;
        map! { "user" => &self.user.name, "cluster" => options.cluster_id(), "master" => &options.id }
    }
}

/// Turns the numbers that a browser cannot read into text.
fn exact(value: Value) -> Value {
    match value {
        Value::Int(number) if number.unsigned_abs() > EXACT_INTEGER_MAX => number.to_string().into(),
        Value::Float(number) if !number.is_finite() => python::float_repr(number).into(),
        Value::List(items) => items.into_iter().map(exact).collect(),
        Value::Map(entries) => {
            Value::Map(entries.into_iter().map(|(key, value)| (key, exact(value))).collect())
        }
        other => other,
    }
}
