//! `kmod`: kernel modules.

use brine_proto::Map;

use crate::functions::kmod::{self, name_in};
use crate::system::listed;
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[state::<Present>("present"), state::<Absent>("absent")];

#[derive(Arguments)]
struct Modules {
    name: String,
    /// Whether this holds at boot too.
    #[arg(default)]
    persist: bool,
    /// A list of modules, instead of `name`.
    mods: Option<Vec<String>>,
}

fn subject(names: &[String]) -> String {
    match names {
        [name] => format!("Kernel module {name} is"),
        _ => format!("Kernel modules {} are", listed(names)),
    }
}

impl Modules {
    fn all(&self) -> &[String] {
        self.mods.as_deref().unwrap_or(std::slice::from_ref(&self.name))
    }

    fn those(&self, wanted: impl Fn(&String) -> bool) -> Vec<String> {
        self.all().iter().filter(|module| wanted(&name_in(module))).cloned().collect()
    }

    fn plan(&self, pending: Vec<String>, already: &str, to_be: &str) -> Plan<Vec<String>> {
        if pending.is_empty() {
            return Plan::done(format!("{} already {already}", subject(self.all())));
        }
        let comment = format!("{} set to be {to_be}", subject(&pending));
        Plan::change(pending, comment, Map::new())
    }
}

/// Changes each module, and goes on after one that fails.
fn change_each(
    modules: &[String],
    [verb, done]: [&str; 2],
    change: impl Fn(String) -> Result<Vec<String>>,
) -> Outcome {
    let (mut outcome, mut lines) = (Outcome::ok(""), Vec::new());
    for module in modules {
        match change(module.clone()) {
            Ok(changed) => {
                outcome
                    .changes
                    .extend(changed.into_iter().map(|name| (name.into(), done.to_lowercase().into())));
                lines.push(format!("{done} kernel module {module}"));
            }
            Err(error) => {
                outcome.result = Some(false);
                lines.push(format!("Failed to {verb} kernel module {module}: {error:#}"));
            }
        }
    }
    Outcome { comment: lines.join("\n"), ..outcome }
}

/// Keeps kernel modules loaded. One that is built in counts as loaded. Not tried with a loadable module.
#[derive(Arguments)]
struct Present {
    #[arg(flatten)]
    modules: Modules,
}

impl State for Present {
    type Seen = Vec<String>;
    type Change = Vec<String>;

    fn observe(&self, context: &Context) -> Result<Vec<String>> {
        let (present, persistent) =
            (&kmod::loaded()? | &kmod::built_in(context)?, kmod::persistent(context)?);
        Ok(self
            .modules
            .those(|name| !present.contains(name) || (self.modules.persist && !persistent.contains(name))))
    }

    fn plan(&self, missing: Vec<String>) -> Result<Plan<Vec<String>>> {
        Ok(self.modules.plan(missing, "present", "loaded"))
    }

    fn apply(&self, missing: Vec<String>, context: &Context) -> Result<Outcome> {
        Ok(change_each(&missing, ["load", "Loaded"], |module| {
            kmod::load(context, module, self.modules.persist)
        }))
    }
}

/// Keeps kernel modules unloaded. Not tried with a loadable module.
#[derive(Arguments)]
struct Absent {
    #[arg(flatten)]
    modules: Modules,
    /// Leaves them in the list for boot as comments.
    #[arg(default = true)]
    comment: bool,
}

impl State for Absent {
    type Seen = Vec<String>;
    type Change = Vec<String>;

    fn observe(&self, context: &Context) -> Result<Vec<String>> {
        let (loaded, persistent) = (kmod::loaded()?, kmod::persistent(context)?);
        Ok(self
            .modules
            .those(|name| loaded.contains(name) || (self.modules.persist && persistent.contains(name))))
    }

    fn plan(&self, present: Vec<String>) -> Result<Plan<Vec<String>>> {
        Ok(self.modules.plan(present, "removed", "removed"))
    }

    fn apply(&self, present: Vec<String>, context: &Context) -> Result<Outcome> {
        let remove = |module| kmod::remove(context, module, self.modules.persist, self.comment);
        Ok(change_each(&present, ["remove", "Removed"], remove))
    }
}
