//! Metrics, liveness and readiness over HTTP. The port opens before the master has a cluster.

mod metrics;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use brine_proto::net::{self, Address};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::content;
use crate::node::Node;
use crate::operator::Desk;
pub use metrics::Metrics;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Refusal = (StatusCode, String);

/// Binds the port now, and returns the task that serves it.
pub async fn listen(address: Address, desk: Desk) -> Result<impl Future<Output = Result<()>>> {
    let listener = net::bind(&address).await.with_context(|| {
        format!("cannot listen for monitoring on {address}; check `metrics_interface` and `metrics_port`")
    })?;
    let router = Router::new()
        .route("/healthz", get(async || "alive\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(desk);
    let server =
        Server::builder().accept_http1(true).timeout(REQUEST_TIMEOUT).add_routes(Routes::from(router));
    let connections = TcpIncoming::from(listener).with_keepalive(Some(TCP_KEEPALIVE));
    Ok(async move { Ok(server.serve_with_incoming(connections).await?) })
}

fn unready(reason: impl std::fmt::Display) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n"))
}

/// Why new agents and commands are better sent to another master, if they are.
fn objection(node: &Node) -> Option<String> {
    if !node.cluster.has_quorum() {
        Some(node.no_quorum().message().to_owned())
    } else if node.drain.is_on() {
        Some("this master is drained".to_owned())
    } else if !content::holds_everything(node) {
        Some("this master is fetching content".to_owned())
    } else {
        node.check_disk().err().map(|status| status.message().to_owned())
    }
}

async fn readiness(State(desk): State<Desk>) -> Result<&'static str, Refusal> {
    let node = desk.started().map_err(unready)?;
    objection(&node).map_or(Ok("ready\n"), |objection| Err(unready(objection)))
}

async fn scrape(State(desk): State<Desk>) -> Result<impl IntoResponse, Refusal> {
    let node: Option<Arc<Node>> = desk.started().ok();
    let text = crate::node::blocking(move || metrics::render(node.as_deref())).await.map_err(unready)?;
    Ok(([(CONTENT_TYPE, OPENMETRICS)], text))
}
