//! The `stack` source: a list of YAML templates, each of which sees what those before it set.

use std::path::Path;
use std::sync::Arc;

use brine_proto::{Args, Map, Value, map};

use super::Compiler;
use super::layers::Layered;
use crate::data::{self, DELIMITER, Marks};
use crate::jinja::{self, Scope, Template};
use crate::roots::{ANY_ENV, LocalRoots, stays_inside};
use crate::source::{Place, Source};
use crate::yaml::{self, Dialect};
use crate::{Error, Functions, python, render};

/// Gives a stack's templates the names that they know, and then renders one.
const PRELUDE: &str = "{% set __salt__, __opts__, __grains__ = salt, opts, grains %}\
                       {% set __stack__ = {'traverse': salt['stack.traverse'], 'cfg_path': __cfg_path__} %}\
                       {% include __template__ %}";

/// The key with which a dictionary, or a list's first item, chooses how it is merged.
const STRATEGY_KEY: &str = "__";

impl Compiler<'_> {
    pub(super) fn stack(&self, options: &Value, known: &Map) -> Result<Layered, Error> {
        let mut stack = Layered::default();
        for config in self.stack_configs(options, known)? {
            let path = Path::new(&config);
            let (true, Some(folder), Some(name)) = (path.is_file(), path.parent(), path.file_name()) else {
                tracing::info!("the pillar stack {config} is skipped: it does not exist");
                continue;
            };
            let variables = map! {
                "__cfg_path__" => &config,
                "minion_id" => self.request.id,
                "pillarenv" => self.options.pillarenv.clone(),
            };
            let reader = Reader { scope: self.stack_scope(folder, self.visible(known)), folder, variables };
            reader.read(&name.to_string_lossy(), &mut stack)?;
        }
        Ok(stack)
    }

    /// One path, a list of them, or a choice such as `grains:role: {web: PATH}`.
    fn stack_configs(&self, options: &Value, pillar: &Map) -> Result<Vec<String>, Error> {
        let paths = |paths: &Value| data::one_or_many(paths).iter().map(python::str).collect();
        let Some(choices) = options.as_map() else { return Ok(paths(options)) };
        let env = self.current_env();
        let mut configs: Vec<String> = Vec::new();
        for (selector, by_value) in choices {
            let selector = python::str(selector);
            let found = match selector.split_once(':') {
                Some(("pillar", key)) => data::traverse(pillar, key, DELIMITER),
                Some(("grains", key)) => data::traverse(&*self.grains, key, DELIMITER),
                Some(("opts", key)) => data::traverse(&self.settings.0, key, DELIMITER),
                _ => {
                    return Err(Error::new(format!(
                        "`{selector}` must start with `pillar:`, `grains:` or `opts:`"
                    )));
                }
            };
            let found = found.unwrap_or(&Value::Null);
            let for_env = || by_value.get(ANY_ENV).filter(|_| found.as_str() == Some(env));
            configs.extend(
                by_value
                    .as_map()
                    .and_then(|map| map.get(found))
                    .or_else(for_env)
                    .map(paths)
                    .unwrap_or_default(),
            );
        }
        // The agent names its environment, which must not lead to another folder.
        if !stays_inside(env) && configs.iter().any(|config| config.contains(ANY_ENV)) {
            return Err(Error::new(format!("the environment {env:?} cannot replace `{ANY_ENV}` in a path")));
        }
        Ok(configs.iter().map(|config| config.replace(ANY_ENV, env)).collect())
    }

    /// Stacks use plain Jinja, where an undefined name is empty and the `jinja_*` settings do not apply.
    fn stack_scope(&self, folder: &Path, pillar: Map) -> Scope {
        let mut scope = self.scope(Arc::new(LocalRoots::single("base", folder)), pillar);
        scope.functions = Arc::new(WithTraverse(scope.functions));
        Arc::make_mut(&mut scope.settings).0.extend(map! {
            "allow_undefined" => true,
            "jinja_env" => Map::new(),
            "jinja_trim_blocks" => false,
            "jinja_lstrip_blocks" => false,
        });
        scope
    }
}

struct Reader<'a> {
    scope: Scope,
    folder: &'a Path,
    variables: Map,
}

