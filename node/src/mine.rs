//! The mine: who reads which results, and keeping it within its limits.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use brine_modules::fleet::{Fleet, MineChange, MineQuery, Mined, PeerJob};
use brine_proto::wire::command::Action;
use brine_proto::wire::{MineUpdate, RunRequest, Targeting};
use brine_proto::{Args, Map, Value};
use brine_sls::matcher::{Subject, Target};
use brine_sls::python::{self, Regex};
use brine_store::{Read, ReadMine, View};
use tokio::runtime::Handle;
use tonic::Status;

use crate::node::Node;
use crate::{jobs, pillar, runners};

/// For all of one agent's names and results together.
const MINE_BYTES_MAX: usize = 2 << 20;
/// For one agent's mine, and for one read.
const FUNCTIONS_MAX: usize = 1024;

/// The results that a query names. With no `reader` it is a master's, and gets none that has an `allow_tgt`.
pub async fn read(node: &Arc<Node>, reader: Option<&str>, query: &MineQuery) -> Result<Map, Status> {
    node.barrier().await?;
    let mut names = query.names();
    if names.len() > FUNCTIONS_MAX {
        return Err(Status::out_of_range(format!(
            "ask the mine for at most {FUNCTIONS_MAX} functions at once"
        )));
    }
    names.retain(|name| is_name(name) && reader.is_none_or(|id| may_ask_for(node, id, name)));
    if reader.is_some() {
        refuse_guesses(node, &query.target_type, &query.target)?;
    }
    let owners = Audience::of(node, &query.target_type, &query.target).await?;
    let stored = node.read(move |view| names.into_iter().map(|name| owners.results(&view, name)).collect());
    let (stored, mut found): (Vec<_>, _) = (stored.await?, Vec::new());
    // Many agents have the same `allow_tgt`.
    let mut verdicts = std::collections::HashMap::new();
    for (name, entries) in stored {
        let mut results = Map::new();
        for (id, Mined { result, readers }) in entries {
            if let Some(readers) = &readers
                && !verdicts.contains_key(readers)
            {
                verdicts.insert(readers.clone(), is_among(node, reader, readers).await);
            }
            results.extend(readers.is_none_or(|readers| verdicts[&readers]).then(|| (id.into(), result)));
        }
        found.push((name, results));
    }
    Ok(query.answer(found))
}

fn is_name(name: &str) -> bool {
    !name.contains('\0')
}

fn may_ask_for(node: &Node, id: &str, function: &str) -> bool {
    let Some(rules) = node.settings.get("mine_get").and_then(Value::as_map) else { return true };
    let starts = |pattern: &Value, text| {
        Regex::new(&python::str(pattern)).is_ok_and(|regex| matches!(regex.matches(text), Ok(Some(_))))
    };
    let mut allowed = rules.iter().filter(|(ids, _)| starts(ids, id)).filter_map(|(_, rule)| rule.as_list());
    allowed.any(|patterns| patterns.iter().any(|pattern| starts(pattern, function)))
}

fn parse_target(node: &Node, kind: &str, expression: &Value) -> Result<Target, Status> {
    Target::parse(kind, expression, ":", &node.options.nodegroups)
        .map_err(|error| Status::invalid_argument(error.to_string()))
}

/// With patterns, an agent could find out another's pillar a letter at a time.
fn refuse_guesses(node: &Node, kind: &str, expression: &Value) -> Result<(), Status> {
    if parse_target(node, kind, expression)?.has_pillar_pattern() {
        let message = "an agent can target pillar only by exact values, not by globs or regular expressions";
        return Err(Status::invalid_argument(message));
    }
    Ok(())
}

/// An `allow_tgt` that cannot be judged admits nobody.
async fn is_among(node: &Arc<Node>, reader: Option<&str>, (expression, kind): &(Value, String)) -> bool {
    let Some(id) = reader else { return false };
    let judged = async {
        let (target, grains) = (parse_target(node, kind, expression)?, grains_of(&node.view(), id)?);
        let pillar =
            if target.uses_pillar() { pillar::current(node, id, grains.clone()).await? } else { Map::new() };
        let subject = Subject { id, grains: &grains, pillar: &pillar };
        Ok::<_, Status>(!pillar.contains_key("_errors") && target.matches(&subject))
    };
    let warn =
        |status: &Status| tracing::warn!("an `allow_tgt` in the mine admits nobody: {}", status.message());
    judged.await.inspect_err(warn).unwrap_or(false)
}

pub fn grains_of(view: &View, id: &str) -> io::Result<Map> {
    Map::decode(&view.facts(id)?.unwrap_or_default().grains).map_err(io::Error::other)
}

