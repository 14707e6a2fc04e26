//! `mine`: results of functions, kept for other machines to read. A masterless machine keeps its own in a file.

use brine_proto::disk::{read_if_present, write_durably};
use brine_proto::{Args, Map, Value, map};
use brine_sls::python;

use super::matching::matches;
use crate::fleet::{MineChange, MineQuery, Mined};
use crate::states::module::listed_arguments;
use crate::{Context, FromValue, Function, Result, dispatch, function};

pub const FUNCTIONS: &[Function] = &[GET, UPDATE, SEND, DELETE, FLUSH, VALID];

const FILE: &str = "mine";

pub(crate) fn is_masterless(context: &Context) -> bool {
    context.text_setting("file_client") == Some("local") && context.text_setting("__role") != Some("master")
}

fn read_file(context: &Context) -> Result<Map> {
    Ok(Map::decode(&read_if_present(&context.cache_path(FILE)?)?.unwrap_or_default())?)
}

fn change(context: &Context, change: MineChange) -> Result<bool> {
    if is_masterless(context) {
        let mut mine = if change.clear { Map::new() } else { read_file(context)? };
        mine.retain(|name, _| !change.forget.contains(&python::str(name)));
        mine.extend(change.entries);
        write_durably(&context.cache_path(FILE)?, &mine.encode())?;
    } else {
        context.upstream().fleet()?.change_mine(change)?;
    }
    Ok(true)
}

/// One entry of `mine_functions`.
struct Definition {
    /// The function, where the entry's name is an alias.
    function: Option<String>,
    args: Args,
    readers: Option<(Value, String)>,
}

impl Definition {
    fn new(mut args: Args) -> Result<Self> {
        let mut take = |name| args.named.remove(name).filter(Value::is_truthy);
        let kind = take("allow_tgt_type").map_or("glob".to_owned(), |kind| python::str(&kind));
        let readers = take("allow_tgt").map(|target| (target, kind));
        Ok(Self { function: take("mine_function").map(String::from_value).transpose()?, readers, args })
    }

    fn call(self, context: &Context, name: &str) -> Result<Value> {
        let result = context.call(self.function.as_deref().unwrap_or(name), self.args)?;
        Ok(Mined { result, readers: self.readers }.into_value())
    }
}

fn configured(context: &Context) -> Result<Map> {
    let merged =
        super::config::merge(context, "mine_functions".to_owned(), Value::Null, false, false, false)?;
    Ok(merged.into_map().unwrap_or_default())
}

/// The kept result of a function, by the id of each machine that a target names.
#[function(read_only)]
pub(super) fn get(
    context: &Context,
    tgt: Value,
    /// A name. A list, or names with commas between, gives a dictionary by name.
    fun: Value,
    #[arg(default = "glob", alias = "expr_form")] tgt_type: String,
    /// Leave out this machine's own.
    #[arg(default)]
    exclude_minion: bool,
) -> Result<Map> {
    let query = MineQuery { target: tgt, target_type: tgt_type, functions: fun };
    let mut found = match is_masterless(context) {
        true => get_own(context, &query)?,
        false => context.upstream().fleet()?.read_mine(&query)?,
    };
    if exclude_minion && query.is_by_function() {
        found.values_mut().filter_map(Value::as_map_mut).for_each(|results| _ = results.remove(context.id()));
    } else if exclude_minion {
        found.remove(context.id());
    }
    Ok(found)
}

fn get_own(context: &Context, query: &MineQuery) -> Result<Map> {
    let is_meant = matches(context, &query.target_type, &query.target)?;
    let mut mine = if is_meant { read_file(context)? } else { Map::new() };
    Ok(query.answer(query.names().into_iter().filter_map(|name| {
        let Mined { result, .. } = mine.remove(name.as_str())?.into();
        Some((name, map! { context.id() => result }))
    })))
}

/// Calls the `mine_functions` of the settings and pillar, and keeps their results. One that fails is logged.
#[function(reads_content)]
fn update(
    context: &Context,
    /// Forget what was kept before.
    #[arg(default)]
    clear: bool,
    /// Functions to call instead: a list of names, or a dictionary with their arguments.
    mine_functions: Option<Value>,
) -> Result<Option<bool>> {
    let functions = match mine_functions.filter(Value::is_truthy) {
        Some(Value::List(names)) => names.into_iter().map(|name| (name, Value::Null)).collect(),
        Some(given) => Map::from_value(given)?,
        None => configured(context)?,
    };
    if functions.is_empty() {
        return Ok(None);
    }
    let mut entries = Map::new();
    for (name, args) in functions {
        let name = python::str(&name);
        match Definition::new(listed_arguments(&args)).and_then(|entry| entry.call(context, &name)) {
            Ok(entry) => _ = entries.insert(name, entry),
            Err(error) => tracing::error!("the mine function `{name}` failed, and is not updated: {error:#}"),
        }
    }
    change(context, MineChange { clear, entries, ..MineChange::default() }).map(Some)
}

/// Calls one function and keeps its result. `mine_function`, `allow_tgt` and `allow_tgt_type` are as in
/// `mine_functions`.
#[function(reads_content)]
fn send(
    context: &Context,
    name: String,
    #[arg(rest)] args: Vec<Value>,
    #[arg(extra)] kwargs: Map,
) -> Result<bool> {
    let entry = Definition::new(Args { positional: args, named: kwargs })?.call(context, &name)?;
    change(context, MineChange { entries: map! { name => entry }, ..MineChange::default() })
}

/// Forgets one function's result.
#[function]
fn delete(context: &Context, fun: String) -> Result<bool> {
    change(context, MineChange { forget: vec![fun], ..MineChange::default() })
}

/// Forgets all results.
#[function]
fn flush(context: &Context) -> Result<bool> {
    change(context, MineChange { clear: true, ..MineChange::default() })
}

/// The `mine_functions` whose functions exist here.
#[function(read_only, reads_content)]
fn valid(context: &Context) -> Result<Option<Map>> {
    let (functions, mut valid) = (configured(context)?, Map::new());
    for (name, given) in &functions {
        let Definition { function, args, .. } = Definition::new(listed_arguments(given))?;
        if !dispatch::has_function(context, &function.clone().unwrap_or_else(|| python::str(name))) {
            continue;
        }
        let named = args.named.into_iter().map(|(key, value)| Value::from(map! { key => value }));
        let args: Value = args.positional.into_iter().chain(named).collect();
        valid.insert(
            name.clone(),
            function.map_or_else(|| given.clone(), |aliased| map! { aliased => args }.into()),
        );
    }
    Ok((!functions.is_empty()).then_some(valid))
}
