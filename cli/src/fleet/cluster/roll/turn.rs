//! One master's turn in a roll: check, drain, restart, catch up.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use brine_proto::net::{Address, describe};
use brine_proto::wire::{ClusterReport, Empty, MasterReport};
use tonic::Code;

use super::Flags;
use crate::fleet::cluster::health::{Verdict, ailment, until, votes};
use crate::fleet::cluster::members::{remains, set_drain};
use crate::fleet::cluster::upgrade::informed_report;
use crate::operator::{Direct, Operator};
use crate::output::say;

/// What masters know of each other is a moment old, so the others get this long to be seen well.
const OTHERS_WAIT: Duration = Duration::from_secs(5);

pub struct Turn<'a> {
    pub operator: &'a Operator,
    pub flags: &'a Flags,
    pub master: &'a MasterReport,
    /// Leads each line of progress.
    pub label: String,
}

impl Turn<'_> {
    pub async fn take(&self) -> Result<()> {
        let began = Instant::now();
        if !self.flags.allow_outage {
            let look = async || Ok(quorum_without(&informed_report(self.operator).await?, &self.master.name));
            until(OTHERS_WAIT, look).await?;
        }
        let mut running = self.operator.reach(&self.master.name).await;
        ensure!(
            running.is_some() || !self.master.reachable,
            "it is running, but this machine cannot reach its `ret_port`"
        );
        let restarted = tokio::select! {
            restarted = self.restart(running.as_mut()) => restarted,
            Ok(()) = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
        };
        if let (Err(_), Some(master)) = (&restarted, &mut running) {
            // If it has not stopped, the cluster should have the use of it again.
            _ = set_drain(master, false).await;
        }
        let state = restarted?.state();
        let level = brine_proto::level::stated(state.level);
        self.say(&format!(
            "back with version {}, level {level}, after {:.1?}",
            state.version,
            began.elapsed()
        ))
    }

    fn say(&self, news: &str) -> Result<()> {
        say(&format!("{}: {news}", self.label))
    }

    async fn restart(&self, mut running: Option<&mut Direct>) -> Result<Direct> {
        match &mut running {
            Some(master) => self.drain(master).await?,
            None => self.say("is down")?,
        }
        match self.flags.command.split_first() {
            Some((program, arguments)) => self.run(program, arguments).await?,
            None => self.say("restart it now; waiting")?,
        }
        let earlier_run = running.as_ref().map(|master| master.state().run).filter(|run| *run != 0);
        let look = async || {
            if let Some(master) = &mut running
                && master.client.cluster_status(Empty {}).await.is_ok()
            {
                return Ok(Verdict::NotYet("it has not restarted".to_owned()));
            }
            Ok(comeback(self.operator.survey().await, &self.master.name, earlier_run))
        };
        until(self.flags.timeout, look).await.with_context(|| format!("after {:?}", self.flags.timeout))
    }

    async fn drain(&self, master: &mut Direct) -> Result<()> {
        self.say("draining")?;
        match set_drain(master, true).await {
            Ok(drained) => remains(&drained).map_or(Ok(()), |remains| self.say(&remains)),
            Err(status) if status.code() == Code::Unimplemented => {
                self.say("its release cannot drain, so its agents will fail over when it stops")
            }
            Err(status) => bail!("cannot drain it: {}", describe(&status)),
        }
    }

    async fn run(&self, program: &str, arguments: &[String]) -> Result<()> {
        let name = &self.master.name;
        let host =
            Address::parse(&self.master.address, 0).map_or_else(|_| name.clone(), |address| address.host);
        let fill = |word: &str| word.replace("{host}", &host).replace("{name}", name);
        let (program, arguments) = (fill(program), Vec::from_iter(arguments.iter().map(|word| fill(word))));
        self.say(format!("running {program} {}", arguments.join(" ")).trim_end())?;
        let mut command = tokio::process::Command::new(&program);
        command.args(arguments).env("BRINE_MASTER", name).env("BRINE_MASTER_HOST", &host);
        let status = command.status().await.with_context(|| format!("cannot run {program}"))?;
        ensure!(status.success(), "the command failed ({status})");
        Ok(())
    }
}

/// Whether most of the voters are well, not counting the one that is about to stop.
fn quorum_without(report: &ClusterReport, name: &str) -> Verdict<()> {
    let voters: Vec<_> = report.masters.iter().filter(|master| votes(master)).collect();
    let others: Vec<_> = voters.iter().filter(|voter| voter.name != name).collect();
    let ailments: Vec<_> = others.iter().filter_map(|other| ailment(other)).collect();
    if !report.problem.is_empty() {
        Verdict::NotYet(report.problem.clone())
    } else if others.len() - ailments.len() > voters.len() / 2 {
        Verdict::Done(())
    } else if ailments.is_empty() {
        Verdict::NotYet(
            "with fewer than three voters there is no quorum without it; add --allow-outage".to_owned(),
        )
    } else {
        Verdict::NotYet(format!("there would be no quorum without it, as {}", ailments.join(" and ")))
    }
}

/// The master, once a new run of it is in step, and it and the others see each other.
fn comeback(mut survey: Vec<Direct>, name: &str, earlier_run: Option<u64>) -> Verdict<Direct> {
    let Some(place) = survey.iter().position(|master| master.report.asked == name) else {
        return Verdict::NotYet("it does not answer; see its log".to_owned());
    };
    let master = survey.swap_remove(place);
    let sees = |seer: &Direct, seen: &str| {
        seer.report.masters.iter().any(|other| other.name == seen && other.reachable)
    };
    let mut others = survey.iter().filter(|other| other.report.problem.is_empty());
    let trouble = if Some(master.state().run) == earlier_run {
        Some("it has not restarted".to_owned())
    } else if !master.report.problem.is_empty() {
        Some(master.report.problem.clone())
    } else if let Some(other) = others.find(|other| !sees(other, name) || !sees(&master, &other.report.asked))
    {
        Some(format!("it is not in contact with {}", other.report.asked))
    } else {
        master.itself().map_or(Some("it is not a member".to_owned()), ailment)
    };
    trouble.map_or(Verdict::Done(master), Verdict::NotYet)
}
