//! `http`: asking a web server.

use std::time::Duration;

use anyhow::{Context as _, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use brine_proto::{Map, Value, map};
use brine_sls::python;
use ureq::http::{Request, Response};

use crate::source::http::{agent, without_address};
use crate::{Arguments, Context, Function, Result, function, serializers};

pub const FUNCTIONS: &[Function] = &[QUERY];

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
}

fn form(fields: &Map) -> String {
    let pairs = fields.iter().map(|(name, value)| (python::str(name), python::str(value)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

impl Question {
    fn into_request(self) -> Result<Request<String>> {
        let mut url = self.url;
        if !self.params.is_empty() {
            url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, form(&self.params));
        }
        let mut request = Request::builder().method(self.method.as_str()).uri(url);
        for (name, value) in self.header_dict.iter() {
            request = request.header(python::str(name), python::str(value));
        }
        for line in &self.header_list {
            let (name, value) = line.split_once(':').context("a header in `header_list` has no colon")?;
            request = request.header(name.trim(), value.trim());
        }
        if let Some(username) = self.username {
            let login = BASE64_STANDARD.encode(format!("{username}:{}", self.password.unwrap_or_default()));
            request = request.header("Authorization", format!("Basic {login}"));
        }
        if self.method == "POST"
            && request.headers_ref().is_some_and(|given| !given.contains_key("content-type"))
        {
            request = request.header("Content-Type", "application/x-www-form-urlencoded");
        }
        let body = self.data.map(|data| data.as_map().map_or_else(|| python::str(&data), form));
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

fn exchange(agent: &ureq::Agent, request: Request<String>) -> Result<Response<Value>, ureq::Error> {
    let request = agent.configure_request(request).timeout_global(Some(PATIENCE)).build();
    let has_body =
        !request.body().is_empty() || matches!(request.method().as_str(), "POST" | "PUT" | "PATCH");
    let (head, mut body) =
        if has_body { agent.run(request) } else { agent.run(request.map(drop)) }?.into_parts();
    let bytes = body.with_config().limit(BODY_MAX).read_to_vec()?;
    let body = String::from_utf8(bytes).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::from);
    Ok(Response::from_parts(head, body))
}

/// Sends a request, and gives the answer's `body`, or else an `error`.
#[function(
    lacks = "data_file header_file auth cookies cookie_jar persist_session data_render header_render template_dict test \
             ca_bundle cert text_out headers_out decode_out stream handle agent formdata opts"
)]
fn query(
    context: &Context,
    #[arg(flatten)] question: Question,
    #[arg(flatten)] wanted: Wanted,
    #[arg(default = true)] verify_ssl: bool,
    /// Has no effect.
    _backend: Option<String>,
) -> Result<Map> {
    match exchange(&agent(context.settings(), verify_ssl)?, question.into_request()?) {
        Ok(response) => wanted.report(&response),
        Err(error) => {
            let mut report = if wanted.status {
                map! { "status" => 0 }
            } else {
                Map::new()
            };
            report.insert("error", without_address(error).to_string());
            Ok(report)
        }
    }
}
