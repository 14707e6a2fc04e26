//! `extend` and `exclude`, which change states that other files declare.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use brine_proto::Value;

use super::high::{Declaration, High, Item, State};
use super::keywords::is_direct;
use super::plan::Findings;
use crate::{Error, python};

impl High {
    pub(super) fn apply_extensions(&mut self, excluded: &Excluded, findings: &mut Findings) {
        let names = Names::default();
        for (name, extension) in std::mem::take(&mut self.extensions) {
            let Some(module) = extension.states.keys().next().filter(|_| !excluded.has_file(&extension))
            else {
                continue;
            };
            let Some(index) =
                self.declarations.get_index_of(&name).or_else(|| names.find(self, module, &name))
            else {
                findings.missing(|hinted| self.cannot_extend(&name, &extension, hinted));
                continue;
            };
            let states = &mut self.declarations[index].states;
            for (module, addition) in extension.states {
                match states.get_mut(&module) {
                    Some(state) => addition.items.into_iter().for_each(|item| state.extend(item)),
                    None => _ = states.insert(module, addition),
                }
            }
        }
    }

    fn cannot_extend(&self, name: &str, extension: &Declaration, hinted: bool) -> Error {
        let message =
            format!("Cannot extend ID '{name}' in {}. It is not part of the high state", extension.origin);
        let ids = self.declarations.keys().map(String::as_str).take_while(|_| hinted);
        extension.place.error(message).hint("add the SLS that declares it to `include`").suggest(name, ids)
    }
}

impl State {
    /// A function or argument replaces its namesake, and a requisite list grows.
    pub(super) fn extend(&mut self, addition: Item) {
        let key = addition.key();
        let is_namesake = |item: &Item| match key {
            None => addition.value.as_str().is_some() && item.value.as_str().is_some(),
            Some(key) => item.key().is_some_and(|own| own == key || (own, key) == ("names", "name")),
        };
        let mut found = false;
        for item in self.items.iter_mut().filter(|item| is_namesake(item)) {
            found = true;
            match key.filter(|key| is_direct(key)) {
                Some(key) => item.append(key, addition.references(key)),
                None => *item = addition.clone(),
            }
        }
        if !found {
            self.items.push(addition);
        }
    }
}

/// Finds a declaration by a state's `name`. As in Salt, the value of any other argument does too.
#[derive(Default)]
pub(super) struct Names(OnceCell<HashMap<String, Vec<Holder>>>);

struct Holder {
    declaration: usize,
    module: String,
    is_name: bool,
}

impl Names {
    /// The one declaration whose `module` state goes by `name`.
    pub fn find(&self, high: &High, module: &str, name: &str) -> Option<usize> {
        match self.find_all(high, module, name)[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    pub fn find_all(&self, high: &High, module: &str, name: &str) -> Vec<usize> {
        let holders = || self.holders(high, name).iter().filter(|holder| holder.module == module);
        let by_name = holders().any(|holder| holder.is_name);
        holders().filter(|holder| holder.is_name == by_name).map(|holder| holder.declaration).collect()
    }

    /// The first state of any module with this `name`.
    pub fn find_first(&self, high: &High, name: &str) -> Option<(usize, String)> {
        let holder = self.holders(high, name).iter().find(|holder| holder.is_name)?;
        Some((holder.declaration, holder.module.clone()))
    }

    fn holders(&self, high: &High, name: &str) -> &[Holder] {
        self.0.get_or_init(|| Self::index(high)).get(name).map_or(&[], Vec::as_slice)
    }

    fn index(high: &High) -> HashMap<String, Vec<Holder>> {
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        for (declaration, declared) in high.declarations.values().enumerate() {
            for (module, state) in &declared.states {
                for (key, value) in state.items.iter().filter_map(Item::argument) {
                    if let Value::Str(text) = value {
                        let holder = Holder { declaration, module: module.clone(), is_name: key == "name" };
                        holders.entry(text.clone()).or_default().push(holder);
                    }
                }
            }
        }
        holders
    }
}

/// What the `exclude` lists leave out.
#[derive(Default)]
pub(super) struct Excluded {
    ids: HashSet<String>,
    sls_globs: Vec<String>,
}

impl Excluded {
    pub fn of(high: &High) -> Self {
        let mut excluded = Self::default();
        for entry in &high.excludes {
            excluded.ids.extend(entry.get("id").map(python::str));
            excluded.sls_globs.extend(entry.get("sls").unwrap_or(entry).as_str().map(str::to_owned));
        }
        excluded
    }

    pub fn has(&self, id: &str, declaration: &Declaration) -> bool {
        self.ids.contains(id) || self.has_file(declaration)
    }

    fn has_file(&self, declaration: &Declaration) -> bool {
        let sls = declaration.origin.sls.as_deref();
        sls.is_some_and(|sls| self.sls_globs.iter().any(|glob| python::fnmatch(glob, sls)))
    }
}
