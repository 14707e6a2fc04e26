//! `git.cloned`, `git.detached` and `git.present`.

use std::path::PathBuf;

use anyhow::ensure;
use brine_proto::{Map, map};

use super::origin::{self, Origin, Remote, Site, update_submodules};
use crate::disk::path;
use crate::system::git::Login;
use crate::system::{flags, old_new, one_word, valued};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Clones a repository once, and afterwards keeps only the branch.
#[derive(Arguments)]
pub struct Cloned {
    #[arg(flatten)]
    origin: Origin,
    branch: Option<String>,
}

impl Cloned {
    fn with_branch(&self) -> String {
        self.branch.as_ref().map(|branch| format!(" with branch '{branch}'")).unwrap_or_default()
    }

    fn changes(&self, old_branch: &Option<String>) -> Map {
        match old_branch {
            Some(old) => map! { "branch" => old_new(old, self.branch.clone()) },
            None => self.origin.clone_changes(Site::Free),
        }
    }
}

impl State for Cloned {
    /// The branch that the clone is on, if there is a clone.
    type Seen = Option<String>;
    type Change = Option<String>;

    fn observe(&self, context: &Context) -> Result<Option<String>> {
        self.branch.iter().try_for_each(|branch| one_word("branch", branch))?;
        match origin::survey(&self.origin.target, ("git.latest and force_clone", false))? {
            Site::Repository => {
                Ok(Some(self.origin.git(context)?.branch()?.unwrap_or_else(|| "HEAD".into())))
            }
            _ => Ok(None),
        }
    }

    fn plan(&self, old: Option<String>) -> Result<Plan<Option<String>>> {
        let (target, with_branch) = (self.origin.target.display(), self.with_branch());
        let comment = match (&old, &self.branch) {
            (None, _) => format!("{} would be cloned to {target}{with_branch}", self.origin.shown()),
            (Some(old), Some(new)) if old != new => format!("Branch would be changed to '{new}'"),
            (Some(_), _) => {
                return Ok(Plan::done(format!("Repository already exists at {target}{with_branch}")));
            }
        };
        let changes = self.changes(&old);
        Ok(Plan::change(old, comment, changes))
    }

    fn apply(&self, old: Option<String>, context: &Context) -> Result<Outcome> {
        let comment = if let Some(branch) = self.branch.as_ref().filter(|_| old.is_some()) {
            self.origin.git(context)?.run(["checkout", branch, "--"])?;
            format!("Branch changed to '{branch}'")
        } else {
            let options = valued([("--branch", self.branch.as_ref())]);
            self.origin.clone_into(context, Site::Free, options.iter().map(String::as_str))?;
            format!(
                "{} cloned to {}{}",
                self.origin.shown(),
                self.origin.target.display(),
                self.with_branch()
            )
        };
        Ok(Outcome::ok(comment).with_changes(self.changes(&old)))
    }
}

/// Keeps a clone at a revision, on no branch.
#[derive(Arguments)]
#[arguments(lacks = "fetch_remote")]
pub struct Detached {
    #[arg(flatten)]
    origin: Origin,
    /// A branch, a tag or a commit.
    rev: String,
    #[arg(default = "origin")]
    remote: String,
    /// Empties a target that holds other files.
    #[arg(default)]
    force_clone: bool,
    /// Discards uncommitted changes that are in the way.
    #[arg(default, alias = "hard_reset")]
    force_checkout: bool,
    #[arg(default)]
    submodules: bool,
}

pub struct Position {
    site: Site,
    head: Option<String>,
    /// It is asked only if there is a clone that may be at the wrong commit.
    remote: Option<Remote>,
}

impl State for Detached {
    type Seen = Position;
    type Change = Position;

    fn observe(&self, context: &Context) -> Result<Position> {
        let site = origin::survey(&self.origin.target, ("force_clone", self.force_clone))?;
        let head = if site == Site::Repository { self.origin.git(context)?.commit_of("HEAD")? } else { None };
        let may_differ = site == Site::Repository && head.as_ref() != Some(&self.rev);
        Ok(Position {
            site,
            head,
            remote: may_differ.then(|| self.origin.look_up(context, &self.rev)).transpose()?,
        })
    }

