//! Reactions, orchestrations and a schedule. Each publishes jobs that echo a token, which are counted at the end.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::Client;
use crate::history::{Action, Automated, Record, Trigger};
use crate::lab::{Host, Lab, pick};
use crate::scenario::Role;

const REACTION: &str = "\
echo:
  local.test.echo:
    - tgt: {{ data.agent }}
    - arg: [{{ data.token }}]
";

/// The pause gives a fault the time to strike between the steps.
const ORCHESTRATION: &str = "\
{% for step in [1, 2] %}
step-{{ step }}:
  salt.function:
    - name: test.echo
    - tgt: {{ pillar.agent }}
    - arg: [{{ pillar.token }}/{{ step }}]
pause-{{ step }}:
  salt.runner:
    - name: test.sleep
    - s_time: 0.5
{% endfor %}
";

/// A master that rendered it again would publish a second job.
const SCHEDULED: &str = "\
scheduled-{{ range(100000) | random }}:
  salt.function:
    - name: test.echo
    - tgt: {{ opts.cluster_id }}-a1
    - arg: [scheduled]
";

pub fn settings() -> Value {
    json!({
        "reactor": [{"chaos/react": "salt://chaos/react.sls"}],
        "schedule": {"chaos": {"function": "state.orchestrate", "args": ["chaos.scheduled"], "seconds": 3}},
    })
}

pub fn install(master: &Host) -> Result<()> {
    master.write("salt/chaos/react.sls", REACTION)?;
    master.write("salt/chaos/steps.sls", ORCHESTRATION)?;
    master.write("salt/chaos/scheduled.sls", SCHEDULED)
}

impl Client<'_, '_> {
    pub(super) fn automate(&mut self, via: &Host) -> Result<()> {
        let kind = pick(&mut self.rng, &[Trigger::Reaction, Trigger::Orchestration]);
        let (token, agent) = (
            format!("auto-{}", self.fresh_number()),
            pick(&mut self.rng, &self.lab.of(&via.site, Role::Agent)),
        );
        let data = json!({"token": token, "agent": agent.name}).to_string();
        let (pillar, began) = (format!("pillar={data}"), self.now());
        let output = match kind {
            Trigger::Reaction => via.run(&["run", "event.send", "chaos/react", &data])?,
            Trigger::Orchestration => via.run(&["run", "--async", "state.orch", "chaos.steps", &pillar])?,
        };
        self.record(via, began, Action::Trigger { kind, token }, output.error).map(drop)
    }

    /// Once a site has nothing left to do, counts the jobs that were published there.
    pub(super) fn audit_automation(&self) -> Result<()> {
        let lab = self.lab;
        for site in &lab.plan.scenario.sites {
            let master = lab.of(&site.name, Role::Master)[0];
            await_reactor(lab, master)?;
            for (jid, _) in jobs(lab, master, "runner.state.orch")? {
                lab.until(&format!("orchestration {jid} has ended"), || {
                    let result = master.run(&["run", "jobs.lookup_jid", &jid])?.result();
                    Ok(result.and_then(|it| {
                        it.as_object().filter(|it| !it.is_empty()).map(drop).ok_or("it goes on".into())
                    }))
                })?;
            }
            let tally = lab.until("the schedule has published a job", || {
                let tally = tally(lab, master)?;
                Ok(if tally.jobs.contains_key("scheduled") { Ok(tally) } else { Err("it has not".into()) })
            })?;
            lab.recorder.add(Record::Automated(tally))?;
        }
        Ok(())
    }
}

/// In one look, since the schedule goes on.
fn tally(lab: &Lab, master: &Host) -> Result<Automated> {
    let mut tally = Automated { site: master.site.clone(), ..Automated::default() };
    for job in jobs(lab, master, "test.echo,runner.state.orchestrate")?.values() {
        match (job["Metadata"]["due"].as_str(), job["Arguments"][0].as_str()) {
            (Some(due), _) => tally.due.push(due.to_owned()),
            (None, Some(token)) => *tally.jobs.entry(token.to_owned()).or_default() += 1,
            _ => {}
        }
    }
    Ok(tally)
}

fn jobs(lab: &Lab, master: &Host, functions: &str) -> Result<BTreeMap<String, Value>> {
    let listed = lab.insist(master, &["run", "jobs.list_jobs", &format!("search_function={functions}")])?;
    Ok(listed.as_object().into_iter().flatten().map(|(jid, job)| (jid.clone(), job.clone())).collect())
}

/// The reactor keeps to the order of events, so it has dealt with all others once it has with a last one.
fn await_reactor(lab: &Lab, master: &Host) -> Result<()> {
    let data = json!({"token": "last", "agent": lab.of(&master.site, Role::Agent)[0].name}).to_string();
    // An older release has no events, and the report then says that this was not tested.
    if lab.status(&master.site)?["level"].as_u64().is_none_or(|level| level < 2) {
        return Ok(());
    }
    lab.insist(master, &["run", "event.send", "chaos/react", &data])?;
    lab.until("the reactor has caught up", || {
        let has_reacted = jobs(lab, master, "test.echo")?.values().any(|job| job["Arguments"][0] == "last");
        Ok(has_reacted.then_some(()).ok_or("it has not".to_owned()))
    })
}