impl Reader<'_> {
    fn read(&self, config: &str, stack: &mut Layered) -> Result<(), Error> {
        let listing = self.render(config, &stack.data)?;
        let patterns: Vec<String> = match yaml::load(listing.text(), config) {
            Ok(Value::List(patterns)) => patterns.iter().map(python::str).collect(),
            _ => listing.text().lines().map(|line| line.trim().to_owned()).collect(),
        };
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        for pattern in patterns.iter().filter(|pattern| !pattern.is_empty()) {
            // A line that is no glob, such as a comment, names no file.
            let paths = glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten();
            for path in paths {
                let path = path.map_err(|error| Error::new(error.to_string()))?;
                self.add(&path.strip_prefix(self.folder).unwrap_or(&path).to_string_lossy(), stack)?;
            }
        }
        Ok(())
    }

    fn add(&self, path: &str, stack: &mut Layered) -> Result<(), Error> {
        let source = self.render(path, &stack.data)?;
        let Value::Map(data) = render::read_yaml(&source, Dialect::Yaml)?.0 else { return Ok(()) };
        let place = Place::Root(Arc::new(source));
        let layer = Layered::written(data, Marks::default(), "stack", place.clone());
        stack.layers.extend(layer.layers);
        merge_maps(&mut stack.data, layer.data).map_err(|error| place.blame(error))
    }

    fn render(&self, path: &str, stack: &Map) -> Result<Source, Error> {
        let mut variables = self.variables.clone();
        let full_path = self.folder.join(path).display().to_string();
        variables.extend(map! { "__template__" => path, "stack" => stack.clone(), "ymlpath" => full_path });
        let template = Template { env: "base", path: None, text: PRELUDE };
        Ok(Source::rendered(path, jinja::render(&template, &self.scope, &variables)?))
    }
}

struct WithTraverse(Arc<dyn Functions>);

impl Functions for WithTraverse {
    fn exists(&self, name: &str) -> bool {
        name == "stack.traverse" || self.0.exists(name)
    }

    fn has_module(&self, module: &str) -> bool {
        self.0.has_module(module)
    }

    fn names(&self) -> Vec<String> {
        self.0.names()
    }

    fn call(&self, name: &str, args: Args) -> Result<Value, String> {
        if name != "stack.traverse" {
            return self.0.call(name, args);
        }
        let argument = |index, name| args.positional.get(index).or(args.named.get(name));
        let (data, key) =
            argument(0, "data").zip(argument(1, "key")).ok_or("traverse takes data and a key")?;
        let delimiter = argument(3, "delimiter").and_then(Value::as_str).unwrap_or(DELIMITER);
        Ok(data::traverse(data, &python::str(key), delimiter)
            .or(argument(2, "default"))
            .cloned()
            .unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Remove,
    Overwrite,
}

impl Strategy {
    fn parse(name: Option<Value>) -> Result<Self, Error> {
        match name.as_ref().map(python::str).as_deref() {
            None | Some("merge-last") => Ok(Self::MergeLast),
            Some("merge-first") => Ok(Self::MergeFirst),
            Some("remove") => Ok(Self::Remove),
            Some("overwrite") => Ok(Self::Overwrite),
            Some(other) => Err(Error::new(format!("Unknown strategy \"{other}\""))
                .hint("the strategies are merge-last, merge-first, remove and overwrite")),
        }
    }
}

fn merge_maps(stack: &mut Map, mut later: Map) -> Result<(), Error> {
    let strategy = Strategy::parse(later.remove(STRATEGY_KEY))?;
    if strategy == Strategy::Overwrite {
        stack.clear();
    }
    for (key, value) in later {
        match (strategy, stack.get_mut(&key)) {
            (Strategy::Remove, _) => _ = stack.remove(&key),
            (Strategy::MergeFirst, Some(slot)) => {
                let earlier = std::mem::replace(slot, without_strategies(value));
                merge_values(slot, earlier)?;
            }
            (_, Some(slot)) => merge_values(slot, value)?,
            (_, None) => _ = stack.insert(key, without_strategies(value)),
        }
    }
    Ok(())
}

fn merge_values(slot: &mut Value, later: Value) -> Result<(), Error> {
    match (slot, later) {
        (Value::Map(stack), Value::Map(later)) => merge_maps(stack, later)?,
        (Value::List(stack), Value::List(mut later)) => match Strategy::parse(take_strategy(&mut later))? {
            Strategy::MergeLast => stack.extend(later),
            Strategy::MergeFirst => _ = stack.splice(..0, later),
            Strategy::Remove => stack.retain(|item| !later.contains(item)),
            Strategy::Overwrite => *stack = later,
        },
        (slot, later) => *slot = without_strategies(later),
    }
    Ok(())
}

fn take_strategy(items: &mut Vec<Value>) -> Option<Value> {
    let strategy = items.first()?.get(STRATEGY_KEY)?.clone();
    items.remove(0);
    Some(strategy)
}

fn without_strategies(mut value: Value) -> Value {
    match &mut value {
        Value::List(items) => _ = take_strategy(items),
        Value::Map(map) => {
            map.remove(STRATEGY_KEY);
            map.values_mut().for_each(|inner| *inner = without_strategies(std::mem::take(inner)));
        }
        _ => {}
    }
    value
}
