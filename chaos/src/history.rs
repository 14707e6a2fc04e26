//! What happened in a run: `history.jsonl`, a record a line, written as things end.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::faults::Kind;

const FILE: &str = "history.jsonl";
const TEXT_CHARS_MAX: usize = 300;

/// Since the start of the run, on one monotonic clock that no fault touches.
pub type Micros = u64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Operation(Operation),
    Fault(Fault),
    Leader(Leader),
    Exit(Exit),
    Ledger(Ledger),
    Automated(Automated),
    Replicas(Replicas),
    Recovery(Recovery),
    /// Why the tool itself could not go on.
    Trouble(String),
}

/// One command, as its user saw it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub client: String,
    /// The machine that the command ran on, and its site.
    pub via: String,
    pub site: String,
    pub began: Micros,
    pub ended: Micros,
    pub action: Action,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// With a `jid`, the job was acknowledged.
    Job {
        token: String,
        padding: usize,
        targets: Vec<String>,
        jid: Option<String>,
        fates: Fates,
    },
    /// Without `fates` and without an error, the cluster said that it has no such job.
    Lookup {
        token: String,
        fates: Option<Fates>,
    },
    ListKeys {
        states: BTreeMap<String, KeyState>,
    },
    ChangeKey {
        id: String,
        to: KeyState,
        result: Change,
    },
    /// The holder of the key ran a job or fetched its pillar.
    UseKey {
        id: String,
        worked: bool,
    },
    /// With an error, the edit may be committed at any later time.
    Edit {
        tree: Tree,
        version: u64,
    },
    Read {
        tree: Tree,
        agent: String,
        site: String,
        version: Option<u64>,
        secrets: Vec<String>,
    },
    /// Without an error, the event or the orchestration was acknowledged.
    Trigger {
        kind: Trigger,
        token: String,
    },
    /// The user's own states.
    Apply {
        agent: String,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Reaction,
    Orchestration,
}

/// What a site's automation has left in its job cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Automated {
    pub site: String,
    /// How many jobs echo each token.
    pub jobs: BTreeMap<String, usize>,
    /// When each scheduled run was due.
    pub due: Vec<String>,
}

pub type Fates = BTreeMap<String, Fate>;

/// What Brine said of a job on one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// The effect's line, and how much padding followed it.
    Returned {
        line: String,
        padding: usize,
    },
    /// It returned something else, such as that it could not start a process.
    Failed(String),
    Queued,
    Running,
    Expired,
    Interrupted,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyState {
    Absent,
    Pending,
    Accepted,
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Done {
        from: KeyState,
    },
    /// It was sent, and no answer came.
    Unsure {
        from: KeyState,
    },
    /// The key was absent, or as wanted already.
    NoMatch,
    NotDone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tree {
    Pillar,
    Files,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub kind: Kind,
    pub hosts: Vec<String>,
    pub began: Micros,
    pub ended: Micros,
    pub note: String,
    /// What the cluster failed to do in time.
    pub stuck: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leader {
    pub site: String,
    pub at: Micros,
    pub name: Option<String>,
    pub term: u64,
}

/// A daemon ended unasked, or panicked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub host: String,
    pub at: Micros,
    pub how: String,
    pub last_words: String,
}

/// What really ran on an agent, from a file that Brine knows nothing of. A token is listed once for each time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub agent: String,
    pub started: Vec<String>,
    pub finished: Vec<String>,
}

/// Each master's hash of its state, at one position in the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replicas {
    pub site: String,
    pub at: Micros,
    pub hashes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovery {
    /// When the last fault had ended.
    pub began: Micros,
    /// When all masters voted and all agents answered, or the wait was given up.
    pub ended: Micros,
    pub stuck: Option<String>,
}

impl Fate {
    pub fn is_return(&self) -> bool {
        matches!(self, Self::Returned { .. } | Self::Failed(_))
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Unknown)
    }
}

/// Text from a program, cut to a short line that any report can hold.
pub fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").chars().take(TEXT_CHARS_MAX).collect()
}

pub fn seconds(micros: Micros) -> f64 {
    Duration::from_micros(micros).as_secs_f64()
}

pub struct Recorder {
    file: Mutex<File>,
    start: Instant,
}

impl Recorder {
    pub fn create(folder: &Path) -> Result<Self> {
        Ok(Self { file: Mutex::new(File::create(folder.join(FILE))?), start: Instant::now() })
    }

    pub fn now(&self) -> Micros {
        self.start.elapsed().as_micros() as Micros
    }

    pub fn add(&self, record: Record) -> Result<()> {
        let line = serde_json::to_string(&record)? + "\n";
        self.file.lock().write_all(line.as_bytes()).context("cannot write the history")
    }
}

#[derive(Default)]
pub struct History {
    /// In the order in which they began. An operation's place here is its number in reports.
    pub operations: Vec<Operation>,
    pub faults: Vec<Fault>,
    pub leaders: Vec<Leader>,
    pub exits: Vec<Exit>,
    pub ledgers: Vec<Ledger>,
    pub automated: Vec<Automated>,
    pub replicas: Vec<Replicas>,
    /// The last record of a run that went to its end.
    pub recovery: Option<Recovery>,
    pub troubles: Vec<String>,
}

impl History {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let text =
            std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut history = Self::default();
        for record in serde_json::Deserializer::from_str(&text).into_iter() {
            match record {
                // A run that was killed may have left half a line.
                Err(error) if error.is_eof() => break,
                record => history.add(record.with_context(|| path.display().to_string())?),
            }
        }
        history.operations.sort_by_key(|operation| operation.began);
        history.faults.sort_by_key(|fault| fault.began);
        Ok(history)
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::Operation(operation) => self.operations.push(operation),
            Record::Fault(fault) => self.faults.push(fault),
            Record::Leader(leader) => self.leaders.push(leader),
            Record::Exit(exit) => self.exits.push(exit),
            Record::Ledger(ledger) => self.ledgers.push(ledger),
            Record::Automated(tally) => self.automated.push(tally),
            Record::Replicas(replicas) => self.replicas.push(replicas),
            Record::Recovery(recovery) => self.recovery = Some(recovery),
            Record::Trouble(trouble) => self.troubles.push(trouble),
        }
    }

    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Operation)> {
        self.operations.iter().enumerate()
    }

    /// When the last thing in it ended.
    pub fn end(&self) -> Micros {
        let operations = self.operations.iter().map(|operation| operation.ended);
        let faults = self.faults.iter().map(|fault| fault.ended);
        operations.chain(faults).chain(self.recovery.iter().map(|recovery| recovery.ended)).max().unwrap_or(0)
    }
}
