//! zypper.

use std::path::Path;

use anyhow::ensure;
use brine_proto::Value;

use super::manager::Listing;
use super::{Manager, Options, Step, Target, rpm};
use crate::Result;
use crate::process::Command;
use crate::system::{flags, read_table, tool, valued};

/// Exit codes that only inform: of updates, of a reboot or restart that is due, and of a skipped repository.
const SUCCESSES: [i32; 6] = [0, 100, 101, 102, 103, 106];
const NOTHING_FOUND: i32 = 104;

/// How many seconds to wait for another program that holds the lock.
const LOCK_WAIT: &str = "600";

pub struct Zypper;

fn zypper() -> Result<Command> {
    Ok(tool("zypper")?.arg("--non-interactive").env("ZYPP_LOCK_TIMEOUT", LOCK_WAIT))
}

fn zypper_with(options: &Options) -> Result<Command> {
    let unchecked = flags([(options.skip_verify, "--no-gpg-checks")]);
    Ok(zypper()?.arg("--no-refresh").args(unchecked).envs(options.env.0.clone()))
}

fn run(command: Command, also_fine: &[i32]) -> Result<String> {
    let output = command.run()?;
    let is_fine = SUCCESSES.iter().chain(also_fine).any(|code| *code == output.retcode);
    ensure!(
        is_fine,
        "zypper exited with status {}: {}\n{}",
        output.retcode,
        output.stderr_text(),
        output.stdout_text()
    );
    Ok(output.stdout_text())
}

/// The packages in the elements of this name. No name or version holds a character that XML escapes.
fn packages(xml: &str, element: &str) -> Listing {
    let package = |tag: &str| {
        let attribute = |name: &str| tag.split_once(&format!(" {name}=\""))?.1.split('"').next();
        Some((format!("{}.{}", attribute("name")?, attribute("arch")?), attribute("edition")?.to_owned()))
    };
    xml.split('<')
        .filter_map(|tag| package(tag.strip_prefix(element).filter(|rest| rest.starts_with(' '))?))
        .collect()
}

fn changing(verb: &str, repo_flag: &str, options: &Options) -> Result<Command> {
    let command = zypper_with(options)?.args([verb, "--auto-agree-with-licenses"]);
    Ok(command.args(valued([(repo_flag, options.fromrepo.as_ref())])).args(flags([
        (options.recommends() == Some(true), "--recommends"),
        (options.recommends() == Some(false), "--no-recommends"),
        (options.downloadonly, "--download-only"),
    ])))
}

impl Manager for Zypper {
    fn database(&self) -> &[&str] {
        rpm::DATABASE
    }

    fn extension(&self) -> &str {
        "rpm"
    }

    fn architecture_mark(&self) -> Option<char> {
        Some('.')
    }

    fn installed(&self) -> Result<Listing> {
        rpm::installed()
    }

    fn is_provided(&self, name: &str) -> Result<bool> {
        rpm::is_provided(name)
    }

    fn version_in(&self, file: &Path) -> Result<Option<String>> {
        rpm::version_in(file)
    }

    fn refresh(&self, options: &Options) -> Result<Value> {
        run(zypper_with(options)?.args(["refresh", "--force"]), &[]).map(|_| true.into())
    }

    fn available(&self, names: &[String], options: &Options) -> Result<Listing> {
        let search = zypper_with(options)?.args([
            "--xmlout",
            "search",
            "--details",
            "--match-exact",
            "--type",
            "package",
        ]);
        let search = search.args(valued([("--repo", options.fromrepo.as_ref())])).args(names);
        Ok(packages(&run(search, &[NOTHING_FOUND])?, "solvable"))
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<Listing> {
        let list = zypper_with(options)?.args(["--xmlout", "list-updates"]);
        Ok(packages(&run(list.args(valued([("--repo", options.fromrepo.as_ref())])), &[])?, "update"))
    }

    fn upgrade(&self, thorough: bool, options: &Options) -> Result<()> {
        run(changing(if thorough { "dist-upgrade" } else { "update" }, "--repo", options)?, &[]).map(drop)
    }

    fn install(&self, step: Step, targets: &[&Target], options: &Options) -> Result<()> {
        let install = changing("install", "--from", options)?
            .args(flags([(step == Step::Downgrade, "--oldpackage"), (step == Step::Reinstall, "--force")]));
        run(install.args(targets.iter().map(|target| target.spelled('='))), &[]).map(drop)
    }

    fn remove(&self, names: &[String], _: bool) -> Result<()> {
        run(zypper()?.args(["--no-refresh", "remove"]).args(names), &[]).map(drop)
    }

    fn holds(&self) -> Result<Vec<String>> {
        let locks = read_table("/etc/zypp/locks")?;
        Ok(locks
            .lines()
            .filter_map(|line| line.strip_prefix("solvable_name:"))
            .map(|name| name.trim().into())
            .collect())
    }

    fn set_held(&self, names: &[String], held: bool) -> Result<()> {
        run(zypper()?.arg(if held { "addlock" } else { "removelock" }).args(names), &[]).map(drop)
    }
}
