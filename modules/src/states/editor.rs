//! What the states that edit a text file share: they differ only in how they work out the edit.

use brine_proto::{Map, Value, map};

use crate::arguments::{Given, Signature};
use crate::edit::{Backup, Revision};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

pub trait Editor: Arguments {
    /// Reads the file, and says what should become of it.
    fn plan(&self, context: &Context) -> Result<Plan<Edit>>;

    /// Makes the edit.
    fn commit(&self, edit: &Edit) -> Result<()> {
        edit.revision.commit(&edit.backup)
    }
}

/// An edit, with what is reported once it is made.
pub struct Edit {
    pub revision: Revision,
    pub backup: Backup,
    pub done: Outcome,
}

impl Edit {
    pub fn new(
        revision: Revision,
        backup: &Backup,
        comment: impl Into<String>,
        diff: impl Into<Value>,
    ) -> Self {
        Self::reporting(revision, backup, comment, map! { "diff" => diff.into() })
    }

    pub fn reporting(revision: Revision, backup: &Backup, comment: impl Into<String>, changes: Map) -> Self {
        Self { revision, backup: backup.clone(), done: Outcome::ok(comment).with_changes(changes) }
    }

    /// A plan whose test run shows the same changes.
    pub fn pending(self, comment: impl Into<String>) -> Plan<Self> {
        let changes = self.done.changes.clone();
        Plan::change(self, comment, changes)
    }
}

/// The state that an [`Editor`] is.
pub struct Editing<E>(E);

impl<E: Editor> Arguments for Editing<E> {
    const SIGNATURE: Signature = E::SIGNATURE;

    fn bind(given: &mut Given) -> Result<Self> {
        E::bind(given).map(Self)
    }
}

impl<E: Editor> State for Editing<E> {
    type Seen = Plan<Edit>;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Plan<Edit>> {
        self.0.plan(context)
    }

    fn plan(&self, plan: Plan<Edit>) -> Result<Plan<Edit>> {
        Ok(plan)
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        self.0.commit(&edit).map(|()| edit.done)
    }
}
