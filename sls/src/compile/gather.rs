//! Renders the selected SLS files, and all that they include, into one high data.

use std::collections::HashSet;
use std::ops::Range;

use brine_proto::{Map, Value, map};

use super::high::{High, Item, Origin};
use crate::jinja::Scope;
use crate::source::Place;
use crate::top::Matches;
use crate::tree::{Catalog, check_include_depth};
use crate::{Error, Errors, python, render};

/// The `order` of the first state that has none of its own.
const FIRST_ORDER: usize = 10_000;

impl High {
    pub fn render(scope: &Scope, matches: &Matches) -> Result<Self, Errors> {
        matches.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (high, errors) = Self::gather(scope, matches);
        if errors.is_empty() { Ok(high) } else { Err(errors) }
    }

    /// Like [`High::render`], but also gives what could be read in spite of the errors.
    pub fn gather(scope: &Scope, matches: &Matches) -> (Self, Errors) {
        let auto_order = scope.settings.get("state_auto_order").is_none_or(Value::is_truthy);
        let mut gatherer = Gatherer {
            scope,
            catalog: Catalog::new(&*scope.files),
            high: Self::default(),
            errors: Errors::new(),
            seen: HashSet::new(),
            open: Vec::new(),
            next_order: auto_order.then_some(FIRST_ORDER),
            overrides: render::Overrides::default(),
        };
        for (env, patterns) in matches.iter() {
            for pattern in patterns {
                gatherer.add_all(env, pattern, &matches.mention(env, pattern).place);
            }
        }
        gatherer.high.incomplete = !gatherer.errors.is_empty();
        (gatherer.high, gatherer.errors)
    }
}

struct Gatherer<'a> {
    scope: &'a Scope,
    catalog: Catalog<'a>,
    high: High,
    errors: Errors,
    /// Each environment and name is rendered once.
    seen: HashSet<(String, String)>,
    /// The files whose includes are being read.
    open: Vec<String>,
    next_order: Option<usize>,
    overrides: render::Overrides,
}

impl Gatherer<'_> {
    /// Adds the files that `pattern`, written at `place`, stands for, and returns their names.
    fn add_all(&mut self, env: &str, pattern: &str, place: &Place) -> Vec<String> {
        let names =
            self.catalog.expand(env, pattern).map_err(|error| self.errors.push(error)).unwrap_or_default();
        for name in &names {
            if self.seen.insert((env.to_owned(), name.clone()))
                && let Err(error) = self.add(env, name)
            {
                self.errors.push(place.blame(error));
            }
        }
        names
    }

    fn add(&mut self, env: &str, name: &str) -> Result<(), Error> {
        check_include_depth(self.open.len())?;
        let path = self.catalog.path_of(env, name)?.ok_or_else(|| self.missing(env, name))?;
        let document = render::sls_of_run(self.scope, env, &path, name, &Map::new(), &mut self.overrides)
            .map_err(|error| error.during(format_args!("Rendering SLS '{env}:{name}' failed")))?;
        let Value::Map(mut data) = document.value else {
            let error = document.place.error(format!("SLS {name} does not render to a dictionary"));
            return Err(error.hint("an SLS file holds IDs, each ending in a colon"));
        };
        let includes = data.remove("include");
        let included_from = self.open.iter().rev().cloned().collect();
        let origin = Origin { sls: Some(name.to_owned()), env: Some(env.to_owned()), included_from };
        let first = self.high.declarations.len();
        self.high.add(data, &origin, &document.place, &mut self.errors);
        let own = first..self.high.declarations.len();

        self.open.push(name.to_owned());
        let importer = Importer { env, name, is_init: path.ends_with("/init.sls") };
        let included =
            includes.map(|entries| self.include(entries, &importer, &document.place.child("include")));
        self.open.pop();
        if own.is_empty() {
            self.high.stateless.insert(name.to_owned(), included.unwrap_or_default());
        }
        self.number(own);
        Ok(())
    }

    fn missing(&mut self, env: &str, name: &str) -> Error {
        let message = match self.open.last() {
            None => format!("No matching sls found for '{name}' in env '{env}'"),
            Some(by) => {
                format!("Specified SLS {name} in saltenv {env} is not available, but '{by}' includes it")
            }
        };
        self.catalog.missing(env, name, message)
    }

    fn include(&mut self, entries: Value, importer: &Importer, place: &Place) -> Vec<String> {
        let Value::List(entries) = entries else {
            let message = format!("Include Declaration in SLS {} is not formed as a list", importer.name);
            self.errors.push(place.error(message).hint("start each name with `- `"));
            return Vec::new();
        };
        let mut names = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let place = place.child(index);
            match importer.resolve(entry) {
                Ok((env, pattern)) => names.extend(self.add_all(&env, &pattern, &place)),
                Err(error) => self.errors.push(place.blame(error)),
            }
        }
        names
    }

    /// Gives these declarations the next places in the run, after those of the files that they include.
    fn number(&mut self, declarations: Range<usize>) {
        let Some(next) = &mut self.next_order else { return };
        let states = self.high.declarations[declarations]
            .values_mut()
            .flat_map(|declared| declared.states.values_mut());
        for state in states.filter(|state| !state.has_argument("order")) {
            state.items.push(Item::new(map! { "order" => *next }.into(), Place::Unknown));
            *next += 1;
        }
    }
}

/// The file in which an `include` stands.
struct Importer<'a> {
    env: &'a str,
    name: &'a str,
    is_init: bool,
}

impl Importer<'_> {
    /// The environment and absolute name that an entry such as `.config` or `dev: web` means.
    fn resolve(&self, entry: &Value) -> Result<(String, String), Error> {
        let (env, name) = match entry.as_map().and_then(|pair| pair.first()) {
            Some((env, name)) => (python::str(env), name),
            None => (self.env.to_owned(), entry),
        };
        if !matches!(name, Value::Str(_) | Value::Int(_) | Value::Float(_)) {
            return Err(Error::new(format!("an include is {}, not an SLS name", name.kind())));
        }
        let name = python::str(name);
        let rest = name.trim_start_matches('.');
        let levels = name.len() - rest.len();
        if levels == 0 {
            return Ok((env, name));
        }
        let mut parts: Vec<_> = self.name.split('.').chain(self.is_init.then_some("init")).collect();
        let kept = parts.len().checked_sub(levels).ok_or_else(|| {
            Error::new(format!(
                "the relative include '{name}' in SLS '{}' goes beyond top level package",
                self.name
            ))
        })?;
        parts.truncate(kept);
        parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
        Ok((env, parts.join(".")))
    }
}
