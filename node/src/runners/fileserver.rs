//! The `fileserver` and `git_pillar` runners: what is served, and fetching it from git.

use std::collections::BTreeMap;

use brine_modules::Arguments;
use brine_modules::arguments::{Given, Signature};
use brine_proto::manifest::{ANY_ENV, Item, Manifest};
use brine_proto::wire::Tree;
use brine_proto::{Map, Return, Value, map};
use brine_sls::python::fnmatch;
use brine_sls::remotes::Remote;
use tonic::Status;

use super::{Context, Entry, Runner, runner};
use crate::content::{self, git, layers};

pub(super) const RUNNERS: &[Entry] = &[
    runner::<Envs>(&["fileserver.envs"]),
    runner::<List<FILES>>(&["fileserver.file_list"]),
    runner::<List<FOLDERS>>(&["fileserver.dir_list"]),
    runner::<List<EMPTY_FOLDERS>>(&["fileserver.empty_dir_list"]),
    runner::<List<LINKS>>(&["fileserver.symlink_list"]),
    runner::<Update>(&["fileserver.update"]),
    runner::<ClearCache>(&["fileserver.clear_cache"]),
    runner::<ClearLists>(&["fileserver.clear_file_list_cache"]),
    runner::<ClearLock>(&["fileserver.clear_lock", "cache.clear_git_lock"]),
    runner::<UpdatePillar>(&["git_pillar.update"]),
];

#[derive(Arguments)]
struct Backends {
    /// Only `roots` or only `gitfs`. With a minus in front, all but that.
    #[arg(default)]
    backend: Vec<String>,
}

impl Backends {
    fn include(&self, wanted: &str) -> bool {
        let words = self.backend.iter().flat_map(|names| names.split(',')).map(str::trim);
        let (left_out, named): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
        let is_meant = |word: &&str| git::backend(word.trim_start_matches('-')) == wanted;
        !left_out.iter().any(is_meant) && (named.is_empty() || named.iter().any(is_meant))
    }

    async fn files(&self, context: &Context) -> Result<Manifest, Status> {
        content::prepare(&context.node, Tree::Files).await?;
        layers::served(&context.node, self.include("roots"), self.include("gitfs")).await
    }
}

/// The environments.
#[derive(Arguments)]
#[arguments(lacks = "sources")]
struct Envs {
    #[arg(flatten)]
    backends: Backends,
}

impl Runner for Envs {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let envs = self.backends.files(&context).await?.envs.sorted_by(|a, _, b, _| a.cmp(b));
        Ok(Return::ok(Value::from_iter(envs.map(|(env, _)| env).filter(|env| env != ANY_ENV))))
    }
}

const FILES: u8 = 0;
const FOLDERS: u8 = 1;
const EMPTY_FOLDERS: u8 = 2;
const LINKS: u8 = 3;

/// The paths of this kind in an environment. Links come with where they point.
#[derive(Arguments)]
struct Listing {
    /// The environment.
    #[arg(default = "base")]
    saltenv: String,
    #[arg(flatten)]
    backends: Backends,
}

struct List<const KIND: u8>(Listing);

impl<const KIND: u8> Arguments for List<KIND> {
    const SIGNATURE: Signature = Listing::SIGNATURE;

    fn bind(given: &mut Given) -> crate::Result<Self> {
        Listing::bind(given).map(Self)
    }
}

impl<const KIND: u8> Runner for List<KIND> {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let (manifest, nothing) = (self.0.backends.files(&context).await?, BTreeMap::new());
        let items = manifest.items_of(&self.0.saltenv).unwrap_or(&nothing);
        let is_empty = |folder: &str| {
            let start = format!("{folder}/");
            items.range(start.clone()..).next().is_none_or(|(next, _)| !next.starts_with(&start))
        };
        let paths = |wanted: &dyn Fn(&str, &Item) -> bool| {
            Value::from_iter(items.iter().filter(|(path, item)| wanted(path, item)).map(|(path, _)| path))
        };
        Ok(Return::ok(match KIND {
            FILES => paths(&|_, item| item.body.is_some()),
            FOLDERS => paths(&|_, item| item.body.is_none()),
            EMPTY_FOLDERS => paths(&|path, item| item.body.is_none() && is_empty(path)),
            _ => Map::from_iter(items.iter().filter_map(|(path, item)| Some((path, item.link.as_ref()?))))
                .into(),
        }))
    }
}

