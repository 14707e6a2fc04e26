//! `cmd`: running commands and scripts.

mod options;
pub mod script;

use std::io::Write;

use anyhow::ensure;
use brine_proto::{Map, map};
pub use options::{Line, Listed, Options, Ran, split_words};

use crate::disk::path;
use crate::source::template::{Language, Variables};
use crate::{Context, Function, Result, function, process};

pub const FUNCTIONS: &[Function] = &[
    EXEC_CODE,
    EXEC_CODE_ALL,
    HAS_EXEC,
    RETCODE,
    RUN,
    RUN_ALL,
    RUN_BG,
    RUN_STDERR,
    RUN_STDOUT,
    SCRIPT,
    SCRIPT_RETCODE,
    SHELL,
    SHELLS,
    WHICH,
    WHICH_BIN,
];

/// Runs a command and returns its output, standard error included.
#[function(lenient)]
fn run(
    context: &Context,
    cmd: Line,
    #[arg(flatten)] mut options: Options,
    /// Makes a failure of the command an error.
    #[arg(default)]
    raise_err: bool,
) -> Result<String> {
    options.redirect_stderr.get_or_insert(true);
    let ran = options.run(context, cmd)?;
    ensure!(!(raise_err && ran.failed() && !options.ignore_retcode), ran.stdout);
    Ok(ran.stdout)
}

/// Runs a command in a shell and returns its output, standard error included.
#[function(lenient)]
fn shell(context: &Context, cmd: Line, #[arg(flatten)] mut options: Options) -> Result<String> {
    options.python_shell.get_or_insert(true);
    run(context, cmd, options, false)
}

/// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function(lenient)]
fn run_all(context: &Context, cmd: Line, #[arg(flatten)] options: Options) -> Result<Map> {
    Ok(options.run(context, cmd)?.into_map())
}

/// Runs a command and returns its standard output.
#[function(lenient)]
fn run_stdout(context: &Context, cmd: Line, #[arg(flatten)] options: Options) -> Result<String> {
    Ok(options.run(context, cmd)?.stdout)
}

/// Runs a command and returns its standard error.
#[function(lenient)]
fn run_stderr(context: &Context, cmd: Line, #[arg(flatten)] options: Options) -> Result<String> {
    Ok(options.run(context, cmd)?.stderr)
}

/// Runs a command and returns its exit status.
#[function(lenient)]
fn retcode(context: &Context, cmd: Line, #[arg(flatten)] options: Options) -> Result<Option<i32>> {
    Ok(options.run(context, cmd)?.retcode)
}

/// Starts a command in the background and returns its `pid`.
#[function(lenient)]
fn run_bg(context: &Context, cmd: Line, #[arg(flatten)] mut options: Options) -> Result<Map> {
    options.bg = true;
    Ok(map! { "pid" => options.run(context, cmd)?.pid })
}

/// Fetches a script, runs it, and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function(lenient, reads_content)]
fn script(
    context: &Context,
    source: String,
    /// The script's arguments, as a list or as text to split.
    args: Option<Line>,
    #[arg(flatten)] options: Options,
    #[arg(flatten)] variables: Variables,
    #[arg(extra)] extra: Map,
) -> Result<Map> {
    Ok(script::run(context, &source, args, &options, variables.over(extra))?.into_map())
}

/// Fetches a script, renders it with Jinja, runs it, and returns its exit status.
#[function(lenient, reads_content)]
fn script_retcode(
    context: &Context,
    source: String,
    /// The script's arguments, as a list or as text to split.
    args: Option<Line>,
    #[arg(flatten)] mut options: Options,
    #[arg(flatten)] variables: Variables,
) -> Result<Option<i32>> {
    options.template = Language::Jinja;
    Ok(script::run(context, &source, args, &options, variables.over(Map::new()))?.retcode)
}

/// Has the interpreter `lang` run `code`, and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function(lenient)]
fn exec_code_all(
    context: &Context,
    lang: String,
    code: String,
    #[arg(flatten)] options: Options,
    #[arg(default)] args: Vec<String>,
) -> Result<Map> {
    let file = script::save(context, &options, "", |file| Ok(file.write_all(code.as_bytes())?))?;
    run_all(context, Line::Words([lang, path::text(&file)].into_iter().chain(args).collect()), options)
}

/// Has the interpreter `lang` run `code`, and returns its standard output.
#[function(lenient)]
fn exec_code(
    context: &Context,
    lang: String,
    code: String,
    #[arg(flatten)] options: Options,
    #[arg(default)] args: Vec<String>,
) -> Result<Option<brine_proto::Value>> {
    Ok(exec_code_all(context, lang, code, options, args)?.remove("stdout"))
}

/// The path of a program, or `None`.
#[function(read_only)]
fn which(cmd: String) -> Option<String> {
    process::which(&cmd).map(path::text)
}

/// The path of the first of these programs that is installed, or `None`.
#[function(read_only)]
fn which_bin(cmds: Vec<String>) -> Option<String> {
    cmds.into_iter().find_map(which)
}

/// Whether a program is installed.
#[function(read_only)]
fn has_exec(cmd: String) -> bool {
    which(cmd).is_some()
}

/// The login shells that `/etc/shells` lists.
#[function(read_only)]
fn shells() -> Vec<String> {
    let listed = std::fs::read_to_string("/etc/shells").unwrap_or_default();
    listed
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(Into::into)
        .collect()
}
