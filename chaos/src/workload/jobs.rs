//! Jobs with a real effect, which is a line in the agent's ledger, and look-ups of them in the job cache.

use anyhow::Result;
use serde_json::{Value, json};

use super::Client;
use crate::history::{Action, Fate, Fates, Ledger, one_line};
use crate::lab::{Host, Output, names, pick};
use crate::scenario::Role;

const TARGETS_MAX: usize = 4;
const EFFECT_MILLIS_MAX: u32 = 900;
/// One job in so many returns enough to travel in parts.
const LARGE_ONE_IN: u8 = 25;
const LARGE_BYTES: usize = 600_000;
/// Look-ups keep to the latest jobs, which a stale master would lack.
const RECENT_JOBS: usize = 6;

/// A job that a client tried to publish.
#[derive(Clone)]
pub struct Sent<'a> {
    token: String,
    via: &'a Host,
    jid: Option<String>,
}

pub fn install_effect(agent: &Host) -> Result<()> {
    let script = format!(
        "ledger=$(dirname \"$0\")/ledger\n\
         echo \"started $1\" >> \"$ledger\"\n\
         sleep \"$2\"\n\
         echo \"finished $1\" >> \"$ledger\"\n\
         echo \"$1 on {}\"\n\
         [ \"$3\" = 0 ] || head -c \"$3\" /dev/zero | tr '\\0' x\n",
        agent.name
    );
    agent.write("effect", &script)?;
    agent.write("ledger", "")
}

/// The same effect as a state, for which the job's process has to fetch files and pillar.
pub fn install_state(master: &Host) -> Result<()> {
    master.write("salt/chaos/effect.sls", "effect:\n  cmd.run:\n    - name: {{ pillar['effect'] | json }}\n")
}

pub fn ledger(agent: &Host) -> Result<Ledger> {
    let text = std::fs::read_to_string(agent.home.join("ledger"))?;
    let tokens = |word| text.lines().filter_map(|line| line.strip_prefix(word)).map(str::to_owned).collect();
    Ok(Ledger { agent: agent.name.clone(), started: tokens("started "), finished: tokens("finished ") })
}

