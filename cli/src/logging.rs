//! Logging to standard error and to a file, with Salt's levels, in Salt's line formats or as JSON.

use std::fmt::{self, Write as _};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use brine_proto::Settings;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::output::{complain, without_controls};
use crate::settings;

/// Starts logging at Salt's level `console`, and to the log file of the settings if they are given.
pub fn start(console: &str, settings: Option<&Settings>) {
    let as_json = settings.is_some_and(|settings| settings::text(settings, "log_format") == "json");
    let file = settings.map(|settings| {
        let own_level = Some(settings::text(settings, "log_level_logfile")).filter(|level| !level.is_empty());
        let log = LogFile { path: settings::path(settings, "log_file"), as_json, failure: Once::new() };
        log.with_filter(filter(own_level.unwrap_or(console)))
    });
    // A process starts logging once, so there is no earlier subscriber to clash with.
    _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(Console { as_json }.with_filter(filter(console))).with(file),
    );
}

/// Libraries report every lost packet as an error, so they are heard only at the most talkative levels.
fn filter(level: &str) -> Targets {
    let (own, libraries) = match level {
        "all" | "garbage" => (LevelFilter::TRACE, LevelFilter::DEBUG),
        "trace" => (LevelFilter::TRACE, LevelFilter::INFO),
        "debug" => (LevelFilter::DEBUG, LevelFilter::OFF),
        "profile" | "info" => (LevelFilter::INFO, LevelFilter::OFF),
        "warning" => (LevelFilter::WARN, LevelFilter::OFF),
        "error" => (LevelFilter::ERROR, LevelFilter::OFF),
        _ => (LevelFilter::OFF, LevelFilter::OFF),
    };
    Targets::new().with_default(libraries).with_target("brine", own)
}

fn level_name(event: &Event) -> &'static str {
    match *event.metadata().level() {
        Level::WARN => "WARNING",
        level => level.as_str(),
    }
}

/// The message, then the other fields as `name=value`.
fn message(event: &Event) -> String {
    let mut text = String::new();
    event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
        _ = if field.name() == "message" {
            write!(text, "{value:?}")
        } else {
            write!(text, " {field}={value:?}")
        };
    });
    text
}

/// One object, with a member for each of the event's fields.
fn json_line(event: &Event) -> String {
    let mut object = serde_json::json!({
        "time": chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
        "level": level_name(event).to_lowercase(),
        "source": event.metadata().target(),
        "pid": std::process::id(),
    });
    event.record(&mut Fields(&mut object));
    object.to_string()
}

struct Fields<'a>(&'a mut serde_json::Value);

impl Visit for Fields<'_> {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0[field.name()] = value.into();
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = value.into();
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

struct Console {
    as_json: bool,
}

impl<S: Subscriber> Layer<S> for Console {
    fn on_event(&self, event: &Event, _: Context<S>) {
        complain(&if self.as_json {
            json_line(event)
        } else {
            format!("[{:8}] {}", level_name(event), message(event))
        });
    }
}

/// Opened for each line, so that it can be rotated at any time and costs nothing while nothing is logged.
struct LogFile {
    path: PathBuf,
    as_json: bool,
    failure: Once,
}

impl<S: Subscriber> Layer<S> for LogFile {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let line = if self.as_json { json_line(event) } else { text_line(event) };
        if let Err(error) = append(&self.path, &(line + "\n")) {
            self.failure.call_once(|| {
                complain(&format!("[WARNING ] cannot log to {}: {error}", self.path.display()))
            });
        }
    }
}

fn text_line(event: &Event) -> String {
    let time = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
    let (source, line) = (event.metadata().target(), event.metadata().line().unwrap_or(0));
    let head = format!("{time} [{source:17}:{line:<4}][{:8}][{}]", level_name(event), std::process::id());
    format!("{head} {}", without_controls(&message(event)))
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    if !path.is_absolute() {
        return Err(io::Error::other("`log_file` takes only a path; for syslog, forward standard error"));
    }
    open(path)?.write_all(line.as_bytes())
}

/// Opens a log for appending, and makes it and its folder if they are missing.
pub fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().create(true).append(true).mode(0o640).open(path);
    open().or_else(|_| path.parent().map(fs::create_dir_all).transpose().and_then(|_| open()))
}
