//! The fixed list of what a minion that has signed in may ask for.

use brine_proto::{AgentId, Args, Jid, Map, Return, Value};

use super::Fields;
use crate::Refused;

/// A probe's id looks like a job's, in a year before any job.
const PROBE_MARK: char = '0';
const EVENTS_MAX: usize = 4096;
/// It is copied into every event of a list.
const PRETAG_BYTES_MAX: usize = 1024;
/// Each is read as YAML.
const WORDS_MAX: usize = 256;
pub const PROBE_MAX: u64 = i64::MAX as u64;

#[derive(Debug)]
pub enum Command {
    Pillar(Pillar),
    Return(Returned),
    /// Each with its tag.
    Events(Vec<(String, Map)>),
    Files(FileQuery),
    Settings,
    /// Top data from outside the top file, or an empty list of resources. Neither has a counterpart.
    Nothing,
    ReadMine {
        target: Target,
        functions: Value,
    },
    ChangeMine {
        clear: bool,
        forget: Vec<String>,
        entries: Map,
    },
    PeerPublish {
        target: Target,
        call: Call,
        timeout: f64,
    },
    PeerReturns(Jid),
    PeerRun(Call),
}

#[derive(Debug)]
pub struct Pillar {
    pub grains: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub overrides: Map,
    pub external: Map,
}

#[derive(Debug)]
pub struct Returned {
    pub origin: Origin,
    pub function: String,
    pub args: Args,
    /// The entry of the minion's schedule that started the job, if one did.
    pub schedule: String,
    pub result: Return,
}

/// Who started a job.
#[derive(Debug)]
pub enum Origin {
    Job(Jid),
    /// A master's own question, which is in no job cache.
    Probe(u64),
    /// `salt-call`, or the minion's scheduler.
    Minion,
}

#[derive(Debug)]
pub enum FileQuery {
    Envs,
    List { env: String, prefix: String, listing: Listing },
    About { env: String, path: String, aspect: Aspect },
}

#[derive(Clone, Copy, Debug)]
pub enum Listing {
    Files,
    Folders,
    EmptyFolders,
    Links,
}

#[derive(Clone, Copy, Debug)]
pub enum Aspect {
    Hash,
    Place,
    HashAndStat,
    Chunk { offset: u64 },
}

#[derive(Debug)]
pub struct Target {
    pub expression: Value,
    pub kind: String,
}

/// Its arguments are words that the master has yet to read as YAML.
#[derive(Debug)]
pub struct Call {
    pub function: String,
    pub words: Vec<Value>,
}

pub fn probe_jid(probe: u64) -> String {
    format!("{PROBE_MARK}{probe:019}")
}

impl Command {
    /// `load` is without its id, nonce, time and token.
    pub fn of(id: &AgentId, mut load: Fields) -> Result<Self, Refused> {
        let (name, load) = (load.text("cmd")?, &mut load);
        let change_mine = |clear, forget, entries| Self::ChangeMine { clear, forget, entries };
        Ok(match name.as_str() {
            "_pillar" => Self::Pillar(pillar(load)?),
            "_return" => Self::Return(returned(load)?),
            "_minion_event" => Self::Events(events(id, load)?),
            "_master_opts" => Self::Settings,
            "_master_tops" => Self::Nothing,
            "_register_resources" if !load.take("resources").is_truthy() => Self::Nothing,
            "_mine_get" => Self::ReadMine { target: target(load), functions: load.take("fun") },
            "_mine" => change_mine(load.take("clear").is_truthy(), Vec::new(), load.map("data")),
            "_mine_delete" => change_mine(false, vec![load.text("fun")?], Map::new()),
            "_mine_flush" => change_mine(true, Vec::new(), Map::new()),
            "minion_pub" => Self::PeerPublish {
                target: target(load),
                call: call(load)?,
                timeout: load.take("tmo").as_f64().unwrap_or(5.0),
            },
            "pub_ret" => Self::PeerReturns(jid(&load.text("jid")?)?),
            "minion_runner" => Self::PeerRun(call(load)?),
            other => Self::Files(file_query(other, load)?),
        })
    }

    /// Whether a second copy of the request would do anything.
    pub fn has_effects(&self) -> bool {
        !matches!(
            self,
            Self::Files(_) | Self::Settings | Self::Nothing | Self::ReadMine { .. } | Self::PeerReturns(_)
        )
    }
}

fn jid(text: &str) -> Result<Jid, Refused> {
    text.parse().map_err(|_| Refused("the job id is not one"))
}

fn pillar(load: &mut Fields) -> Result<Pillar, Refused> {
    let external = load.map("ext");
    if external.contains_key("git") {
        return Err(Refused("a minion may not name a git repository for the master to read"));
    }
    Ok(Pillar {
        grains: load.map("grains"),
        saltenv: load.optional_text("saltenv"),
        pillarenv: load.optional_text("pillarenv"),
        overrides: load.map("pillar_override"),
        external,
    })
}

