//! How a user's command is run: the arguments that every `cmd` function and state shares.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::python::{self, fnmatch};
use serde::Deserialize;

use crate::disk::{Mode, path};
use crate::edit::Encoding;
use crate::process::{self, Command, Output};
use crate::source::template::Language;
use crate::{Arguments, Caller, Context, FromValue, Result, accounts};

/// Set to `C` for commands, so that their output does not depend on the machine's language.
const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER \
    LC_NAME LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

#[derive(Arguments, Clone)]
#[arguments(lacks = "root log_callback")]
pub struct Options {
    /// The working folder. By default it is the user's home.
    pub cwd: Option<String>,
    /// Text for standard input. `\n` in it stands for a newline.
    stdin: Option<String>,
    /// The user to run as.
    runas: Option<String>,
    /// The group to run as.
    group: Option<String>,
    /// The shell. By default it is the `shell` grain.
    shell: Option<String>,
    /// Whether a shell reads the command, as it does by default for a job or a state. Otherwise, as in a
    /// template, the command is only split into words.
    pub python_shell: Option<bool>,
    /// Environment variables, as a dictionary or a list of them.
    #[arg(default)]
    env: Environment,
    /// Leaves out the agent's own environment.
    #[arg(default)]
    clean_env: bool,
    /// Renders the command and `cwd`, or the script, with `jinja`.
    #[arg(default)]
    pub template: Language,
    /// Drops the white space at the end of the output.
    #[arg(default = true)]
    rstrip: bool,
    umask: Option<Mode>,
    /// The encoding of the output, if it is not UTF-8.
    output_encoding: Option<Encoding>,
    /// `quiet` keeps the command out of the log. Its output is never logged.
    output_loglevel: Option<String>,
    /// Returns no output.
    #[arg(default)]
    hide_output: bool,
    /// Seconds after which the command and its children are killed.
    timeout: Option<Duration>,
    /// Runs the command in the `C` locale.
    #[arg(default = true)]
    reset_system_locale: bool,
    /// Does not count a failure of the command as one of the job.
    #[arg(default)]
    pub ignore_retcode: bool,
    /// The environment of the file roots for a script.
    pub saltenv: Option<String>,
    /// Sends standard error to standard output.
    pub redirect_stderr: Option<bool>,
    /// Starts the command and returns at once.
    #[arg(default)]
    pub bg: bool,
    /// Folders to put before the rest of `PATH`.
    prepend_path: Option<String>,
    /// Exit statuses that count as 0.
    #[arg(default)]
    success_retcodes: Listed<i32>,
    /// Text in standard output that makes the command a success.
    #[arg(default)]
    success_stdout: Listed<String>,
    /// Text in standard error that makes the command a success.
    #[arg(default)]
    success_stderr: Listed<String>,
    /// Leaves `\n` in `stdin` as it is.
    #[arg(default)]
    stdin_raw_newlines: bool,
}

#[derive(Clone, Default)]
struct Environment(Vec<(String, String)>);

impl FromValue for Environment {
    fn from_value(value: Value) -> Result<Self> {
        let given = if value.is_truthy() { Vec::<Map>::from_value(value)? } else { Vec::new() };
        let text = |value: &Value| if value.is_null() { String::new() } else { python::str(value) };
        Ok(Self(given.iter().flatten().map(|(name, value)| (text(name), text(value))).collect()))
    }
}

/// A list, which may be written as text with commas.
#[derive(Clone, Default)]
pub struct Listed<T>(pub Vec<T>);

impl<T: FromValue> FromValue for Listed<T> {
    fn from_value(value: Value) -> Result<Self> {
        let items = value.as_str().map(|text| text.split(',').map(str::trim).collect());
        Vec::from_value(items.unwrap_or(value)).map(Self)
    }
}

/// A command as text, or as its words.
#[derive(Clone)]
pub enum Line {
    Text(String),
    Words(Vec<String>),
}

impl FromValue for Line {
    fn from_value(value: Value) -> Result<Self> {
        Ok(match value {
            Value::List(_) => Self::Words(Vec::from_value(value)?),
            // YAML makes booleans of the commands `true` and `false`.
            Value::Bool(flag) => Self::Text(flag.to_string()),
            text => Self::Text(String::from_value(text)?),
        })
    }
}

impl Line {
    pub fn into_words(self) -> Result<Vec<String>> {
        match self {
            Self::Words(words) => Ok(words),
            Self::Text(text) => split_words(&text),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Words(words) => words.join(" "),
        }
    }
}

