//! `git.latest`.

use anyhow::{bail, ensure};
use brine_proto::{Map, Value};

use super::origin::{self, Origin, Remote, Site, update_submodules};
use crate::system::git::{Git, Refs};
use crate::system::{flags, old_new, one_word};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// Keeps a clone at a revision of its remote, and loses no local work unless it is told to.
#[derive(Arguments)]
#[arguments(lacks = "refspec_branch refspec_tag")]
pub struct Latest {
    #[arg(flatten)]
    origin: Origin,
    /// A branch, a tag or a commit.
    #[arg(default = "HEAD")]
    rev: String,
    /// The local branch. By default it stays the one that is checked out.
    branch: Option<String>,
    /// With `False`, only fetches.
    #[arg(default = true)]
    update_head: bool,
    /// Discards uncommitted changes to change the branch.
    #[arg(default)]
    force_checkout: bool,
    /// Empties a target that holds other files.
    #[arg(default)]
    force_clone: bool,
    /// Takes tags that have moved.
    #[arg(default)]
    force_fetch: bool,
    /// Discards local commits and changes. With `remote-changes`, it does so only when there is an update.
    #[arg(default)]
    force_reset: Value,
    #[arg(default)]
    submodules: bool,
    #[arg(default)]
    bare: bool,
    #[arg(default)]
    mirror: bool,
    #[arg(default = "origin")]
    remote: String,
    #[arg(default = true)]
    fetch_tags: bool,
    /// Removes the tags that the remote does not have.
    #[arg(default = true)]
    sync_tags: bool,
    /// How many commits a new clone gets.
    depth: Option<u32>,
}

pub enum Work {
    Clone(Site),
    Update(Box<Update>),
}

/// How a clone differs from what it should be.
pub struct Update {
    remote: Remote,
    head: Option<String>,
    has_edits: bool,
    changes_url: bool,
    changes_branch: bool,
    changes_upstream: bool,
    /// It lacks commits or references of the remote's.
    fetches: bool,
    moves: bool,
    new_tags: Vec<String>,
    deleted_tags: Vec<String>,
}

/// The tags that only `refs` has.
fn tags_beyond(refs: &Refs, others: &Refs) -> Vec<String> {
    let own = refs.keys().filter(|name| !name.ends_with("^{}") && !others.contains_key(*name));
    own.filter_map(|name| name.strip_prefix("refs/tags/")).map(Into::into).collect()
}

impl Latest {
    fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    fn discards_edits(&self, update: &Update) -> bool {
        update.has_edits && self.update_head && self.force_reset == Value::Bool(true)
    }

    fn upstream(&self, remote: &Remote) -> Option<String> {
        remote.branch.as_ref().map(|branch| format!("{}/{branch}", self.remote))
    }

    fn changes_upstream(&self, git: &Git, remote: &Remote) -> Result<bool> {
        let Some(branch) = git.branch()?.filter(|_| remote.commit.is_some()) else { return Ok(false) };
        let upstream =
            git.run(["for-each-ref", "--format=%(upstream:short)", &format!("refs/heads/{branch}")])?;
        // A shallow clone knows one branch of its remote, and git tracks no other.
        Ok(self.depth.is_none() && upstream != self.upstream(remote).unwrap_or_default())
    }

    fn compare(&self, context: &Context) -> Result<Update> {
        let (git, remote) = (self.origin.git(context)?, self.origin.look_up(context, &self.rev)?);
        let (head, refs, has_tree) = (git.commit_of("HEAD")?, git.refs()?, !self.is_bare());
        let steers = has_tree && self.update_head;
        let fetches = match has_tree {
            true => remote.commit.as_ref().map(|commit| git.commit_of(commit)).transpose()? == Some(None),
            false => remote
                .refs
                .iter()
                .any(|(name, id)| name.starts_with("refs/heads/") && refs.get(name) != Some(id)),
        };
        let follows_tags = self.fetch_tags && self.depth.is_none();
        Ok(Update {
            has_edits: has_tree && git.has_edits()?,
            changes_url: git.setting(&format!("remote.{}.url", self.remote))?.as_ref()
                != Some(&self.origin.name),
            changes_branch: steers && self.branch.is_some() && git.branch()? != self.branch,
            changes_upstream: steers && self.changes_upstream(&git, &remote)?,
            fetches,
            moves: steers && !remote.is_at(head.as_ref()),
            new_tags: if follows_tags { tags_beyond(&remote.refs, &refs) } else { Vec::new() },
            deleted_tags: if follows_tags && self.sync_tags {
                tags_beyond(&refs, &remote.refs)
            } else {
                Vec::new()
            },
            head,
            remote,
        })
    }

