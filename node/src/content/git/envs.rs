//! Which commit of a remote each environment is.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use brine_proto::manifest::ANY_ENV;
use brine_proto::wire::Tree;
use brine_sls::python::{Regex, fnmatch};
use brine_sls::remotes::Remote;

use super::program::Repository;

/// A fetched remote's branches and tags.
pub struct Refs<'a> {
    remote: &'a Remote,
    repository: &'a Repository,
    /// Object ids by full name.
    objects: BTreeMap<String, String>,
}

fn folder_of(ref_type: &str) -> Option<&'static str> {
    [("branch", "refs/heads/"), ("tag", "refs/tags/")]
        .into_iter()
        .find(|(kind, _)| *kind == ref_type)
        .map(|pair| pair.1)
}

impl<'a> Refs<'a> {
    pub fn read(remote: &'a Remote, repository: &'a Repository) -> Result<Self> {
        let listed = repository.ask(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        let listed = String::from_utf8_lossy(&listed);
        let objects = BTreeMap::from_iter(
            listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())),
        );
        // As with an empty folder, this is more often a mishap than a wish.
        ensure!(!objects.is_empty(), "it has no branches or tags");
        Ok(Self { remote, repository, objects })
    }

    fn names(&self) -> BTreeSet<String> {
        let folders = self.remote.list("ref_types").into_iter().filter_map(|kind| folder_of(&kind));
        let names =
            folders.flat_map(|folder| self.objects.keys().filter_map(move |name| name.strip_prefix(folder)));
        names.map(str::to_owned).collect()
    }

    fn find(&self, name: &str) -> Option<String> {
        self.remote.list("ref_types").iter().find_map(|kind| match folder_of(kind) {
            Some(folder) => self.objects.get(&format!("{folder}{name}")).cloned(),
            None if name.len() >= 7 && name.chars().all(|digit| digit.is_ascii_hexdigit()) => {
                let found =
                    self.repository.ask(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]).ok()?;
                Some(String::from_utf8_lossy(&found).trim().to_owned())
            }
            None => None,
        })
    }

    fn find_or_fall_back(&self, name: &str) -> Option<String> {
        self.find(name).or_else(|| self.find(&self.remote.text("fallback")?))
    }

    /// Each name that the remote is stored under, with its commit.
    pub fn chosen(&self, tree: Tree) -> Result<Vec<(String, String)>> {
        let chosen = if tree == Tree::Files { self.for_files() } else { self.for_pillar() };
        let names = || Vec::from_iter(self.names().into_iter().take(10)).join(", ");
        Some(chosen)
            .filter(|chosen| !chosen.is_empty())
            .with_context(|| format!("it lacks the branch or tag that is asked for; it has {}", names()))
    }

    /// The ref that stands for every environment which has none of its own.
    fn for_any_env(&self) -> Option<(String, String)> {
        let name = self.remote.text("all_saltenvs").or_else(|| self.remote.text("fallback"))?;
        Some((ANY_ENV.to_owned(), self.find_or_fall_back(&name)?))
    }

    fn for_pillar(&self) -> Vec<(String, String)> {
        let Remote { branch, .. } = self.remote;
        let names = match branch.as_str() {
            ANY_ENV if self.remote.text("all_saltenvs").is_some() => BTreeSet::new(),
            ANY_ENV => self.names(),
            _ => {
                return Vec::from_iter(self.find_or_fall_back(branch).map(|commit| (branch.clone(), commit)));
            }
        };
        names
            .into_iter()
            .filter_map(|name| Some((name.clone(), self.find(&name)?)))
            .chain(self.for_any_env())
            .collect()
    }

    fn for_files(&self) -> Vec<(String, String)> {
        let remote = self.remote;
        let (allowed, refused) = (remote.list("saltenv_whitelist"), remote.list("saltenv_blacklist"));
        let (base, named) = (remote.text("base").unwrap_or_default(), remote.named_envs());
        let mut envs = if remote.is_on("disable_saltenv_mapping") { BTreeSet::new() } else { self.names() };
        // A ref that is mapped to an environment is not also one under its own name.
        let mapped = Vec::from_iter(named.iter().filter_map(|env| remote.text_for(env, "ref")));
        envs.retain(|name| *name != base && !mapped.contains(name));
        envs.extend(named.into_iter().chain(["base".to_owned()]));
        envs.retain(|env| (allowed.is_empty() || lists(&allowed, env)) && !lists(&refused, env));

        let ref_of = |env: &str| {
            let usual = || if env == "base" { base.clone() } else { env.to_owned() };
            remote.text("all_saltenvs").or_else(|| remote.text_for(env, "ref")).unwrap_or_else(usual)
        };
        let chosen =
            envs.into_iter().filter_map(|env| Some((env.clone(), self.find_or_fall_back(&ref_of(&env))?)));
        chosen.chain(self.for_any_env().filter(|_| allowed.is_empty() && refused.is_empty())).collect()
    }
}

fn lists(patterns: &[String], env: &str) -> bool {
    let matches_whole = |pattern| {
        Regex::new(&format!("(?:{pattern})$")).is_ok_and(|regex| matches!(regex.matches(env), Ok(Some(_))))
    };
    patterns.iter().any(|pattern| fnmatch(pattern, env) || matches_whole(pattern))
}
