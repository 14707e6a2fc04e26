//! Whether a state runs, given how the states that it depends on turned out.

use brine_sls::compile::{Chunk, Kind};
use brine_sls::python;
use indexmap::IndexSet;

use super::report::Report;
use crate::Outcome;
use crate::state::Required;

/// One requisite, with the report that it waited for.
pub struct Awaited<'a> {
    pub kind: Kind,
    pub chunk: &'a Chunk,
    pub report: &'a Report,
}

pub enum Verdict {
    /// `triggered`: a state that it watches has changed.
    Run {
        triggered: bool,
    },
    Skip(Outcome),
}

impl Awaited<'_> {
    fn triggers(&self) -> bool {
        matches!(self.kind, Kind::Watch | Kind::WatchAny) && self.changed_and_did_not_fail()
    }

    fn changed_and_did_not_fail(&self) -> bool {
        self.report.changed() && !self.report.failed()
    }

    fn succeeded(&self) -> bool {
        self.report.outcome.result == Some(true)
    }

    pub fn describe(&self) -> Required {
        Required {
            module: self.chunk.state.clone(),
            function: self.chunk.function.clone(),
            id: self.chunk.id.clone(),
            name: python::str(&self.chunk.name),
            triggered: self.triggers(),
        }
    }
}

pub fn verdict(awaited: &[Awaited]) -> Verdict {
    let of = |kinds: &'static [Kind]| awaited.iter().filter(move |one| kinds.contains(&one.kind));
    let none_is = |kinds, wanted: fn(&Awaited) -> bool| of(kinds).next().is_some() && !of(kinds).any(wanted);
    let some_failed = |kinds| of(kinds).any(|one| one.report.failed());
    let none_will_do =
        |kinds| some_failed(kinds) && none_is(kinds, |one| one.report.ran && !one.report.failed());
    // In a dry run a state that would change might also fail, so its handlers are shown.
    let nothing_went_wrong =
        |kinds| of(kinds).any(Awaited::succeeded) && none_is(kinds, |one| one.report.ran && !one.succeeded());

    if some_failed(&[Kind::Require, Kind::Watch, Kind::Prereq])
        || none_will_do(&[Kind::RequireAny])
        || none_will_do(&[Kind::WatchAny])
    {
        return Verdict::Skip(requisite_failure(awaited));
    }
    let reason = if none_is(&[Kind::Prereq], |one| one.report.outcome.result.is_none()) {
        "No changes detected"
    } else if nothing_went_wrong(&[Kind::OnFail])
        || nothing_went_wrong(&[Kind::OnFailAny])
        || of(&[Kind::OnFailAll]).any(Awaited::succeeded)
    {
        "State was not run because onfail req did not change"
    } else if none_is(&[Kind::OnChanges, Kind::OnChangesAny], |one| one.changed_and_did_not_fail()) {
        "State was not run because none of the onchanges reqs changed"
    } else {
        return Verdict::Run { triggered: awaited.iter().any(Awaited::triggers) };
    };
    Verdict::Skip(Outcome::ok(reason))
}

fn requisite_failure(awaited: &[Awaited]) -> Outcome {
    let failed = awaited.iter().filter(|one| one.report.failed());
    let names: IndexSet<_> = failed
        .map(|one| format!("{}.{}", one.chunk.sls.as_deref().unwrap_or("None"), one.chunk.id))
        .collect();
    Outcome::failed(format!("One or more requisite failed: {}", Vec::from_iter(names).join(", ")))
}
