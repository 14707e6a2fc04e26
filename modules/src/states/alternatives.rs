//! `alternatives`: which of several programs a generic name leads to.

use brine_proto::{Map, Value, map};

use crate::functions::alternatives::{self, check_exists, check_installed, is_automatic, show_current};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] =
    &[state::<Install>("install"), state::<Remove>("remove"), state::<Auto>("auto"), state::<Set>("set")];

fn plan(is_done: bool, done: String, pending: String) -> Result<Plan<()>> {
    Ok(if is_done { Plan::done(done) } else { Plan::change((), pending, Map::new()) })
}

/// Keeps a path among the choices for a generic name.
#[derive(Arguments)]
struct Install {
    name: String,
    /// The generic name's own path, such as `/usr/bin/editor`.
    link: String,
    path: String,
    priority: i64,
}

impl State for Install {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        check_exists(self.name.clone(), self.path.clone())
    }

    fn plan(&self, exists: bool) -> Result<Plan<()>> {
        let Self { name, path, priority, .. } = self;
        let pending = format!("Alternative will be set for {name} to {path} with priority {priority}");
        plan(exists, format!("Alternative {path} for {name} is already registered"), pending)
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        let Self { name, link, path, priority } = self;
        alternatives::install(name.clone(), link.clone(), path.clone(), *priority)?;
        let comment = match check_installed(name.clone(), path.clone()) {
            true => format!("Alternative for {name} set to path {path} with priority {priority}"),
            false => format!(
                "Alternative {path} for {name} registered with priority {priority} and not set to default"
            ),
        };
        Ok(Outcome::ok(comment)
            .with_changes(map! { "name" => name, "link" => link, "path" => path, "priority" => *priority }))
    }
}

/// Takes a path from the choices for a generic name.
#[derive(Arguments)]
struct Remove {
    name: String,
    path: String,
}

impl State for Remove {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        check_exists(self.name.clone(), self.path.clone())
    }

    fn plan(&self, exists: bool) -> Result<Plan<()>> {
        let Self { name, path } = self;
        plan(
            !exists,
            format!("Alternative {path} for {name} is not registered"),
            format!("Alternative for {name} will be removed"),
        )
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        alternatives::remove(self.name.clone(), self.path.clone())?;
        let current = show_current(self.name.clone());
        let fallback =
            current.as_str().map(|path| format!(". Falling back to path {path}")).unwrap_or_default();
        let changes = map! { "path" => Value::from(current.as_str()) };
        Ok(Outcome::ok(format!("Alternative for {} removed{fallback}", self.name)).with_changes(changes))
    }
}

/// Lets the priorities choose for a generic name.
#[derive(Arguments)]
struct Auto {
    name: String,
}

impl State for Auto {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        is_automatic(&self.name)
    }

    fn plan(&self, is_automatic: bool) -> Result<Plan<()>> {
        plan(
            is_automatic,
            format!("{} already in auto mode", self.name),
            format!("{} will be put in auto mode", self.name),
        )
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        let changes = map! { "result" => alternatives::auto(self.name.clone())? };
        Ok(Outcome::ok(format!("{} put in auto mode", self.name)).with_changes(changes))
    }
}

/// Keeps a generic name pointing at one of its choices.
#[derive(Arguments)]
struct Set {
    name: String,
    path: String,
}

impl State for Set {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(check_installed(self.name.clone(), self.path.clone()))
    }

    fn plan(&self, is_chosen: bool) -> Result<Plan<()>> {
        let Self { name, path } = self;
        let pending = format!("Alternative for {name} will be set to path {path}");
        plan(is_chosen, format!("Alternative for {name} already set to {path}"), pending)
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        let Self { name, path } = self;
        alternatives::set(name.clone(), path.clone())?;
        Ok(Outcome::ok(format!("Alternative for {name} set to path {path}"))
            .with_changes(map! { "path" => path }))
    }
}
