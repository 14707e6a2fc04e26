//! The `git` source. Masters fetch its remotes into the pillar's revision, and each is compiled like pillar roots.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use brine_proto::{Hash, Map, Value};

use super::layers::Layered;
use super::{Compiled, Compiler, Request};
use crate::files::Entry;
use crate::remotes::{self, Remote};
use crate::roots::ANY_ENV;
use crate::{Error, Files};

/// A remote as this request uses it.
struct Checkout {
    env: String,
    /// Its environment in the revision.
    stored_as: String,
    /// One with a `mountpoint` has no top file of its own, and only lends its files.
    is_mounted: bool,
}

impl Compiler<'_> {
    pub(super) fn git(&self, listed: &Value) -> Result<Layered, Error> {
        let mut checkouts = Vec::new();
        for remote in remotes::of_pillar(self.request.settings, listed)? {
            checkouts.extend(self.checkout(&remote)?);
        }
        let shares_files = self.settings.get("git_pillar_includes").is_none_or(Value::is_truthy);
        let mut pillar = Layered::default();
        for checkout in checkouts.iter().filter(|checkout| !checkout.is_mounted) {
            let others = checkouts.iter().filter(|other| shares_files && other.env == checkout.env);
            let layers =
                std::iter::once(checkout).chain(others).map(|layer| layer.stored_as.clone()).collect();
            let roots =
                Arc::new(Overlay { revision: self.request.roots.clone(), env: checkout.env.clone(), layers });
            let request = Request { roots, saltenv: Some(&checkout.env), ..*self.request };
            let mut compiled = Compiled::default();
            let read = Compiler::new(&request)?.read_files(&Map::new(), &mut compiled);
            match (read, compiled.errors.into_iter().next()) {
                (Ok(files), None) => pillar.merge(files, self.merging),
                (Ok(_), Some(error)) => return Err(error),
                (Err(errors), _) => errors.into_iter().try_for_each(Err)?,
            }
        }
        Ok(pillar)
    }

    /// `None` if the remote has nothing for the environment that is asked for.
    fn checkout(&self, remote: &Remote) -> Result<Option<Checkout>, Error> {
        let (base, asked) = (remote.text("base").unwrap_or_default(), self.current_env());
        let follows_env = remote.branch == ANY_ENV;
        let branch = match follows_env {
            true if asked == "base" => base.as_str(),
            true => asked,
            false => &remote.branch,
        };
        let env = match remote.text("env").filter(|env| env != ANY_ENV) {
            Some(env) => env,
            None if branch == base => "base".to_owned(),
            None if remote.text("env").is_some() => asked.to_owned(),
            None => branch.to_owned(),
        };
        if self.options.pillarenv.as_ref().is_some_and(|only| *only != env) {
            return Ok(None);
        }
        let prefix = remote.prefix();
        let holds =
            |name: &str| Ok::<_, Error>(!self.request.roots.list(&format!("{prefix}{name}"), "")?.is_empty());
        let stored = match () {
            () if holds(branch)? => branch,
            () if holds(ANY_ENV)? => ANY_ENV,
            () if follows_env && (asked != "base" && holds(&base)?) => return Ok(None),
            // To go on without it would be to run states with half their pillar.
            () => {
                let error = Error::new(format!("nothing has been fetched from {}", remote.label()));
                return Err(error.hint("`salt-run git_pillar.update` fetches it, or says why it cannot"));
            }
        };
        Ok(Some(Checkout {
            env,
            stored_as: format!("{prefix}{stored}"),
            is_mounted: remote.text("mountpoint").is_some(),
        }))
    }
}

/// One environment that is made of several of a revision's. The first that holds a path wins.
struct Overlay {
    revision: Arc<dyn Files>,
    env: String,
    layers: Vec<String>,
}

impl Overlay {
    fn layers_of(&self, env: &str) -> &[String] {
        if env == self.env { &self.layers } else { &[] }
    }

    fn first<T>(&self, env: &str, look: impl Fn(&str) -> io::Result<Option<T>>) -> io::Result<Option<T>> {
        self.layers_of(env).iter().find_map(|layer| look(layer).transpose()).transpose()
    }
}

impl Files for Overlay {
    fn envs(&self) -> io::Result<Vec<String>> {
        Ok(vec![self.env.clone()])
    }

    fn list(&self, env: &str, prefix: &str) -> io::Result<Vec<Entry>> {
        let mut entries = BTreeMap::new();
        for layer in self.layers_of(env).iter().rev() {
            entries.extend(
                self.revision.list(layer, prefix)?.into_iter().map(|entry| (entry.path.clone(), entry)),
            );
        }
        Ok(entries.into_values().collect())
    }

    fn stat(&self, env: &str, path: &str) -> io::Result<Option<Entry>> {
        self.first(env, |layer| self.revision.stat(layer, path))
    }

    fn hash(&self, env: &str, path: &str) -> io::Result<Option<Hash>> {
        self.first(env, |layer| self.revision.hash(layer, path))
    }

    fn fetch(&self, env: &str, path: &str) -> io::Result<Option<PathBuf>> {
        self.first(env, |layer| self.revision.fetch(layer, path))
    }
}
