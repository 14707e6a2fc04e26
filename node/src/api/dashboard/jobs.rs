//! The data of the pages about jobs, and the form that runs one.

use std::io;

use brine_proto::wire::{Job, JobProgress, TargetReport, Targeting};
use brine_proto::{Args, Hash, Jid, Map, Value, map};
use brine_sls::{arguments, python, yaml};
use brine_store::{Read, View};
use tonic::Status;

use super::Asker;
use crate::access::Form::Runner;
use crate::access::listed;
use crate::api::command::check_client;
use crate::api::exchange::{Answer, Failure};
use crate::api::jobs::{self as local, targeting};
use crate::jobs;
use crate::node::Node;

const JOBS_MAX: usize = 500;
/// A list of thousands of ids is cut to this.
const TARGET_CHARS_MAX: usize = 200;

impl Asker<'_> {
    /// The newest ones. Whoever may not list all jobs sees those under the same name.
    pub async fn jobs(&self) -> Answer<Value> {
        self.user.must_have_rules()?;
        let own = self.needs(Runner, "jobs.list_jobs").is_err().then(|| self.user.name.clone());
        let list = move |view: View| {
            let jobs = view.newest_jobs(JOBS_MAX, |job| own.as_ref().is_none_or(|name| job.user == *name))?;
            jobs.iter().map(|job| Ok(summary(job, view.progress(job.jid)?.unwrap_or_default()))).collect()
        };
        Ok(self.node.read(list).await?)
    }

    /// The endings from `cursor` on. The targets that are still open come with the last of them.
    pub async fn job(mut self) -> Answer<Value> {
        let jid = self.fields.text("jid").unwrap_or_default().parse::<Jid>();
        let Jid(jid) = jid.map_err(|error| Failure::bad(error.to_string()))?;
        self.user.may_follow(self.node, jid).await?;
        let (node, cursor) = (self.node.clone(), self.fields.number("cursor")?.unwrap_or_default() as u64);
        let page = self.node.read(move |view| page(&node, &view, jid, cursor)).await?;
        Ok(page.ok_or_else(|| Status::not_found(format!("job {} is not in the job cache", Jid(jid))))?.into())
    }

    pub async fn preview(mut self) -> Answer<Value> {
        let targeting = targeting(&mut self.fields)?;
        self.user.may_preview(self.node, &targeting).await?;
        let resolved = jobs::resolve(self.node, &targeting).await?;
        Ok(map! { "agents" => resolved.agents, "absent" => resolved.absent, "warnings" => resolved.warnings }
            .into())
    }

    /// `arg` has the words of a command line. Under one `request`, any master publishes the job once.
    pub async fn publish(mut self) -> Answer<Value> {
        check_client(self.node, "local_async").or_else(|_| check_client(self.node, "local"))?;
        let words =
            listed(&self.fields.take("arg").unwrap_or_default()).iter().map(python::str).collect::<Vec<_>>();
        self.fields.0.insert("arg", arguments::parse(&words, &[]).to_list());
        let request = python::str(&self.fields.required("request")?);
        let mut job = local::Job::read(self.node.clone(), self.user, &mut self.fields)?;
        job.request.request_id = Hash::of(request.as_bytes()).into();
        match job.publish().await?.jid {
            0 => Err(Failure::bad("No agent matches the target, so nothing was run.")),
            jid => Ok(Jid(jid).to_string().into()),
        }
    }
}

fn target_text(targeting: &Targeting) -> String {
    listed(&targeting.expression()).iter().map(python::str).collect::<Vec<_>>().join(",")
}

fn summary(job: &Job, progress: JobProgress) -> Map {
    let targeting = job.targeting.clone().unwrap_or_default();
    map! {
        "jid" => Jid(job.jid).to_string(),
        "time" => job.jid,
        "user" => &job.user,
        "function" => &job.function,
        "target" => target_text(&targeting).chars().take(TARGET_CHARS_MAX).collect::<String>(),
        "target_type" => targeting.kind,
        "ended" => progress.endings,
        "open" => progress.queued + progress.running,
    }
}

fn page(node: &Node, view: &View, jid: u64, cursor: u64) -> io::Result<Option<Map>> {
    let Some((job, progress)) = view.job(jid)?.zip(view.progress(jid)?) else { return Ok(None) };
    let mut reports = jobs::endings_from(node, view, jid, cursor)?;
    let cursor = cursor + reports.len() as u64;
    let has_more = cursor < progress.endings;
    if !has_more && progress.queued + progress.running > 0 {
        let open = view.targets(jid)?.into_iter().filter(|(_, target)| target.status().is_open());
        reports.extend(open.map(|(name, target)| jobs::report(node, &name, &target, None)));
    }
    let (Args { positional, named }, mut page) =
        (Args::decode(&job.args).unwrap_or_default(), summary(&job, progress));
    // The form has one line for each argument, and takes no sites or delimiter.
    let targeting = job.targeting.unwrap_or_default();
    let is_plain = |value: &Value| {
        value.as_str().is_none_or(|text| yaml::argument(text) == *value && !text.contains('\n'))
    };
    let is_repeatable = targeting.sites.is_empty()
        && targeting.delimiter.is_empty()
        && target_text(&targeting).len() <= TARGET_CHARS_MAX
        && positional.iter().chain(named.values()).all(is_plain);
    page.extend(map! {
        "is_repeatable" => is_repeatable,
        "args" => positional,
        "kwargs" => named,
        "cursor" => cursor,
        "has_more" => has_more,
        "targets" => reports.into_iter().map(target).collect::<Value>(),
    });
    Ok(Some(page))
}

fn target(report: TargetReport) -> Map {
    let ending = report.ending.unwrap_or_default();
    map! {
        "agent" => report.agent,
        "status" => ending.status().to_string(),
        "reason" => &ending.reason,
        "retcode" => ending.retcode,
        "value" => ending.to_return().map(|returned| returned.value),
    }
}
