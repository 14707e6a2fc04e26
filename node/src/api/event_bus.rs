//! Events over HTTP: `/events` gives them out, and `/hook` takes them in.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, RawQuery};
use axum::http::HeaderName;
use axum::http::header::{CONTENT_TYPE, COOKIE};
use axum::response::IntoResponse;
use brine_proto::{Args, Jid, Map, map};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use super::exchange::{Answer, Exchange, Failure, TOKEN_HEADER, header, to_json};
use crate::access::{Form, User, logins};
use crate::events::{self, Heard};

const EVENT_STREAM: &str = "text/event-stream";
/// A comment this often keeps proxies from closing a quiet stream, and finds clients that are gone.
const QUIET_MAX: Duration = Duration::from_secs(20);

pub async fn stream(RawQuery(query): RawQuery, exchange: Exchange) -> Answer {
    if query.is_some_and(|query| !query.is_empty()) {
        return Err(Failure::bad("/events takes no query, which would end up in logs; send X-Auth-Token"));
    }
    let user = exchange.user().await?;
    user.must_have_rules()?;
    let after = header(&exchange.headers, "last-event-id").map(str::parse).transpose();
    let after = after.map_err(|_| Failure::bad("Last-Event-ID must be the id of an event"))?;
    let listener = Listener {
        events: events::follow(exchange.node.clone(), after).await?,
        hears_all: user.may_run_everything()
            || user.may_call(Form::Runner, "state.event", &Args::default()).is_ok(),
        // Scripts that were written for Salt count on its two lines an event.
        takes_ids: after.is_some() || exchange.accepts(EVENT_STREAM),
        last_job: None,
        user,
        exchange,
    };
    let texts =
        stream::unfold(listener, |mut listener| async move { Some((listener.next().await?, listener)) });
    let texts = stream::iter(["retry: 400\n".to_owned()]).chain(texts).map(Ok::<_, Infallible>);
    Ok((
        [(CONTENT_TYPE, EVENT_STREAM), (HeaderName::from_static("x-accel-buffering"), "no")],
        Body::from_stream(texts),
    )
        .into_response())
}

struct Listener {
    exchange: Exchange,
    user: User,
    events: events::Stream,
    hears_all: bool,
    takes_ids: bool,
    /// A job, and whether the user may follow it. Its returns tend to come in a row.
    last_job: Option<(Jid, bool)>,
}

impl Listener {
    /// Gives nothing once the login has ended, or the master has lost its quorum.
    async fn next(&mut self) -> Option<String> {
        loop {
            let heard = timeout(QUIET_MAX, self.events.next()).await;
            logins::known(&self.exchange.node, self.exchange.token().ok()?).ok()?;
            let Ok(heard) = heard else { return Some(":\n".to_owned()) };
            let Heard { cursor, tag, data } = heard?.ok()?;
            if self.hears_all || self.is_of_own_job(&tag).await {
                let id = if self.takes_ids { format!("id: {cursor}\n") } else { String::new() };
                let event = to_json(&map! { "tag" => &tag, "data" => data }.into());
                return Some(format!("{id}tag: {}\ndata: {event}\n\n", tag.replace(['\r', '\n'], " ")));
            }
        }
    }

    async fn is_of_own_job(&mut self, tag: &str) -> bool {
        let jid = tag.strip_prefix("salt/job/").and_then(|rest| rest.split('/').next()?.parse::<Jid>().ok());
        let Some(jid) = jid else { return false };
        if self.last_job.is_none_or(|(last, _)| last != jid) {
            self.last_job = Some((jid, self.user.may_follow(&self.exchange.node, jid.0).await.is_ok()));
        }
        self.last_job == Some((jid, true))
    }
}

pub async fn hook(path: Option<Path<String>>, exchange: Exchange) -> Answer {
    let needs_login = !exchange.options.webhook_disable_auth;
    if needs_login {
        exchange.user().await?.must_have_rules()?;
    }
    let parts = path.iter().flat_map(|Path(path)| path.split('/')).filter(|part| !part.is_empty());
    let tag = Vec::from_iter(["salt/netapi/hook"].into_iter().chain(parts)).join("/");
    // Everyone who hears the event could use a token in it.
    let has_token = needs_login || exchange.user().await.is_ok();
    let public =
        exchange.headers.iter().filter(|(name, _)| *name != COOKIE && !(has_token && *name == TOKEN_HEADER));
    let mut headers: Map = public
        .map(|(name, value)| (titled(name), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect();
    headers.insert("Remote-Addr", exchange.address.to_string());
    let post = Some(exchange.data()?).filter(|post| post.is_truthy()).unwrap_or_else(|| Map::new().into());
    events::fire(
        &exchange.node,
        &tag,
        map! { "body" => &exchange.body, "post" => post, "headers" => headers },
    )
    .await?;
    exchange.reply(map! { "success" => true }).await
}

/// `X-Hub-Signature`, as reactors spell it.
fn titled(name: &HeaderName) -> String {
    let words = name.as_str().split_inclusive('-').map(|word| word.split_at(1));
    words.map(|(first, rest)| first.to_uppercase() + rest).collect()
}
