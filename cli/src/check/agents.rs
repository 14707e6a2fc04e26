//! The agents that a tree is examined for: described by flags, or known to the masters.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use brine_proto::wire::ListAgentsRequest;
use brine_proto::{AgentId, Map, Settings, Value, suggest};
use brine_sls::{python, yaml};

use super::site::Site;
use crate::operator::Operator;

pub struct Agent {
    pub id: String,
    pub grains: Arc<Map>,
}

#[derive(clap::Args)]
pub struct GrainFlags {
    /// Grains to lay over this machine's, as YAML or JSON; the output of grains.items gives whole agents
    #[arg(long, value_name = "FILE")]
    pub grains: Option<PathBuf>,
    /// Set one grain; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    grain: Vec<String>,
}

impl Agent {
    fn new(id: &str, mut grains: Map) -> anyhow::Result<Self> {
        let id = AgentId::try_from(id.to_owned())?.as_str().to_owned();
        grains.insert("id", &id);
        Ok(Self { id, grains: Arc::new(grains) })
    }
}

impl GrainFlags {
    /// At least one agent: those called `ids`, or else those of the grains file, or else this machine.
    pub fn describe(&self, site: &Site, ids: &[String]) -> anyhow::Result<Vec<Agent>> {
        let given = self.grains.as_deref().map(read_grains).transpose()?.unwrap_or_default();
        let is_listing = !given.is_empty() && given.values().all(|grains| grains.get("id").is_some());
        let agents = if is_listing { listed(given, ids)? } else { like_this_machine(site, given, ids)? };
        self.amend(agents)
    }

    /// Applies `--grain`.
    pub fn amend(&self, mut agents: Vec<Agent>) -> anyhow::Result<Vec<Agent>> {
        for assignment in &self.grain {
            let (name, value) = assignment
                .split_once('=')
                .with_context(|| format!("--grain takes NAME=VALUE, not `{assignment}`"))?;
            ensure!(name != "id", "the id is set with --id, not --grain");
            agents
                .iter_mut()
                .for_each(|agent| _ = Arc::make_mut(&mut agent.grains).insert(name, yaml::argument(value)));
        }
        Ok(agents)
    }
}

fn read_grains(file: &Path) -> anyhow::Result<Map> {
    let name = file.display().to_string();
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
    yaml::load(&text, &name)?
        .into_map()
        .with_context(|| format!("{name} does not hold a dictionary of grains"))
}

/// The agents in the output of `grains.items`, or only those called `ids`.
fn listed(listing: Map, ids: &[String]) -> anyhow::Result<Vec<Agent>> {
    let mut agents = Vec::new();
    for (key, grains) in listing {
        let id = grains.get("id").filter(|_| key.as_str() == Some("local")).unwrap_or(&key);
        agents.push(Agent::new(&python::str(id), grains.into_map().unwrap_or_default())?);
    }
    if let Some(id) = ids.iter().find(|id| agents.iter().all(|agent| agent.id != **id)) {
        bail!("the grains file lists no agent `{id}`");
    }
    agents.retain(|agent| ids.is_empty() || ids.contains(&agent.id));
    Ok(agents)
}

pub fn like_this_machine(site: &Site, given: Map, ids: &[String]) -> anyhow::Result<Vec<Agent>> {
    let own_id = given.get("id").map_or_else(|| site.own_id().to_owned(), python::str);
    let mut grains = brine_modules::grains::gather(&site.agent_settings(&own_id))?;
    grains.extend(given);
    let ids = if ids.is_empty() { &[own_id] } else { ids };
    ids.iter().map(|id| Agent::new(id, grains.clone())).collect()
}

/// The accepted agents that match `pattern` and have reported their grains: at least one.
pub fn known(settings: &Settings, pattern: &str) -> anyhow::Result<Vec<Agent>> {
    let operator = Operator::new(settings)?;
    let listing =
        operator.call(async |mut client| client.list_agents(ListAgentsRequest { with_grains: true }).await);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listing =
        runtime.block_on(listing).context("cannot get the agents' grains; without a master, use --grains")?;
    let reports: Vec<_> = listing.agents.into_iter().filter(|report| !report.grains.is_empty()).collect();
    let mut agents = Vec::new();
    for report in reports.iter().filter(|report| report.id == pattern || python::fnmatch(pattern, &report.id))
    {
        let grains = Value::decode(&report.grains)?.into_map().filter(|grains| !grains.is_empty());
        agents.extend(grains.map(|grains| Agent::new(&report.id, grains)).transpose()?);
    }
    agents.dedup_by(|a, b| a.id == b.id);
    let guess = suggest::closest(pattern, reports.iter().map(|report| report.id.as_str()));
    let hint = guess.map(|id| format!("\nhint: did you mean `{id}`?")).unwrap_or_default();
    ensure!(!agents.is_empty(), "the masters hold the grains of no agent that matches `{pattern}`{hint}");
    Ok(agents)
}
