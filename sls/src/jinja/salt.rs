//! The `salt` variable, through which templates call execution functions.

use std::sync::Arc;

use brine_proto::Settings;
use minijinja::Value;

use super::args::Args;
use super::error::{Result, carry, error, misspelt};
use super::limits::Depth;
use super::values::{Dict, Object, Python, View, compare, from_data, to_data, with_order};
use super::{Scope, live_pillar};
use crate::Functions;

/// Stands in for a default that is handed back as it is.
const DEFAULT_MARK: &str = "\0the template's default\0";

/// `salt` itself, one of its modules, or one function.
#[derive(Clone)]
pub struct Salt {
    scope: Arc<Scope>,
    /// Empty, `module` or `module.function`.
    pub name: String,
}

impl Salt {
    pub fn new(scope: &Scope) -> Self {
        Self { scope: Arc::new(scope.clone()), name: String::new() }
    }

    pub fn is_root(&self) -> bool {
        self.name.is_empty()
    }

    pub fn is_function(&self) -> bool {
        self.name.contains('.')
    }

    /// The names that [`Salt::member`] knows.
    pub fn names(&self) -> Vec<String> {
        let prefix = if self.is_root() { String::new() } else { format!("{}.", self.name) };
        self.scope
            .functions
            .names()
            .iter()
            .filter_map(|name| Some(name.strip_prefix(&prefix)?.to_owned()))
            .collect()
    }

    pub fn member(&self, name: &str) -> Option<Value> {
        let (member, functions) = (Self { name: self.path_to(name), ..self.clone() }, &self.scope.functions);
        let exists = if member.is_function() {
            functions.exists(&member.name)
        } else {
            functions.has_module(&member.name)
        };
        exists.then(|| Object::Salt(member).into())
    }

    /// What would make the member of this name available.
    pub fn remedy(&self, name: &str) -> Option<String> {
        self.scope.functions.remedy(&self.path_to(name))
    }

    fn path_to(&self, name: &str) -> String {
        if self.is_root() { name.to_owned() } else { format!("{}.{name}", self.name) }
    }

    /// Functions work on copies. This adds what Salt's do to the template's own lists and dictionaries.
    pub fn call(&self, args: &Args) -> Result<Value> {
        match self.name.as_str() {
            "pillar.get" | "config.get" => {
                live_pillar::get(&self.scope, &self.name, args)?.map_or_else(|| self.get(args), Ok)
            }
            "grains.get" => self.get(args),
            "grains.filter_by" | "pillar.filter_by" => self.filter_by(args),
            "defaults.merge" if args.find(3, "in_place").flag(true)? => self.update(args, Some("src")),
            "defaults.update" if args.find(3, "in_place").flag(true)? => self.update(args, None),
            "slsutil.update" => self.update(args, Some("upd")),
            _ => self.invoke(args),
        }
    }

    fn invoke(&self, args: &Args) -> Result<Value> {
        let result = invoke(&*self.scope.functions, &self.name, args)?;
        let given = |index, name| args.find(index, name).0.cloned();
        // The arguments that the result is made from, and what its other dictionaries are like.
        let (models, is_ordered) = match self.name.as_str() {
            "pillar.get" | "config.get" if args.find(2, "merge").flag(false)? => {
                ([given(1, "default"), None], is_pillar_ordered(&self.scope.settings))
            }
            "pillar.get" | "config.get" => {
                let default =
                    given(1, "default").filter(|default| compare::equal(default, &result).unwrap_or(false));
                ([default, None], is_pillar_ordered(&self.scope.settings))
            }
            "pillar.item" | "pillar.items" | "pillar.raw" => {
                ([None, None], is_pillar_ordered(&self.scope.settings))
            }
            "slsutil.renderer" => ([None, None], true),
            "slsutil.merge" => ([given(0, "obj_a"), given(1, "obj_b")], false),
            "defaults.merge" | "defaults.deepcopy" => ([given(0, "dest"), given(1, "src")], false),
            "grains.filter_by" | "pillar.filter_by" => {
                let base = || given(0, "lookup_dict")?.dict().ok()?.get(&given(4, "base")?).ok()?;
                ([base(), given(2, "merge")], false)
            }
            _ => return Ok(result),
        };
        Ok(with_order(result, &Vec::from_iter(models.into_iter().flatten()), is_ordered))
    }

