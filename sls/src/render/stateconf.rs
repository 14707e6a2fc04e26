//! The `stateconf` renderer: Jinja and YAML, with IDs that are local to a file and parameters that other files set.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use brine_proto::{Map, Value, map};
use regex::Regex;

use super::{Document, read_yaml};
use crate::jinja::{self, Scope, Template};
use crate::source::{Place, Source};
use crate::yaml::Dialect;
use crate::{Error, python};

/// What stands above this line is rendered first, for its parameters.
static END_OF_PARAMETERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#\s*-+\s*end of state config\s*-+").expect("the pattern is valid"));

/// The requisites whose IDs may be local. Each also has its `_in` form.
const REQUISITES: [&str; 6] = ["require", "watch", "use", "listen", "onchanges", "onfail"];

#[derive(Clone, Copy)]
pub(super) struct Options {
    goal: bool,
    start: bool,
    in_order: bool,
}

impl Options {
    /// Reads the words that follow `#!stateconf`.
    pub fn parse(words: &[&str]) -> Result<Self, Error> {
        let (flags, renderers) =
            words.split_at(words.iter().take_while(|word| word.starts_with('-')).count());
        let letters = flags.concat();
        if !letters.chars().all(|letter| "-Gos".contains(letter))
            || !matches!(renderers, [] | ["yaml", ".", "jinja"])
        {
            let error = Error::new(format!("stateconf cannot take `{}`", words.join(" ")));
            return Err(error.hint("it takes -G, -o and -s, and then `yaml . jinja`"));
        }
        Ok(Self {
            goal: !letters.contains('G'),
            start: letters.contains('s'),
            in_order: letters.contains('o'),
        })
    }
}

/// The parameters that the files rendered so far have set with `extend`, by state ID.
#[derive(Default)]
pub(crate) struct Overrides(HashMap<String, Map>);

pub(super) fn render(
    template: &Template,
    scope: &Scope,
    variables: &Map,
    options: Options,
    overrides: &mut Overrides,
) -> Result<Document, Error> {
    let sls = variables.get("sls").map(python::str).unwrap_or_default();
    let mut variables = variables.clone();
    let folder = sls.rsplit_once('.').map_or(sls.as_str(), |(folder, _)| folder).replace('.', "/");
    variables.insert("sls_dir", if folder.is_empty() { "." } else { &folder });
    let mut pass = |text: &str, variables: &Map, options: Options| {
        let rendered = jinja::render(&Template { text, ..*template }, scope, variables)?;
        let source = Source::rendered(template.path.unwrap_or("<string>"), rendered);
        let (mut value, marks) = read_yaml(&source, Dialect::Yaml)?;
        let mut parameters = Map::new();
        if let Value::Map(data) = &mut value {
            let file = File { sls: &sls, env: template.env };
            file.rewrite(data, options).map_err(|error| error.at(source.start()))?;
            parameters = file.parameters(data, overrides);
        }
        Ok::<_, Error>((Document { value, marks, place: Place::Root(Arc::new(source)) }, parameters))
    };
    if let Some(end) = END_OF_PARAMETERS.find(template.text) {
        let plain = Options { goal: false, start: false, in_order: false };
        let (_, parameters) = pass(&template.text[..end.start()], &variables, plain)?;
        variables.extend(parameters);
    }
    Ok(pass(template.text, &variables, options)?.0)
}

/// One state of a file: its ID, its module and its arguments.
fn states(data: &mut Map) -> impl Iterator<Item = (&Value, String, &mut Vec<Value>)> {
    let declarations = data.iter_mut().filter(|(id, _)| id.as_str() != Some("extend"));
    declarations.filter_map(|(id, body)| Some((id, body.as_map_mut()?))).flat_map(|(id, body)| {
        body.iter_mut().filter_map(move |(function, arguments)| match arguments {
            Value::List(arguments) => Some((id, function.as_str()?.split('.').next()?.to_owned(), arguments)),
            _ => None,
        })
    })
}

/// The entries of a list that are written `- key: value`.
fn pairs(list: &mut [Value]) -> impl Iterator<Item = (&Value, &mut Value)> {
    list.iter_mut().filter_map(|entry| entry.as_map_mut()?.first_mut())
}

fn entries(list: Option<&mut Value>) -> &mut [Value] {
    match list {
        Some(Value::List(entries)) => entries,
        _ => &mut [],
    }
}

fn references(data: &mut Map) -> Vec<Value> {
    states(data).map(|(id, module, _)| map! { module => id.clone() }.into()).collect()
}

/// Makes each state require the one before it.
fn chain(data: &mut Map) {
    let references = references(data);
    for ((_, _, arguments), previous) in states(data).skip(1).zip(references) {
        let required = pairs(arguments).find(|(name, _)| name.as_str() == Some("require"));
        match required {
            Some((_, Value::List(required))) => required.insert(0, previous),
            _ => arguments.push(map! { "require" => vec![previous] }.into()),
        }
    }
}

