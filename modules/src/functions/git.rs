//! `git`: the everyday commands. Each returns what git printed, unless it says otherwise.

use std::path::PathBuf;

use anyhow::Context as _;
use brine_proto::{Map, Value, map};

use crate::system::git::{Git, Login, Scope, parse_refs, redacted};
use crate::system::{Words, flags};
use crate::{Arguments, Context, FromValue, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    VERSION, CURRENT_BRANCH, REVISION, REV_PARSE, DESCRIBE, STATUS, LIST_BRANCHES, LIST_TAGS, REMOTES, REMOTE_SET,
    LS_REMOTE, INIT, CLONE, FETCH, PULL, PUSH, CHECKOUT, RESET, MERGE, ADD, COMMIT, CONFIG_GET, CONFIG_SET, CONFIG_UNSET,
];

/// Options as a list, or as one string that is split as a shell would.
#[derive(Default)]
struct Options(Vec<String>);

impl FromValue for Options {
    fn from_value(value: Value) -> Result<Self> {
        let Value::Str(line) = value else { return Vec::from_value(value).map(Self) };
        shlex::split(&line).map(Self).context("a quote is not closed")
    }
}

#[derive(Arguments)]
struct Manner {
    /// Options for the command.
    #[arg(default)]
    opts: Options,
    /// Options for git itself, before the command.
    #[arg(default)]
    git_opts: Options,
    #[arg(flatten)]
    login: Login,
}

impl Manner {
    fn run<'a>(
        &'a self,
        context: &Context,
        cwd: Option<PathBuf>,
        verb: &'a str,
        rest: impl IntoIterator<Item = &'a str>,
    ) -> Result<String> {
        let words = |options: &'a Options| options.0.iter().map(String::as_str);
        self.login
            .git(context, cwd.as_deref())?
            .run(words(&self.git_opts).chain([verb]).chain(words(&self.opts)).chain(rest))
    }
}

fn git(context: &Context, cwd: PathBuf, login: &Login) -> Result<Git> {
    login.git(context, Some(&cwd))
}

/// git's version.
#[function(read_only, lacks = "versioninfo")]
fn version() -> Result<String> {
    Ok(crate::system::tool("git")?.arg("--version").checked()?.trim_start_matches("git version ").into())
}

/// The branch that a working copy is on, or `HEAD`.
#[function(read_only)]
fn current_branch(context: &Context, cwd: PathBuf, #[arg(flatten)] login: Login) -> Result<String> {
    git(context, cwd, &login)?.run(["rev-parse", "--abbrev-ref", "HEAD"])
}

/// The hash of a revision.
#[function(read_only)]
fn revision(
    context: &Context,
    cwd: PathBuf,
    #[arg(default = "HEAD")] rev: String,
    #[arg(default)] short: bool,
    #[arg(flatten)] login: Login,
) -> Result<String> {
    git(context, cwd, &login)?.run(["rev-parse"].into_iter().chain(flags([(short, "--short"), (true, &rev)])))
}

/// Runs `git rev-parse`.
#[function(read_only)]
fn rev_parse(
    context: &Context,
    cwd: PathBuf,
    rev: Option<String>,
    #[arg(flatten)] manner: Manner,
) -> Result<String> {
    manner.run(context, Some(cwd), "rev-parse", rev.as_deref())
}

/// A name for a revision, from the nearest annotated tag or else its hash.
#[function(read_only)]
fn describe(
    context: &Context,
    cwd: PathBuf,
    #[arg(default = "HEAD")] rev: String,
    #[arg(flatten)] login: Login,
) -> Result<String> {
    git(context, cwd, &login)?.run(["describe", "--always", &rev])
}

