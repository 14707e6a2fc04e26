//! Running git, as a user and with credentials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, ensure};

use super::lend::{Lent, lend};
use super::{acting_user, tool};
use crate::disk::path;
use crate::process::Command;
use crate::{Arguments, Context, Result};

/// Answers git's question from the environment, so that no password is on a command line or in a repository.
const CREDENTIAL_HELPER: &str = r#"credential.helper=!f() { printf 'username=%s\npassword=%s\n' "$BRINE_GIT_USER" "$BRINE_GIT_PASS"; }; f"#;

#[derive(Arguments)]
#[arguments(lacks = "password output_encoding")]
pub struct Login {
    /// The user to run git as.
    pub user: Option<String>,
    /// The paths or `salt://` addresses of private keys for SSH.
    #[arg(default)]
    identity: Vec<String>,
    https_user: Option<String>,
    https_pass: Option<String>,
    /// Has no effect.
    _ignore_retcode: Option<bool>,
}

pub struct Git {
    command: Command,
    folder: Option<PathBuf>,
    _keys: Vec<Lent>,
}

impl Login {
    /// git, to be run in `folder`.
    pub fn git(&self, context: &Context, folder: Option<&Path>) -> Result<Git> {
        let user = acting_user(self.user.as_deref(), context);
        let mut command = tool("git")?.runas(user).cwd("/").env("GIT_TERMINAL_PROMPT", "0");
        let keys =
            self.identity.iter().map(|address| lend(context, address, user)).collect::<Result<Vec<_>>>()?;
        if !keys.is_empty() {
            let mut ssh = ["ssh", "-oBatchMode=yes", "-oIdentitiesOnly=yes"].map(String::from).to_vec();
            for Lent { path, .. } in &keys {
                ensure!(
                    path.is_absolute() && path.is_file(),
                    "identity '{}' is not the absolute path of a file",
                    path.display()
                );
                ssh.extend(["-i".into(), path::text(path)]);
            }
            command = command.env("GIT_SSH_COMMAND", shlex::try_join(ssh.iter().map(String::as_str))?);
        }
        if let Some(name) = &self.https_user {
            let login = [
                ("BRINE_GIT_USER", name.clone()),
                ("BRINE_GIT_PASS", self.https_pass.clone().unwrap_or_default()),
            ];
            command = command.args(["-c", "credential.helper=", "-c", CREDENTIAL_HELPER]).envs(login);
        }
        Ok(Git { command, folder: folder.map(Into::into), _keys: keys })
    }
}

/// Text with the passwords of its web addresses hidden.
pub fn redacted(text: &str) -> String {
    let hide =
        |part: &str| match part.split(['/', ' ', '\n']).next().and_then(|authority| authority.rfind('@')) {
            Some(at) => format!("<redacted>{}", &part[at..]),
            None => part.to_owned(),
        };
    let parts = text.split_inclusive("://").scan(false, |follows_http, part| {
        let is_web = std::mem::replace(follows_http, part.ends_with("http://") || part.ends_with("https://"));
        Some(if is_web { hide(part) } else { part.to_owned() })
    });
    parts.collect()
}

/// Commits and tags by the full names of their references.
pub type Refs = BTreeMap<String, String>;

pub fn parse_refs(listing: &str) -> Refs {
    let pairs = listing.lines().filter_map(|line| line.rsplit_once(['\t', ' ']));
    pairs.filter(|(id, _)| !id.starts_with("ref:")).map(|(id, name)| (name.into(), id.into())).collect()
}

