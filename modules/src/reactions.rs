//! A reactor's file, rendered for one event and read as the calls that it asks for.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use brine_proto::{Args, Event, Map, Value, map};
use brine_sls::compile::KEYWORDS;
use brine_sls::jinja::{Scope, Seal, Template};
use brine_sls::{python, render};

use crate::conductor::{self, Audience, Order};
use crate::{Arguments, Context, FromValue, Result};

pub struct Reaction {
    /// Its id and function, as they are written.
    pub name: String,
    pub action: Action,
}

pub enum Action {
    Publish(Order),
    /// Its function starts with `runner.`, `wheel.` or `caller.`.
    Call {
        function: String,
        args: Args,
    },
}

/// In their `order`, and otherwise as they are written. A fault in one of them stops all.
pub fn read(context: &Context, template: &Template, event: &Event) -> Result<Vec<Reaction>> {
    let variables = map! { "tag" => &event.tag, "data" => event.data.clone() };
    let seal = Arc::new(Seal::default());
    let scope = Scope { seal: Some(seal.clone()), ..context.scope()? };
    let rendered = render::render(template, &scope, None, &variables)?;
    let mut reactions = Vec::new();
    for (id, body) in Map::from_value(rendered).context("it must give reactions by id")? {
        let id = python::str(&seal.open(id));
        for (key, items) in declarations(body).with_context(|| format!("the reaction {id}"))? {
            let key = python::str(&seal.open(key));
            let name = format!("{id}: {key}");
            let (order, action) =
                action(&seal, key, items).with_context(|| format!("the reaction {name}"))?;
            reactions.push((order, Reaction { name, action }));
        }
    }
    reactions.sort_by_key(|(order, _)| *order);
    Ok(reactions.into_iter().map(|(_, reaction)| reaction).collect())
}

fn declarations(body: Value) -> Result<Map> {
    match body {
        Value::Str(function) => Ok(map! { function => () }),
        Value::Map(declarations) => Ok(declarations),
        other => bail!("expected something like `local.state.apply:`, got {}", other.kind()),
    }
}

fn action(seal: &Seal, mut key: String, items: Value) -> Result<(i64, Action)> {
    let mut given = Map::new();
    for item in Vec::<Value>::from_value(items)? {
        match item {
            Value::Map(entries) => given.extend(entries),
            Value::Str(function) if !key.contains('.') => key = format!("{key}.{function}"),
            other => given.extend(Map::from_value(seal.open(other))?),
        }
    }
    let listed = given.remove("arg").map(|arg| listed_arguments(seal, arg)).transpose()?;
    let mut given = Map::from_value(seal.open(given.into()))?;
    let order = match given.remove("order") {
        Some(Value::Str(word)) if word == "first" => i64::MIN,
        Some(Value::Str(word)) if word == "last" => i64::MAX,
        order => order.map_or(Ok(i64::MAX - 1), i64::from_value).context("`order`")?,
    };
    given.retain(|name, _| name.as_str().is_none_or(|name| !KEYWORDS.contains(&name)));
    let mut args = listed.unwrap_or_default();
    args.named
        .extend(Option::<Map>::from_value(given.remove("kwarg").unwrap_or_default())?.unwrap_or_default());
    if let Some(unified) = given.remove("args") {
        args = unified_arguments(unified)?;
    }
    Ok((order, of_kind(&key, args, given)?))
}

fn of_kind(key: &str, mut args: Args, mut rest: Map) -> Result<Action> {
    match key.split_once('.') {
        Some(("local" | "cmd", function)) => {
            rest.remove("name");
            for name in rest.keys().map(python::str).filter(|name| !Audience::SIGNATURE.declares(name)) {
                tracing::warn!("the reaction {key} ignores `{name}`; a function's arguments go under `args`");
            }
            let audience = Audience::bind(&mut rest.into())?;
            Ok(Action::Publish(Order { audience, function: function.to_owned(), args }))
        }
        Some(("runner" | "wheel" | "caller", _)) => {
            args.named.extend(rest);
            Ok(Action::Call { function: key.to_owned(), args })
        }
        _ => bail!("a reaction starts with `local.`, `runner.`, `wheel.` or `caller.`"),
    }
}

/// `arg`, which is split while it is sealed: data in it cannot name an argument.
fn listed_arguments(seal: &Seal, arg: Value) -> Result<Args> {
    let Value::List(arg) = arg else {
        return Ok(Args::from_list(Vec::<Value>::from_value(seal.open(arg))?));
    };
    let Args { positional, named } = conductor::arguments(arg, Map::new());
    let open = |item| {
        let mut item = seal.open(item);
        item.as_map_mut().map(|entries| entries.remove("__kwarg__"));
        item
    };
    Ok(Args {
        positional: positional.into_iter().map(open).collect(),
        named: Map::from_value(seal.open(named.into()))?,
    })
}

/// `args`: a dictionary, or a list in which dictionaries name arguments.
fn unified_arguments(unified: Value) -> Result<Args> {
    let mut args = Args::default();
    for item in Vec::<Value>::from_value(unified)? {
        match item {
            Value::Map(named) => args.named.extend(named),
            item => args.positional.push(item),
        }
    }
    Ok(args)
}
