//! `http`: asking a web server.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use brine_proto::{Map, Value, map};
use brine_sls::data::text_or_bytes;
use brine_sls::python;
use ureq::http::{Request, Response};

use crate::disk::{self, Doing};
use crate::source::http::{agent_with, without_address};
use crate::{Arguments, Context, Function, Result, function, serializers};

pub const FUNCTIONS: &[Function] = &[QUERY, WAIT_FOR_SUCCESSFUL_QUERY];

/// The largest answer, in bytes.
const BODY_MAX: u64 = 100 << 20;
const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Arguments)]
struct Question {
    url: String,
    #[arg(default = "GET")]
    method: String,
    /// Added to the address as its query.
    #[arg(default)]
    params: Map,
    /// The body: text, or a dictionary that is sent as a form.
    data: Option<Value>,
    #[arg(default)]
    header_dict: Map,
    /// Headers written `Name: value`.
    #[arg(default)]
    header_list: Vec<String>,
    username: Option<String>,
    password: Option<String>,
    /// A file that holds the body.
    data_file: Option<PathBuf>,
    /// A file of headers, one on each line.
    header_file: Option<PathBuf>,
    /// The `User-Agent` header.
    agent: Option<String>,
}

#[derive(Arguments)]
struct Wanted {
    /// Also give the body's data, as `dict`.
    #[arg(default)]
    decode: bool,
    /// `json`, `yaml` or `plain`. The default follows the answer's content type.
    #[arg(default = "auto")]
    decode_type: String,
    /// Also give the status code.
    #[arg(default)]
    status: bool,
    /// Also give the answer's headers.
    #[arg(default)]
    headers: bool,
    /// Also give the body as `text`.
    #[arg(default)]
    text: bool,
    /// With `False`, an error status is an answer like any other.
    #[arg(default = true)]
    raise_error: bool,
    /// A file to write the body to.
    text_out: Option<PathBuf>,
}