/// The files that are `modified`, `new`, `deleted` or `untracked`.
#[function(read_only)]
fn status(context: &Context, cwd: PathBuf, #[arg(flatten)] login: Login) -> Result<Map> {
    let listing = git(context, cwd, &login)?.run(["status", "--porcelain", "--no-renames", "-z"])?;
    let mut by_state = indexmap::IndexMap::<_, Vec<_>>::new();
    for (code, file) in listing.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3)) {
        let names = [("M", "modified"), ("A", "new"), ("D", "deleted"), ("??", "untracked")];
        let state =
            names.into_iter().find(|(known, _)| *known == code.trim()).map_or(code.trim(), |(_, name)| name);
        by_state.entry(state).or_default().push(file);
    }
    Ok(by_state.into_iter().collect())
}

fn names_under(git: &Git, folder: &str) -> Result<Value> {
    Ok(git.run(["for-each-ref", "--format=%(refname:short)", folder])?.lines().collect())
}

/// The names of the local branches, or of the remotes' ones.
#[function(read_only)]
fn list_branches(
    context: &Context,
    cwd: PathBuf,
    #[arg(default)] remote: bool,
    #[arg(flatten)] login: Login,
) -> Result<Value> {
    names_under(&git(context, cwd, &login)?, if remote { "refs/remotes/" } else { "refs/heads/" })
}

/// The names of the tags.
#[function(read_only)]
fn list_tags(context: &Context, cwd: PathBuf, #[arg(flatten)] login: Login) -> Result<Value> {
    names_under(&git(context, cwd, &login)?, "refs/tags/")
}

/// The `fetch` and `push` addresses of each remote, without their passwords.
#[function(read_only, lacks = "redact_auth")]
fn remotes(context: &Context, cwd: PathBuf, #[arg(flatten)] login: Login) -> Result<Map> {
    let git = git(context, cwd, &login)?;
    let addresses = |name| {
        let address = |push| {
            git.run(flags([(true, "remote"), (true, "get-url"), (push, "--push"), (true, name)]))
                .map(|url| redacted(&url))
        };
        Ok((name, map! { "fetch" => address(false)?, "push" => address(true)? }))
    };
    git.run(["remote"])?.lines().map(addresses).collect()
}

/// Adds a remote or changes its address, and returns its addresses.
#[function(lacks = "push_url push_https_user push_https_pass")]
fn remote_set(
    context: &Context,
    cwd: PathBuf,
    url: String,
    #[arg(default = "origin")] remote: String,
    #[arg(flatten)] login: Login,
) -> Result<Option<Value>> {
    git(context, cwd.clone(), &login)?.set_remote(&remote, &url)?;
    Ok(remotes(context, cwd, login)?.remove(remote.as_str()))
}

