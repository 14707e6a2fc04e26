//! What a user writes: a topology, a workload and faults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::faults::{Kind, Target};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../scenarios/", $name, ".yaml")))),*] };
}

pub const BUILT_IN: &[(&str, &str)] = built_in![
    "mixed",
    "tiers",
    "crashes",
    "partitions",
    "power-cut",
    "agent-restarts",
    "stops",
    "backlog",
    "keys",
    "automation",
    "disks",
    "membership",
    "pile-up",
    "rebuilds",
    "upgrade",
];

/// All machines of a run share one /24.
const HOSTS_MAX: usize = 250;
const CLIENTS_MAX: usize = 256;
const NAME_CHARS_MAX: usize = 20;
const FAULT_GAP_MIN: Duration = Duration::from_millis(100);
const SPAN_MAX: Duration = Duration::from_secs(7 * 86_400);
const DISK_MEGABYTES: std::ops::RangeInclusive<u64> = 256..=65_536;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    pub about: String,
    #[serde(with = "humantime_serde")]
    pub duration: Duration,
    #[serde(with = "humantime_serde")]
    pub recover_within: Duration,
    pub sites: Vec<Site>,
    pub disk_megabytes: u64,
    pub master_settings: Settings,
    pub agent_settings: Settings,
    pub workload: Workload,
    pub faults: Faults,
}

pub type Settings = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    pub name: String,
    pub parents: Vec<String>,
    pub masters: usize,
    pub agents: usize,
    /// Further agents, whose keys the workload accepts, rejects and deletes.
    pub guests: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    /// How many commands may be under way at once.
    pub clients: usize,
    /// The mean gap between the starts of two commands.
    #[serde(with = "humantime_serde")]
    pub every: Duration,
    /// How many commands end before the first fault and during each, however slow the machine is.
    pub minimum: usize,
    pub mix: BTreeMap<Activity, u16>,
    pub tree: Option<UserTree>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Jobs,
    Lookups,
    Keys,
    Pillar,
    Files,
    Tree,
    Automation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserTree {
    pub states: PathBuf,
    pub pillar: Option<PathBuf>,
    /// Empty for a highstate.
    #[serde(default)]
    pub apply: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// How many may be under way at once.
    pub overlap: usize,
    pub script: Vec<Scripted>,
    pub draw: Option<Draw>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scripted {
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    pub fault: Kind,
    pub on: Option<Target>,
    pub site: Option<String>,
    #[serde(default, rename = "for", with = "humantime_serde")]
    pub lasts: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Draw {
    /// Empty for every kind that the topology allows.
    pub kinds: Vec<Kind>,
    pub except: Vec<Kind>,
    /// The mean gap between two starts.
    #[serde(with = "humantime_serde")]
    pub every: Duration,
    #[serde(with = "humantime_serde")]
    pub longest: Duration,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            about: String::new(),
            duration: Duration::from_secs(30),
            recover_within: Duration::from_secs(120),
            sites: vec![Site::default()],
            disk_megabytes: 512,
            master_settings: Settings::new(),
            agent_settings: Settings::new(),
            workload: Workload::default(),
            faults: Faults::default(),
        }
    }
}

impl Default for Site {
    fn default() -> Self {
        Self { name: "main".to_owned(), parents: Vec::new(), masters: 3, agents: 3, guests: 1 }
    }
}

impl Default for Workload {
    fn default() -> Self {
        use Activity::{Automation, Files, Jobs, Keys, Lookups, Pillar, Tree};
        let mix =
            [(Jobs, 4), (Lookups, 2), (Keys, 5), (Pillar, 3), (Files, 2), (Tree, 2), (Automation, 1)].into();
        Self { clients: 12, every: Duration::from_millis(100), minimum: 0, mix, tree: None }
    }
}

impl Default for Faults {
    fn default() -> Self {
        Self { overlap: 2, script: Vec::new(), draw: None }
    }
}

impl Default for Draw {
    fn default() -> Self {
        let (every, longest) = (Duration::from_secs(2), Duration::from_secs(6));
        Self { kinds: Vec::new(), except: Vec::new(), every, longest }
    }
}

pub fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

