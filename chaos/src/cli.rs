//! The command line of `brine chaos`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use serde::{Deserialize, Serialize};

use crate::campaign::Campaign;
use crate::conduct::conduct;
use crate::faults::Kind;
use crate::plan::{Means, Plan};
use crate::report::{Report, Summary, Verdict};
use crate::sandbox::Powers;
use crate::scenario::{self, BUILT_IN, Scenario};
use crate::swarm;

const VIOLATED: u8 = 1;
const NOT_JUDGED: u8 = 2;
const CALLED_OFF: u8 = 130;

/// Break a throwaway cluster of real masters and agents, and check that Brine kept its promises.
#[derive(Parser)]
pub enum Command {
    /// Run scenarios; exit with 1 on a violation, and with 2 if a run could not be judged
    Run(RunFlags),
    /// List the built-in scenarios and the faults, or print one scenario
    List { scenario: Option<String> },
    /// Judge a saved run, or a folder of them, again
    Check {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        out: Format,
    },
    /// Measure throwaway masters under thousands of simulated agents; exit with 2 if they get stuck
    Swarm(swarm::Flags),
    #[command(hide = true)]
    Conduct { folder: PathBuf },
}

#[derive(clap::Args)]
pub struct RunFlags {
    /// A built-in scenario or a YAML file; several take turns
    #[arg(value_name = "SCENARIO", required = true)]
    scenarios: Vec<String>,
    /// The seed of the first run; each further run takes the next [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long the clients work and faults are drawn, such as 90s or 10m
    #[arg(long, value_name = "SPAN", value_parser = span)]
    duration: Option<Duration>,
    /// How long the fleet may take to be well again
    #[arg(long, value_name = "SPAN", value_parser = span)]
    recover_within: Option<Duration>,
    /// How many runs to make in all [default: one of each scenario]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// Go on with further seeds until this much time has passed
    #[arg(long, value_name = "SPAN", value_parser = span)]
    at_least: Option<Duration>,
    /// How many runs go on side by side
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// The folder for histories, logs and reports
    #[arg(long, value_name = "DIR", default_value = "brine-chaos")]
    dir: PathBuf,
    /// The folder of the `brine` and `brine-agent` to test [default: this program's]
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,
    /// The folder of an earlier release, for the fault `upgrade`
    #[arg(long, value_name = "DIR")]
    old_bin: Option<PathBuf>,
    /// Make no namespaces, and leave out the faults that need them
    #[arg(long)]
    loopback: bool,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    out: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Returns the exit code.
pub fn main(command: Command) -> u8 {
    let outcome = match command {
        Command::Run(flags) => flags.run(),
        Command::List { scenario } => list(scenario.as_deref()).map(|()| 0),
        Command::Check { folder, out } => check(&folder, out),
        Command::Swarm(flags) => flags.run().map(|ended_well| if ended_well { 0 } else { NOT_JUDGED }),
        Command::Conduct { folder } => conduct(&folder).map(|()| 0),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        NOT_JUDGED
    })
}