fn is_called(remote: &Remote, name: &str) -> bool {
    [Some(remote.url.clone()), Some(remote.split_url().0), remote.text("name")]
        .into_iter()
        .flatten()
        .any(|own| fnmatch(name, &own))
}

/// Commits this master's folders and fetches the git remotes now. It fails if a remote does.
#[derive(Arguments)]
struct Update {
    #[arg(flatten)]
    backends: Backends,
    /// Only the remotes with these URLs or names.
    #[arg(default)]
    remotes: Vec<String>,
}

impl Runner for Update {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let (node, mut troubles) = (&context.node, Vec::new());
        if self.backends.include("gitfs") && !crate::sites::inherits(node, Tree::Files) {
            let names = Vec::from_iter(self.remotes.iter().flat_map(|names| names.split(',')));
            let is_wanted =
                |remote: &Remote| names.is_empty() || names.iter().any(|name| is_called(remote, name.trim()));
            let outcomes = git::update(node, Tree::Files, &context.user, is_wanted).await?;
            troubles.extend(outcomes.into_iter().filter_map(|fetched| fetched.outcome.err()));
        }
        if self.backends.include("roots") {
            content::prepare(node, Tree::Files).await?;
        }
        Ok(if troubles.is_empty() { Return::ok(true) } else { Return::failed(troubles.join("\n")) })
    }
}

/// Deletes this master's clones of the git remotes. What is served stays until the next fetch.
#[derive(Arguments)]
struct ClearCache {
    #[arg(flatten)]
    backends: Backends,
}

impl Runner for ClearCache {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let git = &context.node.content.shelf(Tree::Files).git;
        Ok(match self.backends.include("gitfs") && git.clear_cache().await? {
            true => {
                Return::ok(map! { "cleared" => vec!["The gitfs fileserver cache was successfully cleared"] })
            }
            false => Return::ok("No cache was cleared"),
        })
    }
}

/// Has no effect: lists of files are never out of date.
#[derive(Arguments)]
struct ClearLists {
    /// The environment.
    _saltenv: Option<Value>,
    /// The backend.
    _backend: Option<Value>,
}

impl Runner for ClearLists {
    async fn run(self, _: Context) -> Result<Return, Status> {
        Ok(Return::ok(Map::new()))
    }
}

/// Has no effect: a fetch leaves no lock behind.
#[derive(Arguments)]
struct ClearLock {
    /// The backend.
    #[arg(alias = "role")]
    _backend: Option<Value>,
    /// The remote.
    _remote: Option<Value>,
    /// The kind of lock.
    _type: Option<Value>,
}

impl Runner for ClearLock {
    async fn run(self, _: Context) -> Result<Return, Status> {
        Ok(Return::ok("No locks were removed"))
    }
}

/// Fetches the `git` sources of `ext_pillar` now. Each has `True` if it changed, `None` if not, or why it failed.
#[derive(Arguments)]
struct UpdatePillar {
    /// Only those of this branch.
    branch: Option<String>,
    /// Only those with this URL or name.
    repo: Option<String>,
}

impl Runner for UpdatePillar {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let is_wanted = |remote: &Remote| {
            self.branch.as_ref().is_none_or(|branch| *branch == remote.branch)
                && self.repo.as_ref().is_none_or(|name| is_called(remote, name))
        };
        let outcomes = git::update(&context.node, Tree::Pillar, &context.user, is_wanted).await?;
        if outcomes.is_empty() {
            return Ok(Return::failed("No such git_pillar remotes are configured"));
        }
        let retcode = outcomes.iter().any(|fetched| fetched.outcome.is_err()).into();
        let describe = |git::Fetched { remote, outcome }| {
            (
                remote.label(),
                outcome.map_or_else(Value::from, |has_changed| has_changed.then_some(true).into()),
            )
        };
        Ok(Return { retcode, ..Return::ok(Map::from_iter(outcomes.into_iter().map(describe))) })
    }
}
