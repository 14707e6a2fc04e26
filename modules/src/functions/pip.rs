//! `pip` and `virtualenv`: Python's packages, and environments for them.

use std::path::{Path, PathBuf};

use brine_proto::Map;

use crate::process::{Command, which};
use crate::system::pip::{Installation, Pip, normalized};
use crate::system::{Words, acting_user, ending, flags, program, valued};
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[INSTALL, UNINSTALL, LIST, FREEZE, IS_INSTALLED, LIST_UPGRADES, VERSION];
pub const VIRTUALENV: &[Function] = &[CREATE, GET_SITE_PACKAGES];

/// Installs packages, and returns pip's `retcode`, `stdout` and `stderr`.
#[function(reads_content)]
fn install(
    context: &Context,
    #[arg(default)] pkgs: Words,
    #[arg(flatten)] installation: Installation,
    #[arg(flatten)] pip: Pip,
) -> Result<Map> {
    let output = installation.run(&pip, context, &pkgs.0, false)?;
    context.set_retcode(output.retcode);
    Ok(ending(&output))
}

/// Removes packages, and returns pip's `retcode`, `stdout` and `stderr`.
#[function(lacks = "requirements log proxy timeout extra_args")]
fn uninstall(context: &Context, pkgs: Words, #[arg(flatten)] pip: Pip) -> Result<Map> {
    let output = pip.uninstall(context, &pkgs.0)?.run()?;
    context.set_retcode(output.retcode);
    Ok(ending(&output))
}

/// The installed packages with their versions, or those whose names start with `prefix`.
#[function(read_only)]
fn list(context: &Context, #[arg(default)] prefix: String, #[arg(flatten)] pip: Pip) -> Result<Map> {
    let all = pip.list(context, false)?.into_iter().map(|listed| (normalized(&listed.name), listed.version));
    Ok(all.filter(|(name, _)| name.starts_with(&normalized(&prefix))).collect())
}

/// The installed packages, as the lines of a requirements file.
#[function(read_only)]
fn freeze(context: &Context, #[arg(flatten)] pip: Pip) -> Result<Vec<String>> {
    pip.freeze(context)
}

/// Whether a package is installed.
#[function(read_only)]
fn is_installed(context: &Context, pkgname: String, #[arg(flatten)] pip: Pip) -> Result<bool> {
    Ok(pip.installed(context)?.contains_key(&normalized(&pkgname)))
}

/// The packages that have newer versions, with those.
#[function(read_only)]
fn list_upgrades(context: &Context, #[arg(flatten)] pip: Pip) -> Result<Map> {
    Ok(pip.list(context, true)?.into_iter().map(|listed| (listed.name, listed.latest_version)).collect())
}

/// pip's own version.
#[function(read_only)]
fn version(context: &Context, #[arg(flatten)] pip: Pip) -> Result<Option<String>> {
    Ok(pip.command(context)?.arg("--version").checked()?.split(' ').nth(1).map(Into::into))
}

/// How to make a virtualenv.
#[derive(Arguments)]
#[arguments(lacks = "distribute extra_search_dir never_download symlinks")]
pub struct Blueprint {
    /// The program that makes it, or `venv` for Python's own module. The default is `virtualenv` where that is installed.
    venv_bin: Option<String>,
    #[arg(default)]
    system_site_packages: bool,
    /// Empties it first.
    #[arg(default)]
    pub clear: bool,
    /// The Python that it is for.
    python: Option<String>,
    prompt: Option<String>,
}

impl Blueprint {
    pub fn command(&self, path: &Path, user: Option<&str>) -> Result<Command> {
        let venv = |python: &str| program(python).map(|python| python.args(["-m", "venv"]));
        let usual = if which("virtualenv").is_some() { "virtualenv" } else { "venv" };
        let command = match self.venv_bin.as_deref().unwrap_or(usual) {
            "venv" => venv(self.python.as_deref().unwrap_or("python3"))?,
            python if python.rsplit('/').next().is_some_and(|name| name.starts_with("python")) => {
                venv(python)?
            }
            other => program(other)?.args(valued([("--python", self.python.as_ref())])),
        };
        let options = flags([(self.system_site_packages, "--system-site-packages"), (self.clear, "--clear")]);
        Ok(command
            .args(options)
            .args(valued([("--prompt", self.prompt.as_ref())]))
            .arg(std::path::absolute(path)?)
            .cwd("/")
            .runas(user))
    }
}

/// Makes a virtualenv, and returns the program's `retcode`, `stdout` and `stderr`.
#[function(lacks = "pip upgrade use_vt")]
fn create(
    context: &Context,
    path: PathBuf,
    #[arg(flatten)] blueprint: Blueprint,
    user: Option<String>,
) -> Result<Map> {
    let output = blueprint.command(&path, acting_user(user.as_deref(), context))?.run()?;
    context.set_retcode(output.retcode);
    Ok(ending(&output))
}

/// The folder of a virtualenv's packages.
#[function(read_only)]
fn get_site_packages(venv: PathBuf) -> Result<String> {
    Ok(Command::new(venv.join("bin/python"))
        .args(["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"])
        .checked()?)
}