/// A bare number is seconds, as in Brine's other commands.
pub fn span(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

/// A reader who has left, as `head` does, is no reason to abandon a cluster.
pub fn say(text: impl std::fmt::Display) {
    _ = writeln!(std::io::stdout(), "{text}");
}

/// The folder of the programs to test. The default is this program's.
pub fn programs(given: Option<&Path>) -> Result<PathBuf> {
    let own = std::env::current_exe().context("cannot find this program's own path")?.with_file_name("");
    let folder = given.unwrap_or(&own);
    ensure!(folder.join("brine").is_file(), "{} has no program named `brine`", folder.display());
    Ok(folder.canonicalize()?)
}

impl RunFlags {
    fn run(&self) -> Result<u8> {
        let means = self.means()?;
        let scenarios =
            self.scenarios.iter().map(|source| self.scenario(source)).collect::<Result<Vec<_>>>()?;
        let (first_seed, turn) =
            (self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)), scenarios.len() as u64);
        let plan = |number: u64| {
            let (place, seed) = ((number % turn) as usize, first_seed.wrapping_add(number));
            let source = &self.scenarios[place];
            let name = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
            Plan::new(&name, &scenarios[place], seed, &means, self.repeat(source, seed)?)
                .with_context(|| source.clone())
        };
        // A mistake in the last scenario should not wait for the first to run.
        (0..turn).try_for_each(|number| plan(number).map(drop))?;
        let (runs, at_least) = (self.runs.unwrap_or(turn), self.at_least.unwrap_or_default());
        let is_single = runs == 1 && at_least.is_zero();
        eprintln!("Starting at seed {first_seed}, with histories and logs in {}", self.dir.display());
        let on_report = |report: &Report| self.out.show(report, is_single);
        let campaign = Campaign {
            plan: &plan,
            runs,
            at_least,
            side_by_side: self.jobs,
            folder: &self.dir,
            on_report: &on_report,
        };
        let (reports, is_called_off) = campaign.carry_out()?;
        let code = self.out.conclude(reports, Some(&self.dir))?;
        if is_called_off {
            eprintln!("Called off. Every daemon has ended, and the runs that were under way are not judged.");
        }
        Ok(if is_called_off && code == 0 { CALLED_OFF } else { code })
    }

    fn means(&self) -> Result<Means> {
        Ok(Means {
            programs: programs(self.bin.as_deref()).context("--bin")?,
            old_programs: self
                .old_bin
                .as_ref()
                .map(|old| programs(Some(old)))
                .transpose()
                .context("--old-bin")?,
            powers: if self.loopback { Powers::default() } else { Powers::of_this_machine() },
        })
    }

    fn scenario(&self, source: &str) -> Result<Scenario> {
        let scenario = Scenario::load(source)?;
        Ok(Scenario {
            duration: self.duration.unwrap_or(scenario.duration),
            recover_within: self.recover_within.unwrap_or(scenario.recover_within),
            ..scenario
        })
    }

    fn repeat(&self, source: &str, seed: u64) -> Result<String> {
        let span = |span: &Duration| humantime::format_duration(*span).to_string();
        let path = |path: &PathBuf| path.display().to_string();
        let flags = [
            ("--seed", Some(seed.to_string())),
            ("--duration", self.duration.as_ref().map(span)),
            ("--recover-within", self.recover_within.as_ref().map(span)),
            ("--bin", self.bin.as_ref().map(path)),
            ("--old-bin", self.old_bin.as_ref().map(path)),
        ];
        let given = flags.iter().filter_map(|(flag, value)| Some([*flag, value.as_deref()?])).flatten();
        let words = ["brine", "chaos", "run", source].into_iter().chain(given);
        Ok(shlex::try_join(words.chain(self.loopback.then_some("--loopback")))?)
    }
}

impl Format {
    fn show(self, report: &Report, in_full: bool) {
        match self {
            Self::Json => eprintln!("{}", report.headline()),
            Self::Text if in_full || report.verdict != Verdict::Passed => say(report),
            Self::Text => say(report.headline()),
        }
    }

    /// Sums the runs up, in `folder` too, and returns the exit code.
    fn conclude(self, reports: Vec<Report>, folder: Option<&Path>) -> Result<u8> {
        let summary = Summary::of(reports);
        folder.filter(|_| !summary.runs.is_empty()).map_or(Ok(()), |folder| summary.save(folder))?;
        match self {
            Self::Json => say(serde_json::to_string_pretty(&summary)?),
            Self::Text if summary.runs.len() > 1 => say(&summary),
            Self::Text => {}
        }
        Ok(match summary.verdict {
            Verdict::Passed => 0,
            Verdict::Violated => VIOLATED,
            Verdict::Incomplete => NOT_JUDGED,
        })
    }
}

fn check(folder: &Path, out: Format) -> Result<u8> {
    let entries = std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut runs: Vec<_> = entries.flatten().map(|entry| entry.path()).chain([folder.to_owned()]).collect();
    runs.retain(|run| Plan::is_in(run));
    runs.sort();
    ensure!(!runs.is_empty(), "{} holds no run; name a folder that `brine chaos run` made", folder.display());
    let judge = |run: &PathBuf| Report::make(run).inspect(|report| out.show(report, runs.len() == 1));
    out.conclude(
        runs.iter().map(judge).collect::<Result<_>>()?,
        Some(folder).filter(|folder| !Plan::is_in(folder)),
    )
}

fn list(name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        let text = scenario::built_in(name)
            .with_context(|| format!("`brine chaos list` has no scenario `{name}`"))?;
        say(text.trim_end());
        return Ok(());
    }
    say("Scenarios (`brine chaos list NAME` prints one):");
    for (name, text) in BUILT_IN {
        say(format!("  {name:16}{}", Scenario::parse(text)?.about));
    }
    say("\nFaults:");
    let means = Means { powers: Powers::of_this_machine(), ..Means::default() };
    for kind in Kind::value_variants() {
        let about = kind.to_possible_value().and_then(|value| value.get_help().cloned()).unwrap_or_default();
        let lack = if means.meet(kind.need()) { String::new() } else { format!(" (needs {})", kind.need()) };
        say(format!("  {kind:16}{about}{lack}"));
    }
    Ok(())
}
