//! The schedule and the beacons of the agent that runs on this machine, as functions reach them.
//!
//! A function sends one [`Request`] over a socket and gets a [`Listing`]. With no agent running, it works on
//! the file in which the agent saves them.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use brine_proto::disk::{read_if_present, write_durably};
use brine_proto::{Map, Settings, Value, map};
use brine_sls::yaml::{self, DumpStyle};
use serde::Deserialize;

use crate::{Context, Result};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
pub const SOCKET: &str = "duties.sock";

/// A way to the socket in an open `data_dir`, whose own path may be too long for a socket's.
pub fn socket_in(data_dir: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", data_dir.as_raw_fd()).into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Schedule,
    Beacons,
}

impl Duty {
    /// Its name in the settings and in pillar.
    pub fn key(self) -> &'static str {
        match self {
            Self::Schedule => "schedule",
            Self::Beacons => "beacons",
        }
    }

    /// Its entries in the settings or a pillar.
    pub fn entries_in(self, source: &Map) -> Map {
        source.get(self.key()).and_then(Value::as_map).cloned().unwrap_or_default()
    }

    /// Where Salt saves it, among the files that the settings include.
    pub fn file(self, settings: &Settings) -> PathBuf {
        let path = |name| Path::new(settings.get(name).and_then(Value::as_str).unwrap_or_default());
        let folder = path("config_dir").join(path("default_include").parent().unwrap_or(Path::new("")));
        folder.join(if self == Self::Schedule { "_schedule.conf" } else { "beacons.conf" })
    }

    pub fn as_yaml(self, entries: Map) -> String {
        yaml::dump(&map! { self.key() => entries }.into(), &DumpStyle::default())
    }

    pub fn save(self, settings: &Settings, entries: &Map) -> Result<()> {
        let file = self.file(settings);
        let written = std::fs::create_dir_all(crate::disk::parent(&file))
            .and_then(|()| write_durably(&file, self.as_yaml(entries.clone()).as_bytes()));
        written.with_context(|| format!("cannot save to {}", file.display()))
    }

    pub(crate) fn read_file(self, file: &Path) -> Result<Option<Map>> {
        let read = || {
            let Some(bytes) = read_if_present(file)? else { return Ok(None) };
            let saved = yaml::load(&String::from_utf8(bytes)?, &file.to_string_lossy())?;
            anyhow::Ok(Some(self.entries_in(&saved.into_map().unwrap_or_default())))
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub(crate) fn list(self, context: &Context) -> Result<Listing> {
        self.ask(context, Request::default())
    }

    /// Sets entries of the machine's own, and removes those that are given as nothing.
    pub(crate) fn change(self, context: &Context, changes: Map, save: bool) -> Result<()> {
        self.ask(context, Request { changes, save, ..Request::default() }).map(drop)
    }

    pub(crate) fn ask(self, context: &Context, request: Request) -> Result<Listing> {
        let data_dir = context.text_setting("data_dir").unwrap_or_default();
        match File::open(data_dir).and_then(|folder| UnixStream::connect(socket_in(&folder))) {
            Ok(agent) => self.ask_agent(agent, request),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                self.ask_file(context, request)
            }
            Err(error) => Err(error).with_context(|| format!("cannot reach the agent through {data_dir}")),
        }
    }

    fn ask_agent(self, mut agent: UnixStream, Request { changes, save, run }: Request) -> Result<Listing> {
        let request = map! { "changes" => changes, "save" => save, "run" => run };
        let mut exchange = || {
            agent.set_read_timeout(Some(REPLY_TIMEOUT))?;
            agent.write_all(&map! { self.key() => request.clone() }.encode())?;
            agent.shutdown(std::net::Shutdown::Write)?;
            let mut reply = Vec::new();
            agent.read_to_end(&mut reply)?;
            Value::decode(&reply).map_err(io::Error::other)
        };
        match exchange().context("the agent does not answer")? {
            Value::Str(problem) => Err(anyhow!(problem)),
            listing => Ok(listing.parse()?),
        }
    }

    fn ask_file(self, context: &Context, request: Request) -> Result<Listing> {
        anyhow::ensure!(request.run.is_none(), "the agent is not running; start `salt-minion`");
        let settings = context.settings();
        let mut own = self.read_file(&self.file(settings))?.unwrap_or_else(|| self.entries_in(&settings.0));
        if request.save || !request.changes.is_empty() {
            request.apply_to(&mut own);
            self.save(settings, &own)?;
        }
        Ok(Listing { own, pillar: self.entries_in(&*context.pillar()?), progress: Map::new() })
    }
}

#[derive(Default, Deserialize)]
pub struct Request {
    pub changes: Map,
    pub save: bool,
    /// A scheduled job to start now.
    pub run: Option<String>,
}

impl Request {
    pub fn decode(bytes: &[u8]) -> Result<(Duty, Self)> {
        let message = Map::decode(bytes)?;
        let mut duties = [Duty::Schedule, Duty::Beacons].into_iter();
        let (duty, request) =
            duties.find_map(|duty| Some((duty, message.get(duty.key())?))).context("no request")?;
        Ok((duty, request.parse()?))
    }

    pub fn apply_to(&self, entries: &mut Map) {
        for (name, entry) in &self.changes {
            _ = if entry.is_null() {
                entries.remove(name)
            } else {
                entries.insert(name.clone(), entry.clone())
            };
        }
    }
}

#[derive(Clone, Default, Deserialize)]
pub struct Listing {
    /// From the settings and from functions.
    pub own: Map,
    pub pillar: Map,
    /// For each scheduled job, its `_next_fire_time` and `_last_run` in seconds since 1970.
    pub progress: Map,
}

impl Listing {
    /// The machine's own entries win.
    pub fn merged(&self) -> Map {
        self.pillar.clone().into_iter().chain(self.own.clone()).collect()
    }
}

impl From<Listing> for Value {
    fn from(Listing { own, pillar, progress }: Listing) -> Self {
        map! { "own" => own, "pillar" => pillar, "progress" => progress }.into()
    }
}

/// What most `schedule` and `beacons` functions return.
pub(crate) fn verdict(result: bool, comment: impl Into<Value>) -> Map {
    map! { "comment" => comment.into(), "result" => result }
}
