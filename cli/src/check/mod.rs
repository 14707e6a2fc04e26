//! `brine check` and `brine explain`: a tree rendered and compiled as agents would get it, with nothing applied.

mod agents;
mod examine;
pub mod explain;
mod functions;
mod graph;
mod guard;
mod report;
mod site;
#[cfg(test)]
mod tests;

use std::num::NonZero;
use std::path::PathBuf;

use agents::{Agent, GrainFlags};
use anyhow::bail;
use brine_proto::settings::Role;
use brine_proto::{Map, Settings};
use examine::{Examination, Selection};
use functions::Census;
use guard::Permissions;
use report::Report;
use site::{Site, SiteFlags};

use crate::exit::Exit;
use crate::flags::Invocation;
use crate::output::{complain, say};

/// Templates recurse, so workers get as much stack as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Render and compile states and pillar, report everything that is wrong, and change nothing.
#[derive(clap::Parser)]
struct Flags {
    /// A file root, or a folder with salt/ and pillar/ in it [default: the roots in the settings]
    path: Option<PathBuf>,
    /// Check for an agent with this id; may be repeated [default: this machine]
    #[arg(long)]
    id: Vec<String>,
    /// Check for every accepted agent whose id matches, with the grains that the masters hold
    #[arg(long, value_name = "GLOB", num_args = 0..=1, require_equals = true, default_missing_value = "*", conflicts_with_all = ["id", "grains"])]
    agents: Option<String>,
    #[command(flatten)]
    grains: GrainFlags,
    /// Check these SLS names together, rather than what the top file assigns
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    sls: Vec<String>,
    /// Let templates call these functions, or globs of them, though they may change something; `gpg` decrypts, and `python` runs renderers and pillar sources
    #[arg(long, value_name = "FUNCTION,...", value_delimiter = ',')]
    allow: Vec<String>,
    /// List the native functions too, and not only the bridged and missing ones
    #[arg(long)]
    functions: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Print one agent's states and requisites as a Mermaid flowchart
    #[arg(long)]
    graph: bool,
    #[command(flatten)]
    site: SiteFlags,
}

/// What a check has to say.
struct Outcome {
    report: Report,
    functions: String,
    graph: Option<String>,
    exit: Exit,
}

pub fn run(invocation: &Invocation) -> anyhow::Result<Exit> {
    let Outcome { report, functions, graph, exit } = check(invocation)?;
    report.findings().for_each(|finding| complain(&finding));
    match graph {
        Some(graph) => say(&graph)?,
        None => say(&format!("{functions}\n{}", report.summary()))?,
    }
    Ok(exit)
}

fn check(invocation: &Invocation) -> anyhow::Result<Outcome> {
    let flags: Flags = invocation.parse(&[])?;
    let site = flags.site.open(invocation, flags.path.as_deref(), Permissions::new(flags.allow))?;
    let agents = match &flags.agents {
        Some(pattern) => flags.grains.amend(agents::known(&site.settings, pattern)?)?,
        None => flags.grains.describe(&site, &flags.id)?,
    };
    if flags.graph && agents.len() > 1 {
        bail!("--graph draws one agent, and {} were chosen", agents.len());
    }
    let selection = Selection::new(&site, flags.sls, flags.graph)?;
    let mut report = Report::new(&site, agents.len());
    let (mut graph, mut census) = (None, Census::default());
    for (agent, examination) in agents.iter().zip(examine_all(&site, &agents, &selection)?) {
        report.add(agent, examination.findings, examination.states);
        census.merge(examination.functions);
        graph = examination.graph;
    }
    if selection.is_whole_tree() {
        report.add_unreached(examine::unreached(&site, &agents[0])?);
        add_written(&mut census, &site, &agents[0])?;
    }
    let exit = Exit::failed_if(report.fails(flags.strict));
    Ok(Outcome { report, functions: census.describe(flags.functions), graph, exit })
}

fn add_written(census: &mut Census, site: &Site, agent: &Agent) -> anyhow::Result<()> {
    let context = site.context(agent);
    census.add_written(&context, &site.files.roots, true)?;
    census.add_written(&context, &site.pillar_files.roots, false)
}

/// A line for each function that a master's trees name and that is not native. Nothing is rendered.
pub fn foreign_functions(master: Settings) -> anyhow::Result<Vec<String>> {
    let site = Site::new(Role::Master, master, Map::new(), Permissions::new(Vec::new()))?;
    let mut census = Census::default();
    add_written(&mut census, &site, &agents::like_this_machine(&site, Map::new(), &[])?[0])?;
    let mut lines = Vec::from_iter(census.describe(false).lines().map(str::to_owned));
    // The totals.
    lines.pop();
    Ok(lines)
}

/// The agents' examinations in their order, made on every core.
fn examine_all(site: &Site, agents: &[Agent], selection: &Selection) -> anyhow::Result<Vec<Examination>> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    std::thread::scope(|threads| {
        let start = |share| {
            let work = move || {
                <[Agent]>::iter(share)
                    .map(|agent| examine::examine(site, agent, selection))
                    .collect::<Vec<_>>()
            };
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, work)
        };
        let workers =
            agents.chunks(agents.len().div_ceil(cores)).map(start).collect::<Result<Vec<_>, _>>()?;
        Ok(workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect())
    })
}
