//! dnf, and yum where there is no dnf.

use std::path::Path;

use anyhow::Context as _;
use brine_proto::Value;

use super::manager::{Listing, owned};
use super::{Manager, Options, Step, Target, rpm};
use crate::Result;
use crate::process::{Command, which};
use crate::system::{flags, tool};

pub struct Yum;

fn has_dnf() -> bool {
    which("dnf").is_some()
}

fn yum() -> Result<Command> {
    Ok(tool(if has_dnf() { "dnf" } else { "yum" })?.args(["-q", "-y"]))
}

fn yum_with(options: &Options) -> Result<Command> {
    let only =
        options.fromrepo.iter().flat_map(|repo| ["--disablerepo=*".into(), format!("--enablerepo={repo}")]);
    let each = |flag: &'static str, values: &[String]| {
        Vec::from_iter(values.iter().map(|value| format!("--{flag}={value}")))
    };
    Ok(yum()?
        .args(only)
        .args(each("disablerepo", &options.disablerepo.0))
        .args(each("enablerepo", &options.enablerepo.0))
        .args(
            options.disableexcludes.as_deref().map(|whose| without_excludes(whose, which("dnf5").is_some())),
        )
        .args(each("setopt", &options.setopt.0))
        .args(options.recommends().map(|wanted| format!("--setopt=install_weak_deps={wanted}")))
        .args(flags([(options.skip_verify, "--nogpgcheck")]))
        .envs(options.env.0.clone()))
}

fn without_excludes(whose: &str, is_dnf5: bool) -> String {
    match is_dnf5 {
        true => format!("--setopt=disable_excludes={}", if whose == "all" { "*" } else { whose }),
        false => format!("--disableexcludes={whose}"),
    }
}

/// `kind` is the word for dnf, then the one for yum.
fn list(kind: [&str; 2], names: &[String], options: &Options) -> Result<Listing> {
    let list =
        yum_with(options)?.args(["list", "--showduplicates", if has_dnf() { kind[0] } else { kind[1] }]);
    match list.args(names).checked() {
        Err(error) if error.to_string().contains("No match") => Ok(Listing::new()),
        listing => Ok(rows(&listing?)),
    }
}

/// Each row is a name, a version and a repository. yum wraps long ones.
fn rows(listing: &str) -> Listing {
    let is_heading = |line: &&str| {
        ["packages", "upgrades"].iter().any(|end| line.to_lowercase().ends_with(&format!(" {end}")))
    };
    let after_heading = listing.lines().skip_while(|line| !is_heading(line)).skip(1);
    let words = Vec::from_iter(after_heading.flat_map(str::split_whitespace));
    words.chunks_exact(3).filter(|row| !row[0].ends_with(".src")).map(|row| owned((row[0], row[1]))).collect()
}

/// The package of a lock: `NAME-EPOCH:VERSION-RELEASE.*` for dnf 4, `EPOCH:NAME-VERSION-RELEASE.*` for yum.
fn locked(line: &str) -> Option<&str> {
    line.strip_prefix("Package name: ").or_else(|| {
        let name = line.strip_suffix(".*")?.rsplitn(3, '-').nth(2)?;
        name.rsplit(':').next()
    })
}

impl Manager for Yum {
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
        yum_with(options)?.args(["clean", "expire-cache"]).checked()?;
        yum_with(options)?.arg("makecache").checked()?;
        Ok(true.into())
    }

    fn available(&self, names: &[String], options: &Options) -> Result<Listing> {
        list(["--available", "available"], names, options)
    }

    fn upgrades(&self, _: bool, options: &Options) -> Result<Listing> {
        list(["--upgrades", "updates"], &[], options)
    }

    fn upgrade(&self, _: bool, options: &Options) -> Result<()> {
        yum_with(options)?
            .arg("upgrade")
            .args(flags([(options.downloadonly, "--downloadonly")]))
            .checked()?;
        Ok(())
    }

    fn install(&self, step: Step, targets: &[&Target], options: &Options) -> Result<()> {
        // An architecture comes after the version.
        let spelled = |target: &&Target| match target.name.rsplit_once('.').zip(target.version.as_ref()) {
            Some(((name, "i686"), version)) if target.file.is_none() => format!("{name}-{version}.i686"),
            _ => target.spelled('-'),
        };
        let verb = match step {
            Step::Install => "install",
            Step::Downgrade => "downgrade",
            Step::Reinstall => "reinstall",
        };
        // Without `best`, dnf takes any installed version for enough.
        let command = yum_with(options)?.args(flags([(has_dnf(), "--setopt=best=True")])).arg(verb);
        command
            .args(flags([(options.downloadonly, "--downloadonly")]))
            .args(targets.iter().map(spelled))
            .checked()?;
        Ok(())
    }

    fn remove(&self, names: &[String], _: bool) -> Result<()> {
        yum()?.arg("remove").args(names).checked()?;
        Ok(())
    }

    fn autoremove(&self, _: bool) -> Result<()> {
        yum()?.arg("autoremove").checked()?;
        Ok(())
    }

    fn holds(&self) -> Result<Vec<String>> {
        let locks =
            yum()?.args(["versionlock", "list"]).checked().context("holds need the versionlock plugin")?;
        Ok(locks.lines().filter_map(locked).map(Into::into).collect())
    }

    fn set_held(&self, names: &[String], held: bool) -> Result<()> {
        yum()?.args(["versionlock", if held { "add" } else { "delete" }]).args(names).checked()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapped_rows_and_every_form_of_lock_are_read() {
        let listing = "Loaded plugins: x\nAvailable Packages\na-long-name.noarch\n   1:2-3.el7   base\nb.src 1-1 base\n";
        assert_eq!(rows(listing), [owned(("a-long-name.noarch", "1:2-3.el7"))]);
        for lock in ["my-app-0:1.2-3.el9.*", "0:my-app-1.2-3.el7.*", "Package name: my-app"] {
            assert_eq!(locked(lock), Some("my-app"));
        }
    }
}
