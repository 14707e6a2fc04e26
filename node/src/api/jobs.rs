//! The `local` clients, which run jobs on agents.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use brine_proto::wire::{PublishRequest, Published, Targeting, WatchRequest, request_id};
use brine_proto::{Args, Jid, Map, Return, Value, map};
use brine_sls::python;
use futures_util::TryStreamExt;

use super::command::Command;
use super::exchange::{Answer, Failure};
use crate::access::User;
use crate::jobs;
use crate::node::Node;

/// How long a job stays open for agents once nobody waits for it.
const UNWATCHED_LIFE_MS: u64 = 60_000;
const USUAL_SUBSET: f64 = 3.0;
const USUAL_BATCH: &str = "10%";

pub async fn run(node: Arc<Node>, user: User, mut command: Command, client: &str) -> Answer<Vec<Value>> {
    let mut job = Job::read(node, user, &mut command)?;
    if client == "local_batch" {
        let batches = Batches::read(&mut command)?;
        warn_of_strays(command);
        return batches.run(job).await;
    }
    if client == "local_subset" {
        job.request.subset =
            command.number("subset")?.or(command.number("sub")?).unwrap_or(USUAL_SUBSET) as u32;
        if job.request.subset == 0 {
            return Err(Failure::bad("`subset` must be at least 1"));
        }
    }
    warn_of_strays(command);
    let published = job.publish().await?;
    let result = match published.jid {
        0 => Map::new(),
        jid if client == "local_async" => {
            map! { "jid" => Jid(jid).to_string(), "minions" => published.targets }
        }
        jid => job
            .follow(published)
            .await?
            .into_iter()
            .map(|(agent, returned)| (agent, job.shown(jid, returned)))
            .collect(),
    };
    Ok(vec![result.into()])
}

fn warn_of_strays(command: Command) {
    for (name, _) in command.0.iter().filter(|(_, value)| value.is_truthy()) {
        tracing::warn!("the field {} of a request to the HTTP API has no effect", python::repr(name));
    }
}

pub fn targeting(command: &mut Command) -> Answer<Targeting> {
    let kind = command.text("tgt_type").or(command.text("expr_form"));
    let targeting = Targeting::new(kind.as_deref().unwrap_or("glob"), &command.required("tgt")?);
    let sites = command.take("sites").unwrap_or_default();
    let sites = crate::access::listed(&sites).iter().map(python::str).collect();
    Ok(Targeting { delimiter: command.text("delimiter").unwrap_or_default(), sites, ..targeting })
}

pub struct Job {
    node: Arc<Node>,
    user: User,
    pub request: PublishRequest,
    watch: WatchRequest,
    is_full: bool,
}

impl Job {
    pub fn read(node: Arc<Node>, user: User, command: &mut Command) -> Answer<Self> {
        for lacking in ["ret", "jid", "module_executors"] {
            if command.take(lacking).is_some_and(|value| value.is_truthy()) {
                return Err(Failure::bad(format!("`{lacking}` is not supported")));
            }
        }
        let mut milliseconds =
            |name, usual: f64| Answer::Ok((command.number(name)?.unwrap_or(usual) * 1000.0) as u64);
        let watch = WatchRequest {
            timeout_ms: milliseconds("timeout", node.options.timeout)?,
            gather_timeout_ms: milliseconds("gather_job_timeout", node.options.gather_job_timeout)?,
            ..WatchRequest::default()
        };
        let request = PublishRequest {
            request_id: request_id(),
            targeting: Some(targeting(command)?),
            function: command.function()?,
            args: command.args()?.encode(),
            deliver_within_ms: watch.timeout_ms + UNWATCHED_LIFE_MS,
            metadata: command.take("metadata").as_ref().map(Value::encode).unwrap_or_default().into(),
            ..PublishRequest::default()
        };
        Ok(Self { node, user, request, watch, is_full: command.flag("full_return") })
    }

    pub async fn publish(&self) -> Answer<Published> {
        Ok(jobs::publish_as(&self.node, &self.user, self.request.clone()).await?)
    }

    /// Each target's return, if it has one.
    async fn follow(&self, published: Published) -> Answer<BTreeMap<String, Option<Return>>> {
        let mut returns = BTreeMap::from_iter(published.targets.into_iter().map(|agent| (agent, None)));
        if returns.is_empty() {
            return Ok(returns);
        }
        let mut events =
            jobs::watch(self.node.clone(), WatchRequest { jid: published.jid, ..self.watch }).await?;
        while let Some(event) = events.try_next().await? {
            returns.extend(
                event
                    .reports
                    .into_iter()
                    .map(|report| (report.agent, report.ending.and_then(|end| end.to_return()))),
            );
        }
        Ok(returns)
    }

    /// As in Salt, an agent without a return shows as `false`.
    fn shown(&self, jid: u64, returned: Option<Return>) -> Value {
        match returned {
            None => false.into(),
            Some(Return { value, retcode, outputter, .. }) if self.is_full => {
                let mut full = map! { "ret" => value, "retcode" => retcode, "jid" => Jid(jid).to_string() };
                full.extend(outputter.map(|name| ("out".into(), name.into())));
                full.into()
            }
            Some(returned) => returned.value,
        }
    }
}

struct Batches {
    size: f64,
    is_percent: bool,
    pause: Duration,
    stops_at_failure: bool,
}

impl Batches {
    fn read(command: &mut Command) -> Answer<Self> {
        let text = command.text("batch").unwrap_or(USUAL_BATCH.to_owned());
        let size = text.trim_end_matches('%').parse().ok().filter(|size| *size > 0.0);
        Ok(Self {
            size: size.ok_or_else(|| Failure::bad("`batch` must be a count, or a share such as 10%"))?,
            is_percent: text.ends_with('%'),
            pause: Duration::from_secs_f64(command.number("batch_wait")?.unwrap_or_default()),
            stops_at_failure: command.flag("failhard"),
        })
    }

    /// Each batch is a job, and starts when the one before has ended. Agents that are away get none.
    async fn run(&self, mut job: Job) -> Answer<Vec<Value>> {
        let (node, targeting) = (job.node.clone(), job.request.targeting.take().unwrap_or_default());
        let (function, args) = (&job.request.function, Args::decode(&job.request.args).unwrap_or_default());
        node.barrier().await?;
        let mut found = job.user.targets_for(&node, function, &args, &targeting).await?.found;
        found.retain(|found| jobs::may_answer(&node, &found.name));
        let size = if self.is_percent { self.size * found.len() as f64 / 100.0 } else { self.size };
        let (mut results, mut has_failed) = (Vec::new(), false);
        for batch in found.chunks((size as usize).max(1)) {
            if has_failed && self.stops_at_failure {
                break;
            }
            if !results.is_empty() {
                tokio::time::sleep(self.pause).await;
            }
            let names = batch.iter().map(|found| &found.shown).collect();
            job.request.targeting =
                Some(Targeting { sites: targeting.sites.clone(), ..Targeting::new("list", &names) });
            job.request.request_id = request_id();
            let published = job.publish().await?;
            let jid = published.jid;
            for (agent, returned) in job.follow(published).await? {
                has_failed |= returned.as_ref().is_none_or(|returned| returned.retcode != 0);
                results.push(map! { agent => job.shown(jid, returned) }.into());
            }
        }
        Ok(results)
    }
}
