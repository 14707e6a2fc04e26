//! One request and its answer: bodies in each format, tokens, and failures.

use std::borrow::Cow;
use std::io::Write;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::header::{ACCEPT, ACCEPT_ENCODING, AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE, COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use brine_proto::{Jid, Map, Value, map};
use brine_sls::python::{JsonStyle, json};
use brine_sls::yaml::{self, DumpStyle};
use flate2::Compression;
use flate2::write::GzEncoder;
use regex::{Captures, Regex};
use tokio::time::timeout;
use tonic::{Code, Status};

use super::{Api, Options};
use crate::access::{User, logins};
use crate::node::{Node, blocking};

pub const TOKEN_HEADER: &str = "x-auth-token";
pub const TOKEN_COOKIE: &str = "session_id";
pub const JSON: &str = "application/json";
const YAML: &str = "application/x-yaml";
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const COMPRESSED_FROM_BYTES: usize = 16 << 10;

pub type Answer<T = Response> = Result<T, Failure>;

pub struct Failure {
    status: StatusCode,
    message: String,
    /// The user is known, and may not do this. Salt's clients get a 401 for that too.
    is_forbidden: bool,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), is_forbidden: false }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// For a client that must tell a lapsed login from a missing right.
    pub fn admitting_forbidden(self) -> Self {
        Self { status: if self.is_forbidden { StatusCode::FORBIDDEN } else { self.status }, ..self }
    }
}

impl From<Status> for Failure {
    fn from(refusal: Status) -> Self {
        let status = match refusal.code() {
            Code::Unauthenticated | Code::PermissionDenied => StatusCode::UNAUTHORIZED,
            Code::InvalidArgument | Code::OutOfRange | Code::Unimplemented => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Aborted | Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            is_forbidden: refusal.code() == Code::PermissionDenied,
            ..Self::new(status, refusal.message())
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = map! { "status" => u32::from(self.status.as_u16()), "return" => self.message };
        (self.status, [(CONTENT_TYPE, JSON)], to_json(&body.into())).into_response()
    }
}

pub fn to_json(value: &Value) -> String {
    json::dumps(value, &JsonStyle::default())
}

pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

#[derive(Clone)]
pub struct Exchange {
    pub node: Arc<Node>,
    pub options: Arc<Options>,
    pub address: IpAddr,
    pub headers: HeaderMap,
    pub body: String,
}

impl FromRequest<Api> for Exchange {
    type Rejection = Failure;

    async fn from_request(request: Request, api: &Api) -> Answer<Self> {
        let ((head, body), most) = (request.into_parts(), api.options.max_request_body_size);
        let too_large =
            format!("the body is cut off, or takes more than the {most} bytes of `max_request_body_size`");
        let body = timeout(BODY_TIMEOUT, axum::body::to_bytes(body, most))
            .await
            .map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
            .map_err(|_| Failure::new(StatusCode::PAYLOAD_TOO_LARGE, too_large))?;
        Ok(Self {
            node: api.node.clone(),
            options: api.options.clone(),
            address: *head.extensions.get().ok_or_else(|| Status::internal("the request has no address"))?,
            headers: head.headers,
            body: String::from_utf8(body.into()).map_err(|_| Failure::bad("the body is not UTF-8"))?,
        })
    }
}

impl Exchange {
    pub fn accepts(&self, media_type: &str) -> bool {
        header(&self.headers, ACCEPT).is_some_and(|accepted| accepted.contains(media_type))
    }

    pub fn token(&self) -> Answer<&str> {
        let cookies = header(&self.headers, COOKIE).unwrap_or_default().split(';');
        let cookie = cookies
            .filter_map(|cookie| cookie.trim().split_once('='))
            .find(|(name, _)| *name == TOKEN_COOKIE);
        let token = header(&self.headers, TOKEN_HEADER).or(cookie.map(|(_, token)| token));
        token.ok_or_else(|| {
            Status::unauthenticated("Please log in, and send the token as X-Auth-Token").into()
        })
    }

