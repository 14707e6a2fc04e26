//! What the states that clone share: where from, where to, and which revision.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, map};

use crate::disk::{self, path};
use crate::system::git::{Git, Login, Refs, redacted};
use crate::{Arguments, Context, Result};

#[derive(Arguments)]
pub struct Origin {
    /// The repository's address.
    pub name: String,
    /// The folder to clone it into.
    pub target: PathBuf,
    #[arg(flatten)]
    login: Login,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Repository,
    /// Nothing is there, or an empty folder.
    Free,
    /// Other files are there, and may be removed.
    ToClear,
}

/// `forcing` is the argument that allows removing other files, and whether it is set.
pub fn survey(target: &Path, (forcing, is_forced): (&str, bool)) -> Result<Site> {
    let shown = target.display();
    ensure!(target.is_absolute(), "target '{shown}' is not an absolute path");
    ensure!(!target.is_file(), "Target '{shown}' exists and is a regular file, cannot proceed");
    let is_bare = target.join("HEAD").is_file() && target.join("objects").is_dir();
    Ok(match std::fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_some()) {
        _ if is_bare || target.join(".git").exists() => Site::Repository,
        false => Site::Free,
        true if is_forced => Site::ToClear,
        true => bail!(
            "Target '{shown}' exists, is non-empty and is not a git repository. With `{forcing}`, its contents are removed."
        ),
    })
}

/// Empties a folder, which keeps its owner and may be a mount point.
pub fn clear(target: &Path) -> Result<()> {
    ensure!(std::fs::canonicalize(target)?.parent().is_some(), "Refusing to empty \"/\"");
    std::fs::read_dir(target)?.try_for_each(|entry| disk::remove(&entry?.path()).map(drop))
}

impl Origin {
    pub fn git(&self, context: &Context) -> Result<Git> {
        self.login.git(context, Some(&self.target))
    }

    pub fn shown(&self) -> String {
        redacted(&self.name)
    }

    pub fn clone_changes(&self, site: Site) -> Map {
        let mut changes = map! { "new" => format!("{} => {}", self.shown(), self.target.display()) };
        changes.extend((site == Site::ToClear).then(|| ("forced clone".into(), true.into())));
        changes
    }

    /// Asks the remote, from outside the target, which may not exist yet.
    pub fn look_up(&self, context: &Context, rev: &str) -> Result<Remote> {
        let (refs, head) = self.login.git(context, None)?.remote_refs(&self.name)?;
        Remote::new(refs, head, rev)
    }

    pub fn clone_into<'a>(
        &'a self,
        context: &Context,
        site: Site,
        options: impl IntoIterator<Item = &'a str>,
    ) -> Result<Git> {
        if site == Site::ToClear {
            clear(&self.target)?;
        }
        let (git, target) = (self.login.git(context, None)?, path::text(&self.target));
        let mut words = Vec::from_iter(["clone"].into_iter().chain(options));
        words.extend(["--", &self.name, &target]);
        git.run(words).context("Clone failed")?;
        Ok(git.at(&self.target))
    }
}

/// What a remote has, and what a `rev` is there.
pub struct Remote {
    pub refs: Refs,
    /// The commit, or as much of its hash as `rev` gave. `None` if the remote is empty.
    pub commit: Option<String>,
    /// The branch that `rev` names, itself or as `HEAD`.
    pub branch: Option<String>,
    pub is_tag: bool,
}

impl Remote {
    fn new(refs: Refs, head: Option<String>, rev: &str) -> Result<Self> {
        let tag =
            refs.get(&format!("refs/tags/{rev}^{{}}")).or_else(|| refs.get(&format!("refs/tags/{rev}")));
        let is_hash = rev.len() >= 4 && rev.chars().all(|digit| digit.is_ascii_hexdigit());
        let (commit, branch, is_tag) = match (refs.get(&format!("refs/heads/{rev}")), tag) {
            _ if rev == "HEAD" => (refs.get("HEAD").cloned(), head, false),
            (Some(commit), _) => (Some(commit.clone()), Some(rev.into()), false),
            (None, Some(commit)) => (Some(commit.clone()), None, true),
            (None, None) if is_hash => (Some(rev.to_lowercase()), None, false),
            (None, None) => bail!("No revision matching '{rev}' exists in the remote repository"),
        };
        Ok(Self { refs, commit, branch, is_tag })
    }

    pub fn is_at(&self, head: Option<&String>) -> bool {
        self.commit.as_ref().is_none_or(|commit| head.is_some_and(|head| head.starts_with(commit)))
    }

    /// The whole hash of the commit, once it has been fetched.
    pub fn resolve(&self, git: &Git) -> Result<Option<String>> {
        let resolve = |commit: &String| {
            git.commit_of(commit)?
                .with_context(|| format!("Revision '{commit}' does not exist in the repository"))
        };
        self.commit.as_ref().map(resolve).transpose()
    }
}

pub fn update_submodules(git: &Git) -> Result<()> {
    git.run(["submodule", "update", "--init", "--recursive"]).map(drop)
}
