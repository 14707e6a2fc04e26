//! Single questions that templates ask of `alternatives`, `git`, `key`, `status` and `sysctl`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use brine_proto::Value;
use brine_proto::hash::pem_fingerprint;

use crate::process::{Command, which};
use crate::{Context, Function, Result, function};

pub const ALTERNATIVES: &[Function] = &[SHOW_CURRENT, CHECK_INSTALLED];
pub const GIT: &[Function] = &[CURRENT_BRANCH];
pub const KEY: &[Function] = &[FINGER, FINGER_MASTER];
pub const STATUS: &[Function] = &[TIME];
pub const SYSCTL: &[Function] = &[SYSCTL_GET];

/// Where an alternative points, or `False` if there is none of that name.
#[function(quick)]
fn show_current(name: String) -> Value {
    let target = std::fs::read_link(format!("/etc/alternatives/{name}"));
    target.map_or(false.into(), |target| target.display().to_string().into())
}

/// Whether an alternative points at this path.
#[function(quick)]
fn check_installed(name: String, path: String) -> bool {
    show_current(name) == path.into()
}

/// The branch that a working copy is on, or `HEAD`.
#[function(read_only, lacks = "password output_encoding")]
fn current_branch(
    cwd: PathBuf,
    /// The user to run git as.
    user: Option<String>,
    /// Has no effect.
    _ignore_retcode: Option<bool>,
) -> Result<String> {
    let git = Command::new("git").args(["rev-parse", "--abbrev-ref", "HEAD"]).cwd(cwd).runas(user.as_deref());
    Ok(git.checked()?.trim_end().to_owned())
}

/// A key that does not exist yet has an empty fingerprint, as in Salt.
fn fingerprint(context: &Context, file: &str, hash_type: &str) -> Result<String> {
    ensure!(hash_type == "sha256", "fingerprints are always sha256");
    let path = Path::new(context.text_setting("pki_dir").context("`pki_dir` is not set")?).join(file);
    let pem = brine_proto::disk::read_if_present(&path)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(pem.map(|pem| pem_fingerprint(&String::from_utf8_lossy(&pem))).unwrap_or_default())
}

/// The fingerprint of this agent's key.
#[function(quick)]
fn finger(context: &Context, #[arg(default = "sha256")] hash_type: String) -> Result<String> {
    fingerprint(context, "agent.pub", &hash_type)
}

/// The fingerprint of the cluster that this agent trusts.
#[function(quick)]
fn finger_master(context: &Context, #[arg(default = "sha256")] hash_type: String) -> Result<String> {
    fingerprint(context, "cluster.pub", &hash_type)
}

/// The local time.
#[function(quick)]
fn time(#[arg(default = "%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Ok(brine_sls::python::strftime(chrono::Local::now().naive_local(), &format)?)
}

/// The value of a kernel parameter, or what `sysctl` says if there is none.
#[function(read_only, name = "get")]
fn sysctl_get(name: String) -> Result<String> {
    let program = which("sysctl").context("the sysctl program is not installed")?;
    Ok(Command::new(program).args(["-n", "--", &name]).merge_stderr(true).run()?.stdout_text())
}
