//! Logins under `external_auth`: the flags of every operator command, `brine login` and `brine logout`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use brine_proto::wire::{LogInRequest, LogOutRequest, LoggedIn};
use brine_proto::{Jid, Settings};

use super::{SessionFlags, block_on};
use crate::account;
use crate::exit::Exit;
use crate::flags::{Invocation, Overrides};
use crate::operator::{Operator, TokenFile};
use crate::output::say;

#[derive(clap::Args)]
#[command(next_help_heading = "Logins")]
pub struct LoginFlags {
    /// Log in with this system of `external_auth`: pam, file, ldap or sharedsecret
    #[arg(short = 'a', long = "auth", aliases = ["eauth", "external-auth"], value_name = "SYSTEM", global = true)]
    eauth: Option<String>,
    /// The name to log in under; without it, the command asks
    #[arg(long, value_name = "NAME", global = true)]
    username: Option<String>,
    /// The password, which other users can then see; without it, the command asks
    #[arg(long, global = true)]
    password: Option<String>,
    /// Keep the login's token, so that later commands need no password
    #[arg(short = 'T', long = "make-token", global = true)]
    mktoken: bool,
    /// Use these masters in place of this machine's, as HOST or HOST:PORT
    #[arg(
        long = "master",
        env = "BRINE_MASTER",
        value_name = "HOST,...",
        value_delimiter = ',',
        global = true
    )]
    remote_masters: Option<Vec<String>>,
    /// The fingerprint of their root key, from `salt-key -F master`
    #[arg(long = "master-finger", env = "BRINE_MASTER_FINGER", value_name = "FINGERPRINT", global = true)]
    remote_finger: Option<String>,
}

impl LoginFlags {
    pub fn overriding(&self, others: Overrides) -> Overrides {
        others
            .with("remote_masters", self.remote_masters.clone())
            .with("remote_finger", self.remote_finger.as_ref())
    }

    /// Logs in first if the flags say so.
    pub fn operator(&self, settings: &Settings) -> Result<Operator> {
        let Some(eauth) = &self.eauth else { return Operator::new(settings) };
        let LoggedIn { token, .. } = self.log_in(settings, eauth)?;
        if self.mktoken {
            TokenFile::of(settings).write(&token)?;
        }
        Operator::with_token(settings, Some(token))
    }

    fn log_in(&self, settings: &Settings, eauth: &str) -> Result<LoggedIn> {
        let username = self.username.clone().map_or_else(|| ask("username"), Ok)?;
        let username = if username.is_empty() { account::current_name() } else { username };
        let password = match &self.password {
            Some(password) => password.clone(),
            None if io::stdin().is_terminal() => rpassword::prompt_password("password: ")?,
            None => ask("password")?,
        };
        let request = &LogInRequest { eauth: eauth.to_owned(), username, password, lifetime_seconds: None };
        let operator = Operator::with_token(settings, None)?;
        block_on(operator.logins(|mut client| async move { client.log_in(request.clone()).await }))
    }
}

fn ask(what: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        eprint!("{what}: ");
    }
    let answer = io::stdin().lines().next().transpose().context("cannot read the answer")?;
    answer.with_context(|| format!("no {what} came; give it with --{what}"))
}

/// Log in, so that later commands need no password.
#[derive(clap::Parser)]
struct LogIn {
    #[command(flatten)]
    session: SessionFlags,
}

pub fn log_in(invocation: &Invocation) -> Result<Exit> {
    let LogIn { session } = invocation.parse(&[])?;
    let eauth =
        session.login.eauth.as_ref().ok_or_else(|| invocation.misuse("name a system, as in `-a pam`"))?;
    let settings = session.load(invocation)?;
    let LoggedIn { token, login } = session.login.log_in(&settings, eauth)?;
    TokenFile::of(&settings).write(&token)?;
    let login = login.unwrap_or_default();
    say(&format!("Logged in as {} until {}.", login.user, Jid(login.expires).time().format("%F %T UTC")))?;
    Ok(Exit::OK)
}

/// End the kept login, on every master.
#[derive(clap::Parser)]
struct LogOut {
    #[command(flatten)]
    session: SessionFlags,
}

pub fn log_out(invocation: &Invocation) -> Result<Exit> {
    let LogOut { session } = invocation.parse(&[])?;
    let settings = session.load(invocation)?;
    let (file, operator) = (TokenFile::of(&settings), Operator::with_token(&settings, None)?);
    let token = file.read().with_context(|| format!("there is no token in {}", file.0.display()))?;
    let request = &LogOutRequest { token };
    block_on(operator.logins(|mut client| async move { client.log_out(request.clone()).await }))?;
    std::fs::remove_file(&file.0).with_context(|| format!("cannot remove {}", file.0.display()))?;
    say("Logged out.").map(|()| Exit::OK)
}