/// The agents of this site that a target names.
pub async fn own_agents(node: &Arc<Node>, kind: &str, expression: &Value) -> Result<Vec<String>, Status> {
    let targeting =
        Targeting { sites: vec![node.sites.name().to_owned()], ..Targeting::new(kind, expression) };
    Ok(jobs::find(node, &targeting).await?.found.into_iter().map(|found| found.name).collect())
}

/// Whose results are wanted.
enum Audience {
    /// Only the agents that have results are tried, which are often few.
    Matching(Target),
    Listed(BTreeSet<String>),
}

impl Audience {
    async fn of(node: &Arc<Node>, kind: &str, expression: &Value) -> Result<Self, Status> {
        Ok(match parse_target(node, kind, expression)? {
            target if !target.uses_pillar() => Self::Matching(target),
            _ => Self::Listed(own_agents(node, kind, expression).await?.into_iter().collect()),
        })
    }

    fn holds(&self, view: &View, id: &str) -> io::Result<bool> {
        Ok(match self {
            Self::Listed(ids) => ids.contains(id),
            Self::Matching(target) => {
                let grains = if target.uses_grains() { grains_of(view, id)? } else { Map::new() };
                target.matches(&Subject { id, grains: &grains, pillar: &Map::new() })
            }
        })
    }

    fn results(&self, view: &View, function: String) -> io::Result<(String, Vec<(String, Mined)>)> {
        let mut results = Vec::new();
        for (id, result) in view.mined(&function)? {
            if self.holds(view, &id)? {
                results.push((id, Value::decode(&result).map_err(io::Error::other)?.into()));
            }
        }
        Ok((function, results))
    }
}

/// Changes the mine of an agent whose key has been checked.
pub async fn change(node: &Node, id: &str, change: MineChange) -> Result<(), Status> {
    let MineChange { clear, forget, entries } = change;
    let entries = entries.iter().map(|(name, entry)| (python::str(name), entry.encode().into())).collect();
    let update = MineUpdate { agents: vec![id.to_owned()], clear, forget, entries };
    if !update.entries.keys().chain(&update.forget).all(|name| is_name(name)) {
        return Err(Status::invalid_argument("the name of a mine function cannot hold a NUL"));
    }
    node.barrier().await?;
    let before = node.view().mine_of(id)?;
    let mut after = if clear { BTreeMap::new() } else { before.clone() };
    after.retain(|name, _| !update.forget.contains(name));
    after.extend(update.entries.clone());
    let bytes: usize = after.iter().map(|(name, result)| name.len() + result.len()).sum();
    if bytes > MINE_BYTES_MAX || after.len() > FUNCTIONS_MAX {
        return Err(Status::out_of_range(format!(
            "the mine of {id} would hold {bytes} bytes from {} functions, and the most is {MINE_BYTES_MAX} from \
             {FUNCTIONS_MAX}; keep smaller results, or drop some with `mine.delete`",
            after.len()
        )));
    }
    // Most updates find everything as it was, and stay out of the log.
    if after != before {
        node.check_disk()?;
        node.act(Action::UpdateMine(update)).await?;
    }
    Ok(())
}

/// The fleet as code on a master reaches it. Its methods block, so they must be called off the runtime.
pub struct OnMaster {
    node: Arc<Node>,
    runtime: Handle,
    /// The agent whose pillar is being compiled.
    reader: Option<String>,
    user: String,
}

impl OnMaster {
    pub fn fleet(node: Arc<Node>, reader: Option<&str>, user: String) -> Arc<dyn Fleet> {
        Arc::new(Self { node, runtime: Handle::current(), reader: reader.map(str::to_owned), user })
    }

    fn wait_for<T>(&self, work: impl Future<Output = Result<T, Status>>) -> io::Result<T> {
        let done = self.runtime.block_on(pillar::ASKED_BY_PILLAR.scope(self.reader.is_some(), work));
        done.map_err(|status| io::Error::other(status.message().to_owned()))
    }
}

impl Fleet for OnMaster {
    fn read_mine(&self, query: &MineQuery) -> io::Result<Map> {
        self.wait_for(read(&self.node, self.reader.as_deref(), query))
    }

    fn change_mine(&self, _: MineChange) -> io::Result<()> {
        Err(io::Error::other("only an agent can change its mine"))
    }

    fn publish(&self, _: &PeerJob) -> io::Result<Map> {
        Err(io::Error::other("on a master, call the runner `salt.execute` instead"))
    }

    fn run(&self, function: &str, args: Args) -> io::Result<Value> {
        let request =
            RunRequest { function: function.to_owned(), args: args.encode(), ..RunRequest::default() };
        let reply = self.wait_for(runners::run(self.node.clone(), self.user.clone(), request))?;
        Value::decode(&reply.value).map_err(io::Error::other)
    }

    fn is_master(&self) -> bool {
        true
    }
}
