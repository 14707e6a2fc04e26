//! Calling a runner: at once, or as a run that outlives this master.

use std::sync::Arc;

use brine_proto::wire::{Job, RunReply, RunRequest, Waiting, request_id};
use brine_proto::{Args, Jid, Return};
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tonic::Status;

use super::{Context, Entry, entries, state, unavailable};
use crate::access::{Form, User};
use crate::automation::Journal;
use crate::automation::runs::{self, Call};
use crate::events;
use crate::node::Node;

fn native(function: &str) -> Option<&'static Entry> {
    entries().find(|(name, _)| *name == function).map(|(_, entry)| entry)
}

pub fn is_orchestration(function: &str) -> bool {
    state::ORCHESTRATIONS.iter().any(|entry| entry.names.contains(&function))
}

/// Whether it can be called again after its master was lost, and then does nothing twice.
pub fn is_replayable(function: &str) -> bool {
    native(function).is_some() && function != "salt.cmd"
}

pub fn not_repeated(function: &str) -> Status {
    Status::failed_precondition(format!(
        "the master was lost while it had {function}, which may have run; it is not repeated"
    ))
}

fn invalid(function: &str, error: anyhow::Error) -> Status {
    Status::invalid_argument(format!("Passed invalid arguments to {function}: {error}"))
}

pub fn reply(Return { value, retcode, outputter, .. }: Return, jid: u64) -> RunReply {
    let outputter = outputter.unwrap_or_default();
    RunReply { value: value.encode().into(), retcode, outputter, jid, goes_on: false }
}

fn going_on(jid: u64) -> RunReply {
    RunReply { jid, goes_on: true, ..RunReply::default() }
}

/// Waits a moment for the end of a run.
pub async fn look_in(node: &Node, jid: u64) -> Result<RunReply, Status> {
    Ok(runs::look_in(node, jid).await?.map_or(going_on(jid), |returned| reply(returned, jid)))
}

fn outlives_master(request: &RunRequest) -> bool {
    request.waiting() == Waiting::NotAtAll || is_orchestration(&request.function)
}

/// [`run`], if the user's rules allow it, with Salt's events before and after.
pub async fn run_as(node: Arc<Node>, user: &User, mut request: RunRequest) -> Result<RunReply, Status> {
    request.request_id = user.own_request_id(request.request_id);
    let args = Args::decode(&request.args).unwrap_or_default();
    user.may_call(Form::Runner, &request.function, &args)?;
    if outlives_master(&request) {
        return run(node, user.name.clone(), request).await;
    }
    let (jid, function) = (Jid::now().0, format!("runner.{}", request.function));
    let job = Job { jid, function, user: user.name.clone(), args: request.args.clone(), ..Job::default() };
    let (tell, outcome) = oneshot::channel();
    tokio::spawn(events::tell_of_call(node.clone(), job, outcome));
    let replied = run(node, user.name.clone(), request).await;
    _ = tell.send(replied.clone());
    replied.map(|reply| RunReply { jid, ..reply })
}

pub async fn run(node: Arc<Node>, user: String, mut request: RunRequest) -> Result<RunReply, Status> {
    if request.request_id.is_empty() {
        request.request_id = request_id();
    }
    let function = &request.function;
    let args = Args::decode(&request.args).map_err(|error| invalid(function, error.into()))?;
    let context = Context { request_id: Some(request.request_id.clone()), ..Context::new(node, user) };
    if !outlives_master(&request) {
        if request.may_have_run && !is_replayable(function) {
            return Err(not_repeated(function));
        }
        return Ok(reply(context.call(function, args).await?, 0));
    }
    let jid = context.start_run(function, args).await?;
    match request.waiting() {
        Waiting::ToTheEnd => Ok(reply(runs::result(&context.node, jid).await?, jid)),
        Waiting::Resumably | Waiting::NotAtAll => Ok(going_on(jid)),
    }
}

/// Calls a runner as the work of a run.
pub async fn call_in(journal: Arc<Journal>, function: &str, args: Args) -> Result<Return, Status> {
    let context = Context::new(journal.node.clone(), journal.job.user.clone());
    Context { journal: Some(journal), ..context }.call(function, args).await
}

impl Context {
    pub(super) fn new(node: Arc<Node>, user: String) -> Self {
        Self { node, user, journal: None, request_id: None }
    }

    /// Wrong arguments are refused now, and not in the job cache.
    async fn start_run(&self, function: &str, args: Args) -> Result<u64, Status> {
        if let Some(entry) = native(function) {
            drop((entry.start)(self.clone(), args.clone()).map_err(|error| invalid(function, error))?);
        }
        let call = Call::new(&self.user, &format!("runner.{function}"), &args);
        runs::start(&self.node, self.request_id.clone().unwrap_or_else(request_id), &call).await
    }

    /// Boxed, since a runner in Python may call runners.
    pub(super) fn call<'a>(&'a self, function: &'a str, args: Args) -> BoxFuture<'a, Result<Return, Status>> {
        Box::pin(async move {
            if is_orchestration(function) && self.journal.is_none() {
                return runs::result(&self.node, self.start_run(function, args).await?).await;
            } else if let Some(entry) = native(function) {
                return (entry.start)(self.clone(), args).map_err(|error| invalid(function, error))?.await;
            }
            // What it calls in turn must not share one request id.
            let (context, name) = (Self { request_id: None, ..self.clone() }, function.to_owned());
            let returned = context.in_fresh_python(move |runners| runners.run(&name, args)).await?;
            returned
                .map_err(|refusal| Status::unimplemented(refusal.unwrap_or_else(|| unavailable(function))))
        })
    }
}
