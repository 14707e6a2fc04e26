//! `brine manuals`: man pages and shell completions, from the commands' own flags.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brine_proto::VERSION;
use clap_complete::Shell;

use crate::exit::Exit;
use crate::flags::Invocation;
use crate::programs::Command;

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/", ""),
    (Shell::Zsh, "zsh/site-functions/_", ""),
    (Shell::Fish, "fish/vendor_completions.d/", ".fish"),
];

/// Write man pages and shell completions: a folder for each program, laid out like /usr/share.
#[derive(clap::Parser)]
struct Flags {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// `programs` has each program's name, what it is, and its commands. The first has all of Salt's.
pub fn run(invocation: &Invocation, programs: &[(&'static str, &'static str, &[Command])]) -> Result<Exit> {
    let Flags { folder } = invocation.parse(&[])?;
    let mut grammars = Vec::new();
    for (name, about, commands) in programs {
        let listed = commands.iter().filter(|command| !command.about.is_empty());
        let parts = listed.map(|command| command.grammar(command.name)).collect::<Result<Vec<_>>>()?;
        grammars.push(clap::Command::new(name).about(about).subcommands(parts));
    }
    for command in programs[0].2.iter().filter(|command| !command.salt_name.is_empty()) {
        grammars.push(command.grammar(command.salt_name)?);
    }
    for grammar in grammars {
        let folder = folder.join(grammar.get_name());
        write(grammar, &folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    Ok(Exit::OK)
}

fn write(mut grammar: clap::Command, folder: &Path) -> std::io::Result<()> {
    let name = grammar.get_name().to_owned();
    for (shell, before, after) in COMPLETIONS {
        let (path, mut script) = (folder.join(format!("{before}{name}{after}")), Vec::new());
        clap_complete::generate(shell, &mut grammar.clone(), &name, &mut script);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, script)?;
    }
    // Each command has a `--version` of its own.
    grammar = grammar.version(VERSION).disable_version_flag(true);
    fs::create_dir_all(folder.join("man/man1"))?;
    clap_mangen::generate_to(grammar, folder.join("man/man1"))
}
