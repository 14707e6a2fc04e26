//! The `runner` and `wheel` clients, whose functions run on this master.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{RunRequest, Waiting, request_id};
use brine_proto::{Args, Jid, Map, Value, map};
use brine_sls::arguments;
use tokio::time::timeout;
use tonic::{Code, Status};

use super::command::Command;
use super::exchange::Answer;
use crate::access::{Form, User};
use crate::node::Node;
use crate::{events, runners, wheel};

/// The function, and its arguments, which include every field that is left.
fn call(mut command: Command) -> Answer<(String, Args)> {
    let (function, given) = (command.function()?, command.args()?);
    // Unlike an agent, Salt's master reads text among these arguments as YAML.
    let mut args = Args { named: given.named, ..arguments::parse_mixed(given.positional) };
    args.named.extend(command.0);
    Ok((function, args))
}

/// As in Salt, a wrong name or argument is the call's result, and no failure of the request.
fn is_the_calls_own(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::Unimplemented)
}

fn heading(form: Form, function: &str, jid: Jid, user: &User) -> Map {
    map! { "fun" => format!("{}.{function}", form.name()), "jid" => jid.to_string(), "user" => &user.name }
}

pub async fn runner(node: Arc<Node>, user: User, mut command: Command, waits: bool) -> Answer<Value> {
    let usual = node.settings.get("rest_timeout").and_then(Value::as_f64);
    let (seconds, is_full) =
        (command.number("timeout")?.or(usual).unwrap_or_default(), command.flag("full_return"));
    let (function, args) = call(command)?;
    let waiting = if waits { Waiting::ToTheEnd } else { Waiting::NotAtAll };
    let request = RunRequest {
        function: function.clone(),
        args: args.encode(),
        request_id: request_id(),
        waiting: waiting.into(),
        ..RunRequest::default()
    };
    node.barrier().await?;
    let asker = user.clone();
    let running = tokio::spawn(async move { runners::run_as(node, &asker, request).await });
    let ended = timeout(Duration::from_secs_f64(seconds), running).await;
    let ended = ended
        .map_err(|_| Status::deadline_exceeded(format!("{function} is still running after {seconds} s")))?;
    let (jid, value, success) = match ended.map_err(std::io::Error::from)? {
        Ok(reply) if !waits => {
            return Ok(
                map! { "tag" => format!("salt/run/{}", Jid(reply.jid)), "jid" => Jid(reply.jid).to_string() }
                    .into(),
            );
        }
        Ok(reply) => (Jid(reply.jid), Value::decode(&reply.value).unwrap_or_default(), reply.retcode == 0),
        Err(status) if waits && is_the_calls_own(&status) => (Jid(0), status.message().into(), false),
        Err(status) => return Err(status.into()),
    };
    if !is_full {
        return Ok(value);
    }
    let mut data = heading(Form::Runner, &function, jid, &user);
    data.extend(map! { "fun_args" => args.to_list(), "return" => value, "success" => success });
    Ok(map! { "tag" => format!("salt/run/{jid}/ret"), "data" => data }.into())
}

/// A wheel function ends at once, so `wheel_async` differs only in what it shows.
pub async fn wheel(node: Arc<Node>, user: User, mut command: Command, shows_result: bool) -> Answer<Value> {
    // Clients send these with every command.
    command.0.retain(|name, _| !matches!(name.as_str(), Some("full_return" | "timeout")));
    let ((function, args), jid) = (call(command)?, Jid::now());
    let (value, success) = match wheel::call(&node, &user, &function, args).await {
        Ok(value) => (value, true),
        Err(status) if is_the_calls_own(&status) => (status.message().into(), false),
        Err(status) => return Err(status.into()),
    };
    let (tag, mut data) = (format!("salt/wheel/{jid}"), heading(Form::Wheel, &function, jid, &user));
    data.insert("tag", &tag);
    announce(&node, &format!("{tag}/new"), data.clone()).await;
    data.extend(map! { "return" => value, "success" => success });
    let mut public = data.clone();
    if let Some(Value::Map(returned)) = public.get_mut("return") {
        returned.remove("priv");
    }
    announce(&node, &format!("{tag}/ret"), public).await;
    Ok(if shows_result {
        map! { "tag" => tag, "data" => data }
    } else {
        map! { "tag" => tag, "jid" => jid.to_string() }
    }
    .into())
}

/// The call has been made, and its caller must hear so whatever becomes of the event.
async fn announce(node: &Node, tag: &str, data: Map) {
    if let Err(status) = events::fire(node, tag, data).await {
        tracing::warn!("the event {tag} was not fired: {}", status.message());
    }
}
