//! apt and dpkg.

use std::path::Path;
use std::time::{Duration, Instant};

use brine_proto::{Map, Value};

use super::manager::{Listing, owned, pairs};
use super::{Manager, Options, Rules, Step, Target};
use crate::Result;
use crate::process::Command;
use crate::system::{flags, tool, valued};

/// How long to wait for another program that holds apt's locks, as unattended upgrades do after a boot.
const LOCK_WAIT: Duration = Duration::from_secs(600);
const LOCK_POLL: Duration = Duration::from_secs(2);

/// Keeps dpkg's helpers from asking questions.
const UNATTENDED: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

pub struct Apt;

fn apt_get() -> Result<Command> {
    let wait = format!("DPkg::Lock::Timeout={}", LOCK_WAIT.as_secs());
    Ok(tool("apt-get")?.args(["-q", "-y", "-o", &wait]).envs(UNATTENDED))
}

fn changing(options: &Options) -> Result<Command> {
    let settings_files: &[_] = if options.force_conf_new { &["new"] } else { &["old", "def"] };
    let dpkg =
        settings_files.iter().flat_map(|which| ["-o".into(), format!("DPkg::Options::=--force-conf{which}")]);
    let command = apt_get()?.args(dpkg).args(valued([("-t", options.fromrepo.as_ref())])).args(flags([
        (options.skip_verify || options.force_yes, "--allow-unauthenticated"),
        (options.force_yes, "--allow-downgrades"),
        (options.force_yes, "--allow-change-held-packages"),
        (options.recommends() == Some(true), "--install-recommends"),
        (options.recommends() == Some(false), "--no-install-recommends"),
        (options.only_upgrade, "--only-upgrade"),
        (options.downloadonly, "--download-only"),
    ]));
    Ok(command.envs(options.env.0.clone()))
}

/// One field of each package that is in this state.
fn query(state: &str, field: &str) -> Result<Listing> {
    let format = format!("-f=${{db:Status-Status}} ${{Package}}:${{Architecture}} ${{{field}}}\\n");
    let listing = tool("dpkg-query")?.args(["-W", &format]).checked()?;
    Ok(listing
        .lines()
        .filter_map(|line| line.strip_prefix(state))
        .flat_map(|line| pairs(line.trim_start()))
        .collect())
}

fn upgrade_verb(thorough: bool) -> &'static str {
    if thorough { "dist-upgrade" } else { "upgrade" }
}

/// For each list, whether it was fetched (`True`), was current (`None`) or failed.
fn fetched_lists(output: &str) -> Map {
    let list = |line: &str| {
        let (verdict, list) = line.split_once(' ')?;
        let fetched = match verdict.split(':').next()? {
            "Get" => Some(true),
            "Hit" => None,
            "Ign" | "Err" => Some(false),
            _ => return None,
        };
        let sized = list.rsplit_once(" [").filter(|(_, size)| size.ends_with("B]"));
        Some((sized.map_or(list, |(list, _)| list).to_owned(), fetched))
    };
    output.lines().filter_map(list).collect()
}

impl Manager for Apt {
    fn database(&self) -> &[&str] {
        &["/var/lib/dpkg/status"]
    }

    fn extension(&self) -> &str {
        "deb"
    }

    fn rules(&self) -> Rules {
        Rules::Dpkg
    }

    fn architecture_mark(&self) -> Option<char> {
        Some(':')
    }

    fn lists(&self) -> Option<&str> {
        Some("/var/lib/apt/lists")
    }

    fn installed(&self) -> Result<Listing> {
        query("installed", "Version")
    }

    fn is_provided(&self, name: &str) -> Result<bool> {
        let has = |provided: &str| provided.split(',').any(|one| one.split_whitespace().next() == Some(name));
        Ok(query("installed", "Provides")?.iter().any(|(_, provided)| has(provided)))
    }

    fn leaves_residues(&self) -> bool {
        true
    }

