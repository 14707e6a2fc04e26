//! What a user may do. Whatever no rule allows is refused.

use std::collections::HashSet;
use std::sync::Arc;

use brine_proto::call::split_named;
use brine_proto::wire::Targeting;
use brine_proto::{Args, Jid, Settings, Value};
use brine_sls::data::listed;
use brine_sls::matcher::Target;
use brine_sls::python;
use brine_store::Read;
use tonic::{Code, Status};

use super::User;
use super::rules::{EVERY_AGENT, Form, Rule, names};
use crate::jobs::{self, Finding};
use crate::node::Node;

impl User {
    fn refusal(&self, what: &str) -> Status {
        Status::permission_denied(format!("Authorization error occurred: {} may not {what}", self.name))
    }

    /// Passes only those who may do everything.
    pub fn must_be_trusted(&self, what: &str) -> Result<(), Status> {
        self.rules.as_ref().map_or(Ok(()), |_| Err(self.refusal(what)))
    }

    /// Passes those who may do anything at all.
    pub fn must_have_rules(&self) -> Result<(), Status> {
        match &self.rules {
            Some(rules) if rules.is_empty() => Err(self.refusal("do anything, as no rule names this user")),
            _ => Ok(()),
        }
    }

    /// A runner or a wheel function.
    pub fn may_call(&self, form: Form, function: &str, args: &Args) -> Result<(), Status> {
        let Some(rules) = &self.rules else { return Ok(()) };
        if rules.iter().any(|rule| rule.allows_on_master(form, function, args)) {
            return Ok(());
        }
        Err(self.refusal(&format!("call the {} function {function}", form.name())))
    }

    /// The targets of a job, if the user may run it on all of them. The caller has passed a barrier.
    pub async fn targets_for(
        &self,
        node: &Arc<Node>,
        function: &str,
        args: &Args,
        targeting: &Targeting,
    ) -> Result<Finding, Status> {
        self.may_ask(node, function, args, targeting)?;
        let finding = jobs::find(node, targeting).await?;
        self.may_run(node, function, args, &finding.names()).await?;
        Ok(finding)
    }

    /// Such a user can find out whatever any agent knows, so no job need be kept from them.
    pub fn may_run_everything(&self) -> bool {
        self.reach(|rule| rule.lists("cmd.run", &Args::default())).contains(&EVERY_AGENT)
    }

    /// The part of the check of a job that comes before its targets are looked for.
    fn may_ask(&self, node: &Node, function: &str, args: &Args, targeting: &Targeting) -> Result<(), Status> {
        if blacklists(&node.settings, "users", &self.name) || blacklists(&node.settings, "modules", function)
        {
            return Err(self.refusal(&format!("run {function}, by `publisher_acl_blacklist`")));
        }
        if self.is_agent && function.starts_with("publish.") {
            return Err(self.refusal("have others publish"));
        }
        // A stock minion would take it as named, which the rules did not.
        if self.rules.is_some()
            && args.positional.iter().filter_map(Value::as_str).any(|text| split_named(text).is_some())
        {
            return Err(self.refusal("pass `name=value` as a positional argument"));
        }
        self.must_not_guess(node, targeting)?;
        match self.reach(|rule| rule.lists(function, args)).is_empty() {
            true => Err(self.refusal(&format!("run {function}, or not with these arguments"))),
            false => Ok(()),
        }
    }

    /// By what matches and what does not, patterns would give away any agent's secrets letter by letter.
    fn must_not_guess(&self, node: &Node, targeting: &Targeting) -> Result<(), Status> {
        match (self.is_agent || !self.may_run_everything()) && guesses_pillar(node, targeting) {
            true => Err(self.refusal("match pillar by a pattern")),
            false => Ok(()),
        }
    }

    /// As in Salt, one rule has to cover all the agents of a job. They go by id, or `SITE/ID`.
    async fn may_run(
        &self,
        node: &Arc<Node>,
        function: &str,
        args: &Args,
        agents: &[&str],
    ) -> Result<(), Status> {
        match one_covers(node, self.reach(|rule| rule.lists(function, args)), agents).await? {
            true => Ok(()),
            false => Err(self.refusal(&format!("run {function} on all of these targets"))),
        }
    }

