//! From a password to a token, and from a token to its user, on any master.

use std::time::{Duration, Instant};

use brine_proto::wire::command::Action;
use brine_proto::wire::{ChangeLogins, LogInRequest, LoggedIn, Login, request_id};
use brine_proto::{Hash, Jid, Value};
use bytes::Bytes;
use tokio::time::timeout;
use tonic::Status;

use super::{User, listed, system_table, systems};
use crate::node::Node;

const NAME_BYTES_MAX: usize = 256;
const PASSWORD_BYTES_MAX: usize = 4096;
/// How long a login waits for its turn, and then for its system's answer.
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);
const MICROSECONDS: u64 = 1_000_000;

/// Checks a password, and stores nothing. `origin` is where the request came from.
pub async fn authenticate(node: &Node, request: &LogInRequest, origin: &str) -> Result<Login, Status> {
    let LogInRequest { eauth, username, password, .. } = request;
    let failure = || Status::unauthenticated("Authentication failure of type \"eauth\" occurred.");
    let is_sound = |text: &str, most| (1..=most).contains(&text.len()) && !text.contains(['\0', '\n']);
    if !is_sound(username, NAME_BYTES_MAX) || !is_sound(password, PASSWORD_BYTES_MAX) {
        return Err(failure());
    }
    let _turn = timeout(CHECK_TIMEOUT, node.login_throttle.checks.acquire())
        .await
        .map_err(|_| Status::unavailable("too many logins are being checked; try again"))?;
    let wait = node.login_throttle.wait(username, origin, Instant::now());
    if !wait.is_zero() {
        let seconds = wait.as_secs() + 1;
        return Err(Status::resource_exhausted(format!(
            "too many logins have failed; try again in {seconds} s"
        )));
    }
    let mut attempt = Attempt { node, username, origin, has_passed: false };
    let checked = timeout(CHECK_TIMEOUT, systems::check(&node.settings, eauth, username, password)).await;
    match checked.unwrap_or_else(|_| Err(anyhow::anyhow!("it gave no answer in {CHECK_TIMEOUT:?}"))) {
        Ok(Some(groups)) => {
            attempt.has_passed = true;
            return Ok(Login { eauth: eauth.clone(), user: username.clone(), groups, ..Login::default() });
        }
        Ok(None) => tracing::warn!("the login of {username:?} with {eauth} from {origin} failed"),
        Err(error) => tracing::error!("cannot check the login of {username:?} from {origin}: {error:#}"),
    }
    Err(failure())
}

/// Counts as a failure unless it passes, so that hanging up on a slow refusal gains nothing.
struct Attempt<'a> {
    node: &'a Node,
    username: &'a str,
    origin: &'a str,
    has_passed: bool,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if !self.has_passed {
            self.node.login_throttle.note_failure(self.username, self.origin, Instant::now());
            self.node.metrics.login_failures.inc();
        }
    }
}

pub async fn log_in(node: &Node, request: &LogInRequest, origin: &str) -> Result<LoggedIn, Status> {
    let login = authenticate(node, request, origin).await?;
    let (token, start) = (hex::encode([request_id(), request_id()].concat()), Jid::now().0);
    let expires = start.saturating_add(lifetime_seconds(node, request).saturating_mul(MICROSECONDS));
    let login = Login { token_hash: hash(&token), start, expires, ..login };
    let forget = node.read(move |view| view.logins_to_forget(start)).await?;
    let change =
        ChangeLogins { open: Some(login.clone()), forget, origin: origin.into(), log_out: Bytes::new() };
    node.act(Action::ChangeLogins(change)).await?;
    Ok(LoggedIn { token, login: Some(login) })
}

fn lifetime_seconds(node: &Node, request: &LogInRequest) -> u64 {
    let may_choose = node.settings.get("token_expire_user_override").is_some_and(|choosers| {
        let users = choosers.get(&request.eauth).map(listed).unwrap_or_default();
        choosers.as_bool() == Some(true) || users.contains(&Value::from(&request.username))
    });
    let usual = node.settings.get("token_expire").and_then(Value::as_i64).unwrap_or_default();
    request.lifetime_seconds.filter(|_| may_choose).unwrap_or(usual as u64)
}

pub async fn log_out(node: &Node, token: &str, origin: &str) -> Result<(), Status> {
    node.barrier().await?;
    if node.view().login(&hash(token))?.is_some() {
        let change = ChangeLogins { log_out: hash(token), origin: origin.into(), ..ChangeLogins::default() };
        node.act(Action::ChangeLogins(change)).await?;
    }
    Ok(())
}

fn hash(token: &str) -> Bytes {
    Hash::of(token.as_bytes()).into()
}

/// The login of a token, as far as this master has heard.
pub fn known(node: &Node, token: &str) -> Result<Login, Status> {
    let is_live =
        |login: &Login| login.expires > Jid::now().0 && system_table(&node.settings, &login.eauth).is_some();
    let login = node.view().login(&hash(token))?.filter(is_live);
    login.ok_or_else(|| Status::unauthenticated("Authentication failure of type \"token\" occurred."))
}

/// The user of a token that is live at this moment in the whole cluster.
pub async fn user(node: &Node, token: &str) -> Result<User, Status> {
    node.barrier().await?;
    Ok(User::logged_in(&node.settings, &known(node, token)?))
}

/// The same, but it makes do without a quorum. It is only for finding out why there is none.
pub async fn onlooker(node: &Node, token: &str) -> Result<User, Status> {
    if node.cluster.has_quorum() {
        _ = node.barrier().await;
    }
    Ok(User::logged_in(&node.settings, &known(node, token)?))
}