    fn residues(&self) -> Result<Listing> {
        query("config-files", "Version")
    }

    fn version_in(&self, file: &Path) -> Result<Option<String>> {
        Ok(Some(tool("dpkg-deb")?.arg("--field").arg(file).arg("Version").checked()?))
    }

    fn refresh(&self, options: &Options) -> Result<Value> {
        let update = apt_get()?.envs(options.env.0.clone()).arg("update");
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            match update.checked() {
                // apt waits for dpkg's lock, but not for that of its lists.
                Err(error)
                    if error.to_string().contains("Could not get lock") && Instant::now() < deadline =>
                {
                    std::thread::sleep(LOCK_POLL);
                }
                output => return Ok(fetched_lists(&output?).into()),
            }
        }
    }

    fn available(&self, names: &[String], _: &Options) -> Result<Listing> {
        let listing = tool("apt-cache")?.args(["madison", "--"]).args(names).checked()?;
        let row = |line: &str| match Vec::from_iter(line.split('|'))[..] {
            [name, version, origin] if !origin.ends_with("Sources") => Some(owned((name, version))),
            _ => None,
        };
        Ok(listing.lines().filter_map(row).collect())
    }

    /// Unlike the newest available version, these heed apt's pins and priorities.
    fn candidates(&self, names: &[String], options: &Options) -> Result<Listing> {
        let release = valued([("-t", options.fromrepo.as_ref())]);
        let policy = tool("apt-cache")?.args(release).args(["policy", "--"]).args(names).checked()?;
        let (mut name, mut candidates) = ("", Listing::new());
        for line in policy.lines() {
            match line.strip_prefix("  Candidate: ") {
                Some("(none)") => {}
                Some(version) => candidates.push(owned((name, version))),
                None if !line.starts_with(' ') => name = line.trim_end_matches(':'),
                None => {}
            }
        }
        Ok(candidates)
    }

    fn upgrades(&self, thorough: bool, options: &Options) -> Result<Listing> {
        let plan = changing(options)?.args(["--just-print", upgrade_verb(thorough)]).checked()?;
        let row = |line: &str| {
            let (name, rest) = line.strip_prefix("Conf ")?.split_once(" (")?;
            Some(owned((name, rest.split(' ').next()?)))
        };
        Ok(plan.lines().filter_map(row).collect())
    }

    fn upgrade(&self, thorough: bool, options: &Options) -> Result<()> {
        changing(options)?.arg(upgrade_verb(thorough)).checked()?;
        Ok(())
    }

    fn install(&self, step: Step, targets: &[&Target], options: &Options) -> Result<()> {
        changing(options)?
            .args(flags([
                (step == Step::Downgrade, "--allow-downgrades"),
                (step == Step::Reinstall, "--reinstall"),
            ]))
            .args(["install", "--"])
            .args(targets.iter().map(|target| target.spelled('=')))
            .checked()?;
        Ok(())
    }

    fn remove(&self, names: &[String], purge: bool) -> Result<()> {
        apt_get()?.args([if purge { "purge" } else { "remove" }, "--"]).args(names).checked()?;
        Ok(())
    }

    fn autoremove(&self, purge: bool) -> Result<()> {
        apt_get()?.args(flags([(purge, "--purge")])).arg("autoremove").checked()?;
        Ok(())
    }

    fn holds(&self) -> Result<Vec<String>> {
        let selections = pairs(&tool("dpkg")?.arg("--get-selections").checked()?.replace('\t', " "));
        Ok(selections
            .into_iter()
            .filter(|(_, selection)| selection == "hold")
            .map(|(name, _)| name)
            .collect())
    }

    fn set_held(&self, names: &[String], held: bool) -> Result<()> {
        tool("apt-mark")?.args([if held { "hold" } else { "unhold" }, "--"]).args(names).checked()?;
        Ok(())
    }

    fn lifts_holds(&self) -> bool {
        true
    }

    fn unheld_label(&self) -> &'static str {
        "install"
    }
}