fn returned(load: &mut Fields) -> Result<Returned, Refused> {
    if load.0.contains_key("resource_id") {
        return Err(Refused("a minion returns only for itself"));
    }
    let origin = match load.text("jid")?.as_str() {
        "req" => Origin::Minion,
        text => match text.strip_prefix(PROBE_MARK).and_then(|digits| digits.parse().ok()) {
            Some(probe) => Origin::Probe(probe),
            None => Origin::Job(jid(text)?),
        },
    };
    Ok(Returned {
        origin,
        function: load.optional_text("fun").unwrap_or_default(),
        args: Args::from_list(load.list("fun_args")),
        schedule: load.optional_text("schedule").unwrap_or_default(),
        result: result(load),
    })
}

/// A return, as a minion sends it and as Salt's job cache keeps it.
pub fn result(load: &mut Fields) -> Return {
    let retcode = load.take("retcode").as_i64().map_or(0, |code| code.try_into().unwrap_or(1));
    Return {
        value: load.take("return"),
        retcode,
        success: load.take("success").as_bool().unwrap_or(retcode == 0),
        outputter: load.optional_text("out"),
    }
}

/// A lone event reaches the bus as the whole request, and those of a list as their data.
fn events(id: &AgentId, load: &mut Fields) -> Result<Vec<(String, Map)>, Refused> {
    if !load.0.contains_key("events") {
        let mut whole = std::mem::take(&mut load.0);
        let tag = whole.get("tag").and_then(Value::as_str).ok_or(Refused("the event has no tag"))?.to_owned();
        whole.insert("id", id.as_str());
        whole.insert("cmd", "_minion_event");
        return Ok(vec![(tag, whole)]);
    }
    let (pretag, mut events) = (load.optional_text("pretag"), Vec::new());
    let listed = load.list("events");
    if listed.len() > EVENTS_MAX || pretag.as_ref().is_some_and(|pretag| pretag.len() > PRETAG_BYTES_MAX) {
        return Err(Refused("it has too many events, or too long a `pretag`"));
    }
    for event in listed {
        let mut event = Fields::of(event)?;
        let (tag, data) = (event.text("tag")?, event.map("data"));
        let prefixed = pretag.as_ref().map(|pretag| (format!("{pretag}/{tag}"), data.clone()));
        events.extend([(tag, data)].into_iter().chain(prefixed));
    }
    Ok(events)
}

fn target(load: &mut Fields) -> Target {
    Target { expression: load.take("tgt"), kind: load.optional_text("tgt_type").unwrap_or("glob".into()) }
}

fn call(load: &mut Fields) -> Result<Call, Refused> {
    let words = Some(load.list("arg")).filter(|words| words.len() <= WORDS_MAX);
    Ok(Call { function: load.text("fun")?, words: words.ok_or(Refused("the call has too many arguments"))? })
}

fn file_query(name: &str, load: &mut Fields) -> Result<FileQuery, Refused> {
    let list = |load: &mut Fields, listing| {
        let prefix = load.optional_text("prefix").unwrap_or_default().trim_matches('/').to_owned();
        Ok(FileQuery::List { env: load.text("saltenv")?, prefix, listing })
    };
    match name {
        "_file_envs" => Ok(FileQuery::Envs),
        "_file_list" => list(load, Listing::Files),
        "_dir_list" => list(load, Listing::Folders),
        "_file_list_emptydirs" => list(load, Listing::EmptyFolders),
        "_symlink_list" => list(load, Listing::Links),
        "_file_hash" => about(load, Aspect::Hash),
        "_file_find" => about(load, Aspect::Place),
        "_file_hash_and_stat" => about(load, Aspect::HashAndStat),
        "_serve_file" => {
            let offset = load.take("loc").as_i64().and_then(|offset| offset.try_into().ok());
            about(load, Aspect::Chunk { offset: offset.ok_or(Refused("the place in the file is not one"))? })
        }
        _ => Err(Refused("the command is not one that Brine serves")),
    }
}

/// A path may name its environment after a `?`, unless a `|` in front says that it is literal.
fn about(load: &mut Fields, aspect: Aspect) -> Result<FileQuery, Refused> {
    let (mut env, given) = (load.text("saltenv")?, load.text("path")?);
    let path = match (given.strip_prefix('|'), given.split_once('?')) {
        (Some(literal), _) => literal,
        (None, Some((path, query))) => {
            env = query.split('&').find_map(|pair| pair.strip_prefix("saltenv=")).map_or(env, str::to_owned);
            path
        }
        (None, None) => &given,
    };
    Ok(FileQuery::About { env, path: path.to_owned(), aspect })
}
