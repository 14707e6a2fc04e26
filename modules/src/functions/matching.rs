//! `match`: whether this machine is among those that a target names.

use std::sync::Arc;

use brine_proto::{Map, Value};
use brine_sls::data::{DELIMITER, one_or_many};
use brine_sls::matcher::{Subject, Target};

use super::grains::overlay;
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    COMPOUND,
    GLOB,
    PCRE,
    LIST,
    GRAIN,
    GRAIN_PCRE,
    PILLAR,
    PILLAR_PCRE,
    IPCIDR,
    FILTER_BY,
    SEARCH_BY,
    IFELSE,
];

/// A malformed target matches nothing, as in Salt.
fn test(context: &Context, kind: &str, target: &Value, delimiter: &str, id: Option<&str>) -> Result<bool> {
    let none = Map::new();
    let nodegroups = context.settings().get("nodegroups").and_then(Value::as_map).unwrap_or(&none);
    let target = match Target::parse(kind, target, delimiter, nodegroups) {
        Ok(target) => target,
        Err(error) => {
            tracing::error!("{error}");
            return Ok(false);
        }
    };
    let pillar = if target.uses_pillar() { context.pillar()? } else { Arc::default() };
    Ok(target.matches(&Subject {
        id: id.unwrap_or(context.id()),
        grains: &context.grains(),
        pillar: &pillar,
    }))
}

pub(crate) fn matches(context: &Context, kind: &str, target: &Value) -> Result<bool> {
    test(context, kind, target, DELIMITER, None)
}

#[derive(Arguments)]
struct ById {
    tgt: Value,
    /// An id to test in place of this machine's.
    minion_id: Option<String>,
}

impl ById {
    fn test(&self, context: &Context, kind: &str) -> Result<bool> {
        test(context, kind, &self.tgt, DELIMITER, self.minion_id.as_deref())
    }
}

#[derive(Arguments)]
struct ByKey {
    tgt: Value,
    #[arg(default = ":")]
    delimiter: String,
}

impl ByKey {
    fn test(&self, context: &Context, kind: &str) -> Result<bool> {
        test(context, kind, &self.tgt, &self.delimiter, None)
    }
}

/// Tests a compound target, such as `G@os:Debian and web*`.
#[function(quick, reads_content)]
fn compound(context: &Context, #[arg(flatten)] target: ById) -> Result<bool> {
    target.test(context, "compound")
}

/// Tests the id against a glob.
#[function(quick)]
fn glob(context: &Context, #[arg(flatten)] target: ById) -> Result<bool> {
    target.test(context, "glob")
}

/// Tests the id against a regular expression.
#[function(quick)]
fn pcre(context: &Context, #[arg(flatten)] target: ById) -> Result<bool> {
    target.test(context, "pcre")
}

/// Tests whether the id is in a list.
#[function(quick)]
fn list(context: &Context, #[arg(flatten)] target: ById) -> Result<bool> {
    target.test(context, "list")
}

/// Tests a grain against a glob, as in `os:Deb*`.
#[function(quick)]
fn grain(context: &Context, #[arg(flatten)] target: ByKey) -> Result<bool> {
    target.test(context, "grain")
}

/// Tests a grain against a regular expression.
#[function(quick)]
fn grain_pcre(context: &Context, #[arg(flatten)] target: ByKey) -> Result<bool> {
    target.test(context, "grain_pcre")
}

/// Tests a pillar value against a glob.
#[function(quick, reads_content)]
fn pillar(context: &Context, #[arg(flatten)] target: ByKey) -> Result<bool> {
    target.test(context, "pillar")
}

/// Tests a pillar value against a regular expression.
#[function(quick, reads_content)]
fn pillar_pcre(context: &Context, #[arg(flatten)] target: ByKey) -> Result<bool> {
    target.test(context, "pillar_pcre")
}

/// Tests whether this machine has an address, or one in a subnet.
#[function(quick)]
fn ipcidr(context: &Context, tgt: Value) -> Result<bool> {
    matches(context, "ipcidr", &tgt)
}

/// How the targets of a table are read.
#[derive(Arguments)]
struct Targets {
    #[arg(default = "compound")]
    tgt_type: String,
    /// An id to test in place of this machine's.
    minion_id: Option<String>,
}

impl Targets {
    fn test(&self, context: &Context, target: &Value) -> Result<bool> {
        test(context, &self.tgt_type, target, DELIMITER, self.minion_id.as_deref())
    }
}

/// How the value of the first matching target is picked.
#[derive(Arguments)]
struct Choice {
    #[arg(flatten)]
    targets: Targets,
    /// A dictionary to merge over the value.
    #[arg(default)]
    merge: Value,
    #[arg(default)]
    merge_lists: bool,
}

impl Choice {
    fn first<'a>(
        self,
        context: &Context,
        pairs: impl Iterator<Item = (&'a Value, &'a Value)>,
    ) -> Result<Option<Value>> {
        for (target, value) in pairs {
            if self.targets.test(context, target)? {
                return match self.merge.is_truthy() {
                    true => overlay(value.clone(), self.merge, self.merge_lists).map(Some),
                    false => Ok(Some(value.clone())),
                };
            }
        }
        Ok(None)
    }
}

/// The value of the first target in a table that matches.
#[function(quick, reads_content)]
fn filter_by(
    context: &Context,
    lookup: Map,
    #[arg(flatten)] choice: Choice,
    /// The key of the value to use when none matches.
    #[arg(default = "default")]
    default: Value,
) -> Result<Option<Value>> {
    Ok(choice.first(context, lookup.iter())?.or_else(|| lookup.get(&default).cloned()))
}

/// The keys of a table whose lists of targets match, or `None`.
#[function(quick, reads_content)]
fn search_by(context: &Context, lookup: Map, #[arg(flatten)] targets: Targets) -> Result<Option<Vec<Value>>> {
    let mut keys = Vec::new();
    for (key, list) in &lookup {
        for target in one_or_many(list) {
            if targets.test(context, target)? {
                keys.push(key.clone());
            }
        }
    }
    Ok(Some(keys).filter(|keys| !keys.is_empty()))
}

/// Takes targets and values in turn, then a last value, and returns the one for the first match.
#[function(quick, reads_content)]
fn ifelse(context: &Context, #[arg(rest)] args: Vec<Value>, #[arg(flatten)] choice: Choice) -> Result<Value> {
    let (pairs, [otherwise]) = args.as_chunks::<2>() else {
        anyhow::bail!("ifelse takes an odd number of arguments");
    };
    let chosen = choice.first(context, pairs.iter().map(|[target, value]| (target, value)))?;
    Ok(chosen.unwrap_or_else(|| otherwise.clone()))
}
