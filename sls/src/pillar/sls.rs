//! Renders the pillar files of one environment, with their includes.

use std::collections::{HashMap, HashSet};

use brine_proto::{Map, Value};

use super::layers::{Layered, Merging};
use crate::jinja::Scope;
use crate::source::Place;
use crate::top::{Matches, Mention};
use crate::tree::{Catalog, check_include_depth};
use crate::{Error, Errors, python, render};

pub(super) struct Reader<'a> {
    scope: &'a Scope,
    env: &'a str,
    merging: Merging,
    includes_win: bool,
    errors: &'a mut Errors,
    catalog: Catalog<'a>,
    /// Each file's own data, without its includes, which is all that a second include of it gives.
    rendered: HashMap<String, Layered>,
    /// The files whose includes are being read.
    open: Vec<String>,
}

/// One entry of an `include` list.
struct Include {
    pattern: String,
    defaults: Option<Map>,
    key: Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(
        scope: &'a Scope,
        env: &'a str,
        merging: Merging,
        includes_win: bool,
        errors: &'a mut Errors,
    ) -> Self {
        let catalog = Catalog::new(&*scope.files);
        Self {
            scope,
            env,
            merging,
            includes_win,
            errors,
            catalog,
            rendered: HashMap::new(),
            open: Vec::new(),
        }
    }

    pub fn read(mut self, matches: &Matches, pillar: &mut Layered) {
        let mut seen = HashSet::new();
        for pattern in matches[self.env].iter().filter(|pattern| seen.insert(*pattern)) {
            let mention = matches.mention(self.env, pattern);
            let names = self.catalog.expand(self.env, pattern);
            for name in self.keep_error(names) {
                let data = self.file(&name, &Map::new(), &mention);
                pillar.merge(self.keep_error(data), self.merging);
            }
        }
    }

    fn keep_error<T: Default>(&mut self, result: Result<T, Error>) -> T {
        result.unwrap_or_else(|error| {
            if !self.errors.contains(&error) {
                self.errors.push(error);
            }
            T::default()
        })
    }

    fn file(&mut self, name: &str, defaults: &Map, mention: &Mention) -> Result<Layered, Error> {
        check_include_depth(self.open.len()).map_err(|error| mention.place.blame(error))?;
        let Some(path) = self.catalog.path_of(self.env, name)? else {
            if mention.ignore_missing {
                return Ok(Layered::default());
            }
            let message = format!("Specified SLS '{name}' in environment '{}' is not available", self.env);
            return Err(mention.place.blame(self.catalog.missing(self.env, name, message)));
        };
        let failed = |error: Error| error.during(format_args!("Rendering SLS '{name}' failed"));
        let document = render::sls(self.scope, self.env, &path, name, defaults).map_err(failed)?;
        let place = document.place;
        let Value::Map(mut data) = document.value else {
            return Err(place.error(format!("SLS '{name}' does not render to a dictionary")));
        };
        let includes = match data.remove("include") {
            None => Vec::new(),
            Some(Value::List(includes)) => includes,
            Some(_) => return Err(failed(place.child("include").error("`include` takes a list"))),
        };
        let own = Layered::written(data, document.marks, self.env, place.clone());
        self.rendered.insert(name.to_owned(), own.clone());

        self.open.push(name.to_owned());
        let package =
            if path.ends_with("/init.sls") { name } else { name.rsplit_once('.').unwrap_or_default().0 };
        let mut parts = self.includes(includes, package, defaults, &place.child("include"));
        self.open.pop();
        parts.insert(if self.includes_win { 0 } else { parts.len() }, own);
        let mut parts = parts.into_iter();
        let mut merged = parts.next().unwrap_or_default();
        parts.for_each(|part| merged.merge(part, self.merging));
        Ok(merged)
    }

    fn includes(
        &mut self,
        entries: Vec<Value>,
        package: &str,
        inherited: &Map,
        place: &Place,
    ) -> Vec<Layered> {
        let (mut parts, mut defaults) = (Vec::new(), inherited.clone());
        for (index, entry) in entries.into_iter().enumerate() {
            let mention = Mention { place: place.child(index), ignore_missing: false };
            let include = Include::parse(entry).map_err(|error| mention.place.blame(error));
            let Some(include) = self.keep_error(include.map(Some)) else { continue };
            let has_own_defaults = include.defaults.as_ref().is_some_and(|own| !own.is_empty());
            // As in Salt, an entry's defaults also hold for the plain entries after it.
            defaults = include.defaults.unwrap_or(defaults);
            let names = self.expand(&include.pattern, package);
            let names = self.keep_error(names);
            // Salt merges an absolute include twice, so its own keys end up over those of its includes.
            let again = names.iter().filter(|_| self.includes_win && !include.pattern.starts_with('.'));
            for (position, name) in names.iter().chain(again.collect::<Vec<_>>()).enumerate() {
                let reuse = !has_own_defaults || position >= names.len() || self.open.contains(name);
                let earlier = self.rendered.get(name).filter(|_| reuse).cloned();
                let part = earlier.map_or_else(|| self.file(name, &defaults, &mention), Ok);
                match (self.keep_error(part), &include.key) {
                    (part, _) if part.data.is_empty() => {}
                    (part, Some(key)) => parts.push(part.under(key)),
                    (part, None) => parts.push(part),
                }
            }
        }
        parts
    }

    /// `.name` is the file beside this one, and in Salt also the one of that name at the root.
    fn expand(&mut self, pattern: &str, package: &str) -> Result<Vec<String>, Error> {
        let pattern = pattern.replace('/', ".");
        let Some(relative) = pattern.strip_prefix('.') else {
            return self.catalog.expand(self.env, &pattern);
        };
        let beside = format!("{package}.{relative}").trim_start_matches('.').to_owned();
        let mut names = self.catalog.expand(self.env, relative.trim_start_matches('.'))?;
        names.extend(self.catalog.expand(self.env, &beside)?);
        names.dedup();
        let mut present = Vec::new();
        for name in names {
            present.extend(self.catalog.path_of(self.env, &name)?.map(|_| name));
        }
        Ok(if present.is_empty() { vec![beside] } else { present })
    }
}

impl Include {
    fn parse(entry: Value) -> Result<Self, Error> {
        let Value::Map(entry) = entry else {
            return Ok(Self { pattern: python::str(&entry), defaults: None, key: None });
        };
        let Some((name, Value::Map(mut options))) = entry.into_iter().next() else {
            return Err(Error::new("an include with a colon takes `defaults` and `key`, indented below it"));
        };
        let key = options.remove("key").filter(Value::is_truthy).map(|key| python::str(&key));
        let defaults = match options.remove("defaults") {
            None | Some(Value::Null) => Map::new(),
            Some(Value::Map(defaults)) => defaults,
            Some(_) => return Err(Error::new("an include's `defaults` must be a dictionary")),
        };
        for option in options.keys() {
            tracing::warn!(
                "the pillar include of `{}` has no option `{}`",
                python::str(&name),
                python::str(option)
            );
        }
        Ok(Self { pattern: python::str(&name), defaults: Some(defaults), key })
    }
}
