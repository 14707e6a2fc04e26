//! The URLs of salt-api that take commands.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect};
use brine_proto::{Map, Value, map};
use brine_sls::yaml;

use super::command::{CLIENTS, Command};
use super::exchange::{Answer, Exchange, Failure};

pub async fn welcome(exchange: Exchange) -> Answer {
    if exchange.accepts("text/html") && exchange.options.enable_sessions {
        return Ok(Redirect::to(&format!("{}/dashboard/", exchange.options.prefix())).into_response());
    }
    exchange.reply(map! { "return" => "Welcome", "clients" => CLIENTS.to_vec() }).await
}

pub async fn description(exchange: Exchange) -> Answer {
    let description = yaml::load(include_str!("openapi.yaml"), "openapi.yaml");
    exchange.reply(description.map_err(|error| std::io::Error::other(error.to_string()))?).await
}

/// Runs the commands of the body in turn, as the user of the request's token.
async fn run_all(exchange: &Exchange, overrides: Map) -> Answer<Vec<Value>> {
    let (user, mut results) = (exchange.user().await?, Vec::new());
    for mut command in Command::all_in(exchange)? {
        command.0.extend(overrides.clone());
        results.extend(command.run(exchange, user.clone()).await?);
    }
    Ok(results)
}

async fn run_one(exchange: &Exchange, command: Map) -> Answer<Value> {
    Ok(Command(command).run(exchange, exchange.user().await?).await?.pop().unwrap_or_default())
}

pub async fn commands(exchange: Exchange) -> Answer {
    exchange.reply(map! { "return" => run_all(&exchange, Map::new()).await? }).await
}

/// Each command brings its own password or token.
pub async fn run(exchange: Exchange) -> Answer {
    let mut results = Vec::new();
    for mut command in Command::all_in(&exchange)? {
        let user = command.own_user(&exchange).await?;
        results.extend(command.run(&exchange, user).await?);
    }
    exchange.reply(map! { "return" => results }).await
}

pub async fn grains(target: Option<Path<String>>, exchange: Exchange) -> Answer {
    let target = target.map_or("*".to_owned(), |Path(target)| target);
    let grains =
        run_one(&exchange, map! { "client" => "local", "tgt" => target, "fun" => "grains.items" }).await?;
    exchange.reply(map! { "return" => vec![grains] }).await
}

pub async fn start_jobs(exchange: Exchange) -> Answer {
    let started = run_all(&exchange, map! { "client" => "local_async" }).await?;
    let link = |job: &Value| Some(map! { "href" => format!("/jobs/{}", job.get("jid")?.as_str()?) });
    let links = map! { "jobs" => started.iter().filter_map(link).collect::<Value>() };
    Ok((StatusCode::ACCEPTED, exchange.reply(map! { "return" => started, "_links" => links }).await?)
        .into_response())
}

pub async fn jobs(exchange: Exchange) -> Answer {
    let jobs = run_one(&exchange, map! { "client" => "runner", "fun" => "jobs.list_jobs" }).await?;
    exchange.reply(map! { "return" => vec![jobs] }).await
}

pub async fn job(Path(jid): Path<String>, exchange: Exchange) -> Answer {
    let info =
        run_one(&exchange, map! { "client" => "runner", "fun" => "jobs.list_job", "jid" => jid }).await?;
    let results = info.get("Result").and_then(Value::as_map);
    let results = results.ok_or_else(|| Failure::bad(info.as_str().unwrap_or_default()))?;
    let returns: Map =
        results.iter().map(|(agent, result)| (agent.clone(), result.get("return").cloned())).collect();
    exchange.reply(map! { "info" => vec![info], "return" => vec![returns] }).await
}

fn wheel_result(reply: &Value) -> Value {
    reply.get("data").and_then(|data| data.get("return")).cloned().unwrap_or_default()
}

pub async fn keys(id: Option<Path<String>>, exchange: Exchange) -> Answer {
    let command = match id {
        Some(Path(id)) => map! { "client" => "wheel", "fun" => "key.finger", "match" => id },
        None => map! { "client" => "wheel", "fun" => "key.list_all" },
    };
    exchange.reply(map! { "return" => wheel_result(&run_one(&exchange, command).await?) }).await
}

/// Makes an accepted key, and gives both its halves as a tar archive.
pub async fn make_key(exchange: Exchange) -> Answer {
    let mut command = Command::first_in(&exchange)?;
    let (user, id) = (command.own_user(&exchange).await?, command.text("mid").or(command.text("id_")));
    let id = id.ok_or_else(|| Failure::bad("`mid` is missing"))?;
    command.0.extend(map! { "client" => "wheel", "fun" => "key.gen_accept", "id_" => &id });
    let pair = wheel_result(&command.run(&exchange, user).await?.pop().unwrap_or_default());
    let mut archive = tar::Builder::new(Vec::new());
    for (name, half) in [("minion.pub", "pub"), ("minion.pem", "priv")] {
        let problem = pair.as_str().unwrap_or("this id has a key already; `force` replaces it");
        let text = pair.get(half).and_then(Value::as_str).ok_or_else(|| Failure::bad(problem))?;
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    let name: String = form_urlencoded::byte_serialize(id.as_bytes()).collect();
    let disposition = format!("attachment; filename=\"saltkeys-{name}.tar\"");
    let headers = [(CONTENT_TYPE, "application/x-tar".to_owned()), (CONTENT_DISPOSITION, disposition)];
    Ok((headers, archive.into_inner()?).into_response())
}
