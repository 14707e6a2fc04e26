//! `brine chaos swarm`: what a fleet of some size costs its masters, and how fast it answers.

mod trials;
mod usage;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde::{Deserialize, Serialize};

use crate::campaign::fresh_folder;
use crate::cli::{Format, programs, span};
use crate::lab::Host;
use crate::plan::{Means, Plan};
use crate::sandbox::{self, Powers};
use crate::scenario::{Role, Scenario, Site};

/// Each needs about one descriptor, and more in a failover.
const AGENTS_PER_PROCESS_MAX: u32 = 5000;
const PATIENCE: Duration = Duration::from_secs(180);
/// For the keys and folders of one process's agents. It is a limit, and only what is used takes memory.
const MEMORY_DISK_MEGABYTES: u64 = 1024;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    swarm: Swarm,
    /// How many masters each site has
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..=9))]
    masters: u8,
    /// Spread the agents over this many sites, of which the first commands the others
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=20))]
    sites: u8,
    /// A further setting for the masters, such as job_cache_bytes=1000000; it may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, serde_json::Value)>,
    /// The folder for figures and logs; the masters' data goes under TMPDIR
    #[arg(long, value_name = "DIR", default_value = "brine-chaos")]
    dir: PathBuf,
    /// The folder of the `brine` and `brine-agent` to measure [default: this program's]
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,
    /// Make no namespaces
    #[arg(long)]
    loopback: bool,
}

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct Swarm {
    /// How many agents to simulate
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=500_000))]
    agents: u32,
    /// How long idleness and sustained load are each measured
    #[arg(long, value_name = "SPAN", default_value = "10s", value_parser = span)]
    duration: Duration,
    /// Keep the load up until this many returns are stored, before look-ups are timed
    #[arg(long, value_name = "N", default_value_t = 0)]
    returns: u64,
    /// Also ping the fleet for this long, and sample the masters' memory, descriptors and disk
    #[arg(long, value_name = "SPAN", value_parser = span)]
    soak: Option<Duration>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    out: Format,
}

fn setting(text: &str) -> Result<(String, serde_json::Value)> {
    let (name, value) = text.split_once('=').context("it has no `=`")?;
    Ok((name.to_owned(), serde_yaml::from_str(value)?))
}

impl Flags {
    /// Returns whether every trial came to its end. If not, the conductor has said why.
    pub fn run(self) -> Result<bool> {
        let (agents, sites) = (self.swarm.agents, u32::from(self.sites));
        ensure!(agents >= sites, "--agents: each of the {sites} sites needs at least one");
        ensure!(!self.swarm.duration.is_zero(), "--duration: it must be more than nothing");
        // Two processes keep two cores busy.
        let processes = agents.div_ceil(AGENTS_PER_PROCESS_MAX).max(agents.min(2)).div_ceil(sites);
        let site = |number: u32| Site {
            name: format!("site{number}"),
            parents: Vec::from_iter((number > 1).then(|| "site1".to_owned())),
            masters: self.masters.into(),
            agents: processes as usize,
            guests: usize::from(number == 1),
        };
        let mut scenario = Scenario {
            sites: (1..=sites).map(site).collect(),
            recover_within: PATIENCE,
            disk_megabytes: MEMORY_DISK_MEGABYTES,
            master_settings: self.settings.into_iter().collect(),
            ..Scenario::default()
        };
        scenario.workload.mix.remove(&crate::scenario::Activity::Automation);
        let namespaces = !self.loopback && Powers::of_this_machine().namespaces;
        let means = Means {
            programs: programs(self.bin.as_deref()).context("--bin")?,
            old_programs: None,
            powers: Powers { namespaces, ..Powers::default() },
        };
        let plan =
            Plan { swarm: Some(self.swarm), ..Plan::new("swarm", &scenario, 0, &means, String::new())? };
        let folder = fresh_folder(&self.dir, &format!("swarm-{agents}"))?;
        plan.save(&folder)?;
        eprintln!("Figures and logs go to {}", folder.display());
        let mut conductor = sandbox::launch(&folder, &means.powers)?;
        let _leash = conductor.stdin.take();
        Ok(conductor.wait()?.success())
    }
}

impl Swarm {
    /// How many agents one of the lab's machines simulates.
    pub fn share_of(&self, host: &Host, hosts: &[Host]) -> u32 {
        let simulators = || hosts.iter().filter(|host| host.role == Role::Agent);
        let place = simulators().take_while(|other| other.name != host.name).count() as u32;
        let count = simulators().count() as u32;
        self.agents / count + u32::from(place < self.agents % count)
    }
}
