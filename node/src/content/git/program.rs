//! The `git` program on a bare clone. Passwords reach it through its environment, never its arguments or files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use brine_modules::process::Command;
use brine_proto::{Hash, disk};
use brine_sls::remotes::Remote;

const FETCH_TIMEOUT: Duration = Duration::from_secs(900);
/// Seconds for which a server may be silent.
const SILENCE_MAX: &str = "30";

/// Git runs these two through a shell. They are fixed, and take what is the user's from variables.
const PASSWORD_HELPER: &str =
    r#"!answer() { printf 'username=%s\npassword=%s\n' "$BRINE_GIT_USER" "$BRINE_GIT_PASSWORD"; }; answer"#;
const PASSPHRASE_HELPER: &str = "#!/bin/sh\nprintf '%s\\n' \"$BRINE_GIT_PASSPHRASE\"\n";

/// Refuses options that cannot work, or would give a password away.
pub fn check(remote: &Remote) -> Result<()> {
    let label = remote.label();
    ensure!(
        !remote.url.starts_with("http://")
            || remote.text("password").is_none()
            || remote.is_on("insecure_auth"),
        "the password for {label} would be sent in the clear; use https, or set `insecure_auth`"
    );
    let kinds = remote.list("ref_types");
    let stray = kinds.iter().find(|kind| !["branch", "tag", "sha"].contains(&kind.as_str()));
    stray.map_or(Ok(()), |kind| {
        bail!("`ref_types` of {label} has `{kind}`; there are `branch`, `tag` and `sha`")
    })
}

pub struct Repository {
    folder: PathBuf,
}

impl Repository {
    /// Remotes with one URL share a clone.
    pub fn of(cache: &Path, remote: &Remote) -> Self {
        Self { folder: cache.join(format!("{:.32}", Hash::of(remote.split_url().0.as_bytes()))) }
    }

    fn git(&self) -> Command {
        Command::new("git").arg("--git-dir").arg(&self.folder).env("GIT_TERMINAL_PROMPT", "0")
    }

    /// For a command whose output is streamed.
    pub fn piped(&self) -> std::process::Command {
        let mut git = std::process::Command::new("git");
        git.arg("--git-dir").arg(&self.folder);
        git
    }

    pub fn ask(&self, args: &[&str]) -> Result<Vec<u8>> {
        let output = self.git().args(args).run()?;
        ensure!(output.succeeded(), "git {} failed: {}", args[0], output.stderr_text());
        Ok(output.stdout)
    }

    /// Makes the clone's branches and tags those of the remote.
    pub fn fetch(&self, remote: &Remote) -> Result<()> {
        disk::create_private_dir(self.folder.parent().context("the cache has no folder")?)?;
        if !self.folder.join("HEAD").exists() {
            self.ask(&["init", "--quiet", "--bare"])?;
        }
        let git = with_config(self.with_key(self.git(), remote)?, config(remote));
        let git = login(remote).into_iter().fold(git, |git, (user, password)| {
            git.env("BRINE_GIT_USER", user).env("BRINE_GIT_PASSWORD", password)
        });
        let git = git.args(["fetch", "--quiet", "--prune", "--no-tags", "--", &remote.split_url().0]);
        let fetched = git
            .args(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])
            .timeout(Some(FETCH_TIMEOUT))
            .checked();
        // A master that was killed in a fetch leaves locks, and the clone is only a cache.
        if fetched.as_ref().is_err_and(|error| {
            [".lock", "corrupt", "bad object"].iter().any(|sign| error.to_string().contains(sign))
        }) {
            fs::remove_dir_all(&self.folder)?;
        }
        Ok(fetched.map(drop)?)
    }

    /// Without a key of its own, SSH is left as the master's user has set it up.
    fn with_key(&self, git: Command, remote: &Remote) -> Result<Command> {
        let mut ssh = std::env::var("GIT_SSH_COMMAND").unwrap_or("ssh".to_owned());
        ssh += &format!(" -o ConnectTimeout={SILENCE_MAX} -o ServerAliveInterval=10");
        if let Some(key) = remote.text("privkey") {
            ssh += &format!(" -o IdentitiesOnly=yes -i {}", shlex::try_quote(&key)?);
        }
        let Some(passphrase) = remote.text("passphrase") else {
            return Ok(git.env("GIT_SSH_COMMAND", ssh + " -o BatchMode=yes"));
        };
        // The helper answers every question, so no question but the key's may be asked.
        ssh += " -o StrictHostKeyChecking=yes -o PreferredAuthentications=publickey";
        let helper = self.folder.join("passphrase-helper");
        if !helper.exists() {
            disk::write_durably(&helper, PASSPHRASE_HELPER.as_bytes())?;
        }
        fs::set_permissions(&helper, Permissions::from_mode(0o700))?;
        let git = git.env("GIT_SSH_COMMAND", ssh).env("BRINE_GIT_PASSPHRASE", passphrase);
        Ok(git.env("SSH_ASKPASS", helper).env("SSH_ASKPASS_REQUIRE", "force"))
    }
}

/// The user and password for HTTP: those of the options, or else those in the URL.
fn login(remote: &Remote) -> Option<(String, String)> {
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let in_url = remote.split_url().1.map(|login| login.split_once(':').unwrap_or((login, "")));
    let user = remote.text("user").or(in_url.map(|(user, _)| decoded(user)))?;
    Some((user, remote.text("password").or(in_url.map(|(_, password)| decoded(password)))?))
}

fn config(remote: &Remote) -> Vec<(String, String)> {
    let mut config = vec![
        ("http.lowSpeedLimit".to_owned(), "1".to_owned()),
        ("http.lowSpeedTime".to_owned(), SILENCE_MAX.to_owned()),
        ("gc.autoDetach".to_owned(), "false".to_owned()),
    ];
    config.extend((!remote.is_on("ssl_verify")).then(|| ("http.sslVerify".to_owned(), "false".to_owned())));
    config.extend(remote.text("proxy").map(|proxy| ("http.proxy".to_owned(), proxy)));
    let url = remote.split_url().0;
    if url.starts_with("http") && login(remote).is_some() {
        // Only for this server, so that a redirect does not get it. The empty one turns off helpers that would store it.
        let key = format!("credential.{}.helper", Vec::from_iter(url.split('/').take(3)).join("/"));
        config.extend([(key.clone(), String::new()), (key, PASSWORD_HELPER.to_owned())]);
    }
    config
}

fn with_config(git: Command, config: Vec<(String, String)>) -> Command {
    let git = git.env("GIT_CONFIG_COUNT", config.len().to_string());
    config.into_iter().enumerate().fold(git, |git, (place, (key, value))| {
        git.env(format!("GIT_CONFIG_KEY_{place}"), key).env(format!("GIT_CONFIG_VALUE_{place}"), value)
    })
}