/// The hashes of a remote's references, by name.
#[function(read_only, reads_content)]
fn ls_remote(
    context: &Context,
    cwd: Option<PathBuf>,
    #[arg(default = "origin")] remote: String,
    r#ref: Option<String>,
    #[arg(flatten)] manner: Manner,
) -> Result<Map> {
    let listing =
        manner.run(context, cwd, "ls-remote", ["--", &remote].into_iter().chain(r#ref.as_deref()))?;
    Ok(parse_refs(&listing).into_iter().collect())
}

/// Makes a new repository.
#[function(lacks = "template separate_git_dir shared")]
fn init(
    context: &Context,
    cwd: String,
    #[arg(default)] bare: bool,
    #[arg(flatten)] manner: Manner,
) -> Result<String> {
    manner.run(context, None, "init", flags([(bare, "--bare"), (true, "--"), (true, &cwd)]))
}

/// Clones a repository into `cwd`, or into the folder `name` under it, and returns `True`.
#[function(reads_content)]
fn clone(
    context: &Context,
    cwd: PathBuf,
    url: String,
    name: Option<String>,
    #[arg(flatten)] manner: Manner,
) -> Result<bool> {
    let target = crate::disk::path::text(name.map_or(cwd.clone(), |name| cwd.join(name)));
    manner.run(context, None, "clone", ["--", &url, &target]).map(|_| true)
}

/// Fetches from a remote, and returns the old and new hash of each reference that changed.
#[function(reads_content)]
fn fetch(
    context: &Context,
    cwd: PathBuf,
    remote: Option<String>,
    #[arg(default)] force: bool,
    #[arg(default)] refspecs: Words,
    #[arg(flatten)] manner: Manner,
) -> Result<Map> {
    let repository = git(context, cwd.clone(), &manner.login)?;
    let before = repository.refs()?;
    let names = remote.iter().chain(&refspecs.0).map(String::as_str);
    manner.run(context, Some(cwd), "fetch", flags([(force, "--force"), (true, "--")]).chain(names))?;
    let changed = repository.refs()?.into_iter().filter(|(name, id)| before.get(name) != Some(id));
    Ok(changed.map(|(name, id)| (name.clone(), crate::system::old_new(before.get(&name), id))).collect())
}

/// Runs `git pull`.
#[function(reads_content)]
fn pull(context: &Context, cwd: PathBuf, #[arg(flatten)] manner: Manner) -> Result<String> {
    manner.run(context, Some(cwd), "pull", [])
}

/// Runs `git push`.
#[function(reads_content)]
fn push(
    context: &Context,
    cwd: PathBuf,
    remote: Option<String>,
    r#ref: Option<String>,
    #[arg(flatten)] manner: Manner,
) -> Result<String> {
    manner.run(context, Some(cwd), "push", remote.iter().chain(&r#ref).map(String::as_str))
}

/// Runs `git checkout`.
#[function]
fn checkout(
    context: &Context,
    cwd: PathBuf,
    rev: Option<String>,
    #[arg(default)] force: bool,
    #[arg(flatten)] manner: Manner,
) -> Result<String> {
    manner.run(context, Some(cwd), "checkout", flags([(force, "--force")]).chain(rev.as_deref()))
}

/// Runs `git reset`.
#[function]
fn reset(context: &Context, cwd: PathBuf, #[arg(flatten)] manner: Manner) -> Result<String> {
    manner.run(context, Some(cwd), "reset", [])
}

/// Runs `git merge`.
#[function]
fn merge(
    context: &Context,
    cwd: PathBuf,
    rev: Option<String>,
    #[arg(flatten)] manner: Manner,
) -> Result<String> {
    manner.run(context, Some(cwd), "merge", rev.as_deref())
}

/// Runs `git add`.
#[function]
fn add(context: &Context, cwd: PathBuf, filename: String, #[arg(flatten)] manner: Manner) -> Result<String> {
    manner.run(context, Some(cwd), "add", ["--verbose", "--", &filename])
}

/// Runs `git commit`.
#[function]
fn commit(
    context: &Context,
    cwd: PathBuf,
    message: String,
    #[arg(flatten)] manner: Manner,
    filename: Option<String>,
) -> Result<String> {
    manner.run(context, Some(cwd), "commit", ["-m", &message, "--"].into_iter().chain(filename.as_deref()))
}

/// The last value of a setting, or with `all` a list of them, or `None`.
#[function(read_only)]
fn config_get(
    context: &Context,
    key: String,
    #[arg(flatten)] scope: Scope,
    #[arg(default)] all: bool,
) -> Result<Option<Value>> {
    Ok(scope
        .config(context)?
        .values(&key)?
        .map(|mut values| if all { values.into() } else { values.pop().into() }))
}

/// Gives a setting one value or several, and returns a list of them.
#[function(lacks = "add")]
fn config_set(
    context: &Context,
    key: String,
    value: Option<String>,
    #[arg(default)] multivar: Words,
    #[arg(flatten)] scope: Scope,
) -> Result<Vec<String>> {
    let values = value.map_or(multivar.0, |value| vec![value]);
    scope.config(context)?.set(&key, &values).map(|()| values)
}

/// Removes a setting. One with several values needs `value_regex` or `all`.
#[function]
fn config_unset(
    context: &Context,
    key: String,
    value_regex: Option<String>,
    #[arg(flatten)] scope: Scope,
    #[arg(default)] all: bool,
) -> Result<bool> {
    scope.config(context)?.unset(&key, value_regex.as_deref(), all).map(|()| true)
}
