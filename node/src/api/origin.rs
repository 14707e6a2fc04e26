//! Which addresses and which web pages may use the API, and what a browser may do with its answers.

use std::net::IpAddr;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL,
    CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Api;
use super::exchange::{Failure, header};

/// Only the program's own files run, and no script can turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn screen(
    State(api): State<Api>,
    Extension(address): Extension<IpAddr>,
    request: Request,
    next: Next,
) -> Response {
    let is_trusted =
        |origin: &&HeaderValue| origin.to_str().is_ok_and(|origin| api.options.trusts_origin(origin));
    let trusted_origin = request.headers().get(ORIGIN).filter(is_trusted).cloned();
    let mut response = if !api.options.admits_address(address) {
        Failure::new(StatusCode::FORBIDDEN, "Bad IP").into_response()
    } else if trusted_origin.is_some() && request.method() == Method::OPTIONS {
        let headers = "Content-Type, Last-Event-ID, X-Auth-Token, X-Requested-With";
        [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"), (ACCESS_CONTROL_ALLOW_HEADERS, headers)].into_response()
    } else if trusted_origin.is_none() && is_foreign(&request) && !opens_dashboard(&api, &request) {
        let message = "requests from pages of other origins are refused; `cors_origin` lists those to trust";
        Failure::new(StatusCode::FORBIDDEN, message).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.extend(trusted_origin.map(|origin| (ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A browser's own verdict comes first, since it holds behind a proxy that changes `Host`.
fn is_foreign(request: &Request) -> bool {
    let headers = request.headers();
    match (header(headers, "sec-fetch-site"), headers.contains_key(ORIGIN)) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, true) => {
            let host = header(headers, ORIGIN).and_then(|origin| Some(origin.split_once("://")?.1));
            host.is_none() || host != header(headers, HOST)
        }
        (None, false) => false,
    }
}

/// Any page may link to the dashboard.
fn opens_dashboard(api: &Api, request: &Request) -> bool {
    let path = request.uri().path().strip_prefix(&api.options.prefix());
    request.method() == Method::GET && matches!(path, Some("" | "/" | "/dashboard" | "/dashboard/"))
}
