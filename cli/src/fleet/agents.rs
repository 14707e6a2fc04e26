//! `brine agents`: every agent that the masters know of, and why one cannot get in.

use anyhow::Result;
use brine_proto::wire::{AgentReport, ListAgentsRequest};
use brine_proto::{Map, Value, map};
use brine_sls::python;
use indexmap::IndexMap;

use super::words::{age, counted, or_null, timestamp};
use super::{SessionFlags, block_on};
use crate::exit::Exit;
use crate::flags::Invocation;
use crate::output::{Colour, Columns, Palette};

const CONNECTED: &str = "connected";

/// List the agents: their status, master, version and when they were last seen.
#[derive(clap::Parser)]
struct Flags {
    /// Only the ids that match this glob
    #[arg(default_value = "*")]
    glob: String,
    /// Only those that are not connected and well
    #[arg(long)]
    problems: bool,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let flags: Flags = invocation.parse(&[])?;
    let session = flags.session.open(invocation)?;
    block_on(async {
        let request = ListAgentsRequest { with_grains: false };
        let mut agents = session
            .operator
            .call(|mut client| async move { client.list_agents(request).await })
            .await?
            .agents;
        agents.retain(|agent| {
            python::fnmatch(&flags.glob, &agent.id) && !(flags.problems && agent.status == CONNECTED)
        });
        session.report(&flags.session, agents.iter().map(data).collect::<Value>(), || {
            readable(&agents, session.printer.palette())
        })?;
        Ok(Exit::OK)
    })
}

fn data(agent: &AgentReport) -> Map {
    map! {
        "id" => &agent.id,
        "status" => &agent.status,
        "detail" => or_null(&agent.detail),
        "last_seen" => timestamp(agent.last_seen),
        "master" => or_null(&agent.master),
        "site" => or_null(&agent.site),
        "version" => or_null(&agent.version),
        "address" => or_null(&agent.address),
    }
}

fn readable(agents: &[AgentReport], palette: Palette) -> String {
    if agents.is_empty() {
        return "No agents.".to_owned();
    }
    let mut columns =
        Columns::new(&["AGENT", "STATUS", "LAST SEEN", "MASTER", "VERSION", "ADDRESS", "DETAIL"]);
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for AgentReport { id, status, detail, last_seen, master, version, address, site, .. } in agents {
        let master = &if site.is_empty() { master.clone() } else { format!("site {site}") };
        let colour = match status.as_str() {
            CONNECTED => None,
            "pending" => Some(Colour::LightYellow),
            _ => Some(Colour::Red),
        };
        columns.push([id, status, &age(*last_seen), master, version, address, detail], colour);
        *counts.entry(status).or_default() += 1;
    }
    let counts: Vec<_> = counts.into_iter().map(|(status, count)| format!("{count} {status}")).collect();
    format!("{}\n\n{}: {}", columns.render(palette), counted(agents.len() as u64, "agent"), counts.join(", "))
}
