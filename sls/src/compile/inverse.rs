//! The requisites that change another state: `require_in` and its kin, `use` and `use_in`.

use std::collections::HashMap;

use brine_proto::map;

use super::extend::{Excluded, Names};
use super::high::{High, Item, Reference, State};
use super::plan::Findings;
use super::verify::check_reference;
use crate::{Error, python};

const KEYS: [&str; 7] = ["require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "use", "use_in"];

/// What `use` never copies, besides [`KEYS`].
const UNSHARED: [&str; 7] = ["name", "names", "require", "watch", "onchanges", "onfail", "prereq"];

/// A declaration's index and one of its state modules.
type Address = (usize, String);

impl High {
    pub(super) fn apply_inverses(
        &mut self,
        excluded: &Excluded,
        disabled: &[String],
        findings: &mut Findings,
    ) {
        let mut collector = Collector::new(self, findings);
        for (index, (id, declaration)) in self.declarations.iter().enumerate() {
            for (module, state) in &declaration.states {
                for (key, item) in state.items.iter().filter_map(|item| Some((item.key()?, item))) {
                    let takes_effect = key.starts_with("use") || !excluded.has(id, declaration);
                    if KEYS.contains(&key) && takes_effect && !disabled.iter().any(|disabled| disabled == key)
                    {
                        let own = (index, module.clone());
                        item.references(key)
                            .iter()
                            .for_each(|reference| collector.follow(&own, key, reference));
                    }
                }
            }
        }
        // Applied only now, so that `use` copies what was written and never chains.
        for ((index, module), item) in collector.additions {
            self.declarations[index].states[&module].extend(item);
        }
    }

    fn state(&self, (index, module): &Address) -> &State {
        &self.declarations[*index].states[module]
    }

    fn addresses(&self, index: usize) -> impl Iterator<Item = Address> {
        self.declarations[index].states.keys().map(move |module| (index, module.clone()))
    }
}

struct Collector<'a> {
    high: &'a High,
    findings: &'a mut Findings,
    names: Names,
    by_sls: HashMap<&'a str, Vec<usize>>,
    /// The module with which each name was first referred to. Salt insists only on that one.
    first_module: HashMap<String, String>,
    additions: Vec<(Address, Item)>,
}

impl<'a> Collector<'a> {
    fn new(high: &'a High, findings: &'a mut Findings) -> Self {
        let mut by_sls: HashMap<_, Vec<_>> = HashMap::new();
        for (index, declaration) in high.declarations.values().enumerate() {
            by_sls.entry(declaration.origin.sls.as_deref().unwrap_or_default()).or_default().push(index);
        }
        Self {
            high,
            findings,
            names: Names::default(),
            by_sls,
            first_module: HashMap::new(),
            additions: Vec::new(),
        }
    }

    fn follow(&mut self, own: &Address, key: &str, reference: &Reference) {
        let (kind, name) = reference.parts();
        if kind.is_some_and(|kind| kind.contains('.')) {
            return self.findings.errors.extend(check_reference(reference));
        }
        let name = python::str(name);
        let is_use = key.starts_with("use");
        let mut targets = self.targets(kind, &name);
        let by_module = kind.filter(|kind| !is_use && !["sls", "id"].contains(kind));
        let is_strict = by_module
            .is_some_and(|module| self.first_module.entry(name.clone()).or_insert(module.into()) == module);
        if targets.is_empty() || by_module.is_some() && targets.len() > 1 {
            let (high, found) = (self.high, targets.drain(..).count());
            let error = |hinted| unmatched(high, own, key, reference, found, hinted);
            if is_strict { self.findings.missing(error) } else { self.findings.ignored(error) }
        }
        for target in targets {
            match key {
                "use" => self.copy_arguments(&target, own),
                "use_in" => self.copy_arguments(own, &target),
                _ => {
                    let id = self.high.declarations.keys()[own.0].clone();
                    let back =
                        Reference { value: map! { &own.1 => id }.into(), place: reference.place.clone() };
                    self.additions.push((target, Item::requisite(key.trim_end_matches("_in"), back)));
                }
            }
        }
    }

    fn targets(&self, kind: Option<&str>, name: &str) -> Vec<Address> {
        let high = self.high;
        match (kind, high.declarations.get_index_of(name)) {
            (Some("sls"), _) => {
                self.by_sls.get(name).into_iter().flatten().flat_map(|index| high.addresses(*index)).collect()
            }
            (Some("id"), Some(index)) => high.addresses(index).collect(),
            (None, Some(index)) => high.addresses(index).take(1).collect(),
            (None | Some("id"), None) => self.names.find_first(high, name).into_iter().collect(),
            (Some(module), Some(index)) if high.declarations[index].states.contains_key(module) => {
                vec![(index, module.to_owned())]
            }
            (Some(module), _) => self
                .names
                .find_all(high, module, name)
                .into_iter()
                .map(|index| (index, module.to_owned()))
                .collect(),
        }
    }

    fn copy_arguments(&mut self, from: &Address, to: &Address) {
        let receiver = self.high.state(to);
        let is_wanted =
            |key: &str| !KEYS.contains(&key) && !UNSHARED.contains(&key) && !receiver.has_argument(key);
        let items = self.high.state(from).items.iter().filter(|item| item.key().is_some_and(is_wanted));
        self.additions.extend(items.map(|item| (to.clone(), item.clone())));
    }
}

fn unmatched(
    high: &High,
    own: &Address,
    key: &str,
    reference: &Reference,
    found: usize,
    hinted: bool,
) -> Error {
    let (kind, name) = reference.parts();
    let (id, name) = (&high.declarations.keys()[own.0], python::str(name));
    let written = kind.map_or(name.clone(), |kind| format!("{kind}: {name}"));
    let subject = format!("`{key}` of state '{id}' in {} names `{written}`", high.declarations[own.0].origin);
    if found > 1 {
        return reference
            .place
            .error(format!("{subject}, which fits {found} states"))
            .hint("name one by its ID");
    }
    let error = reference.place.error(format!("{subject}, which is not part of the high state"));
    match high.declarations.get(&name).and_then(|declaration| declaration.states.keys().next()) {
        Some(module) => error.hint(format!("did you mean `{module}: {name}`?")),
        None => error
            .hint("add the SLS that declares it to `include`")
            .suggest(&name, high.declarations.keys().map(String::as_str).take_while(|_| hinted)),
    }
}
