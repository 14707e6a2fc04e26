//! gitfs and git_pillar: the leader fetches the remotes, and commits what they hold as a layer of the revision.
//!
//! A remote that cannot be fetched keeps what it has in the current revision. No master's cache has a say in that,
//! so a new leader with an old cache, or none, rolls nothing back.

mod envs;
mod program;
mod trees;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use brine_proto::manifest::Manifest;
use brine_proto::wire::{Layers, Precedence, Tree};
use brine_proto::{Settings, Value};
use brine_sls::remotes::{self, Remote};
use brine_store::Read;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{Code, Status};

use super::layers;
use super::revisions::{Author, INHERITED};
use crate::node::{Node, blocking};
use crate::sites;
use trees::Importer;

/// Older masters would drop a revision's layers.
const LEVEL: u32 = 2;
/// For this long after its start, a master has jobs wait for its first fetch.
const FIRST_FETCH_PATIENCE: Duration = Duration::from_secs(30);
/// How soon a master acts on having become the leader, and the shortest interval.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How often a fetch starts again because the revision changed under it.
const TRIES_MAX: usize = 5;

/// The remotes of one tree.
pub struct Git {
    pub remotes: Vec<Remote>,
    pub precedence: Precedence,
    interval: Duration,
    cache: PathBuf,
    /// Held for the whole of a fetch.
    importer: Arc<Mutex<Importer>>,
    has_tried: watch::Sender<bool>,
    opened: Instant,
}

/// How a fetch of one remote went.
pub struct Fetched {
    pub remote: Remote,
    /// Whether what it serves has changed.
    pub outcome: Result<bool, String>,
}

impl Git {
    pub fn read(settings: &Settings, tree: Tree) -> Result<Self> {
        let (remotes, precedence, interval) = match tree {
            Tree::Files => {
                let (remotes, precedence) = file_backends(settings)?;
                (remotes, precedence, "gitfs_update_interval")
            }
            Tree::Pillar => (pillar_remotes(settings)?, Precedence::default(), "git_pillar_update_interval"),
        };
        let mut prefixes = HashSet::new();
        for remote in &remotes {
            program::check(remote)?;
            // Pillar sources may use one checkout for several environments.
            let is_new = prefixes.insert(remote.prefix()) || tree == Tree::Pillar;
            ensure!(is_new, "`gitfs_remotes` has {} twice; give each a `name`", remote.label());
        }
        let own_intervals = remotes.iter().filter_map(|remote| remote.text("update_interval")?.parse().ok());
        let seconds = own_intervals.reduce(f64::min).or(settings.get(interval).and_then(Value::as_f64));
        let cachedir = PathBuf::from(settings.get("cachedir").and_then(Value::as_str).unwrap_or_default());
        Ok(Self {
            interval: seconds
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                .unwrap_or_default(),
            cache: cachedir.join("git").join(tree.to_string()),
            importer: Arc::default(),
            has_tried: watch::Sender::new(remotes.is_empty()),
            opened: Instant::now(),
            remotes,
            precedence,
        })
    }

    /// So that the first job after a start sees the remotes' files.
    pub async fn await_first_fetch(&self) {
        let mut has_tried = self.has_tried.subscribe();
        _ = timeout_at(self.opened + FIRST_FETCH_PATIENCE, has_tried.wait_for(|tried| *tried)).await;
    }

    /// Deletes this master's clones, and says whether there were any. What is served stays.
    pub async fn clear_cache(&self) -> std::io::Result<bool> {
        let (_turn, cache) = (self.importer.lock().await, self.cache.clone());
        blocking(move || {
            cache.exists().then(|| std::fs::remove_dir_all(cache)).transpose().map(|done| done.is_some())
        })
        .await
    }
}

/// The usual name of a fileserver backend.
pub fn backend(name: &str) -> &str {
    if name == "git" { "gitfs" } else { name }
}

fn file_backends(settings: &Settings) -> Result<(Vec<Remote>, Precedence)> {
    let named = settings.get("fileserver_backend").and_then(Value::as_list).unwrap_or_default();
    let mut backends = Vec::from_iter(named.iter().filter_map(Value::as_str).map(backend));
    for other in backends.extract_if(.., |name| !["roots", "gitfs"].contains(name)) {
        tracing::warn!("`{other}` in `fileserver_backend` has no effect; Brine has `roots` and `gitfs`");
    }
    let remotes = remotes::of_files(settings)?;
    Ok(match backends[..] {
        _ if remotes.is_empty() => (remotes, Precedence::default()),
        _ if !backends.contains(&"gitfs") => {
            tracing::warn!("`gitfs_remotes` has no effect until `fileserver_backend` has `gitfs`");
            (Vec::new(), Precedence::default())
        }
        ["roots", ..] => (remotes, Precedence::FoldersFirst),
        _ if backends.contains(&"roots") => (remotes, Precedence::GitFirst),
        _ => (remotes, Precedence::GitOnly),
    })
}

