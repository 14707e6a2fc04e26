//! `/login`, `/logout` and `/token`.

use axum::http::HeaderName;
use axum::http::header::{SET_COOKIE, WWW_AUTHENTICATE};
use axum::response::IntoResponse;
use brine_proto::wire::{LoggedIn, Login};
use brine_proto::{Map, Value, map};
use brine_sls::python;

use super::command::Command;
use super::exchange::{Answer, Exchange, TOKEN_COOKIE, TOKEN_HEADER};
use crate::access::{self, logins};

const MICROSECONDS: f64 = 1e6;

pub async fn invite(exchange: Exchange) -> Answer {
    let reply = exchange.reply(map! { "status" => (), "return" => "Please log in" }).await?;
    Ok(([(WWW_AUTHENTICATE, "Session")], reply).into_response())
}

async fn open(exchange: &Exchange, mut command: Command) -> Answer<(String, Login)> {
    let credentials = command.credentials(exchange)?;
    let LoggedIn { token, login } =
        logins::log_in(&exchange.node, &credentials, &exchange.address.to_string()).await?;
    Ok((token, login.unwrap_or_default()))
}

fn describe(token: &str, login: &Login) -> Map {
    let (start, expire) = (login.start as f64 / MICROSECONDS, login.expires as f64 / MICROSECONDS);
    map! { "token" => token, "expire" => expire, "start" => start, "eauth" => &login.eauth }
}

/// No script can read it, and no other site's page can send it.
fn cookie(exchange: &Exchange, token: &str, seconds: u64) -> (HeaderName, String) {
    let (prefix, secure) =
        (exchange.options.prefix(), if exchange.options.disable_ssl { "" } else { "; Secure" });
    let path = if prefix.is_empty() { "/" } else { &prefix };
    (
        SET_COOKIE,
        format!("{TOKEN_COOKIE}={token}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"),
    )
}

pub async fn log_in(exchange: Exchange) -> Answer {
    let (token, login) = open(&exchange, Command::first_in(&exchange)?).await?;
    let mut permissions = access::permissions(&exchange.node.settings, &login);
    permissions.sort_by_cached_key(|entry| (entry.as_str().is_none(), python::str(entry)));
    permissions.dedup();
    let permissions = if permissions.is_empty() { Value::from(Map::new()) } else { permissions.into() };
    let mut session = describe(&token, &login);
    session.extend(map! { "user" => &login.user, "perms" => permissions });
    let cookie = cookie(&exchange, &token, (login.expires - login.start) / MICROSECONDS as u64);
    let reply = exchange.reply(map! { "return" => vec![session] }).await?;
    Ok(([cookie, (HeaderName::from_static(TOKEN_HEADER), token)], reply).into_response())
}

pub async fn log_out(exchange: Exchange) -> Answer {
    exchange.user().await?;
    logins::log_out(&exchange.node, exchange.token()?, &exchange.address.to_string()).await?;
    let reply = exchange.reply(map! { "return" => "Your token has been cleared" }).await?;
    Ok(([cookie(&exchange, "", 0)], reply).into_response())
}

/// The same tokens, for a client that keeps no session.
pub async fn make_tokens(exchange: Exchange) -> Answer {
    let mut tokens = Vec::new();
    for command in Command::all_in(&exchange)? {
        let (token, login) = open(&exchange, command).await?;
        let mut described = describe(&token, &login);
        described.insert("name", login.user);
        tokens.push(described);
    }
    exchange.reply(tokens).await
}
