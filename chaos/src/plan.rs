//! One run, settled in advance: a scenario, and the schedule of faults that its seed gives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::faults::{Kind, Need, Target};
use crate::sandbox::Powers;
use crate::scenario::{Draw, Role, Scenario, Scripted, Site};
use crate::swarm::Swarm;

const FILE: &str = "plan.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub seed: u64,
    /// The command that gives this schedule again.
    pub repeat: String,
    pub scenario: Scenario,
    pub means: Means,
    pub schedule: Vec<Step>,
    /// The kinds that could not be drawn, and what each needs.
    pub left_out: BTreeMap<Kind, String>,
    /// Set if the run measures a swarm, and has no faults or workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swarm: Option<Swarm>,
}

/// What runs have to work with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Means {
    pub programs: PathBuf,
    pub old_programs: Option<PathBuf>,
    pub powers: Powers,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    pub kind: Kind,
    pub site: String,
    pub target: Target,
    #[serde(with = "humantime_serde")]
    pub lasts: Duration,
    /// Seeds the choices that remain, such as which follower.
    pub dice: u64,
}

impl Means {
    pub fn meet(&self, need: Need) -> bool {
        match need {
            Need::Nothing => true,
            Need::Namespaces => self.powers.namespaces,
            Need::Network => self.powers.network,
            Need::FakeTime => self.powers.faketime.is_some(),
            Need::Root => self.powers.root,
            Need::OldPrograms => self.old_programs.is_some(),
        }
    }
}

impl Plan {
    pub fn new(name: &str, scenario: &Scenario, seed: u64, means: &Means, repeat: String) -> Result<Self> {
        scenario.validate()?;
        ensure!(
            scenario.workload.tree.is_none() || means.powers.root,
            "workload.tree: this needs root, to give each agent a throwaway copy of the file system"
        );
        let mut rng = Rng::with_seed(seed);
        let mut schedule = Vec::new();
        for (place, scripted) in scenario.faults.script.iter().enumerate() {
            let step = settle(scripted, &scenario.sites, means, &mut rng);
            schedule.push(step.with_context(|| format!("faults.script[{place}]"))?);
        }
        let mut left_out = BTreeMap::new();
        if let Some(draw) = &scenario.faults.draw {
            let kinds = kinds(draw, &scenario.sites).context("faults.draw")?;
            let lacking = kinds.iter().filter(|kind| !means.meet(kind.need()));
            left_out = lacking.map(|kind| (*kind, kind.need().to_string())).collect();
            if let Some((kind, need)) = left_out.first_key_value().filter(|_| left_out.len() == kinds.len()) {
                bail!("faults.draw: none of its kinds can run here; `{kind}` needs {need}");
            }
            // Drawn first and dropped afterwards, so that the other steps are the same on every machine.
            let drawn = deal(draw, &kinds, scenario, &mut rng);
            schedule.extend(drawn.into_iter().filter(|step| !left_out.contains_key(&step.kind)));
        }
        schedule.sort_by_key(|step| step.at);
        check_upgrades(&schedule)?;
        let (name, scenario, means) = (name.to_owned(), scenario.clone(), means.clone());
        Ok(Self { name, seed, repeat, scenario, means, schedule, left_out, swarm: None })
    }