fn form(fields: &Map) -> String {
    let pairs = fields.iter().map(|(name, value)| (python::str(name), python::str(value)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

impl Question {
    fn to_request(&self) -> Result<Request<Vec<u8>>> {
        let read = |file: &PathBuf| std::fs::read(file).doing("read", file);
        let mut url = self.url.clone();
        if !self.params.is_empty() {
            url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, form(&self.params));
        }
        let mut request = Request::builder().method(self.method.as_str()).uri(url);
        for (name, value) in self.header_dict.iter() {
            request = request.header(python::str(name), python::str(value));
        }
        let from_file = self.header_file.as_ref().map(read).transpose()?.unwrap_or_default();
        let from_file = String::from_utf8_lossy(&from_file);
        let lines = from_file.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
        let agent = self.agent.as_ref().map(|name| format!("User-Agent: {name}"));
        for line in self.header_list.iter().chain(&agent).map(String::as_str).chain(lines) {
            let (name, value) = line.split_once(':').context("a header has no colon")?;
            request = request.header(name.trim(), value.trim());
        }
        if let Some(username) = &self.username {
            let login = BASE64_STANDARD
                .encode(format!("{username}:{}", self.password.as_deref().unwrap_or_default()));
            request = request.header("Authorization", format!("Basic {login}"));
        }
        if self.method == "POST"
            && request.headers_ref().is_some_and(|given| !given.contains_key("content-type"))
        {
            request = request.header("Content-Type", "application/x-www-form-urlencoded");
        }
        let given = self.data.as_ref().map(|data| match data {
            Value::Bytes(bytes) => bytes.clone(),
            Value::Map(fields) => form(fields).into(),
            text => python::str(text).into(),
        });
        let body = self.data_file.as_ref().map(read).transpose()?.or(given);
        request.body(body.unwrap_or_default()).context("the address, the method or a header is not valid")
    }
}

impl Wanted {
    fn report(&self, response: &Response<Value>) -> Result<Map> {
        let (status, body) = (response.status(), response.body());
        let code = u32::from(status.as_u16());
        if self.raise_error && !status.is_success() {
            let error = format!("HTTP {code}: {}", status.canonical_reason().unwrap_or("Unknown"));
            return Ok(map! { "status" => code, "error" => error, "body" => body.clone() });
        }
        let mut report = map! { "body" => body.clone() };
        match (&self.text_out, body) {
            (None, _) => {}
            (Some(file), Value::Bytes(bytes)) => disk::write(file, bytes)?,
            (Some(file), text) => disk::write(file, python::str(text).as_bytes())?,
        }
        if self.status {
            report.insert("status", code);
        }
        if self.headers {
            report.insert("headers", headers(response));
        }
        let format = self.decode.then(|| self.format(response)).transpose()?;
        if let Some(format @ ("json" | "yaml")) = format {
            report.insert("dict", serializers::deserialize(format, &python::str(body), "the answer")?);
        }
        if self.text || format == Some("plain") {
            report.insert("text", body.clone());
        }
        Ok(report)
    }

    fn format(&self, response: &Response<Value>) -> Result<&str> {
        let content_type = response.headers().get("content-type").and_then(|kind| kind.to_str().ok());
        let announced = ["xml", "json", "yaml"]
            .into_iter()
            .find(|format| content_type.unwrap_or("json").contains(format));
        match if self.decode_type == "auto" { announced.unwrap_or("plain") } else { &self.decode_type } {
            format @ ("json" | "yaml" | "plain") => Ok(format),
            other => bail!("cannot decode {other}: `decode_type` is json, yaml or plain"),
        }
    }
}

/// Names are written as `Content-Type` is, and a repeated header's values have commas between.
fn headers(response: &Response<Value>) -> Map {
    let capital = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    let header = |name: &ureq::http::HeaderName| {
        let words = name.as_str().split('-').map(|word| capital(word).unwrap_or_default());
        let values =
            response.headers().get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (Vec::from_iter(words).join("-"), Vec::from_iter(values).join(","))
    };
    response.headers().keys().map(header).collect()
}

fn exchange(agent: &ureq::Agent, request: Request<Vec<u8>>) -> Result<Response<Value>, ureq::Error> {
    let request = agent.configure_request(request).timeout_global(Some(PATIENCE)).build();
    let has_body =
        !request.body().is_empty() || matches!(request.method().as_str(), "POST" | "PUT" | "PATCH");
    let (head, mut body) =
        if has_body { agent.run(request) } else { agent.run(request.map(drop)) }?.into_parts();
    let bytes = body.with_config().limit(BODY_MAX).read_to_vec()?;
    Ok(Response::from_parts(head, text_or_bytes(bytes)))
}

#[derive(Arguments)]
#[arguments(
    lacks = "auth cookies cookie_jar persist_session data_render header_render template_dict test headers_out \
             decode_out stream handle formdata opts"
)]
struct Query {
    #[arg(flatten)]
    question: Question,
    #[arg(flatten)]
    wanted: Wanted,
    #[arg(default = true)]
    verify_ssl: bool,
    /// A file of the only authorities to trust.
    ca_bundle: Option<PathBuf>,
    /// A file with a client certificate and its key, or a list of the two files.
    #[arg(default)]
    cert: Vec<PathBuf>,
    /// Has no effect.
    _backend: Option<String>,
}

/// Sends a request, and gives the answer's `body`, or else an `error`.
#[function]
fn query(context: &Context, #[arg(flatten)] query: Query) -> Result<Map> {
    let Query { question, wanted, verify_ssl, ca_bundle, cert, .. } = query;
    let agent = agent_with(context.settings(), verify_ssl, ca_bundle.as_deref(), &cert)?;
    match exchange(&agent, question.to_request()?) {
        Ok(response) => wanted.report(&response),
        Err(error) => {
            let mut report = Map::from_iter(wanted.status.then_some(("status", 0)));
            report.insert("error", without_address(error).to_string());
            Ok(report)
        }
    }
}

/// Repeats `http.query` until it gives no `error`, or `wait_for` seconds have passed.
#[function]
fn wait_for_successful_query(
    context: &Context,
    url: String,
    #[arg(default = "300")] wait_for: Duration,
    #[arg(default = "1")] request_interval: Duration,
    /// The arguments of `http.query`.
    #[arg(extra)]
    mut kwargs: Map,
) -> Result<Value> {
    kwargs.insert("url", url);
    let start = Instant::now();
    loop {
        let report = context
            .call("http.query", brine_proto::Args { positional: Vec::new(), named: kwargs.clone() })?;
        if report.get("error").is_none() || start.elapsed() >= wait_for {
            return Ok(report);
        }
        std::thread::sleep(request_interval);
    }
}
