//! Alpine's apk.

use brine_proto::Value;

use super::manager::{Listing, owned};
use super::{Manager, Options, Step, Target};
use crate::Result;
use crate::process::Command;
use crate::system::{flags, tool, valued};

/// How many seconds to wait for another program that holds the lock.
const LOCK_WAIT: &str = "600";

pub struct Apk;

fn apk_with(options: &Options) -> Result<Command> {
    Ok(tool("apk")?
        .args(["--wait", LOCK_WAIT])
        .args(valued([("--repository", options.fromrepo.as_ref())]))
        .args(flags([(options.skip_verify, "--allow-untrusted")]))
        .envs(options.env.0.clone()))
}

/// Splits `NAME-VERSION-rN`.
fn package(label: &str) -> Option<(String, String)> {
    let (at, _) = label.rmatch_indices('-').nth(1)?;
    Some(owned((&label[..at], &label[at + 1..])))
}

impl Manager for Apk {
    fn database(&self) -> &[&str] {
        &["/lib/apk/db/installed"]
    }

    fn extension(&self) -> &str {
        "apk"
    }

    fn installed(&self) -> Result<Listing> {
        Ok(tool("apk")?.args(["info", "-v"]).checked()?.lines().filter_map(package).collect())
    }

    fn is_provided(&self, name: &str) -> Result<bool> {
        Ok(tool("apk")?.args(["info", "-e", name]).run()?.succeeded())
    }

    fn refresh(&self, options: &Options) -> Result<Value> {
        apk_with(options)?.arg("update").checked()?;
        Ok(true.into())
    }

    fn available(&self, names: &[String], options: &Options) -> Result<Listing> {
        let found = apk_with(options)?.args(["search", "--exact", "--all"]).args(names).checked()?;
        Ok(found.lines().filter_map(package).collect())
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<Listing> {
        let older = apk_with(options)?.args(["version", "--limit", "<"]).checked()?;
        let row = |line: &str| {
            let (old, new) = line.split_once(" < ")?;
            Some((package(old.trim())?.0, new.split_whitespace().next()?.to_owned()))
        };
        Ok(older.lines().filter_map(row).collect())
    }

    fn upgrade(&self, thorough: bool, options: &Options) -> Result<()> {
        apk_with(options)?.arg("upgrade").args(flags([(thorough, "--available")])).checked()?;
        Ok(())
    }

    fn install(&self, step: Step, targets: &[&Target], options: &Options) -> Result<()> {
        anyhow::ensure!(!options.downloadonly, "apk has no `downloadonly`");
        let command = match step {
            Step::Reinstall => apk_with(options)?
                .args(["fix", "--reinstall"])
                .args(targets.iter().map(|target| &target.name)),
            _ => apk_with(options)?
                .args(["add", "--upgrade"])
                .args(targets.iter().map(|target| target.spelled('='))),
        };
        command.checked()?;
        Ok(())
    }

    fn remove(&self, names: &[String], purge: bool) -> Result<()> {
        apk_with(&Options::usual()?)?.arg("del").args(flags([(purge, "--purge")])).args(names).checked()?;
        Ok(())
    }
}
