//! Finding the command that was meant: by the program's name, or else by its first argument.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Context;
use brine_proto::suggest;

use crate::exit::{self, Exit, Stop};
use crate::flags::{Grammar, Invocation};
use crate::output::say;
use crate::settings;
use crate::{AGENT_COMMANDS, links, logging, version};

type Run<'a> = &'a dyn Fn(&Invocation) -> anyhow::Result<Exit>;

#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub name: &'static str,
    /// Empty if Salt has no such command.
    pub salt_name: &'static str,
    /// Empty if the help leaves it out.
    pub about: &'static str,
    run: Run<'a>,
}

pub const fn command<'a>(
    name: &'static str,
    salt_name: &'static str,
    about: &'static str,
    run: Run<'a>,
) -> Command<'a> {
    Command { name, salt_name, about, run }
}

pub fn dispatch(program: &str, commands: &[Command]) -> Exit {
    let mut args = std::env::args_os();
    let started_as = args.next().unwrap_or_default();
    let args: Vec<_> = args.collect();
    if args.first().is_some_and(|first| first == "--job") {
        let start_logging =
            |settings: &_| logging::start(settings::text(settings, "log_level"), Some(settings));
        return exit::conclude(brine_agent::run_job(start_logging).map(|()| Exit::OK));
    }
    let started_as = Path::new(&started_as).file_name();
    exit::conclude(match commands.iter().find(|command| started_as == Some(command.salt_name.as_ref())) {
        Some(command) => command.start(command.salt_name.to_owned(), args),
        None => {
            let link =
                |invocation: &_| links::run(invocation, &salt_names(commands), &salt_names(AGENT_COMMANDS));
            let links = command("links", "", "Make Salt's commands in a folder, as links", &link);
            by_first_argument(program, &[commands, &[links]].concat(), args)
        }
    })
}

fn salt_names(commands: &[Command]) -> Vec<&'static str> {
    commands.iter().map(|command| command.salt_name).filter(|name| !name.is_empty()).collect()
}

impl Command<'_> {
    fn start(&self, name: String, args: Vec<OsString>) -> anyhow::Result<Exit> {
        let program = if self.salt_name.is_empty() { self.name } else { self.salt_name };
        (self.run)(&Invocation { name, program, args, wants_grammar: false })
    }

    /// Its flags and subcommands, as a command of this name.
    pub fn grammar(&self, name: &'static str) -> anyhow::Result<clap::Command> {
        let asking = Invocation { name: name.into(), program: name, args: Vec::new(), wants_grammar: true };
        let ending = (self.run)(&asking).err().with_context(|| format!("{name} reads no flags"))?;
        Ok(ending.downcast::<Grammar>()?.0.name(name))
    }
}

fn by_first_argument(program: &str, commands: &[Command], args: Vec<OsString>) -> anyhow::Result<Exit> {
    let mut args = args.into_iter();
    let Some(first) = args.next() else { return Err(Stop::new(Exit::USAGE, help(program, commands)).into()) };
    let first = first.to_string_lossy();
    if let Some(command) = commands.iter().find(|command| command.name == first) {
        return command.start(format!("{program} {first}"), args.collect());
    }
    say(&match &*first {
        "-h" | "--help" | "help" => help(program, commands),
        "--version" => version::line(program),
        "-V" | "--versions-report" => version::report(),
        _ => {
            let hint = match suggest::closest(&first, commands.iter().map(|command| command.name)) {
                Some(guess) => format!("did you mean `{program} {guess}`?"),
                None => format!("`{program} --help` lists them"),
            };
            return Err(Stop::new(
                Exit::USAGE,
                format!("{program}: error: `{first}` is not a command\nhint: {hint}"),
            )
            .into());
        }
    })?;
    Ok(Exit::OK)
}

fn help(program: &str, commands: &[Command]) -> String {
    let mut help = format!("Usage: {program} COMMAND [ARGUMENTS]\n\nCommands:\n");
    for Command { name, salt_name, about, .. } in commands.iter().filter(|command| !command.about.is_empty())
    {
        let alias = if salt_name.is_empty() { String::new() } else { format!(" ({salt_name})") };
        help += &format!("  {name:9}{about}{alias}\n");
    }
    help + "\nEach takes --help. Versions: --version, --versions-report."
}
