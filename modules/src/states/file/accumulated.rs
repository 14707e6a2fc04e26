//! `file.accumulated`: text that states collect for a file that a later state writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use brine_proto::{Map, Value};
use brine_sls::python;
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;

use crate::disk::UserPath;
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// What this run has collected, by file and by accumulator.
#[derive(Default)]
pub struct Accumulators(Mutex<HashMap<PathBuf, IndexMap<String, IndexSet<Value>>>>);

impl Accumulators {
    /// A template's `accumulator` variable.
    pub fn for_template(&self, file: &Path) -> Option<Map> {
        let all = self.0.lock();
        Some(
            all.get(file)?
                .iter()
                .map(|(name, items)| (name, items.iter().cloned().collect::<Value>()))
                .collect(),
        )
    }

    /// The lines for a marked block: those of the accumulators that its state requires, or else of all.
    pub fn for_block(&self, context: &Context, file: &Path) -> Vec<String> {
        let all = self.0.lock();
        let Some(accumulators) = all.get(file) else { return Vec::new() };
        let requires = context.state().map_or(&[][..], |state| &state.requires);
        let is_required =
            |name: &str| requires.iter().any(|state| state.function == "accumulated" && state.name == name);
        let takes_all = !accumulators.keys().any(|name| is_required(name));
        let taken = accumulators.iter().filter(|(name, _)| takes_all || is_required(name));
        taken.flat_map(|(_, items)| items).map(python::str).collect()
    }
}

/// Collects text for the `file.managed` or `file.blockreplace` state that it names in `require_in`.
#[derive(Arguments)]
#[arguments(lenient)]
pub struct Accumulated {
    /// The accumulator's name.
    name: String,
    /// The file that it is for.
    filename: UserPath,
    /// The text to add, or a list.
    text: Vec<Value>,
}

impl State for Accumulated {
    type Seen = ();
    type Change = std::convert::Infallible;

    /// Collects here, since a test run needs the text too and the machine is not touched.
    fn observe(&self, context: &Context) -> Result<()> {
        ensure!(!self.text.is_empty(), "No text supplied for accumulator");
        let accumulators = context.memo::<Accumulators>();
        let mut all = accumulators.0.lock();
        let of_file = all.entry(self.filename.to_path_buf()).or_default();
        of_file.entry(self.name.clone()).or_default().extend(self.text.iter().cloned());
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Self::Change>> {
        Ok(Plan::done(format!("Accumulator {} for file {} was charged by text", self.name, self.filename)))
    }

    fn apply(&self, change: Self::Change, _: &Context) -> Result<Outcome> {
        match change {}
    }
}