    /// What is known to change before anything is fetched.
    fn changes(&self, update: &Update) -> Map {
        let listed = |tags: &Vec<String>| (!tags.is_empty()).then(|| Value::from(tags.clone()));
        let changes = [
            (
                "revision",
                update.moves.then(|| old_new(update.head.clone(), update.remote.commit.clone()).into()),
            ),
            ("remote", update.changes_url.then(|| self.origin.shown().into())),
            ("local branch", update.changes_branch.then(|| self.branch.clone().into())),
            (
                "upstream",
                (update.changes_upstream && !update.moves).then(|| self.upstream(&update.remote).into()),
            ),
            ("fetched", (update.fetches && !update.moves).then(|| true.into())),
            ("forced update", (self.discards_edits(update) && !update.moves).then(|| true.into())),
            ("new_tags", listed(&update.new_tags)),
            ("deleted_tags", listed(&update.deleted_tags)),
        ];
        changes.into_iter().filter_map(|(key, change)| Some((key, change?))).collect()
    }

    /// Refuses to lose work. Says whether going from `head` to `commit` drops commits.
    fn drops_commits(&self, git: &Git, head: Option<&String>, commit: &str, has_edits: bool) -> Result<bool> {
        let goes_forward = head.map_or(Ok(true), |head| git.is_ancestor(head, commit))?;
        let obstacle = match (has_edits, goes_forward) {
            (false, true) => return Ok(false),
            (true, _) => "there are uncommitted changes",
            (false, false) => "this is not a fast-forward merge",
        };
        if !self.force_reset.is_truthy() {
            bail!(
                "Repository would be updated to {commit:.7}, but {obstacle}. Set 'force_reset' to True to force this update."
            );
        }
        Ok(!goes_forward)
    }

    fn fetch(&self, git: &Git, remote: &Remote) -> Result<()> {
        let place = if self.is_bare() { "heads".into() } else { format!("remotes/{}", self.remote) };
        let only = remote.branch.as_deref().filter(|_| self.depth.is_some()).unwrap_or("*");
        let refspec = match () {
            () if self.mirror => "+refs/*:refs/*".into(),
            () if remote.is_tag && self.depth.is_some() => format!("+refs/tags/{0}:refs/tags/{0}", self.rev),
            () => format!("+refs/heads/{only}:refs/{place}/{only}"),
        };
        let wants_tags = (self.fetch_tags || remote.is_tag) && self.depth.is_none();
        let options =
            flags([(wants_tags, "--tags"), (self.force_fetch || self.force_reset.is_truthy(), "--force")]);
        git.run(["fetch"].into_iter().chain(options).chain(["--", &self.remote, &refspec])).map(drop)
    }

    /// Brings the working tree to the remote's commit, and says whether that dropped commits.
    fn steer(&self, git: &Git, remote: &Remote, is_new: bool) -> Result<bool> {
        let Some(commit) = remote.resolve(git)? else { return Ok(false) };
        if let Some(branch) =
            self.branch.as_ref().filter(|_| git.branch().is_ok_and(|now| now != self.branch))
        {
            let exists = git.commit_of(&format!("refs/heads/{branch}"))?.is_some();
            let words = [
                (true, "checkout"),
                (self.force_checkout, "--force"),
                (!exists, "-b"),
                (true, branch),
                (!exists, &commit),
                (true, "--"),
            ];
            git.run(flags(words))?;
        }
        let (head, has_edits) = (git.commit_of("HEAD")?, git.has_edits()?);
        let resets = head.as_ref() != Some(&commit) || (has_edits && self.force_reset == Value::Bool(true));
        let is_forced = resets && !is_new && self.drops_commits(git, head.as_ref(), &commit, has_edits)?;
        if resets {
            // Unlike a reset, a merge refuses to overwrite files that git does not track.
            git.run(if is_new || self.force_reset.is_truthy() {
                ["reset", "--hard", &commit]
            } else {
                ["merge", "--ff-only", &commit]
            })?;
        }
        if self.changes_upstream(git, remote)? {
            let upstream = self.upstream(remote).map(|upstream| format!("--set-upstream-to={upstream}"));
            git.run(["branch", upstream.as_deref().unwrap_or("--unset-upstream")])?;
        }
        if self.submodules {
            update_submodules(git)?;
        }
        Ok(is_forced)
    }

