//! The tables of execution functions and states, from which dispatch, help and the reference all come.

use brine_proto::{Args, Value, suggest};

use crate::arguments::{Given, Signature};
use crate::{Context, Result};

/// An execution function. `#[function]` declares one.
pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub signature: Signature,
    pub effect: Effect,
    /// It may read file roots or pillar sources.
    pub reads_content: bool,
    pub outputter: Option<&'static str>,
    pub call: fn(&Context, &mut Given) -> Result<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It changes nothing, runs no program and ends at once.
    Quick,
    /// It changes nothing on the machine, but may take a while.
    ReadOnly,
    /// It acts on other jobs and ends at once, so it must work when no process can be started.
    Control,
    Changes,
}

impl Function {
    pub fn invoke(&self, context: &Context, args: Args) -> Result<Value> {
        self.signature.check_count(args.positional.len())?;
        for stray in self.signature.strays(&args.named, &[])? {
            // To carry on after `tset=True` would be to do what the user meant to prevent.
            if stray.meant.is_some() && !self.signature.takes_extra() {
                return Err(stray.refusal().into());
            }
            tracing::warn!("{}: {}", self.name, stray.warning());
        }
        (self.call)(context, &mut args.into())
    }
}

/// What a table holds.
pub trait Entry: 'static {
    /// Its name within its module, then its aliases.
    fn names(&self) -> impl Iterator<Item = &'static str>;

    fn signature(&self) -> &Signature;
}

impl Entry for Function {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }
}

/// Entries by module. A module that spans several files has several rows.
pub struct Table<E: Entry>(pub &'static [(&'static str, &'static [E])]);

impl<E: Entry> Table<E> {
    /// Looks up `module.function`.
    pub fn get(&self, full_name: &str) -> Option<&'static E> {
        full_name.split_once('.').and_then(|(module, name)| self.get_in(module, name))
    }

    pub fn get_in(&self, module: &str, name: &str) -> Option<&'static E> {
        self.module(module).find(|entry| entry.names().any(|known| known == name))
    }

    pub fn module(&self, module: &str) -> impl Iterator<Item = &'static E> {
        self.0.iter().filter(move |(name, _)| *name == module).flat_map(|(_, entries)| *entries)
    }

    /// Every entry under each of its full names, sorted.
    pub fn all(&self) -> Vec<(String, &'static E)> {
        let mut all = Vec::new();
        for (module, entries) in self.0 {
            for entry in *entries {
                all.extend(entry.names().map(|name| (format!("{module}.{name}"), entry)));
            }
        }
        all.sort_by(|(a, _), (b, _)| a.cmp(b));
        all
    }

    /// A "did you mean" sentence for a name that is not in the table, or nothing.
    pub fn hint(&self, typed: &str) -> String {
        let all = self.all();
        let meant = suggest::closest(typed, all.iter().map(|(name, _)| name.as_str()));
        meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default()
    }
}