    /// A user learns whom a target matches only if something may be run on them.
    pub async fn may_preview(&self, node: &Arc<Node>, targeting: &Targeting) -> Result<(), Status> {
        self.must_not_guess(node, targeting)?;
        let reach = self.reach(|_| true);
        if reach.contains(&EVERY_AGENT) {
            return Ok(());
        }
        let is_covered = !reach.is_empty() && {
            let finding = jobs::find(node, targeting).await?;
            one_covers(node, reach, &finding.names()).await?
        };
        if is_covered { Ok(()) } else { Err(self.refusal("run anything on all of these targets")) }
    }

    /// A job's returns are for those who may look jobs up, and for whoever published it.
    pub async fn may_follow(&self, node: &Arc<Node>, jid: u64) -> Result<(), Status> {
        let look_up = Args { positional: vec![Jid(jid).to_string().into()], ..Args::default() };
        let may_look_up = |runner| self.may_call(Form::Runner, runner, &look_up).is_ok();
        if may_look_up("jobs.lookup_jid") || may_look_up("jobs.list_job") {
            return Ok(());
        }
        if node.view().job(jid)?.is_none() {
            node.barrier().await?;
        }
        let Some(job) = node.view().job(jid)?.filter(|job| job.user == self.name) else {
            return Err(self.refusal(&format!("read job {}", Jid(jid))));
        };
        if let Some(runner) = job.function.strip_prefix("runner.") {
            return self.may_call(Form::Runner, runner, &Args::decode(&job.args).unwrap_or_default());
        }
        // Two systems can each have a user of this name, so the name alone proves too little.
        let targets = node.read(move |view| view.targets(jid)).await?;
        let agents = Vec::from_iter(targets.iter().map(|(name, _)| name.as_str()));
        self.may_run(node, &job.function, &Args::decode(&job.args).unwrap_or_default(), &agents).await
    }

    /// Whoever watches a job gives up on its absent targets, which a mere reader must not.
    pub fn may_expire(&self, node: &Node, jid: u64) -> Result<bool, Status> {
        Ok(self.rules.is_none() || node.view().job(jid)?.is_some_and(|job| job.user == self.name))
    }

    /// The targets of the rules that are `wanted`.
    fn reach(&self, wanted: impl Fn(&Rule) -> bool) -> Vec<&str> {
        let Some(rules) = &self.rules else { return vec![EVERY_AGENT] };
        rules.iter().filter(|rule| wanted(rule)).filter_map(Rule::target).collect()
    }
}

pub(super) fn blacklists(settings: &Settings, part: &str, name: &str) -> bool {
    let entries = settings.get("publisher_acl_blacklist").and_then(|blacklist| blacklist.get(part));
    entries.into_iter().flat_map(listed).any(|entry| names(&python::str(entry), name))
}

async fn one_covers(node: &Arc<Node>, targets: Vec<&str>, agents: &[&str]) -> Result<bool, Status> {
    if targets.contains(&EVERY_AGENT) {
        return Ok(true);
    }
    for target in targets {
        let everywhere =
            Targeting { sites: vec!["*".to_owned()], ..Targeting::new("compound", &target.into()) };
        match jobs::find(node, &everywhere).await {
            Ok(finding) => {
                let covered: HashSet<_> = finding.names().into_iter().collect();
                if agents.iter().all(|agent| covered.contains(agent)) {
                    return Ok(true);
                }
            }
            Err(status) if status.code() == Code::InvalidArgument => {
                tracing::warn!("the rule for `{target}` grants nothing: {}", status.message());
            }
            Err(status) => return Err(status),
        }
    }
    Ok(false)
}

fn guesses_pillar(node: &Node, targeting: &Targeting) -> bool {
    let (kind, expression) = (targeting.kind.as_str(), targeting.expression());
    let target = Target::parse(kind, &expression, targeting.delimiter(), &node.options.nodegroups);
    target.is_ok_and(|target| target.has_pillar_pattern())
}
