//! Finding a chunk's state function and sorting its arguments, which touches nothing.

use std::sync::LazyLock;

use brine_proto::{Map, map, suggest};
use brine_sls::compile::{Chunk, KEYWORDS};
use brine_sls::{Error, python};

use super::guards::SHARED_OPTIONS;
use super::{Keywords, slots};
use crate::arguments::{BadArgument, Signature, Stray};
use crate::bridge::states::PythonState;
use crate::bridge::{Found, Kind};
use crate::dispatch::{self, Provider, Unavailable};
use crate::state::Bound;
use crate::states::STATES;
use crate::{Arguments, Context, Result, StateEntry};

/// The names that any state may have, for hints.
static GLOBAL_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let keywords = Keywords::SIGNATURE.parameters().into_iter().map(|parameter| parameter.names[0]);
    keywords.chain(KEYWORDS.iter().copied()).chain(["name", "names", "order"]).collect()
});

/// A chunk whose function exists, and whose arguments have names that the function can take.
pub struct Prepared<'a> {
    chunk: &'a Chunk,
    provider: Provider<StateEntry>,
    pub keywords: Keywords,
    /// The arguments that are the state's own.
    pub args: Map,
    pub warnings: Vec<Error>,
}

impl<'a> Prepared<'a> {
    pub fn new(context: &Context, chunk: &'a Chunk) -> Result<Self, Error> {
        Self::sort(context, chunk).map_err(|error| explained(chunk, &error))
    }

    fn sort(context: &Context, chunk: &'a Chunk) -> Result<Self> {
        let mut keywords = Keywords::of(&chunk.args)?;
        let for_native = |signature: &Signature| {
            own_arguments(chunk, &keywords, &|name| signature.declares(name), signature.takes_extra())
        };
        let misfit = |signature: &Signature| {
            signature.strays(&for_native(signature), &GLOBAL_NAMES).err()?.downcast().ok()
        };
        let provider = dispatch::choose(context, Kind::State, &STATES, &full_name(chunk), misfit)?;
        let (args, strays, checks_itself) = match &provider {
            Provider::Native(StateEntry { signature, .. }) => {
                let args = for_native(signature);
                let strays = signature.strays(&args, &GLOBAL_NAMES)?;
                (args, strays, signature.declares("check_cmd"))
            }
            Provider::Python(found) => {
                let declares = |name: &str| found.declares(name) || (name == "name" && found.takes_extra);
                let args = own_arguments(chunk, &keywords, &declares, found.takes_extra);
                check_for_python(chunk, found, &args)?;
                (args, Vec::new(), found.declares("check_cmd"))
            }
        };
        if checks_itself {
            keywords.check_cmd.clear();
        }
        let warnings = strays.iter().map(Stray::warning).map(|fault| located(chunk, &fault)).collect();
        Ok(Self { chunk, provider, keywords, args, warnings })
    }

    pub fn is_python(&self) -> bool {
        matches!(self.provider, Provider::Python(_))
    }

    /// `args` are the state's own, with their slots filled.
    pub fn bind(&self, args: Map) -> Result<Box<dyn Bound>, Error> {
        match &self.provider {
            Provider::Native(entry) => {
                (entry.bind)(&mut args.into()).map_err(|error| explained(self.chunk, &error))
            }
            Provider::Python(found) => Ok(Box::new(PythonState {
                name: full_name(self.chunk),
                found: found.clone(),
                args,
                low: self.chunk.to_value(),
                umask: self.keywords.umask.as_ref().map(|umask| umask.0.bits()),
            })),
        }
    }

    /// Why the arguments do not fit, unless that depends on slots.
    fn misfit(&self) -> Option<Error> {
        if self.args.values().any(slots::is_in) { None } else { self.bind(self.args.clone()).err() }
    }
}

fn full_name(chunk: &Chunk) -> String {
    format!("{}.{}", chunk.state, chunk.function)
}

/// The arguments that are for the state's function, and not for the engine.
fn own_arguments(
    chunk: &Chunk,
    keywords: &Keywords,
    declares: &dyn Fn(&str) -> bool,
    takes_extra: bool,
) -> Map {
    let has_conditions = keywords.onlyif.is_some() || keywords.unless.is_some();
    let is_for_conditions = |name| has_conditions && !takes_extra && SHARED_OPTIONS.contains(&name);
    let is_own = |name| declares(name) || !(Keywords::includes(name) || is_for_conditions(name));
    let mut args = if declares("name") {
        map! { "name" => chunk.name.clone() }
    } else {
        Map::new()
    };
    let own = chunk.args.iter().filter(|(name, _)| name.as_str().is_none_or(is_own));
    args.extend(own.map(|(name, value)| (name.clone(), value.clone())));
    args
}

fn check_for_python(chunk: &Chunk, found: &Found, args: &Map) -> Result<(), BadArgument> {
    let is_stray = |name: &String| !found.takes_extra && !found.declares(name) && !name.starts_with("__");
    if let Some(name) = args.keys().map(python::str).find(is_stray) {
        let known = found.parameters.iter().map(String::as_str).chain(GLOBAL_NAMES.iter().copied());
        let hint = suggest::closest(&name, known).map(|meant| format!("; did you mean `{meant}`?"));
        return Err(BadArgument::new(
            &name,
            format!("is an invalid keyword argument{}", hint.unwrap_or_default()),
        ));
    }
    let low = chunk.to_value();
    found
        .required
        .iter()
        .find(|name| low.get(name).is_none())
        .map_or(Ok(()), |name| Err(BadArgument::new(name, "is required")))
}

fn not_found(chunk: &Chunk, unavailable: &Unavailable) -> BadArgument {
    let full = full_name(chunk);
    let problem = match &chunk.sls {
        Some(sls) => format!("State '{full}' was not found in SLS '{sls}'."),
        None => format!("Specified state '{full}' was not found."),
    };
    let why = unavailable
        .refusal
        .as_ref()
        .map_or_else(|| unavailable.hints.clone(), |why| format!("\nReason: {why}"));
    BadArgument { name: None, problem: problem + &why }
}

/// A fault in the arguments, at the place where they are written.
fn located(chunk: &Chunk, fault: &BadArgument) -> Error {
    let at = fault.name.as_deref().map_or_else(|| chunk.location(), |name| chunk.location_of(name));
    let function = fault.name.as_ref().map(|_| format!("{}.{}: ", chunk.state, chunk.function));
    Error { at, ..Error::new(function.unwrap_or_default() + &fault.problem) }
}

fn explained(chunk: &Chunk, error: &anyhow::Error) -> Error {
    if let Some(unavailable) = error.downcast_ref() {
        return located(chunk, &not_found(chunk, unavailable));
    }
    error.downcast_ref().map_or_else(|| Error::new(format!("{error:#}")), |fault| located(chunk, fault))
}

/// What is wrong with a chunk's function or arguments, warnings included.
pub fn check_chunk(context: &Context, chunk: &Chunk) -> Vec<Error> {
    match Prepared::sort(context, chunk) {
        Ok(prepared) => prepared.misfit().into_iter().chain(prepared.warnings).collect(),
        // Salt has it, and the agents may have what it needs.
        Err(error) if error.downcast_ref().is_some_and(|absent: &Unavailable| absent.is_salts) => Vec::new(),
        Err(error) => vec![explained(chunk, &error)],
    }
}

/// Why a chunk cannot be called at all.
pub fn refusal(context: &Context, chunk: &Chunk) -> Option<Error> {
    Prepared::new(context, chunk).map_or_else(Some, |prepared| prepared.misfit())
}