impl Scenario {
    /// `source` is the name of a built-in scenario, or else a file.
    pub fn load(source: &str) -> Result<Self> {
        if let Some(text) = built_in(source) {
            return Self::parse(text);
        }
        let text = std::fs::read_to_string(source).with_context(|| {
            format!("{source} is neither a scenario in `brine chaos list` nor a file that can be read")
        })?;
        let mut scenario = Self::parse(&text).with_context(|| source.to_owned())?;
        if let Some(tree) = &mut scenario.workload.tree {
            for folder in std::iter::once(&mut tree.states).chain(&mut tree.pillar) {
                *folder = std::path::absolute(Path::new(source).with_file_name(&*folder))?;
                ensure!(folder.is_dir(), "{source}: workload.tree: {} is not a folder", folder.display());
            }
        }
        Ok(scenario)
    }

    pub fn parse(text: &str) -> Result<Self> {
        Ok(serde_yaml::from_str(text.trim_start_matches('\u{feff}'))?)
    }

    /// The activities that have something to act on, with their weights.
    pub fn mix(&self) -> Vec<(Activity, u16)> {
        let is_possible = |activity: &Activity| match activity {
            Activity::Tree => self.workload.tree.is_some(),
            Activity::Keys => self.sites.iter().any(|site| site.guests > 0),
            _ => true,
        };
        let mix = self.workload.mix.clone().into_iter();
        mix.filter(|(activity, weight)| *weight > 0 && is_possible(activity)).collect()
    }

    /// Whether its masters have a reactor and a schedule.
    pub fn automates(&self) -> bool {
        self.mix().iter().any(|(activity, _)| *activity == Activity::Automation)
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(!self.sites.is_empty(), "sites: name at least one");
        for (place, site) in self.sites.iter().enumerate() {
            site.validate(&self.sites[..place]).with_context(|| format!("sites[{place}]"))?;
        }
        let counts = self.sites.iter().flat_map(|site| [site.masters, site.agents, site.guests, 1]);
        let hosts = counts.fold(0, usize::saturating_add);
        ensure!(hosts <= HOSTS_MAX, "sites: {hosts} machines are too many; the limit is {HOSTS_MAX}");
        ensure!(DISK_MEGABYTES.contains(&self.disk_megabytes), "disk_megabytes: keep to {DISK_MEGABYTES:?}");
        ensure!(
            (1..=CLIENTS_MAX).contains(&self.workload.clients),
            "workload.clients: keep between 1 and {CLIENTS_MAX}"
        );
        ensure!(!self.mix().is_empty(), "workload.mix: it leaves the clients nothing to do");
        ensure!(self.faults.overlap > 0, "faults.overlap: it must be at least 1");
        let drawn = self.faults.draw.iter().flat_map(|draw| [draw.every, draw.longest]);
        let scripted = self.faults.script.iter().flat_map(|step| [step.at, step.lasts]);
        let mut spans =
            drawn.chain(scripted).chain([self.duration, self.recover_within, self.workload.every]);
        ensure!(spans.all(|span| span <= SPAN_MAX), "no span of time may be over seven days");
        let is_sparse = self.faults.draw.as_ref().is_none_or(|draw| draw.every >= FAULT_GAP_MIN);
        ensure!(is_sparse, "faults.draw.every: it must be at least {FAULT_GAP_MIN:?}");
        Ok(())
    }
}

impl Site {
    fn validate(&self, earlier: &[Self]) -> Result<()> {
        let Self { name, parents, .. } = self;
        let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
        ensure!(
            is_plain && name.len() <= NAME_CHARS_MAX,
            "`{name}` cannot name a site; use a small letter and then letters, digits and `-`, {NAME_CHARS_MAX} at most"
        );
        let is_earlier = |name: &String| earlier.iter().any(|site| site.name == *name);
        ensure!(!is_earlier(name), "two sites are named `{name}`");
        ensure!(self.masters > 0 && self.agents > 0, "a site needs a master and an agent");
        for parent in parents {
            ensure!(is_earlier(parent), "the parent `{parent}` must be listed before `{name}`");
        }
        Ok(())
    }

    /// The names of its machines of one role, such as `top-m1`.
    pub fn names(&self, role: Role) -> Vec<String> {
        let (letter, numbers) = match role {
            Role::Master => ('m', 1..=self.masters),
            Role::Spare => ('m', self.masters + 1..=self.masters + 1),
            Role::Agent => ('a', 1..=self.agents),
            Role::Guest => ('g', 1..=self.guests),
        };
        numbers.map(|number| format!("{}-{letter}{number}", self.name)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Master,
    /// A master that runs only while a fault has the cluster grow.
    Spare,
    Agent,
    Guest,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Master, Self::Spare, Self::Agent, Self::Guest];

    pub fn is_master(self) -> bool {
        matches!(self, Self::Master | Self::Spare)
    }
}
