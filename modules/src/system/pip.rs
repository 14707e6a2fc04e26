//! Running pip. Whether a requirement is met is pip's own judgement.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use brine_proto::Value;
use brine_sls::python;
use serde::Deserialize;

use super::lend::{Lent, lend};
use super::{Variables, Words, acting_user, flags, valued};
use crate::process::{Command, Output, which};
use crate::{Arguments, Context, FromValue, Result};

/// Versions by normalised name.
pub type Distributions = BTreeMap<String, String>;

/// A name as PEP 503 compares it.
pub fn normalized(name: &str) -> String {
    Vec::from_iter(name.split(['-', '_', '.']).filter(|part| !part.is_empty())).join("-").to_lowercase()
}

/// The name that a requirement starts with, and the rest.
pub fn split_requirement(requirement: &str) -> (String, &str) {
    let end = requirement.find(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter));
    let (name, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    (normalized(name), rest.trim())
}

#[derive(Arguments, Clone)]
#[arguments(lacks = "use_vt")]
pub struct Pip {
    /// A virtualenv, a Python or a pip. The default is the `python3` in `PATH`.
    #[arg(alias = "pip_bin")]
    pub bin_env: Option<PathBuf>,
    /// The user to run pip as.
    pub user: Option<String>,
    pub cwd: Option<PathBuf>,
    /// Variables for pip and the builds that it runs.
    #[arg(default)]
    pub env_vars: Variables,
}

#[derive(Deserialize)]
pub struct Listed {
    pub name: String,
    pub version: String,
    pub latest_version: Option<String>,
}

impl Pip {
    fn program(&self) -> Option<PathBuf> {
        let given = self.bin_env.as_deref().unwrap_or(Path::new("python3"));
        which(&crate::disk::path::text(if given.is_dir() { given.join("bin/python") } else { given.into() }))
    }

    /// In a dry run, an earlier state may be going to make the virtualenv or the user.
    pub fn is_ready(&self) -> bool {
        let has_user = self
            .user
            .as_deref()
            .is_none_or(|user| crate::accounts::user(user).is_ok_and(|user| user.is_some()));
        has_user && self.program().is_some()
    }

    pub fn command(&self, context: &Context) -> Result<Command> {
        let place = self.bin_env.as_ref().map_or("PATH".into(), crate::disk::path::text);
        let program =
            self.program().with_context(|| format!("Could not find a Python or a pip in {place}"))?;
        let is_pip = program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("pip"));
        // `python -m` would prefer a folder called `pip` in the current one.
        Ok(Command::new(program)
            .args(flags([(!is_pip, "-m"), (!is_pip, "pip")]))
            .envs([("PIP_DISABLE_PIP_VERSION_CHECK", "1"), ("PIP_NO_INPUT", "1")])
            .envs(self.env_vars.0.clone())
            .cwd(self.cwd.as_deref().unwrap_or(Path::new("/")))
            .runas(acting_user(self.user.as_deref(), context)))
    }

    pub fn list(&self, context: &Context, outdated: bool) -> Result<Vec<Listed>> {
        let list =
            self.command(context)?.args(["list", "--format=json"]).args(flags([(outdated, "--outdated")]));
        serde_json::from_str(list.checked()?.lines().next().unwrap_or_default())
            .context("cannot read pip's list")
    }

    pub fn installed(&self, context: &Context) -> Result<Distributions> {
        Ok(self
            .list(context, false)?
            .into_iter()
            .map(|listed| (normalized(&listed.name), listed.version))
            .collect())
    }

    pub fn freeze(&self, context: &Context) -> Result<Vec<String>> {
        Ok(self.command(context)?.args(["freeze", "--all"]).checked()?.lines().map(Into::into).collect())
    }

    pub fn uninstall(&self, context: &Context, names: &[String]) -> Result<Command> {
        Ok(self.command(context)?.args(["uninstall", "--yes", "--"]).args(names))
    }
}

/// Further words for pip: each item is one, or a dictionary of options with their values.
#[derive(Default)]
struct ExtraArguments(Vec<String>);

impl FromValue for ExtraArguments {
    fn from_value(value: Value) -> Result<Self> {
        let words = |item: Value| match item {
            Value::Map(options) => {
                options.iter().flat_map(|(name, value)| [name, value].map(python::str)).collect()
            }
            word => vec![python::str(&word)],
        };
        Ok(Self(Vec::<Value>::from_value(value)?.into_iter().flat_map(words).collect()))
    }
}

