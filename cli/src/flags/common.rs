//! The flags that most commands have, and the settings that they override.

use std::path::PathBuf;

use anyhow::Context;
use brine_proto::settings::{LOG_LEVELS, Role};
use brine_proto::{Args, Map, Settings, Value};
use clap::builder::{BoolishValueParser, PossibleValuesParser};

use super::Invocation;
use crate::settings::{self, Loaded, Request};
use crate::{account, logging};

/// The settings that flags have set.
#[derive(Default)]
pub struct Overrides(Map);

impl Overrides {
    /// Sets `name` if its flag was given.
    pub fn with(mut self, name: &str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.0.insert(name, value);
        }
        self
    }

    /// Sets a path, which means the same after a change of folder.
    pub fn with_path(self, name: &str, path: Option<&PathBuf>) -> Self {
        let absolute = path.map(|path| std::path::absolute(path).unwrap_or_else(|_| path.clone()));
        self.with(name, absolute.as_deref().map(settings::path_value))
    }
}

/// Who is loading settings, which decides what is said about them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    /// Reports everything, once, as it starts.
    Daemon,
    /// `salt-call` runs too often to repeat what is harmless.
    Call,
    /// Scripts read what operator commands print, and the master has said it all.
    Operator,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings and logging")]
pub struct SettingsFlags {
    /// The folder with the settings files
    #[arg(short, long, value_name = "DIR", env = "SALT_CONFIG_DIR", default_value = settings::DEFAULT_FOLDER, global = true)]
    config_dir: PathBuf,
    /// What to log to standard error
    #[arg(short, long, value_name = "LEVEL", value_parser = PossibleValuesParser::new(LOG_LEVELS), global = true)]
    log_level: Option<String>,
    /// Where to log
    #[arg(long, value_name = "FILE", global = true)]
    log_file: Option<PathBuf>,
    /// What to log to the file
    #[arg(long = "log-file-level", value_name = "LEVEL", value_parser = PossibleValuesParser::new(LOG_LEVELS), hide_possible_values = true, global = true)]
    log_level_logfile: Option<String>,
}

impl SettingsFlags {
    /// Whether there is a settings file of this name, or a folder `NAME.d`.
    pub fn has(&self, name: &str) -> bool {
        [name, &format!("{name}.d")].iter().any(|file| self.config_dir.join(file).exists())
    }

    /// Reads the settings, and does nothing else.
    pub fn read(&self, invocation: &Invocation, role: Role, overrides: Overrides) -> anyhow::Result<Loaded> {
        let overrides = overrides
            .with("log_level", self.log_level.as_ref())
            .with("log_level_logfile", self.log_level_logfile.as_ref());
        settings::load(Request {
            role,
            folder: &self.config_dir,
            program: invocation.program,
            overrides: overrides.0,
        })
    }

    /// Loads the settings and starts logging. Daemons and `salt-call` go on to [`account::become_user`].
    pub fn load(
        &self,
        invocation: &Invocation,
        role: Role,
        voice: Voice,
        overrides: Overrides,
    ) -> anyhow::Result<Settings> {
        let Loaded { mut settings, warnings, needless, id_is_new } =
            self.read(invocation, role, overrides)?;
        // A path on the command line is meant as it is typed, not under `root_dir`.
        settings.0.extend(Overrides::default().with_path("log_file", self.log_file.as_ref()).0);
        if voice == Voice::Operator {
            // The master's own level would make scripts' standard error chatter.
            let to_file = self.log_file.is_some() || self.log_level_logfile.is_some();
            logging::start(self.log_level.as_deref().unwrap_or("warning"), to_file.then_some(&settings));
            return Ok(settings);
        }
        account::prepare_folders(&settings)?;
        logging::start(settings::text(&settings, "log_level"), Some(&settings));
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        for note in needless {
            if voice == Voice::Daemon { tracing::warn!("{note}") } else { tracing::info!("{note}") }
        }
        if id_is_new && role == Role::Agent {
            settings::remember_id(&settings);
        }
        Ok(settings)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// highstate, json, key, nested, newline_values_only, pprint, quiet, raw, table, txt or yaml
    #[arg(long = "out", visible_alias = "output", value_name = "OUTPUTTER", global = true)]
    pub output: Option<String>,
    /// Indent json, yaml and pprint by this much; a negative number gives a single line
    #[arg(
        long = "out-indent",
        alias = "output-indent",
        value_name = "SPACES",
        allow_negative_numbers = true,
        global = true
    )]
    output_indent: Option<i64>,
    /// Write the results to this file
    #[arg(long = "out-file", alias = "output-file", value_name = "FILE", global = true)]
    output_file: Option<PathBuf>,
    /// Keep what the file holds already
    #[arg(long = "out-file-append", alias = "output-file-append", global = true)]
    output_file_append: bool,
    /// Use no colours
    #[arg(long, alias = "no-colour", global = true)]
    no_color: bool,
    /// Use colours even when the output is no terminal
    #[arg(long, alias = "force-colour", global = true)]
    force_color: bool,
    /// full, terse, mixed, changes or filter; with `_id` at the end, states go by id
    #[arg(long, alias = "state_output", value_name = "MODE")]
    state_output: Option<String>,
    /// Whether to show states that succeeded without changes
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    state_verbose: Option<bool>,
    /// Show only the states that changed or failed
    #[arg(long = "output-diff")]
    state_output_diff: bool,
}

impl OutputFlags {
    /// Also empties the output file, to which results are then appended one by one.
    pub fn overrides(&self) -> anyhow::Result<Overrides> {
        if let Some(file) =
            self.output_file.as_ref().filter(|file| !self.output_file_append && file.is_file())
        {
            std::fs::write(file, "").with_context(|| format!("cannot write to {}", file.display()))?;
        }
        Ok(Overrides::default()
            .with("output", self.output.as_ref())
            .with("output_indent", self.output_indent)
            .with_path("output_file", self.output_file.as_ref())
            .with("color", (self.force_color || self.no_color).then_some(self.force_color))
            .with("state_output", self.state_output.as_ref())
            .with("state_verbose", self.state_verbose)
            .with("state_output_diff", self.state_output_diff.then_some(true)))
    }
}

#[derive(clap::Args)]
pub struct ArgumentFlags {
    /// Named arguments that stay text, whatever they look like
    #[arg(long, value_name = "NAME,...", env = "SALT_NO_PARSE", value_delimiter = ',')]
    no_parse: Vec<String>,
}

impl ArgumentFlags {
    pub fn typed(&self, words: &[impl AsRef<str>]) -> Args {
        brine_sls::arguments::parse(words, &self.no_parse)
    }
}