    pub async fn user(&self) -> Answer<User> {
        Ok(logins::user(&self.node, self.token()?).await?)
    }

    /// The body, in whichever format it came.
    pub fn data(&self) -> Answer<Value> {
        let media_type = header(&self.headers, CONTENT_TYPE).and_then(|given| given.split(';').next());
        // An error's place would quote the line, which may hold a password.
        let invalid = |format, error: brine_sls::Error| {
            Failure::bad(format!("Invalid {format} document: {}", error.message))
        };
        match media_type.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            _ if self.body.is_empty() => Ok(Value::Null),
            JSON => json::loads(&quote_job_ids(&self.body)).map_err(|error| invalid("JSON", error)),
            YAML | "application/yaml" | "text/yaml" => {
                yaml::load_untrusted(&self.body).map_err(|error| invalid("YAML", error))
            }
            "text/plain" => {
                Ok(json::loads(&quote_job_ids(&self.body)).unwrap_or_else(|_| self.body.as_str().into()))
            }
            "application/x-www-form-urlencoded" => Ok(form(&self.body).into()),
            _ => Err(Failure::new(
                StatusCode::NOT_ACCEPTABLE,
                "Content type not supported; send JSON, YAML or a form",
            )),
        }
    }

    /// JSON, unless the client names YAML first.
    pub async fn reply(&self, value: impl Into<Value>) -> Answer {
        let accepted = header(&self.headers, ACCEPT).unwrap_or_default().split(',');
        let is_yaml =
            accepted.take_while(|given| !given.contains("json")).any(|given| given.contains("yaml"));
        let value = value.into();
        let write =
            move || Ok(if is_yaml { yaml::dump(&value, &DumpStyle::default()) } else { to_json(&value) });
        self.send(if is_yaml { YAML } else { JSON }, blocking(write).await?).await
    }

    pub async fn send(&self, media_type: &'static str, text: String) -> Answer {
        let takes_gzip =
            header(&self.headers, ACCEPT_ENCODING).is_some_and(|encodings| encodings.contains("gzip"));
        if text.len() < COMPRESSED_FROM_BYTES || !takes_gzip {
            return Ok(([(CONTENT_TYPE, media_type)], text).into_response());
        }
        let compress = move || {
            let mut compressor = GzEncoder::new(Vec::new(), Compression::fast());
            compressor.write_all(text.as_bytes())?;
            compressor.finish()
        };
        Ok(([(CONTENT_TYPE, media_type), (CONTENT_ENCODING, "gzip")], blocking(compress).await?)
            .into_response())
    }
}

/// pepper sends a job id as a number, which has more digits than the JSON reader keeps.
fn quote_job_ids(json: &str) -> Cow<'_, str> {
    static TEXTS_AND_NUMBERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[-+.0-9eE]+"#).expect("the pattern is sound"));
    TEXTS_AND_NUMBERS.replace_all(json, |found: &Captures| match &found[0] {
        number if number.len() == 20 && number.parse::<Jid>().is_ok() => format!("\"{number}\""),
        other => other.to_owned(),
    })
}

/// A name that is repeated gives a list. Only arguments are typed.
fn form(body: &str) -> Map {
    let mut fields = Map::new();
    for (name, text) in form_urlencoded::parse(body.as_bytes()) {
        let value =
            if name == "arg" || name == "kwarg" { yaml::argument(&text) } else { text.into_owned().into() };
        if let Value::List(values) = fields.entry(name.into_owned().into()).or_insert(Value::List(Vec::new()))
        {
            values.push(value);
        }
    }
    let single = |(name, values): (Value, Value)| match values {
        Value::List(mut values) if values.len() == 1 && name.as_str() != Some("arg") => {
            (name, values.remove(0))
        }
        values => (name, values),
    };
    fields.into_iter().map(single).collect()
}
