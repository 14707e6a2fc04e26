//! Choosing the Python that a worker runs on: Salt's own if Salt is installed, since only that can import it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::Context as _;

use crate::process::which;
use crate::{Context, Result};

/// Where Salt's packages keep their private Python.
const ONEDIR: &str = "/opt/saltstack/salt/bin/python3";

/// Programs that lead to an installation of Salt. `salt-call` comes last, as it may be Brine's link.
const SALT_PROGRAMS: [&str; 3] = ["salt-pip", "salt-proxy", "salt-call"];

/// More than the kernel reads of a `#!` line.
const FIRST_LINE_MAX: u64 = 512;

pub fn choose(context: &Context) -> Result<PathBuf> {
    if let Some(chosen) = context.text_setting("python_executable").filter(|name| !name.is_empty()) {
        return which(chosen)
            .with_context(|| format!("`python_executable` is {chosen}, which is no program"));
    }
    let of_salt = || {
        let installed = SALT_PROGRAMS.iter().filter_map(|name| which(name));
        installed.filter_map(|program| python_of(&program)).next().or_else(|| which(ONEDIR))
    };
    let found = context.is_set("python_use_salt").then(of_salt).flatten().or_else(|| which("python3"));
    found.context("It needs Python: install `python3` (3.8 or later), or name one in `python_executable`.")
}

/// The Python of a script, which either names it or is a shell wrapper that lies beside it.
fn python_of(program: &Path) -> Option<PathBuf> {
    let program = program.canonicalize().ok()?;
    let mut line = String::new();
    BufReader::new(File::open(&program).ok()?.take(FIRST_LINE_MAX)).read_line(&mut line).ok()?;
    let is_python = |word: &&str| word.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    match line.strip_prefix("#!")?.split_whitespace().find(is_python) {
        Some(named) => which(named),
        None => ["bin/python3", "python3"]
            .iter()
            .find_map(|beside| which(program.with_file_name(beside).to_str()?)),
    }
}