    fn clone_anew(&self, site: Site, context: &Context) -> Result<Outcome> {
        let (remote, depth) =
            (self.origin.look_up(context, &self.rev)?, self.depth.map(|depth| format!("--depth={depth}")));
        let is_named = remote.branch.is_some() || remote.is_tag;
        ensure!(
            depth.is_none() || is_named,
            "When 'depth' is used, 'rev' must be the name of a branch or tag"
        );
        let (origin, rev) = (format!("--origin={}", self.remote), format!("--branch={}", self.rev));
        let options = flags([
            (self.mirror, "--mirror"),
            (self.bare, "--bare"),
            (!self.is_bare(), &origin),
            (depth.is_some() && self.rev != "HEAD", &rev),
        ]);
        let git = self.origin.clone_into(context, site, options.chain(depth.as_deref()))?;
        if !self.is_bare() {
            self.steer(&git, &remote, true)?;
        }
        let mut changes = self.origin.clone_changes(site);
        changes.extend(git.commit_of("HEAD")?.map(|head| ("revision".into(), old_new((), head).into())));
        Ok(Outcome::ok(format!("{} cloned to {}", self.origin.shown(), self.origin.target.display()))
            .with_changes(changes))
    }

    fn update(&self, update: &Update, context: &Context) -> Result<Outcome> {
        let (git, mut changes) = (self.origin.git(context)?, self.changes(update));
        if update.changes_url {
            git.set_remote(&self.remote, &self.origin.name)?;
        }
        if !update.deleted_tags.is_empty() {
            git.run(
                ["tag", "--delete", "--"].into_iter().chain(update.deleted_tags.iter().map(String::as_str)),
            )?;
        }
        self.fetch(&git, &update.remote)?;
        if self.update_head && !self.is_bare() && self.steer(&git, &update.remote, false)? {
            changes.insert("forced update", true);
        }
        let head = git.commit_of("HEAD")?;
        if head != update.head {
            changes.remove("fetched");
            changes.insert("revision", old_new(update.head.clone(), head.clone()));
        }
        let comment =
            format!("Repository {} is now at {:.7}", self.origin.target.display(), head.unwrap_or_default());
        Ok(Outcome::ok(comment).with_changes(changes))
    }
}

impl State for Latest {
    type Seen = Work;
    type Change = Work;

    fn observe(&self, context: &Context) -> Result<Work> {
        [&self.rev, &self.remote]
            .into_iter()
            .chain(&self.branch)
            .try_for_each(|name| one_word("name in git", name))?;
        ensure!(
            !self.is_bare() || self.rev == "HEAD",
            "'rev' is not compatible with the 'mirror' and 'bare' arguments"
        );
        let is_known = self.force_reset.as_str().is_none_or(|mode| mode == "remote-changes");
        ensure!(is_known, "'force_reset' must be one of True, False, or 'remote-changes'");
        Ok(match origin::survey(&self.origin.target, ("force_clone", self.force_clone))? {
            Site::Repository => Work::Update(self.compare(context)?.into()),
            site => Work::Clone(site),
        })
    }

    fn plan(&self, work: Work) -> Result<Plan<Work>> {
        let target = self.origin.target.display();
        let (comment, changes) = match &work {
            Work::Clone(site) => (
                format!("Repository {} would be cloned to {target}", self.origin.shown()),
                self.origin.clone_changes(*site),
            ),
            Work::Update(update) => {
                let is_blocked = update.changes_branch && update.has_edits && !self.force_checkout;
                ensure!(
                    !is_blocked,
                    "The local branch has uncommitted changes. Set 'force_checkout' to True to discard them and proceed."
                );
                let changes = self.changes(update);
                if changes.is_empty() {
                    let edits = if update.has_edits { ", but with uncommitted changes" } else { "" };
                    return Ok(Plan::done(format!("Repository {target} is up-to-date{edits}")));
                }
                (format!("Repository {target} would be updated"), changes)
            }
        };
        Ok(Plan::change(work, comment, changes))
    }

    /// Says what is already known to stand in the way.
    fn preview(&self, work: Work, mut planned: Outcome, context: &Context) -> Result<Outcome> {
        match work {
            // An earlier state may be going to install git, or the key that lets it in.
            Work::Clone(_) => {
                planned
                    .warnings
                    .extend(self.origin.look_up(context, &self.rev).err().map(|error| format!("{error:#}")));
            }
            Work::Update(update) if update.moves && !update.changes_branch => {
                let commit = update.remote.commit.unwrap_or_default();
                let head = update.head.filter(|_| !update.fetches);
                if self.drops_commits(&self.origin.git(context)?, head.as_ref(), &commit, update.has_edits)? {
                    planned.changes.insert("forced update", true);
                }
            }
            Work::Update(_) => {}
        }
        Ok(planned)
    }

    fn apply(&self, work: Work, context: &Context) -> Result<Outcome> {
        match work {
            Work::Clone(site) => self.clone_anew(site, context),
            Work::Update(update) => self.update(&update, context),
        }
    }
}