fn add_marker(data: &mut Map, id: &str, requisite: &str, targets: Vec<Value>) -> Result<(), Error> {
    match data.insert(id, map! { "stateconf.set" => vec![map! { requisite => targets }] }) {
        Some(_) => Err(Error::new(format!("the ID `{id}` is taken by the state that stateconf adds"))),
        None => Ok(()),
    }
}

struct File<'a> {
    sls: &'a str,
    env: &'a str,
}

impl File<'_> {
    fn rewrite(&self, data: &mut Map, options: Options) -> Result<(), Error> {
        for body in data.values_mut().filter(|body| body.as_str().is_some()) {
            *body = map! { body.clone() => Vec::<Value>::new() }.into();
        }
        self.resolve_files(data)?;
        if options.in_order {
            chain(data);
        }
        if let Some(first) = references(data).into_iter().next().filter(|_| options.start) {
            add_marker(data, ".start", "require_in", vec![first])?;
        }
        if options.goal {
            let all = references(data);
            add_marker(data, ".goal", "require", all)?;
        }
        if let Some(Value::Map(extensions)) = data.get_mut("extend") {
            self.resolve_ids(extensions)?;
        }
        self.resolve_ids(data)
    }

    /// Spells out the relative names in `include` and `exclude`.
    fn resolve_files(&self, data: &mut Map) -> Result<(), Error> {
        for entry in entries(data.get_mut("include")) {
            let pair = entry.as_map().and_then(|pair| pair.first());
            let (env, name) = pair.map_or((self.env.into(), &*entry), |(env, name)| (env.clone(), name));
            if let Some(name) = relative(name) {
                *entry = map! { env => absolute(name, self.sls)? }.into();
            }
        }
        for (_, excluded) in
            pairs(entries(data.get_mut("exclude"))).filter(|(kind, _)| kind.as_str() == Some("sls"))
        {
            if let Some(name) = relative(excluded) {
                *excluded = absolute(name, self.sls)?.into();
            }
        }
        Ok(())
    }

    /// Turns each `.id` into `sls::id`, where it is declared and where a requisite names it.
    fn resolve_ids(&self, data: &mut Map) -> Result<(), Error> {
        for (id, module, arguments) in states(data) {
            let is_requisite = |name: &str| REQUISITES.contains(&name.trim_end_matches("_in"));
            for (_, targets) in pairs(arguments).filter(|(name, _)| name.as_str().is_some_and(is_requisite)) {
                for (_, target) in pairs(entries(Some(targets))) {
                    if let Some(local) = relative(target) {
                        *target = self.global_id(local)?.into();
                    }
                }
            }
            let is_named = arguments.iter().any(|argument| argument.get("name").is_some());
            if let Some(local) = relative(id).filter(|_| module != "stateconf" && !is_named) {
                arguments.insert(0, map! { "name" => &local[1..] }.into());
            }
        }
        for local in Vec::from_iter(data.keys().filter_map(relative).map(str::to_owned)) {
            let (id, body) = (self.global_id(&local)?, data.remove(local.as_str()));
            if data.insert(id.as_str(), body).is_some() {
                return Err(Error::new(format!("the ID `{local}` stands for `{id}`, which is declared too")));
            }
        }
        Ok(())
    }

    fn global_id(&self, local: &str) -> Result<String, Error> {
        if local.contains("::") {
            return absolute(local, self.sls);
        }
        let dotted = absolute(local, &format!("{}.", self.sls))?;
        Ok(dotted.rsplit_once('.').map_or_else(|| dotted.clone(), |(sls, id)| format!("{sls}::{id}")))
    }

    /// Notes what this file sets for others, and gives its own parameters by their local IDs.
    fn parameters(&self, data: &mut Map, overrides: &mut Overrides) -> Map {
        if let Some(Value::Map(extensions)) = data.get_mut("extend") {
            for (id, values) in settings(extensions) {
                overrides.0.entry(id).or_default().extend(values);
            }
        }
        let prefix = format!("{}::", self.sls);
        let overridden = |(id, mut values): (String, Map)| {
            values.extend(overrides.0.get(&id).cloned().unwrap_or_default());
            (id.strip_prefix(&prefix).unwrap_or(&id).to_owned(), values)
        };
        settings(data).map(overridden).collect()
    }
}

/// The arguments of each `stateconf.set`, by ID.
fn settings(data: &mut Map) -> impl Iterator<Item = (String, Map)> {
    states(data).filter(|(_, module, _)| module == "stateconf").map(|(id, _, arguments)| {
        (python::str(id), pairs(arguments).map(|(name, value)| (name.clone(), value.clone())).collect())
    })
}

fn relative(name: &Value) -> Option<&str> {
    name.as_str().filter(|name| name.starts_with('.'))
}

/// Each leading dot of `name` takes one part off the end of `sls`.
fn absolute(name: &str, sls: &str) -> Result<String, Error> {
    let rest = name.trim_start_matches('.');
    let parts: Vec<_> = sls.split('.').collect();
    let kept = parts.len().checked_sub(name.len() - rest.len());
    let kept =
        kept.ok_or_else(|| Error::new(format!("the relative name '{name}' goes beyond top level package")))?;
    Ok([&parts[..kept], &[rest]].concat().join("."))
}