    /// A default is not looked at, so it may be undefined.
    fn get(&self, args: &Args) -> Result<Value> {
        let default =
            args.find(1, "default").0.filter(|default| matches!(default.view(), View::Undefined(_)));
        let Some(default) = default.filter(|_| args.find(2, "merge").0.is_none()) else {
            return self.invoke(args);
        };
        let found = self.invoke(&replacing(args, 1, "default", DEFAULT_MARK.into()))?;
        Ok(if found.as_str() == Some(DEFAULT_MARK) { default.clone() } else { found })
    }

    /// Without a base, the result is the table's own entry, and `merge` changes it in place.
    fn filter_by(&self, args: &Args) -> Result<Value> {
        let Some(View::Dict(table)) = args.find(0, "lookup_dict").0.map(Python::view) else {
            return self.invoke(args);
        };
        if let Some(base) = args.find(4, "base").given()
            && table.get(base)?.is_some()
        {
            return self.invoke(args);
        }
        let entries = table.entries();
        let numbered = entries.iter().enumerate().filter(|(_, (_, entry))| !entry.is_none());
        let numbered = Dict::from_entries(numbered.map(|(index, (key, _))| (key.clone(), index.into())))?;
        let chosen = self.invoke(&replacing(
            &replacing(args, 0, "lookup_dict", numbered.into()),
            2,
            "merge",
            ().into(),
        ))?;
        let Some((_, entry)) = chosen.as_usize().and_then(|index| entries.get(index)) else {
            return self.invoke(args);
        };
        if args.find(2, "merge").flag(false)? {
            absorb(entry, &self.invoke(args)?, None, Depth::default())?;
        }
        Ok(entry.clone())
    }

    fn update(&self, args: &Args, source: Option<&str>) -> Result<Value> {
        let (updated, destination) = (self.invoke(args)?, args.require(0, "dest")?);
        absorb(destination, &updated, source.and_then(|name| args.find(1, name).0), Depth::default())?;
        Ok(destination.clone())
    }
}

/// In Salt, pillar is made of `OrderedDict` until it has been sent from a master.
pub fn is_pillar_ordered(settings: &Settings) -> bool {
    let is = |name, word| settings.get(name).and_then(brine_proto::Value::as_str) == Some(word);
    is("file_client", "local") || is("__role", "master")
}

/// Calls an execution function with copies of the arguments.
pub fn invoke(functions: &dyn Functions, name: &str, args: &Args) -> Result<Value> {
    if !functions.exists(name) {
        let known = functions.names();
        return Err(carry(misspelt(
            format!("'{name}' is not available"),
            name,
            known.iter().map(String::as_str),
        )));
    }
    let positional = args.positional.iter().map(to_data).collect::<Result<_>>()?;
    let named = args
        .named
        .iter()
        .map(|(name, value)| Ok((to_data(name)?, to_data(value)?)))
        .collect::<Result<_>>()?;
    let returned = functions.call(name, brine_proto::Args { positional, named });
    returned.map(|value| from_data(&value)).map_err(|cause| error(format!("salt['{name}'] failed: {cause}")))
}

/// The same arguments, with another value for the one at `index` or called `name`, if it is there.
fn replacing<'a>(args: &Args<'a>, index: usize, name: &str, value: Value) -> Args<'a> {
    let mut args = args.clone();
    let named = args.named.iter_mut().find(|(given, _)| given.as_str() == Some(name)).map(|(_, value)| value);
    if let Some(argument) = args.positional.to_mut().get_mut(index).or(named) {
        *argument = value;
    }
    args
}

/// Makes `destination` equal to `updated`, which is a changed copy of it, so that its aliases see the change.
/// What came unchanged from `source` is shared with it.
pub fn absorb(destination: &Value, updated: &Value, source: Option<&Value>, depth: Depth) -> Result<()> {
    let (destination, depth) = (destination.dict()?, depth.deeper()?);
    let source = source.and_then(|source| source.dict().ok());
    for (key, value) in updated.dict()?.entries() {
        let (old, given) =
            (destination.get(&key)?, source.map(|source| source.get(&key)).transpose()?.flatten());
        let is_same = |other: &Value| Ok::<_, minijinja::Error>(to_data(other)? == to_data(&value)?);
        match (&old, &given) {
            (Some(old), _) if matches!((old.view(), value.view()), (View::Dict(_), View::Dict(_))) => {
                absorb(old, &value, given.as_ref(), depth)?;
            }
            (_, Some(given)) if is_same(given)? => destination.insert(&key, given.clone())?,
            (Some(old), _) if is_same(old)? => {}
            _ => destination.insert(&key, value)?,
        }
    }
    Ok(())
}
