//! salt-api and the dashboard, which every master serves under the `rest_cherrypy` settings.

mod command;
mod dashboard;
mod endpoints;
mod event_bus;
mod exchange;
mod jobs;
mod on_master;
mod options;
mod origin;
mod server;
mod sessions;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_request_with_state};
use axum::routing::{get, post};
use brine_proto::{Settings, net};

use crate::node::Node;
use exchange::{Answer, Failure};
use options::Options;

/// The first parts of the paths below.
const TAKEN_PATHS: [&str; 11] =
    ["", "dashboard", "events", "jobs", "keys", "login", "logout", "minions", "openapi.json", "run", "token"];

#[derive(Clone)]
struct Api {
    node: Arc<Node>,
    options: Arc<Options>,
}

/// Never completes. As with Salt, where it is a program of its own, the fleet goes on without an API that fails.
pub async fn serve(node: Arc<Node>) -> Result<()> {
    if let Err(error) = listen(node).await {
        tracing::error!("the HTTP API is off until the master restarts; check `rest_cherrypy`: {error:#}");
    }
    std::future::pending().await
}

/// Tries the settings and the certificate, and opens no port.
pub fn check(settings: &Settings) -> Result<()> {
    let Some(options) = Options::read(settings)? else { return Ok(()) };
    options.address().and(server::Tls::of(&options)).map(drop)
}

async fn listen(node: Arc<Node>) -> Result<()> {
    let Some(options) = Options::read(&node.settings)? else { return Ok(()) };
    let (address, tls) = (options.address()?, server::Tls::of(&options)?);
    let listener = net::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("serving the HTTP API and the dashboard on {address}");
    server::serve_forever(listener, tls, router(Api { node, options: Arc::new(options) })).await
}

fn router(api: Api) -> Router {
    let hook = api.options.hook_path();
    let mut routes = Router::new()
        .route("/", get(endpoints::welcome).post(endpoints::commands))
        .route("/events", get(event_bus::stream))
        .route("/keys", get(endpoints::keys).post(endpoints::make_key))
        .route("/keys/{id}", get(endpoints::keys))
        .route("/openapi.json", get(endpoints::description))
        .route("/run", post(endpoints::run))
        .route("/token", post(sessions::make_tokens))
        .route(&hook, post(event_bus::hook))
        .route(&format!("{hook}/{{*tag}}"), post(event_bus::hook));
    if api.options.enable_sessions {
        routes = routes
            .route("/jobs", get(endpoints::jobs))
            .route("/jobs/{jid}", get(endpoints::job))
            .route("/login", get(sessions::invite).post(sessions::log_in))
            .route("/logout", post(sessions::log_out))
            .route("/minions", get(endpoints::grains).post(endpoints::start_jobs))
            .route("/minions/{target}", get(endpoints::grains))
            .merge(dashboard::routes());
    }
    // The outer router's layers run before the inner one looks at the path.
    Router::new()
        .fallback_service(routes.fallback(async || no_such_path()).with_state(api.clone()))
        .layer(map_request_with_state(api.options.prefix(), plain_path))
        .layer(from_fn_with_state(api, origin::screen))
}

fn no_such_path() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "there is no such path; /openapi.json lists them")
}

/// Takes `root_prefix` off the path, and the last slash that CherryPy's clients may add.
async fn plain_path(State(prefix): State<String>, mut request: Request) -> Answer<Request> {
    let path =
        request.uri().path().strip_prefix(&prefix).filter(|path| path.is_empty() || path.starts_with('/'));
    let path = path.ok_or_else(no_such_path)?;
    let path = if path == "/dashboard/" { &path[1..] } else { path.trim_matches('/') };
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    *request.uri_mut() = format!("/{path}{query}").parse().map_err(|_| no_such_path())?;
    Ok(request)
}