impl<'a> Client<'a, '_> {
    pub(super) fn run_job(&mut self, via: &'a Host) -> Result<()> {
        let mut targets = names(&self.lab.commanded_by(&via.site));
        self.rng.shuffle(&mut targets);
        targets.truncate(self.rng.usize(1..=TARGETS_MAX));
        let token = format!("job-{}", self.fresh_number());
        let padding = if self.rng.u8(..LARGE_ONE_IN) == 0 { LARGE_BYTES } else { 0 };
        let millis = self.rng.u32(..=EFFECT_MILLIS_MAX);
        let effect = format!("sh \"$SALT_CONFIG_DIR/../effect\" {token} 0.{millis:03} {padding}");
        let pillar = format!("pillar={}", json!({"effect": effect}));
        let calls: [&[&str]; 2] =
            [&["cmd.run", &effect], &["state.apply", "chaos.effect", &pillar, "concurrent=True"]];
        let waits: [&[&str]; 4] =
            [&["--show-jid"], &["--show-jid"], &["--show-jid", "--deliver-within=20s"], &["--async"]];
        let (call, wait) = (pick(&mut self.rng, &calls), pick(&mut self.rng, &waits));

        let began = self.now();
        let output = via.run(&[&["exec", "-L", &targets.join(",")], wait, call].concat())?;
        let fates: Fates = returns(&output).map(|(agent, value)| (agent, fate(&value))).collect();
        let jid = output
            .stdout
            .lines()
            .next()
            .and_then(|line| line.rsplit_once(": "))
            .map(|(_, jid)| jid.to_owned());
        let jid = jid.filter(|jid| jid.bytes().all(|byte| byte.is_ascii_digit()));
        let error = fates.values().find_map(complaint).or(output.error);
        let action = Action::Job { token: token.clone(), padding, targets, jid: jid.clone(), fates };
        _ = self.record(via, began, action, error)?;
        self.shared.jobs.lock().push(Sent { token, via, jid });
        Ok(())
    }

    pub(super) fn look_up_recent_job(&mut self) -> Result<()> {
        let jobs = self.shared.jobs.lock();
        let recent =
            jobs.iter().rev().filter(|job| job.jid.is_some()).take(RECENT_JOBS).cloned().collect::<Vec<_>>();
        drop(jobs);
        self.rng.choice(recent).map_or(Ok(()), |job| self.look_up(&job).map(drop))
    }

    /// Asks any master of the site that took the job. The inner result names a target that is still open.
    fn look_up(&mut self, job: &Sent) -> Result<Result<(), String>> {
        let via = pick(&mut self.rng, &self.lab.of(&job.via.site, Role::Master));
        let began = self.now();
        let output = via.run(&["run", "jobs.list_job", job.jid.as_deref().unwrap_or_default()])?;
        let found = output.json();
        let fates = found.get("Function").map(|_| {
            let returned = entries(&found["Result"]).map(|(agent, result)| (agent, fate(&result["return"])));
            let missing =
                entries(&found["Missing"]).map(|(agent, why)| (agent, status(why["status"].as_str())));
            returned.chain(missing).collect::<Fates>()
        });
        let open = fates.iter().flatten().find(|(_, fate)| fate.is_open());
        let open = open.map(|(agent, fate)| format!("it is {fate} on {agent}"));
        let recorded =
            self.record(via, began, Action::Lookup { token: job.token.clone(), fates }, output.error)?;
        Ok(recorded.and(open.map_or(Ok(()), Err)))
    }

    /// Looks up every job until each of its targets has an ending.
    pub(super) fn audit_jobs(&mut self) -> Result<()> {
        let (lab, mut jobs) = (self.lab, self.shared.jobs.lock().clone());
        for site in &lab.plan.scenario.sites {
            // A job whose command failed may be in the cache all the same.
            let cached = lab.insist(lab.of(&site.name, Role::Master)[0], &["run", "jobs.list_jobs"])?;
            for job in jobs.iter_mut().filter(|job| job.jid.is_none() && job.via.site == site.name) {
                let has_token =
                    |summary: &Value| summary["Arguments"].to_string().contains(&format!(" {} ", job.token));
                job.jid = entries(&cached).find(|(_, summary)| has_token(summary)).map(|(jid, _)| jid);
            }
        }
        for job in jobs.iter().filter(|job| job.jid.is_some()) {
            lab.until(&format!("{} has ended", job.token), || self.look_up(job))?;
        }
        Ok(())
    }
}

fn entries(map: &Value) -> impl Iterator<Item = (String, &Value)> {
    map.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value))
}

/// Each agent that `salt` printed, with what it printed for it.
fn returns(output: &Output) -> impl Iterator<Item = (String, Value)> {
    output.documents().filter_map(|document| document.as_object().cloned()).flatten()
}

/// Why there is no return, if that is what `salt` printed.
pub fn silence(value: &Value) -> Option<Fate> {
    let account = value.as_str()?.strip_prefix("Minion did not return")?;
    Some(status(account.split_once("Status: ").and_then(|(_, rest)| rest.split(' ').next())))
}

fn status(word: Option<&str>) -> Fate {
    match word {
        Some("queued") => Fate::Queued,
        Some("running") => Fate::Running,
        Some("expired") => Fate::Expired,
        Some("interrupted") => Fate::Interrupted,
        _ => Fate::Unknown,
    }
}

fn fate(value: &Value) -> Fate {
    let of_state = || entries(value).find_map(|(_, state)| state["changes"]["stdout"].as_str());
    silence(value).unwrap_or_else(|| match value.as_str().or_else(of_state) {
        Some(text) if text.starts_with("job-") => {
            let (line, padding) = text.split_once('\n').unwrap_or((text, ""));
            Fate::Returned { line: one_line(line), padding: padding.len() }
        }
        _ => Fate::Failed(one_line(&value.to_string())),
    })
}

pub fn complaint(fate: &Fate) -> Option<String> {
    (!matches!(fate, Fate::Returned { .. })).then(|| format!("a target is {fate}"))
}
