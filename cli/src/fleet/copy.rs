//! `salt-cp`: copy files from this machine to agents.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use brine_proto::wire::{JOB_BYTES_MAX, Targeting};
use brine_proto::{Args, Map, Value};
use brine_sls::data::text_or_bytes;
use futures_util::TryStreamExt;
use walkdir::WalkDir;

use super::job::{Call, NO_MATCH, Outcome, Publisher};
use super::target::{self, TargetFlags};
use super::{SessionFlags, block_on, words};
use crate::exit::{Exit, Stop};
use crate::flags::{self, Foreign, Invocation, needless};
use crate::output::{Outputter, complain, say};
use crate::settings::path_value;

/// How much of a file one job carries under `--chunked`.
const CHUNK_BYTES: u64 = 1 << 20;

/// Copy files from this machine to the agents that match a target.
#[derive(clap::Parser)]
#[command(mut_arg("compound", |compound| compound.short(None)))]
struct Flags {
    /// The agents to copy to, such as 'web*'
    target: String,
    /// The files to copy
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<PathBuf>,
    /// The file or folder on the agents
    #[arg(value_name = "DEST")]
    destination: String,
    /// Send in pieces, which allows any size, folders, and keeps modes
    #[arg(short = 'C', long)]
    chunked: bool,
    /// How long to wait for agents to start
    #[arg(short, long, value_name = "SECONDS", value_parser = words::parse_span)]
    timeout: Option<Duration>,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    session: SessionFlags,
}

const FOREIGN: &[Foreign] =
    &[flags::HARD_CRASH, needless("--no-compression -n", "files are sent as they are")];

/// For each agent, `true` or a complaint for each path, or else one complaint for all.
type Results = BTreeMap<String, Value>;

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let flags: Flags = invocation.parse(&[FOREIGN, &flags::OTHER_TARGETS].concat())?;
    let resolve = |source: &PathBuf| {
        source.canonicalize().map_err(|error| {
            Stop::new(Exit::NO_SOURCE, format!("error: cannot read {}: {error}", source.display()))
        })
    };
    let sources: Vec<_> = flags.sources.iter().map(resolve).collect::<Result<_, _>>()?;
    let session = flags.session.open(invocation)?;
    let (mut publisher, targeting) =
        (Publisher::new(&session, flags.timeout)?, flags.targets.targeting(&flags.target));
    publisher.sites.clone_from(&targeting.sites);
    block_on(async {
        let results = if flags.chunked {
            in_chunks(&publisher, &targeting, &plan(&sources, &flags.destination)?).await?
        } else {
            at_once(&publisher, &targeting, &sources, &flags.destination).await?
        };
        if results.is_empty() {
            say(NO_MATCH)?;
        }
        let is_copied = |result: &Value| result.as_map().is_some_and(|paths| paths.values().all(is_true));
        let failures = results.values().filter(|result| !is_copied(result)).count();
        session.printer.print(&Map::from_iter(results).into(), Outputter::Nested, false)?;
        if failures > 0 {
            complain(&format!("ERROR: The copy failed on {}", words::counted(failures as u64, "minion")));
        }
        Ok(Exit::OK)
    })
}

fn is_true(result: &Value) -> bool {
    *result == Value::Bool(true)
}

fn call(function: &str, args: impl IntoIterator<Item = Value>) -> Call {
    Call {
        function: function.to_owned(),
        args: Args { positional: args.into_iter().collect(), named: Map::new() },
    }
}

async fn at_once(
    publisher: &Publisher,
    targeting: &Targeting,
    sources: &[PathBuf],
    destination: &str,
) -> Result<Results> {
    let mut files = Map::new();
    for source in sources {
        let (about, shown) = (source.metadata()?, source.display());
        ensure!(about.is_file(), "{shown} is not a file\nhint: --chunked copies folders");
        ensure!(
            about.len() <= JOB_BYTES_MAX as u64,
            "{shown} is too large for one job\nhint: --chunked copies any size"
        );
        let bytes = fs::read(source).with_context(|| format!("cannot read {shown}"))?;
        files.insert(path_value(source), text_or_bytes(bytes));
    }
    match publisher.publish(&call("cp.recv", [files.into(), destination.into()]), targeting, 0).await? {
        Some(job) => publisher.follow(job).map_ok(Outcome::into_entry).try_collect().await,
        None => Ok(Results::new()),
    }
}

/// A file or an empty folder, and where it goes.
struct Item {
    source: PathBuf,
    destination: Value,
}

fn plan(sources: &[PathBuf], destination: &str) -> Result<Vec<Item>> {
    let is_into_folder =
        sources.len() > 1 || destination.ends_with('/') || sources.iter().any(|source| source.is_dir());
    let mut items = Vec::new();
    for source in sources {
        for entry in WalkDir::new(source).follow_links(true).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_dir() && path.read_dir()?.next().is_some() {
                continue;
            } else if !path.is_dir() && !path.is_file() {
                bail!("{} is neither a file nor a folder", path.display());
            }
            let inside = path.strip_prefix(source.parent().unwrap_or(source))?;
            let destination = if is_into_folder {
                path_value(&Path::new(destination).join(inside))
            } else {
                destination.into()
            };
            items.push(Item { source: path, destination });
        }
    }
    Ok(items)
}

async fn in_chunks(publisher: &Publisher, targeting: &Targeting, items: &[Item]) -> Result<Results> {
    let mut agents = publisher.resolve(targeting).await?.agents;
    if !agents.is_empty() {
        agents.extend(target::unmatched(targeting, &agents));
    }
    let mut transfer = Transfer { publisher, results: Results::new(), agents };
    for item in items {
        transfer.send(item).await.with_context(|| format!("cannot copy {}", item.source.display()))?;
    }
    Ok(transfer.results)
}

struct Transfer<'a> {
    publisher: &'a Publisher,
    /// Those that have answered so far. One that falls silent is not waited for again.
    agents: Vec<String>,
    results: Results,
}

impl Transfer<'_> {
    async fn send(&mut self, item: &Item) -> Result<()> {
        let mut receivers = self.agents.clone();
        if item.source.is_dir() {
            return self.send_chunk(item, vec![Value::Null], &mut receivers).await;
        }
        let file = File::open(&item.source)?;
        let mode = file.metadata()?.permissions().mode() & 0o7777;
        let mut appends = false;
        while !receivers.is_empty() {
            let mut chunk = Vec::new();
            (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            if chunk.is_empty() && appends {
                break;
            }
            let is_compressed = false;
            let args =
                vec![BASE64_STANDARD.encode(chunk).into(), appends.into(), is_compressed.into(), mode.into()];
            self.send_chunk(item, args, &mut receivers).await?;
            appends = true;
        }
        Ok(())
    }

    /// Drops from `receivers` those that do not take it: with a piece missing, the rest would only do harm.
    async fn send_chunk(&mut self, item: &Item, args: Vec<Value>, receivers: &mut Vec<String>) -> Result<()> {
        let call = call("cp.recv_chunked", [item.destination.clone()].into_iter().chain(args));
        for outcome in self.publisher.run_on(&call, std::mem::take(receivers)).await? {
            if outcome.result.is_err() {
                self.agents.retain(|agent| *agent != outcome.agent);
            }
            let (agent, result) = outcome.into_entry();
            receivers.extend(is_true(&result).then(|| agent.clone()));
            if let Value::Map(paths) = self.results.entry(agent).or_insert_with(|| Map::new().into()) {
                paths.insert(item.destination.clone(), result);
            }
        }
        Ok(())
    }
}
