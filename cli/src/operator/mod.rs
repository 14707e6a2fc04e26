//! The operator's line to the cluster: this machine's master, or another one when that fails.

mod direct;
mod follow;
mod route;
mod token_file;
mod waiting;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use brine_proto::Settings;
use brine_proto::net::{describe, is_transient};
use tokio::sync::Mutex;
use tonic::{Response, Status};

pub use direct::Direct;
pub use route::{Client, Repairs, user_name};
use route::{Line, Logins, Routes};
pub use token_file::TokenFile;

/// This long after its first failure, a call is not taken to yet another master.
const FAILOVER_TIME_MAX: Duration = Duration::from_secs(5);
/// Each of five masters gets one try.
const TRIES_MAX: usize = 5;

#[derive(Clone)]
pub struct Operator {
    routes: Arc<Routes>,
    line: Arc<Mutex<Option<Line>>>,
}

impl Operator {
    /// Connects on first use. `settings` are the master's.
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::with_token(settings, Routes::new(settings, None)?.kept_token(&TokenFile::of(settings)))
    }

    /// The same, as the user of this token. Without one, as whoever runs the command.
    pub fn with_token(settings: &Settings, token: Option<String>) -> Result<Self> {
        Ok(Self { routes: Arc::new(Routes::new(settings, token)?), line: Arc::default() })
    }

    /// [`Operator::call`] for the calls of `access.proto`.
    pub async fn logins<T, F>(&self, request: impl Fn(Logins) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.try_lines(|line| request(line.logins)).await.map_err(|status| anyhow!(describe(&status)))
    }

    /// Makes a call, again through other masters if need be. A request that changes anything must carry
    /// the same `request_id` each time.
    pub async fn call<T, F>(&self, request: impl Fn(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.try_call(request).await.map_err(|status| anyhow!(describe(&status)))
    }

    /// Makes a call that concerns this machine's master and no other.
    pub async fn call_local<T, F>(&self, request: impl FnOnce(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let line = self.routes.local().await.map_err(|why| anyhow!(why))?;
        request(line.client).await.map(Response::into_inner).map_err(|status| anyhow!(describe(&status)))
    }

    /// [`Operator::call`] for the calls of `repair.proto`.
    pub async fn repair<T, F>(&self, request: impl Fn(Repairs) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.try_lines(|line| request(line.repairs)).await.map_err(repair_error)
    }

    pub async fn repair_local<T, F>(&self, request: impl FnOnce(Repairs) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let line = self.routes.local().await.map_err(|why| anyhow!(why))?;
        request(line.repairs).await.map(Response::into_inner).map_err(repair_error)
    }

    async fn try_call<T, F>(&self, request: impl Fn(Client) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.try_lines(|line| request(line.client)).await
    }

    async fn try_lines<T, F>(&self, request: impl Fn(Line) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let (mut first_failure, mut tried, mut refusal) = (None, Vec::new(), None);
        loop {
            let line = match self.line_avoiding(&tried).await {
                Ok(line) => line,
                Err(why) => return Err(refusal.unwrap_or_else(|| Status::unavailable(why))),
            };
            let status = match request(line.clone()).await {
                Ok(reply) => return Ok(reply.into_inner()),
                Err(status) if is_transient(&status) => status,
                Err(status) => return Err(status),
            };
            tried.push(line.route.clone());
            // A master's own account of the trouble says more than a broken connection does.
            let answered = std::error::Error::source(&status).is_none();
            if answered || refusal.is_none() {
                let lost = || Status::unavailable(format!("lost {}: {}", line.route, describe(&status)));
                refusal = Some(if answered { status.clone() } else { lost() });
            }
            if tried.len() == TRIES_MAX
                || first_failure.get_or_insert_with(Instant::now).elapsed() > FAILOVER_TIME_MAX
            {
                return Err(refusal.unwrap_or(status));
            }
        }
    }

    async fn line_avoiding(&self, tried: &[route::Route]) -> Result<Line, String> {
        let mut current = self.line.lock().await;
        match current.take() {
            Some(line) if !tried.contains(&line.route) => Ok(current.insert(line).clone()),
            _ => Ok(current.insert(self.routes.any_but(tried).await?).clone()),
        }
    }
}

fn repair_error(status: Status) -> anyhow::Error {
    match status.code() {
        tonic::Code::Unimplemented => {
            anyhow!("the running master is of an older release; upgrade and restart it")
        }
        _ => anyhow!(describe(&status)),
    }
}
