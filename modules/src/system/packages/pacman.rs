//! Arch's pacman.

use brine_proto::Value;

use super::manager::{Listing, owned, pairs};
use super::{Manager, Options, Step, Target};
use crate::Result;
use crate::process::Command;
use crate::system::{flags, tool};

pub struct Pacman;

fn pacman_with(options: &Options) -> Result<Command> {
    Ok(tool("pacman")?.arg("--noconfirm").envs(options.env.0.clone()))
}

impl Manager for Pacman {
    fn database(&self) -> &[&str] {
        &["/var/lib/pacman/local"]
    }

    fn extension(&self) -> &str {
        "pkg.tar.zst"
    }

    fn installed(&self) -> Result<Listing> {
        Ok(pairs(&tool("pacman")?.arg("--query").checked()?))
    }

    fn refresh(&self, options: &Options) -> Result<Value> {
        pacman_with(options)?.args(["--sync", "--refresh"]).checked()?;
        Ok(true.into())
    }

    fn available(&self, names: &[String], options: &Options) -> Result<Listing> {
        let all = pacman_with(options)?.args(["--sync", "--list"]).args(&options.fromrepo).checked()?;
        let row = |line: &str| match Vec::from_iter(line.split(' '))[..] {
            [_, name, version, ..] if names.iter().any(|wanted| wanted == name) => {
                Some(owned((name, version)))
            }
            _ => None,
        };
        Ok(all.lines().filter_map(row).collect())
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<Listing> {
        Ok(pairs(
            &pacman_with(options)?.args(["--sync", "--sysupgrade", "--print-format", "%n %v"]).checked()?,
        ))
    }

    fn upgrade(&self, _: bool, options: &Options) -> Result<()> {
        let only_fetch = flags([(options.downloadonly, "--downloadonly")]);
        pacman_with(options)?.args(["--sync", "--sysupgrade"]).args(only_fetch).checked()?;
        Ok(())
    }

    fn install(&self, step: Step, targets: &[&Target], options: &Options) -> Result<()> {
        let are_files = targets.iter().any(|target| target.file.is_some());
        let repo = options
            .fromrepo
            .as_ref()
            .filter(|_| !are_files)
            .map(|repo| format!("{repo}/"))
            .unwrap_or_default();
        pacman_with(options)?
            .arg(if are_files { "--upgrade" } else { "--sync" })
            .args(flags([(step != Step::Reinstall, "--needed"), (options.downloadonly, "--downloadonly")]))
            .args(targets.iter().map(|target| repo.clone() + &target.spelled('=')))
            .checked()?;
        Ok(())
    }

    fn remove(&self, names: &[String], purge: bool) -> Result<()> {
        pacman_with(&Options::usual()?)?
            .arg("--remove")
            .args(flags([(purge, "--nosave")]))
            .args(names)
            .checked()?;
        Ok(())
    }
}