/// Splits text as a shell would, but takes `#` for an ordinary character.
pub fn split_words(text: &str) -> Result<Vec<String>> {
    // No argument can hold a NUL, so it is free to stand in for `#`.
    let words = shlex::split(&text.replace('#', "\0")).context("The command has an unclosed quotation")?;
    Ok(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// What became of a command.
pub struct Ran {
    pub pid: u32,
    /// `None` for one that runs on in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Ran {
    pub fn failed(&self) -> bool {
        self.retcode.is_some_and(|retcode| retcode != 0)
    }

    pub fn into_map(self) -> Map {
        map! { "pid" => self.pid, "retcode" => self.retcode, "stdout" => self.stdout, "stderr" => self.stderr }
    }
}

impl Options {
    /// Runs a command that the user wrote.
    pub fn run(&self, context: &Context, line: Line) -> Result<Ran> {
        let render = |text: &str| self.template.render(context, text, Map::new());
        let line = match line {
            Line::Text(text) => Line::Text(render(&text)?),
            words => words,
        };
        let shown = line.text();
        let command = match line {
            Line::Text(text) if self.python_shell.unwrap_or(context.caller() == Caller::Job) => {
                Command::shell(self.shell(context)?, text)
            }
            line => {
                let words = line.into_words()?;
                let (program, arguments) = words.split_first().context("The command is empty")?;
                Command::new(program).args(arguments)
            }
        };
        self.launch(context, command, self.cwd.as_deref().map(render).transpose()?, &shown)
    }

    /// Runs `command` with these options. `shown` names it in messages.
    pub fn launch(
        &self,
        context: &Context,
        command: Command,
        cwd: Option<String>,
        shown: &str,
    ) -> Result<Ran> {
        if context.caller() == Caller::Job {
            context.settings().view::<Permitted>()?.check(shown)?;
        }
        if self.output_loglevel.as_deref() != Some("quiet") {
            // Its arguments may be secret.
            tracing::debug!("running {}", shown.split_whitespace().next().unwrap_or_default());
        }
        let command = self.configure(context, command.cwd(self.working_folder(context, cwd)?));
        if self.bg {
            if self.stdin.is_some() || self.timeout.is_some() {
                tracing::warn!("`stdin` and `timeout` have no effect on a command in the background");
            }
            let (stdout, stderr) = Default::default();
            return Ok(Ran { pid: command.detach()?, retcode: None, stdout, stderr, timed_out: false });
        }
        let ran = self.interpret(command.run()?, shown);
        if matches!(context.caller(), Caller::Job | Caller::Python) && !self.ignore_retcode {
            context.set_retcode(ran.retcode.unwrap_or(0));
        }
        Ok(ran)
    }

    pub fn runas<'a>(&'a self, context: &'a Context) -> Option<&'a str> {
        self.runas.as_deref().or_else(|| context.state()?.runas.as_deref()).filter(|user| !user.is_empty())
    }

    pub fn shell(&self, context: &Context) -> Result<PathBuf> {
        let grains = context.grains();
        // Outside a job, as when a master compiles pillar, the grains are another machine's word.
        let usual = || grains.get("shell")?.as_str().filter(|_| context.job().is_some());
        let shell = self.shell.as_deref().or_else(usual).unwrap_or("/bin/sh");
        process::which(shell).with_context(|| format!("The shell {shell} is not available"))
    }

    fn working_folder(&self, context: &Context, given: Option<String>) -> Result<PathBuf> {
        if let Some(folder) = given.filter(|folder| !folder.is_empty()).map(PathBuf::from) {
            let usable = folder.is_absolute() && folder.is_dir();
            ensure!(usable, "Specified cwd '{}' either not absolute or does not exist", path::text(&folder));
            return Ok(folder);
        }
        let home = match self.runas(context) {
            Some(user) => accounts::user(user)?.map(|user| user.dir),
            None => std::env::home_dir(),
        };
        Ok(home.filter(|home| home.read_dir().is_ok()).unwrap_or_else(|| "/".into()))
    }

    fn configure(&self, context: &Context, command: Command) -> Command {
        let locale = LOCALE_VARIABLES.split_whitespace().filter(|_| self.reset_system_locale);
        let command = command
            .envs(locale.map(|name| (name, "C")))
            .envs(self.env.0.iter().cloned())
            .clean_env(self.clean_env)
            .prepend_path(self.prepend_path.as_deref())
            .runas(self.runas(context))
            .group(self.group.as_deref())
            .umask(self.umask.map(|umask| umask.0))
            .timeout(self.timeout.filter(|timeout| !timeout.is_zero()))
            .merge_stderr(self.redirect_stderr.unwrap_or(false));
        match &self.stdin {
            Some(input) if self.stdin_raw_newlines => command.stdin(input.as_str()),
            Some(input) => command.stdin(input.replace("\\n", "\n")),
            None => command,
        }
    }

    fn interpret(&self, output: Output, shown: &str) -> Ran {
        let Output { pid, mut retcode, timed_out, .. } = output;
        let [mut stdout, mut stderr] = [output.stdout, output.stderr].map(|bytes| {
            let mut text = self.output_encoding.unwrap_or_default().decode_lossily(&bytes);
            if self.rstrip {
                text.truncate(text.trim_end().len());
            }
            text
        });
        let mentions = |text: &str, signs: &Listed<String>| signs.0.iter().any(|sign| text.contains(sign));
        if timed_out {
            let seconds = self.timeout.unwrap_or_default().as_secs_f64();
            (retcode, stdout) = (1, format!("{shown} : Timed out after {seconds} seconds"));
        } else if self.success_retcodes.0.contains(&retcode)
            || mentions(&stdout, &self.success_stdout)
            || mentions(&stderr, &self.success_stderr)
        {
            retcode = 0;
        }
        if self.hide_output {
            (stdout, stderr) = Default::default();
        }
        Ran { pid, retcode: Some(retcode), stdout, stderr, timed_out }
    }
}

/// The settings that limit which commands a job may name.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Permitted {
    cmd_whitelist_glob: Vec<String>,
    cmd_blacklist_glob: Vec<String>,
}

impl Permitted {
    fn check(&self, command: &str) -> Result<()> {
        let listed = |globs: &[String]| globs.iter().any(|glob| fnmatch(glob, command));
        let allowed = self.cmd_whitelist_glob.is_empty() || listed(&self.cmd_whitelist_glob);
        ensure!(
            allowed && !listed(&self.cmd_blacklist_glob),
            "The shell command \"{command}\" is not permitted"
        );
        Ok(())
    }
}