    pub fn has(&self, kind: Kind, site: &Site) -> bool {
        self.schedule.iter().any(|step| step.kind == kind && step.site == site.name)
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Ok(std::fs::write(folder.join(FILE), serde_json::to_string_pretty(self)?)?)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

fn settle(scripted: &Scripted, sites: &[Site], means: &Means, rng: &mut Rng) -> Result<Step> {
    let kind = scripted.fault;
    let target = scripted.on.clone().unwrap_or_else(|| kind.targets()[0].clone());
    let owns = |site: &Site, role| matches!(&target, Target::Named(name) if site.names(role).contains(name));
    let site = match &scripted.site {
        Some(name) => sites
            .iter()
            .find(|site| site.name == *name)
            .with_context(|| format!("there is no site `{name}`"))?,
        None => (sites.iter().find(|site| owns(site, Role::Master) || owns(site, Role::Agent)))
            .unwrap_or(&sites[0]),
    };
    let like = match &target {
        Target::Named(_) if owns(site, Role::Master) => &Target::Leader,
        Target::Named(_) if owns(site, Role::Agent) => &Target::Agent,
        other => other,
    };
    if !kind.targets().contains(like) {
        let mut words: Vec<_> = kind.targets().iter().map(Target::to_string).collect();
        words.dedup();
        bail!("`{kind}` cannot strike `{target}` in site `{}`; it takes {}", site.name, words.join(", "));
    }
    if let Some(lack) = kind.misfit(site) {
        bail!("`{kind}` needs a site with {lack}, and `{}` is not one", site.name);
    }
    ensure!(means.meet(kind.need()), "`{kind}` needs {}", kind.need());
    Ok(Step {
        at: scripted.at,
        kind,
        site: site.name.clone(),
        target,
        lasts: scripted.lasts,
        dice: rng.u64(..),
    })
}

fn kinds(draw: &Draw, sites: &[Site]) -> Result<Vec<Kind>> {
    let fits = |kind: &Kind| sites.iter().any(|site| kind.misfit(site).is_none());
    if let Some(kind) = draw.kinds.iter().find(|kind| !fits(kind)) {
        bail!("`{kind}` needs a site with {}", kind.misfit(&sites[0]).unwrap_or_default());
    }
    let is_wanted =
        |kind: &Kind| (draw.kinds.is_empty() || draw.kinds.contains(kind)) && !draw.except.contains(kind);
    let kinds: Vec<_> = Kind::value_variants().iter().copied().filter(fits).filter(is_wanted).collect();
    ensure!(!kinds.is_empty(), "`except` leaves no kind to draw");
    Ok(kinds)
}

/// Kinds come off a shuffled deck, so that even a short run sees many of them.
fn deal(draw: &Draw, kinds: &[Kind], scenario: &Scenario, rng: &mut Rng) -> Vec<Step> {
    let (mut steps, mut deck, mut at) = (Vec::<Step>::new(), Vec::new(), Duration::ZERO);
    let between = |rng: &mut Rng, low: Duration, high: Duration| {
        Duration::from_millis(rng.u64(low.as_millis() as u64..=high.as_millis() as u64))
    };
    loop {
        at += between(rng, draw.every / 2, draw.every * 3 / 2);
        if at >= scenario.duration {
            return steps;
        }
        if deck.is_empty() {
            deck = kinds.to_vec();
            rng.shuffle(&mut deck);
        }
        let kind = deck.swap_remove(0);
        let sites: Vec<_> = scenario.sites.iter().filter(|site| kind.misfit(site).is_none()).collect();
        let mut step = Step {
            at,
            kind,
            site: sites[rng.usize(..sites.len())].name.clone(),
            target: kind.targets()[rng.usize(..kind.targets().len())].clone(),
            lasts: between(rng, draw.longest / 10, draw.longest),
            dice: rng.u64(..),
        };
        if kind == Kind::Upgrade {
            if steps.iter().any(|other| other.kind == kind && other.site == step.site) {
                continue;
            }
            step.at = Duration::ZERO;
        }
        steps.push(step);
    }
}

/// A site starts on the old programs, which may lack the other procedures, and cannot return to them.
fn check_upgrades(schedule: &[Step]) -> Result<()> {
    for (place, upgrade) in schedule.iter().enumerate().filter(|(_, step)| step.kind == Kind::Upgrade) {
        let is_in_the_way = |step: &&Step| step.site == upgrade.site && step.kind.is_procedure();
        if let Some(earlier) = schedule[..place].iter().find(is_in_the_way) {
            bail!("faults: a site has one `upgrade`, and it must come before `{}`", earlier.kind);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::BUILT_IN;

    fn every_means() -> Means {
        let powers = Powers { namespaces: true, network: true, root: true, faketime: Some("lib".into()) };
        Means { powers, old_programs: Some("old".into()), ..Means::default() }
    }

    fn plan(text: &str, seed: u64, means: &Means) -> Result<Plan> {
        Plan::new("test", &Scenario::parse(text)?, seed, means, String::new())
    }

    #[test]
    fn a_seed_gives_one_schedule_and_a_weaker_machine_a_part_of_it() {
        let text = "duration: 2m\nfaults: {draw: {}}";
        let schedule = |seed, means| plan(text, seed, &means).unwrap().schedule;
        let (whole, part) = (schedule(7, every_means()), schedule(7, Means::default()));
        assert_eq!(whole, schedule(7, every_means()));
        assert_ne!(whole, schedule(8, every_means()));
        assert!(part.len() < whole.len() && part.iter().all(|step| whole.contains(step)));
        assert!(plan(text, 7, &Means::default()).unwrap().left_out[&Kind::PowerCut].contains("root"));
    }

    #[test]
    fn the_built_in_scenarios_hold_every_kind() {
        let plans = BUILT_IN.iter().flat_map(|(name, text)| {
            (0..10).map(move |seed| plan(text, seed, &every_means()).context(*name).unwrap())
        });
        let kinds: Vec<_> = plans.flat_map(|plan| plan.schedule).map(|step| step.kind).collect();
        assert!(Kind::value_variants().iter().all(|kind| kinds.contains(kind)));
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let saved = Scenario::parse("\u{feff}duration: 5s\r\nsites:\r\n- name: a").unwrap();
        assert_eq!(saved, Scenario::parse("duration: 5s\nsites:\n- name: a\n").unwrap());
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        let script = |steps: &str| format!("faults: {{script: [{steps}]}}");
        for (text, said) in [
            ("duration: 5s\nworkload:\n  clinets: 3".to_owned(), &["`clinets`", "line 3"][..]),
            ("duration: soon".to_owned(), &["duration", "line 1"]),
            ("duration: 99999years".to_owned(), &["seven days"]),
            ("sites: [{name: ../up}]".to_owned(), &["sites[0]", "cannot name a site"]),
            ("sites: [{name: a, parents: [a]}]".to_owned(), &["must be listed before"]),
            ("sites: [{agents: 18446744073709551615}]".to_owned(), &["too many"]),
            ("workload: {mix: {tree: 1}}".to_owned(), &["nothing to do"]),
            ("faults: {draw: {kinds: [cut-site]}}".to_owned(), &["a parent"]),
            ("faults: {draw: {kinds: [delay]}}".to_owned(), &["`delay` needs root"]),
            (script("{at: 1s, fault: melt}"), &["`melt`", "line 1"]),
            (script("{at: 1s, fault: wipe, on: main-a1}"), &["script[0]", "leader, follower"]),
            (script("{at: 1s, fault: power-cut}"), &["`power-cut` needs root"]),
        ] {
            let error = format!("{:#}", plan(&text, 1, &Means::default()).unwrap_err());
            assert!(said.iter().all(|part| error.contains(part)), "{text}: {error}");
        }
    }
}