fn pillar_remotes(settings: &Settings) -> Result<Vec<Remote>> {
    let sources = settings.get("ext_pillar").and_then(Value::as_list).unwrap_or_default();
    let mut all = Vec::new();
    for listed in sources.iter().filter_map(|source| source.get("git")) {
        match remotes::of_pillar(settings, listed) {
            Ok(remotes) => all.extend(remotes),
            Err(error) => bail!("a `git` source in `ext_pillar` is wrong: {error}"),
        }
    }
    Ok(all)
}

/// Fetches the remotes that are `wanted`, and commits a revision if they have changed.
pub async fn update(
    node: &Arc<Node>,
    tree: Tree,
    user: &str,
    wanted: impl Fn(&Remote) -> bool,
) -> Result<Vec<Fetched>, Status> {
    if sites::inherits(node, tree) {
        return Err(Status::failed_precondition(INHERITED));
    }
    let wanted = Vec::from_iter(node.content.shelf(tree).git.remotes.iter().map(wanted));
    let mut tries = 1;
    loop {
        match update_once(node, tree, user, wanted.clone()).await {
            Err(status) if status.code() == Code::Aborted && tries < TRIES_MAX => tries += 1,
            updated => return updated,
        }
    }
}

async fn update_once(
    node: &Arc<Node>,
    tree: Tree,
    user: &str,
    wanted: Vec<bool>,
) -> Result<Vec<Fetched>, Status> {
    let git = &node.content.shelf(tree).git;
    let mut importer = git.importer.clone().lock_owned().await;
    node.barrier().await?;
    let before = layers::of(node.view().current_revision(tree)?.as_ref());
    if git.remotes.is_empty() && before.fetched.is_empty() {
        return Ok(Vec::new());
    }
    node.require_level(LEVEL).await?;
    node.check_disk()?;
    let (old, worker) = (layers::manifest(node, tree, &before.git).await?, node.clone());
    let import = move || {
        let shelf = worker.content.shelf(tree);
        let imported = importer.import(shelf, &wanted, &old);
        Ok((imported, importer))
    };
    let ((new, outcomes), _turn): ((Manifest, Vec<Fetched>), _) = blocking(import).await?;
    node.metrics
        .git_fetch_failures
        .inc_by(outcomes.iter().filter(|fetched| fetched.outcome.is_err()).count() as u64);

    let fetched = match git.remotes.is_empty() {
        true => bytes::Bytes::new(),
        false => brine_proto::Hash::of(&new.encode()).into(),
    };
    // After a rollback, the remotes count again only once they have changed.
    if (fetched == before.fetched || fetched == before.git) && git.precedence == before.precedence() {
        return Ok(outcomes);
    }
    node.barrier().await?;
    let over = node.view().current_revision(tree)?;
    let current = layers::of(over.as_ref());
    if current.git != before.git {
        return Err(Status::aborted("another master fetched the remotes at the same moment; try again"));
    }
    if !before.git.is_empty() {
        super::hold(node, tree, super::hash(&before.git)?, None).await?;
    }
    layers::shelve(node, tree, &new).await?;
    let layers = Layers { git: fetched.clone(), fetched, precedence: git.precedence.into(), ..current };
    let author = Author { user: user.to_owned(), note: "fetched from git".to_owned(), ..Author::default() };
    layers::commit(node, tree, layers, over.as_ref(), author).await?;
    Ok(outcomes)
}

/// Fetches at each interval while this master leads.
pub async fn fetch_forever(node: Arc<Node>, tree: Tree) -> Result<()> {
    let git = &node.content.shelf(tree).git;
    let (mut fetched_at, mut said) = (None::<Instant>, Vec::new());
    while !sites::inherits(&node, tree) {
        while !node.cluster.has_quorum() {
            sleep(node.cluster.heartbeats(1)).await;
        }
        // A standby whose settings lack the remotes must not take them from the fleet.
        if git.remotes.is_empty() && node.cluster.roster().members.len() > 1 {
            break;
        }
        let is_first = fetched_at.is_none()
            && layers::of(node.view().current_revision(tree)?.as_ref()).fetched.is_empty();
        if is_first || (node.cluster.is_leader() && fetched_at.is_none_or(|at| at.elapsed() >= git.interval))
        {
            let troubles = match update(&node, tree, "", |_| true).await {
                Ok(outcomes) => {
                    Vec::from_iter(outcomes.into_iter().filter_map(|fetched| fetched.outcome.err()))
                }
                Err(status) => vec![format!("cannot commit what git holds: {}", status.message())],
            };
            troubles
                .iter()
                .filter(|trouble| !said.contains(*trouble))
                .for_each(|trouble| tracing::error!("{trouble}"));
            (fetched_at, said) = (Some(Instant::now()), troubles);
        }
        if git.remotes.is_empty() {
            break;
        }
        git.has_tried.send_replace(true);
        sleep(CHECK_INTERVAL).await;
    }
    git.has_tried.send_replace(true);
    std::future::pending().await
}
