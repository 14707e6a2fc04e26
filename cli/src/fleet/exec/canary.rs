//! A rollout that stops at a failure threshold. The cluster keeps what it has yet to do, for `--resume`.

use anyhow::{Context, Result, anyhow};
use brine_modules::conductor::BatchSize;
use brine_proto::wire::{JobRef, RolloutChange, Stage, request_id};
use brine_proto::{Args, Jid, Map, Value, map};
use serde::Deserialize;

use super::flags::Flags;
use crate::fleet::job::Call;
use crate::operator::Operator;

/// What a rollout runs, and the flags that it was begun with.
#[derive(Deserialize)]
struct Plan {
    functions: Vec<String>,
    arguments: Vec<Vec<Value>>,
    sites: Vec<String>,
    batch: Option<String>,
    canary: Option<String>,
    max_failures: Option<String>,
    batch_wait: Option<f64>,
}

/// A rollout that is taken up again.
pub struct Resumed {
    pub ledger: Ledger,
    pub calls: Vec<Call>,
    pub sites: Vec<String>,
    pub agents: Vec<String>,
}

/// The cluster's record of a rollout.
#[derive(Clone)]
pub struct Ledger {
    operator: Operator,
    pub id: Jid,
}

impl Ledger {
    pub async fn begin(
        operator: &Operator,
        flags: &Flags,
        calls: &[Call],
        sites: &[String],
        agents: Vec<String>,
    ) -> Result<Self> {
        let text = |size: Option<BatchSize>| size.map(|size| size.to_string());
        let plan = map! {
            "functions" => Value::from_iter(calls.iter().map(|call| &call.function)),
            "arguments" => Value::from_iter(calls.iter().map(|call| call.args.to_list())),
            "sites" => Value::from_iter(sites),
            "batch" => text(flags.batch),
            "canary" => text(flags.canary),
            "max_failures" => text(flags.max_failures),
            "batch_wait" => flags.batch_wait.map(|wait| wait.as_secs_f64()),
        };
        let ledger = Self { operator: operator.clone(), id: Jid::now() };
        ledger.change(plan.encode(), agents, Stage::Waiting).await.map(|()| ledger)
    }

    /// Fills in the flags that are not given anew.
    pub async fn resume(operator: &Operator, id: Jid, flags: &mut Flags) -> Result<Resumed> {
        let rollout =
            operator.call(|mut client| async move { client.get_rollout(JobRef { jid: id.0 }).await }).await?;
        let plan: Plan = Map::decode(&rollout.plan)?.parse().context("the rollout's plan cannot be read")?;
        for (flag, text) in [
            (&mut flags.batch, plan.batch),
            (&mut flags.canary, plan.canary),
            (&mut flags.max_failures, plan.max_failures),
        ] {
            *flag = flag.or(text.map(|text| text.parse()).transpose().map_err(|why: &str| anyhow!(why))?);
        }
        flags.batch_wait = flags.batch_wait.or(plan.batch_wait.map(std::time::Duration::from_secs_f64));
        let call = |(function, args)| Call { function, args: Args::from_list(args) };
        let again = rollout.failed.into_iter().filter(|_| flags.retry_failed);
        Ok(Resumed {
            ledger: Self { operator: operator.clone(), id },
            calls: plan.functions.into_iter().zip(plan.arguments).map(call).collect(),
            sites: plan.sites,
            agents: again.chain(rollout.waiting).collect(),
        })
    }

    async fn change(&self, plan: Vec<u8>, agents: Vec<String>, to: Stage) -> Result<()> {
        let change = &RolloutChange {
            request_id: request_id(),
            id: self.id.0,
            plan: plan.into(),
            agents,
            to: to.into(),
        };
        self.operator
            .call(|mut client| async move { client.change_rollout(change.clone()).await })
            .await
            .map(drop)
    }

    pub async fn mark(&self, agents: Vec<String>, to: Stage) -> Result<()> {
        if agents.is_empty() { Ok(()) } else { self.change(Vec::new(), agents, to).await }
    }

    /// Forgets a rollout that has nothing left to do. Otherwise says how to go on with it.
    pub async fn close(&self) -> Result<Option<String>> {
        let id = self.id;
        let left = self
            .operator
            .call(|mut client| async move { client.get_rollout(JobRef { jid: id.0 }).await })
            .await?;
        if left.waiting.is_empty() && left.failed.is_empty() {
            return self.change(Vec::new(), Vec::new(), Stage::Waiting).await.map(|()| None);
        }
        Ok(Some(format!(
            "Rollout {id}: {} failed, {} not started.\n{}",
            left.failed.len(),
            left.waiting.len(),
            self.advice()
        )))
    }

    pub fn advice(&self) -> String {
        format!(
            "To go on, run: salt --resume {}\nWith --retry-failed, the agents that failed go first.",
            self.id
        )
    }
}