    fn plan(&self, position: Position) -> Result<Plan<Position>> {
        let (rev, target) = (&self.rev, self.origin.target.display());
        let changes = match &position.remote {
            _ if position.site != Site::Repository => self.origin.clone_changes(position.site),
            Some(remote) if !remote.is_at(position.head.as_ref()) => {
                map! { "HEAD" => old_new(position.head.clone(), remote.commit.clone()) }
            }
            _ => return Ok(Plan::done(format!("{rev} is already checked out at {target}"))),
        };
        Ok(Plan::change(position, format!("{rev} would be checked out at {target}"), changes))
    }

    fn apply(&self, Position { site, head, remote }: Position, context: &Context) -> Result<Outcome> {
        let remote = remote.map_or_else(|| self.origin.look_up(context, &self.rev), Ok)?;
        let (git, mut changes) = if site == Site::Repository {
            let git = self.origin.git(context)?;
            git.set_remote(&self.remote, &self.origin.name)?;
            git.run(["fetch", "--force", "--tags", "--", &self.remote])?;
            (git, Map::new())
        } else {
            (
                self.origin.clone_into(context, site, ["--origin", &self.remote])?,
                self.origin.clone_changes(site),
            )
        };
        let commit = remote.resolve(&git)?.unwrap_or_default();
        ensure!(!commit.is_empty(), "the remote repository is empty");
        git.run(flags([
            (true, "checkout"),
            (true, "--detach"),
            (self.force_checkout, "--force"),
            (true, &commit),
        ]))?;
        if self.submodules {
            update_submodules(&git)?;
        }
        changes.insert("HEAD", old_new(head, &commit));
        Ok(Outcome::ok(format!("Commit ID {commit} was checked out at {}", self.origin.target.display()))
            .with_changes(changes))
    }
}

/// Makes an empty repository where there is none.
#[derive(Arguments)]
pub struct Present {
    name: PathBuf,
    /// Empties a folder that holds other files.
    #[arg(default)]
    force: bool,
    #[arg(default = true)]
    bare: bool,
    /// A folder whose files the repository starts with.
    template: Option<String>,
    separate_git_dir: Option<String>,
    /// Who else may write to it, as for `git init --shared`.
    shared: Option<String>,
    #[arg(flatten)]
    login: Login,
}

impl Present {
    fn kind(&self) -> &str {
        if self.bare { "bare repository" } else { "repository" }
    }

    fn changes(&self, site: Site) -> Map {
        let mut changes = map! { "new" => path::text(&self.name) };
        changes.extend((site == Site::ToClear).then(|| ("forced init".into(), true.into())));
        changes
    }
}

impl State for Present {
    type Seen = Site;
    type Change = Site;

    fn observe(&self, _: &Context) -> Result<Site> {
        origin::survey(&self.name, ("force", self.force))
    }

    fn plan(&self, site: Site) -> Result<Plan<Site>> {
        Ok(match site {
            Site::Repository => Plan::done(format!("Repository {} already exists", self.name.display())),
            _ => Plan::change(site, format!("New {} would be created", self.kind()), self.changes(site)),
        })
    }

    fn apply(&self, site: Site, context: &Context) -> Result<Outcome> {
        if site == Site::ToClear {
            origin::clear(&self.name)?;
        }
        let mut words = valued([
            ("--template", self.template.as_ref()),
            ("--separate-git-dir", self.separate_git_dir.as_ref()),
        ]);
        words.extend(self.shared.iter().map(|shared| format!("--shared={}", shared.to_lowercase())));
        words.push(path::text(&self.name));
        let init = flags([(true, "init"), (self.bare, "--bare")]);
        self.login.git(context, None)?.run(init.chain(words.iter().map(String::as_str)))?;
        Ok(Outcome::ok(format!("Initialized {} in {}", self.kind(), self.name.display()))
            .with_changes(self.changes(site)))
    }
}