impl Git {
    fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        let inside = self.folder.iter().flat_map(|folder| ["-C".as_ref(), folder.as_os_str()]);
        self.command.clone().args(inside).args(args)
    }

    pub fn run<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<String> {
        self.command(args).checked().map_err(|error| anyhow!(redacted(&error.to_string())))
    }

    /// For a question to which status 1 means no.
    pub fn ask<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<Option<String>> {
        let output = self.command(args).run()?;
        ensure!([0, 1].contains(&output.retcode), "git failed: {}", redacted(&output.stderr_text()));
        Ok(output.succeeded().then(|| output.stdout_text()))
    }

    /// The same git, in another folder.
    pub fn at(self, folder: &Path) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub fn commit_of(&self, rev: &str) -> Result<Option<String>> {
        self.ask(["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{rev}^{{commit}}")])
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        self.ask(["symbolic-ref", "--quiet", "--short", "HEAD"])
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.ask(["config", "--get", key])
    }

    pub fn has_edits(&self) -> Result<bool> {
        Ok(!self
            .run([
                "--no-optional-locks",
                "status",
                "--porcelain",
                "--untracked-files=no",
                "--ignore-submodules",
            ])?
            .is_empty())
    }

    pub fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        Ok(self.ask(["merge-base", "--is-ancestor", old, new])?.is_some())
    }

    pub fn refs(&self) -> Result<Refs> {
        Ok(parse_refs(&self.ask(["show-ref"])?.unwrap_or_default()))
    }

    /// A remote's references, and the branch that its HEAD is on.
    pub fn remote_refs(&self, url: &str) -> Result<(Refs, Option<String>)> {
        let listing =
            self.run(["ls-remote", "--symref", "--", url]).context("Failed to check remote refs")?;
        let head =
            listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        Ok((parse_refs(&listing), head.map(Into::into)))
    }

    pub fn set_remote(&self, remote: &str, url: &str) -> Result<()> {
        let verb = if self.setting(&format!("remote.{remote}.url"))?.is_some() { "set-url" } else { "add" };
        self.run(["remote", verb, "--", remote, url]).map(drop)
    }
}

/// Where a setting of git's is kept.
#[derive(Arguments)]
pub struct Scope {
    /// The repository.
    #[arg(alias = "cwd")]
    repo: Option<PathBuf>,
    #[arg(flatten)]
    login: Login,
    /// The user's own settings, instead of a repository's.
    #[arg(default)]
    pub global: bool,
}

pub struct Config {
    git: Git,
    scope: &'static str,
}

impl Scope {
    pub fn config(&self, context: &Context) -> Result<Config> {
        ensure!(
            self.global || self.repo.is_some(),
            "Non-global config options require the 'repo' argument to be set"
        );
        let git = self.login.git(context, self.repo.as_deref().filter(|_| !self.global))?;
        Ok(Config { git, scope: if self.global { "--global" } else { "--local" } })
    }

    /// Whether there is anything to read. In a dry run, an earlier state may be going to make it.
    pub fn exists(&self) -> Result<bool> {
        let has_user = self
            .login
            .user
            .as_deref()
            .map(crate::accounts::user)
            .transpose()?
            .is_none_or(|user| user.is_some());
        Ok(has_user && (self.global || self.repo.as_ref().is_none_or(|repo| repo.exists())))
    }
}

impl Config {
    /// The values of each key that fits a regular expression.
    pub fn matching(&self, key: &str, value: Option<&str>) -> Result<BTreeMap<String, Vec<String>>> {
        let listing = self
            .git
            .ask(["config", self.scope, "--null", "--get-regexp", "--", key].into_iter().chain(value))?;
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for entry in listing.unwrap_or_default().split_terminator('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            all.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        Ok(all)
    }

    pub fn values(&self, key: &str) -> Result<Option<Vec<String>>> {
        let listing = self.git.ask(["config", self.scope, "--null", "--get-all", "--", key])?;
        Ok(listing.map(|values| values.split_terminator('\0').map(Into::into).collect()))
    }

    pub fn set(&self, key: &str, values: &[String]) -> Result<()> {
        ensure!(!values.is_empty(), "either `value` or `multivar` is required");
        let verbs = std::iter::once("--replace-all").chain(std::iter::repeat("--add"));
        verbs.zip(values).try_for_each(|(verb, value)| {
            self.git.run(["config", self.scope, verb, "--", key, value]).map(drop)
        })
    }

    pub fn unset(&self, key: &str, value: Option<&str>, all: bool) -> Result<()> {
        self.git
            .run(
                ["config", self.scope, if all { "--unset-all" } else { "--unset" }, "--", key]
                    .into_iter()
                    .chain(value),
            )
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_logins_of_web_addresses_are_hidden() {
        let said = "cannot reach https://ann:p@ss@example.org/a@b or ssh://git@example.org/x";
        assert_eq!(
            redacted(said),
            "cannot reach https://<redacted>@example.org/a@b or ssh://git@example.org/x"
        );
    }
}
