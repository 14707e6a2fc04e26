//! Finding a chunk's state function and sorting its arguments, which touches nothing.

use std::sync::LazyLock;

use anyhow::Context as _;
use brine_proto::{Map, map};
use brine_sls::Error;
use brine_sls::compile::{Chunk, KEYWORDS};

use super::guards::SHARED_OPTIONS;
use super::{Keywords, slots};
use crate::arguments::{BadArgument, Stray};
use crate::state::Bound;
use crate::states::STATES;
use crate::{Arguments, Result, StateEntry};

/// The names that any state may have, for hints.
static GLOBAL_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let keywords = Keywords::SIGNATURE.parameters().into_iter().map(|parameter| parameter.names[0]);
    keywords.chain(KEYWORDS.iter().copied()).chain(["name", "names", "order"]).collect()
});

/// A chunk whose function exists, and whose arguments have names that the function can take.
pub struct Prepared<'a> {
    chunk: &'a Chunk,
    entry: &'static StateEntry,
    pub keywords: Keywords,
    /// The arguments that are the state's own.
    pub args: Map,
    pub warnings: Vec<Error>,
}

impl<'a> Prepared<'a> {
    pub fn new(chunk: &'a Chunk) -> Result<Self, Error> {
        Self::sort(chunk).map_err(|error| explained(chunk, &error))
    }

    fn sort(chunk: &'a Chunk) -> Result<Self> {
        let entry = STATES.get_in(&chunk.state, &chunk.function).with_context(|| not_found(chunk))?;
        let signature = &entry.signature;
        let mut keywords = Keywords::of(&chunk.args)?;
        if signature.declares("check_cmd") {
            keywords.check_cmd.clear();
        }
        let has_conditions = keywords.onlyif.is_some() || keywords.unless.is_some();
        let is_for_conditions =
            |name| has_conditions && !signature.takes_extra() && SHARED_OPTIONS.contains(&name);
        let is_own =
            |name| signature.declares(name) || !(Keywords::includes(name) || is_for_conditions(name));
        let mut args = if signature.declares("name") {
            map! { "name" => chunk.name.clone() }
        } else {
            Map::new()
        };
        let own = chunk.args.iter().filter(|(name, _)| name.as_str().is_none_or(is_own));
        args.extend(own.map(|(name, value)| (name.clone(), value.clone())));

        let strays = signature.strays(&args, &GLOBAL_NAMES)?;
        let unheeded = keywords
            .fire_event
            .then(|| BadArgument::new("fire_event", "has no effect: Brine has no event bus"));
        let warnings =
            strays.iter().map(Stray::warning).chain(unheeded).map(|fault| located(chunk, &fault)).collect();
        Ok(Self { chunk, entry, keywords, args, warnings })
    }

    /// `args` are the state's own, with their slots filled.
    pub fn bind(&self, args: Map) -> Result<Box<dyn Bound>, Error> {
        (self.entry.bind)(&mut args.into()).map_err(|error| explained(self.chunk, &error))
    }

    /// Why the arguments do not fit, unless that depends on slots.
    fn misfit(&self) -> Option<Error> {
        if self.args.values().any(slots::is_in) { None } else { self.bind(self.args.clone()).err() }
    }
}

fn not_found(chunk: &Chunk) -> BadArgument {
    let full = format!("{}.{}", chunk.state, chunk.function);
    let problem = match &chunk.sls {
        Some(sls) => format!("State '{full}' was not found in SLS '{sls}'."),
        None => format!("Specified state '{full}' was not found."),
    };
    BadArgument { name: None, problem: problem + &STATES.hint(&full) }
}

/// A fault in the arguments, at the place where they are written.
fn located(chunk: &Chunk, fault: &BadArgument) -> Error {
    let at = fault.name.as_deref().map_or_else(|| chunk.location(), |name| chunk.location_of(name));
    let function = fault.name.as_ref().map(|_| format!("{}.{}: ", chunk.state, chunk.function));
    Error { at, ..Error::new(function.unwrap_or_default() + &fault.problem) }
}

fn explained(chunk: &Chunk, error: &anyhow::Error) -> Error {
    error.downcast_ref().map_or_else(|| Error::new(format!("{error:#}")), |fault| located(chunk, fault))
}

/// What is wrong with a chunk's function or arguments, warnings included.
pub fn check_chunk(chunk: &Chunk) -> Vec<Error> {
    match Prepared::new(chunk) {
        Ok(prepared) => prepared.misfit().into_iter().chain(prepared.warnings).collect(),
        Err(error) => vec![error],
    }
}

/// Why a chunk cannot be called at all.
pub fn refusal(chunk: &Chunk) -> Option<Error> {
    Prepared::new(chunk).map_or_else(Some, |prepared| prepared.misfit())
}
