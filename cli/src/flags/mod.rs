//! Parsing a command line as Salt's commands do, and the flags that they share.

mod common;
mod foreign;
mod saltfile;

use std::ffi::OsString;
use std::io::BufRead;

use anyhow::Context;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Parser};

pub use common::{ArgumentFlags, OutputFlags, Overrides, SettingsFlags, Voice};
pub use foreign::{EXECUTORS, Foreign, HARD_CRASH, OTHER_TARGETS, PROFILING, needless, refused};

use crate::exit::{Exit, Stop};
use crate::output::say;
use crate::version;

/// How a command was started.
pub struct Invocation {
    /// What the user typed to reach it, such as `salt-key` or `brine key`.
    pub name: String,
    /// Its name in Salt, or else its subcommand.
    pub program: &'static str,
    pub args: Vec<OsString>,
    /// The command is to do nothing, and end with its [`Grammar`].
    pub wants_grammar: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("only the flags of {} were asked for", .0.get_name())]
pub struct Grammar(pub clap::Command);

impl Invocation {
    /// Reads the flags. Help, versions and mistakes end the command with a [`Stop`].
    pub fn parse<T: Parser>(&self, foreign: &[Foreign]) -> anyhow::Result<T> {
        let mut command = T::command()
            .infer_long_args(true)
            .args_override_self(true)
            .allow_negative_numbers(true)
            .next_help_heading(None)
            .args(own_flags())
            .args(foreign.iter().map(Foreign::as_arg));
        if self.wants_grammar {
            return Err(Grammar(command).into());
        }
        command = command.bin_name(&self.name);
        let has_flag = |flag: &str| self.args.iter().take_while(|arg| *arg != "--").any(|arg| arg == flag);
        if has_flag("--version") {
            return finish(&version::line(&self.name));
        }
        if ["-V", "--versions", "--versions-report"].into_iter().any(has_flag) {
            return finish(&version::report());
        }
        let mut args = vec![OsString::from(&self.name)];
        args.extend(saltfile::flags(self, &command)?);
        args.extend(self.args.iter().cloned());
        if has_flag("--args-stdin") {
            for line in std::io::stdin().lock().lines() {
                args.push(line.context("cannot read arguments from standard input")?.into());
            }
        }
        let matches = command.try_get_matches_from_mut(args).or_else(|error| self.stop(&error))?;
        if let Some(problem) = foreign.iter().find_map(|flag| flag.refusal(&matches)) {
            return Err(self.misuse(&problem));
        }
        T::from_arg_matches(&matches).or_else(|error| self.stop(&error))
    }

    /// A mistake on the command line that the parser cannot see.
    pub fn misuse(&self, problem: &str) -> anyhow::Error {
        Stop::new(
            Exit::USAGE,
            format!("{0}: error: {problem}\nFor more information, try '{0} --help'.", self.name),
        )
        .into()
    }

    fn stop<T>(&self, error: &clap::Error) -> anyhow::Result<T> {
        let text = error.to_string();
        match error.kind() {
            ErrorKind::DisplayHelp => finish(text.trim_end()),
            ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
                Err(Stop::new(Exit::USAGE, text.trim_end()).into())
            }
            _ => Err(Stop::new(Exit::USAGE, format!("{}: {}", self.name, text.trim_end())).into()),
        }
    }
}

fn finish<T>(text: &str) -> anyhow::Result<T> {
    say(text)?;
    Err(Stop::new(Exit::OK, "").into())
}

/// The flags that act before the rest are parsed.
fn own_flags() -> [Arg; 4] {
    let switch = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    [
        switch("version").help("Print the version"),
        switch("versions-report").short('V').help("Print the versions that a bug report needs"),
        switch("args-stdin").help("Read more arguments from standard input, one a line"),
        Arg::new("saltfile")
            .long("saltfile")
            .value_name("FILE")
            .help("Take default flags from this file [default: ./Saltfile]"),
    ]
}
