//! Flags of Salt's that Brine refuses by name, or has no need of.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};

#[derive(Clone, Copy)]
pub struct Foreign {
    /// The flag's spellings with spaces between them, and `=` at the end if it takes a value.
    spellings: &'static str,
    why: &'static str,
    is_refused: bool,
}

/// A flag that asks for something that Brine does not do.
pub const fn refused(spellings: &'static str, why: &'static str) -> Foreign {
    Foreign { spellings, why, is_refused: true }
}

/// A flag that is accepted, since the result is the same without it. The help says why.
pub const fn needless(spellings: &'static str, why: &'static str) -> Foreign {
    Foreign { spellings, why, is_refused: false }
}

pub const HARD_CRASH: Foreign = needless("--hard-crash", "errors always show their whole chain of causes");

pub const OTHER_TARGETS: [Foreign; 2] = [
    refused("--range -R", "there is no range server"),
    refused("--hosts -H", "there are no rosters; `brine agents` lists the agents"),
];

pub const EXECUTORS: [Foreign; 2] = [
    refused("--module-executors=", "there are no executors"),
    refused("--executor-opts=", "there are no executors"),
];

pub const PROFILING: [Foreign; 2] = {
    const WHY: &str = "it profiles Python; use `perf`";
    [refused("--enable-profiling", WHY), refused("--profiling-path=", WHY)]
};

impl Foreign {
    fn spellings(&self) -> impl Iterator<Item = &'static str> {
        self.spellings.trim_end_matches('=').split(' ')
    }

    fn name(&self) -> &'static str {
        self.spellings().next().unwrap_or_default()
    }

    pub(super) fn as_arg(&self) -> Arg {
        let action = if self.spellings.ends_with('=') { ArgAction::Set } else { ArgAction::SetTrue };
        let arg = Arg::new(self.name()).action(action).value_name("VALUE").hide(self.is_refused);
        let arg = arg.help(format!("Accepted but not needed: {}", self.why));
        self.spellings().fold(arg, |arg, spelling| match spelling.strip_prefix("--") {
            Some(long) if arg.get_long().is_none() => arg.long(long),
            Some(long) => arg.alias(long),
            None => arg.short(spelling.chars().last()),
        })
    }

    pub(super) fn refusal(&self, matches: &ArgMatches) -> Option<String> {
        let is_given = matches.value_source(self.name()) == Some(ValueSource::CommandLine);
        let spellings = || self.spellings().collect::<Vec<_>>().join("/");
        (self.is_refused && is_given).then(|| format!("{} is not supported: {}", spellings(), self.why))
    }
}
