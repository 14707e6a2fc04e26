//! A client of Docker's Engine API, which Podman serves too.

mod build;
pub mod containers;
pub mod images;
pub mod logins;
pub mod settings;
mod socket;
mod words;

use std::io::Read;
use std::time::Duration;

use anyhow::{Context as _, bail};
use brine_proto::{Args, Value};
use brine_sls::python;
use ureq::http::Request;
use ureq::{Agent, AsSendBody};

use crate::{Context, Result, environment};

const USUAL_ADDRESS: &str = "unix:///var/run/docker.sock";
/// How long the engine may stay silent, unless a call says otherwise.
const SILENCE_MAX: Duration = Duration::from_secs(60);
/// The largest answer that is read whole.
const ANSWER_MAX: u64 = 256 << 20;

/// The engine's own account of a failure.
#[derive(Debug, thiserror::Error)]
#[error("Error {status}: {message}")]
pub struct Refused {
    pub status: u16,
    message: String,
}

#[derive(Clone)]
pub struct Engine {
    agent: Agent,
    /// As the user wrote it.
    address: String,
    base: String,
    silence: Duration,
}

/// A request's path with its query. Arguments with no value are left out.
pub struct Route(String);

impl Route {
    pub fn new(path: &str) -> Self {
        Self(format!("/{path}?"))
    }

    /// For a container, image or network. Image names have slashes, which the engine takes as they are.
    pub fn of(kind: &str, name: &str, action: &str) -> Result<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.-/:@".contains(letter);
        let leaves_path =
            name.split('/').any(|part| part == "..") || (kind != "images" && name.contains('/'));
        anyhow::ensure!(
            !name.is_empty() && name.chars().all(is_plain) && !leaves_path,
            "`{name}` is no valid name"
        );
        Ok(Self::new(format!("{kind}/{name}/{action}").trim_end_matches('/')))
    }

    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        let (value, start) = (value.into(), self.0.find('?').map_or(0, |mark| mark + 1));
        let text = match value {
            Value::Null => return self,
            Value::Str(text) => text,
            other => python::json::dumps(&other, &Default::default()),
        };
        Self(form_urlencoded::Serializer::for_suffix(self.0, start).append_pair(name, &text).finish())
    }
}

/// A value from the settings, grains or pillar, as `config.get` finds it.
fn option(context: &Context, name: &str) -> Result<Value> {
    context.call("config.get", Args::from_list([name.into()]))
}

impl Engine {
    /// The one that the option `docker.url` or `DOCKER_HOST` names, or else the usual one.
    pub fn of(context: &Context) -> Result<Self> {
        let chosen = option(context, "docker.url")?.as_str().map(str::to_owned);
        let mut given = chosen.into_iter().chain(environment::get_text("DOCKER_HOST"));
        let address = given.find(|address| !address.is_empty()).unwrap_or(USUAL_ADDRESS.to_owned());
        let config = Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0).build();
        let (agent, base) = match address.split_once("://") {
            Some(("unix" | "http+unix", path)) => (
                socket::agent(config, format!("/{}", path.trim_start_matches('/'))),
                "http://127.0.0.1".to_owned(),
            ),
            Some(("tcp" | "http", host)) => (config.into(), format!("http://{}", host.trim_end_matches('/'))),
            _ => bail!("Docker's address {address} must start with `unix://` or `tcp://`"),
        };
        Ok(Self { agent, address, base, silence: SILENCE_MAX })
    }

    /// The same engine, allowed to be silent for this much longer.
    pub fn patient(&self, longer: Duration) -> Self {
        Self { silence: self.silence.saturating_add(longer), ..self.clone() }
    }

    pub fn get(&self, route: Route) -> Result<Value> {
        parse(self.send("GET", route, &[], ())?)
    }

    /// Like [`Engine::get`], but what does not exist is `None`.
    pub fn find(&self, route: Route) -> Result<Option<Value>> {
        absent_as_none(self.get(route))
    }

    pub fn post(&self, route: Route, body: Option<&Value>) -> Result<Value> {
        let json = body.map(serde_json::to_string).transpose()?.unwrap_or_default();
        parse(self.send("POST", route, &[("Content-Type", "application/json")], json)?)
    }

    pub fn delete(&self, route: Route) -> Result<Value> {
        parse(self.send("DELETE", route, &[], ())?)
    }

    pub fn send(
        &self,
        method: &str,
        route: Route,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<impl Read + 'static> {
        let request =
            Request::builder().method(method).uri(format!("{}{}", self.base, route.0.trim_end_matches('?')));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let silence = Some(self.silence);
        let request = self.agent.configure_request(request.body(body)?);
        let request =
            request.timeout_connect(silence).timeout_per_read(silence).timeout_per_write(silence).build();
        let response = self.agent.run(request).with_context(|| {
            format!("Docker does not answer at {}; start it, or set the option `docker.url`", self.address)
        })?;
        let status = response.status().as_u16();
        let mut answer = response.into_body().into_reader().take(ANSWER_MAX);
        if status < 400 {
            return Ok(answer);
        }
        let text = std::io::read_to_string(&mut answer)?;
        let message = python::json::loads(&text).ok().and_then(|json| json.get("message").map(python::str));
        Err(Refused { status, message: message.unwrap_or(text).trim().to_owned() }.into())
    }
}

fn parse(answer: impl Read) -> Result<Value> {
    let text = std::io::read_to_string(answer)?;
    if text.trim().is_empty() { Ok(Value::Null) } else { Ok(python::json::load(&text, "Docker's answer")?) }
}

pub fn absent_as_none<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(Refused { status: 404, .. })) => Ok(None),
        result => result.map(Some),
    }
}

/// What lies under keys that are joined by dots, or null.
pub fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    static NULL: Value = Value::Null;
    path.split('.').try_fold(value, Value::get).unwrap_or(&NULL)
}

pub fn text_at(value: &Value, path: &str) -> String {
    at(value, path).as_str().unwrap_or_default().to_owned()
}

pub fn list_at<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    at(value, path).as_list().unwrap_or_default()
}