/// How to install. Each argument is pip's option of that name.
#[derive(Arguments)]
#[arguments(
    lacks = "use_wheel no_use_wheel mirrors build download download_cache no_install no_download repo \
    install_options global_options allow_all_external allow_external allow_unverified process_dependency_links"
)]
pub struct Installation {
    /// The paths or addresses of requirements files.
    #[arg(default)]
    pub requirements: Words,
    #[arg(default)]
    pub editable: Words,
    #[arg(default, alias = "pip_upgrade")]
    upgrade: bool,
    #[arg(default)]
    force_reinstall: bool,
    #[arg(default, alias = "pip_ignore_installed")]
    ignore_installed: bool,
    #[arg(default)]
    no_deps: bool,
    #[arg(default)]
    pre_releases: bool,
    index_url: Option<String>,
    #[arg(default)]
    extra_index_url: Vec<String>,
    #[arg(default)]
    no_index: bool,
    #[arg(default)]
    find_links: Words,
    #[arg(default)]
    trusted_host: Vec<String>,
    cert: Option<String>,
    proxy: Option<String>,
    timeout: Option<String>,
    target: Option<String>,
    /// Where editable packages are checked out.
    source: Option<String>,
    #[arg(alias = "pip_exists_action")]
    exists_action: Option<String>,
    #[arg(default)]
    no_binary: Words,
    #[arg(default, alias = "pip_no_cache_dir")]
    no_cache_dir: bool,
    #[arg(alias = "pip_cache_dir")]
    cache_dir: Option<String>,
    log: Option<String>,
    /// Further words for pip, or dictionaries of options with their values.
    #[arg(default)]
    extra_args: ExtraArguments,
}

impl Installation {
    pub fn has_files(&self) -> bool {
        !self.requirements.0.is_empty() || !self.editable.0.is_empty()
    }

    /// Whether a package that is installed at the named version is sure to be left alone.
    pub fn keeps_installed(&self) -> bool {
        !(self.has_files()
            || self.upgrade
            || self.force_reinstall
            || self.ignore_installed
            || self.target.is_some())
    }

    fn options(&self) -> Vec<String> {
        let lists = [
            ("--editable", &self.editable.0),
            ("--find-links", &self.find_links.0),
            ("--trusted-host", &self.trusted_host),
            ("--no-binary", &self.no_binary.0),
        ];
        let mut options = valued([
            ("--cert", self.cert.as_ref()),
            ("--timeout", self.timeout.as_ref()),
            ("--target", self.target.as_ref()),
            ("--src", self.source.as_ref()),
            ("--exists-action", self.exists_action.as_ref()),
            ("--cache-dir", self.cache_dir.as_ref()),
            ("--log", self.log.as_ref()),
        ]);
        options.extend(
            lists
                .into_iter()
                .flat_map(|(flag, values)| values.iter().flat_map(move |value| [flag.into(), value.clone()])),
        );
        let switches = flags([
            (self.upgrade, "--upgrade"),
            (self.force_reinstall, "--force-reinstall"),
            (self.ignore_installed, "--ignore-installed"),
            (self.no_deps, "--no-deps"),
            (self.pre_releases, "--pre"),
            (self.no_index, "--no-index"),
            (self.no_cache_dir, "--no-cache-dir"),
        ]);
        options.into_iter().chain(switches.map(Into::into)).chain(self.extra_args.0.clone()).collect()
    }

    pub fn run(&self, pip: &Pip, context: &Context, packages: &[String], is_dry: bool) -> Result<Output> {
        let user = acting_user(pip.user.as_deref(), context);
        let files = self
            .requirements
            .0
            .iter()
            .map(|address| lend(context, address, user))
            .collect::<Result<Vec<_>>>()?;
        // These addresses often hold passwords, and anyone can read a command line.
        let further = (!self.extra_index_url.is_empty()).then(|| self.extra_index_url.join(" "));
        let addresses = [
            ("PIP_INDEX_URL", self.index_url.clone()),
            ("PIP_EXTRA_INDEX_URL", further),
            ("PIP_PROXY", self.proxy.clone()),
        ];
        let install = (pip.command(context)?.arg("install").args(flags([(is_dry, "--dry-run")])))
            .envs(addresses.into_iter().filter_map(|(name, address)| Some((name, address?))))
            .args(self.options())
            .args(files.iter().flat_map(|Lent { path, .. }| ["--requirement".as_ref(), path.as_os_str()]));
        Ok(install.arg("--").args(packages).run()?)
    }

    /// Installs, and gives what pip says that it installed or, in a dry run, that it would.
    pub fn changes(
        &self,
        pip: &Pip,
        context: &Context,
        packages: &[String],
        is_dry: bool,
    ) -> Result<Distributions> {
        let output = self.run(pip, context, packages, is_dry)?;
        let said = output.stdout_text();
        ensure!(output.succeeded(), "pip exited with status {}: {}", output.retcode, output.stderr_text());
        let summary = said.lines().find_map(|line| {
            line.strip_prefix("Successfully installed ").or(line.strip_prefix("Would install "))
        });
        let labels =
            summary.unwrap_or_default().split_whitespace().filter_map(|label| label.rsplit_once('-'));
        Ok(labels.map(|(name, version)| (normalized(name), version.into())).collect())
    }
}
