//! One render: its global variables, and the files that it imports.

use std::collections::HashMap;
use std::sync::Arc;

use brine_proto::Map;
use minijinja::{State, Value};
use parking_lot::Mutex;

use super::error::{self, Result, carry, misspelt};
use super::salt::{self, Salt};
use super::source::{Rendered, Source};
use super::syntax::Syntax;
use super::translate::user_name;
use super::values::{Dict, Object, Python, Undefined, View, from_data, from_map, list, with_order};
use super::variables::{self, Place};
use super::{Scope, Template, library, limits};
use crate::{Error, python};

/// The hidden variable through which intrinsics reach their [`Run`].
const RUN: &str = "__run";

const SCOPE_VARIABLES: [&str; 6] = ["salt", "grains", "pillar", "opts", "saltenv", "proxy"];

const UNNAMED: &str = "<template>";

/// Compiles the template that a render starts with. Its syntax also holds for the files that it imports.
pub fn compile(
    template: &Template,
    scope: &Scope,
    is_sls: bool,
) -> Result<(Arc<Source>, Arc<Syntax>), Error> {
    let file = template.path.unwrap_or(UNNAMED);
    let mut syntax = Syntax::from_settings(&scope.settings, is_sls)?;
    let has_header = syntax.apply_header(file, template.text)?;
    let syntax = Arc::new(syntax);
    Ok((scope.cache.compile(file, template.text, &syntax, has_header)?, syntax))
}

pub fn render(template: &Template, scope: &Scope, given: &Map) -> Result<Rendered, Error> {
    let sls = given.get("sls").and_then(brine_proto::Value::as_str);
    let (source, syntax) = compile(template, scope, sls.is_some_and(|sls| !sls.is_empty()))?;

    let derived = sls.map(|sls| variables::of_top_template(sls, template.path)).unwrap_or_default();
    let named = derived
        .iter()
        .chain(given)
        .filter_map(|(name, value)| Some((name.as_str()?.into(), with_order(from_data(value), &[], true))));
    let variables: HashMap<String, Value> = named.collect();
    let tpldir = variables.get("tpldir").and_then(Value::as_str);
    let place = Place::new(&source.file, tpldir.unwrap_or(variables::folder(&source.file)));
    let run = Arc::new(Run {
        scope: scope.clone(),
        env: template.env.into(),
        allows_undefined: scope.settings.get("allow_undefined").is_some_and(brine_proto::Value::is_truthy),
        salt: Object::Salt(Salt::new(scope)).into(),
        imports: Mutex::new(Imports { place, loaded: HashMap::new(), modules: HashMap::new() }),
        inherited: Mutex::default(),
        syntax,
        variables,
    });

    let compiled = scope.cache.environment().get_template(&source.id);
    let outcome =
        compiled.and_then(|compiled| compiled.render_with_spans(Value::from_dyn_object(run.clone())));
    let sources = scope.cache.sources().clone();
    let (mut text, spans) = outcome.map_err(|failure| error::explain(&failure, &sources, &run.names()))?;
    if let Some(seal) = &scope.seal {
        text = seal.settle(&text);
    }
    if template.text.ends_with('\n') {
        text.push('\n');
    }
    Ok(Rendered { text, spans, sources })
}

/// The root of every template's variables in one render.
pub struct Run {
    pub scope: Scope,
    pub allows_undefined: bool,
    env: String,
    syntax: Arc<Syntax>,
    salt: Value,
    variables: HashMap<String, Value>,
    imports: Mutex<Imports>,
    /// A dictionary of further variables, or none. See [`Run::call`].
    inherited: Mutex<Value>,
}

struct Imports {
    /// As in Salt, this follows the file loaded last, and `./name` starts from its folder.
    place: Place,
    /// By name as written.
    loaded: HashMap<String, Arc<Source>>,
    /// The files that have run without context, by name as written. Their importers share them.
    modules: HashMap<String, Value>,
}

impl Run {
    pub fn of(state: &State) -> Result<Arc<Self>> {
        let run = state.lookup(RUN).and_then(|run| run.downcast_object());
        run.ok_or_else(|| error::error(format!("the variable `{RUN}` is reserved")))
    }

    pub fn names(&self) -> Vec<&str> {
        self.variables
            .keys()
            .map(String::as_str)
            .chain(SCOPE_VARIABLES)
            .chain(library::global_names())
            .collect()
    }

    fn variable(&self, name: &str) -> Option<Value> {
        let Scope { cache, grains, pillar, settings, .. } = &self.scope;
        self.variables.get(name).cloned().or_else(|| match name {
            "salt" => Some(self.salt.clone()),
            "grains" => Some(cache.converted("grains", grains, from_map)),
            "pillar" => Some(cache.converted("pillar", pillar, |pillar| {
                with_order(from_map(pillar), &[], salt::is_pillar_ordered(settings))
            })),
            "opts" => Some(cache.converted("opts", settings, |settings| from_map(&settings.0))),
            "saltenv" => Some(self.env.as_str().into()),
            "proxy" => Some(Dict::default().into()),
            _ => library::global(name),
        })
    }

    /// The variables that templates have set and that are in sight, by their names in generated code.
    pub fn locals(&self, state: &State) -> Result<Dict> {
        let locals = Dict::from_entries(self.inherited.lock().dict().map(Dict::entries).unwrap_or_default())?;
        for name in state.known_variables().iter().filter(|name| !name.starts_with("__")) {
            state.lookup(name).map_or(Ok(()), |value| locals.insert(&name.as_ref().into(), value))?;
        }
        Ok(locals)
    }

    /// Calls a minijinja macro, which sees only the variables that it names. Files that it includes also see
    /// `inherited`: the [`Run::locals`] from where it was defined.
    pub fn call(
        &self,
        state: &mut State,
        body: &Value,
        arguments: &[Value],
        inherited: &Value,
    ) -> Result<Value> {
        let outer = std::mem::replace(&mut *self.inherited.lock(), inherited.clone());
        let output = body.call(state, arguments);
        *self.inherited.lock() = outer;
        if let (Some(seal), Ok(output)) = (&self.scope.seal, &output) {
            seal.note_macro(output);
        }
        output
    }

    /// Loads the first of the named files that exists, and returns its name. `names` is one name or a list.
    pub fn find(&self, names: &Value, may_be_missing: bool) -> Result<Value> {
        let names = if let View::Seq(names) = names.view() { names.to_vec() } else { vec![names.clone()] };
        for name in &names {
            if let Some(source) = self.load(name.text()?)? {
                return limits::output(source.plain_bytes(), 1).map(|()| name.clone());
            }
        }
        match names.as_slice() {
            _ if may_be_missing => Ok(().into()),
            [name] => Err(self.not_found(name.text()?)),
            _ => error::fail!("none of the templates {} is in saltenv '{}'", list(names).repr()?, self.env),
        }
    }

    pub fn source(&self, name: &Value) -> Result<Arc<Source>> {
        let name = name.text()?;
        self.load(name)?.ok_or_else(|| self.not_found(name))
    }

    fn not_found(&self, name: &str) -> error::Error {
        let entries = self.scope.files.list(&self.env, "").unwrap_or_default();
        let message = format!("template '{name}' is not in saltenv '{}'", self.env);
        let mut error = misspelt(message, name, entries.iter().map(|entry| entry.path.as_str()));
        if is_relative(name) {
            let folder = &self.imports.lock().place.folder;
            error =
                error.hint(format!("a relative name starts from the file loaded last, here in `{folder}`"));
        }
        carry(error)
    }

    fn load(&self, name: &str) -> Result<Option<Arc<Source>>> {
        let mut imports = self.imports.lock();
        if let Some(source) = imports.loaded.get(name) {
            return Ok(Some(source.clone()));
        }
        let (path, folder) = if is_relative(name) {
            (format!("{}/{name}", imports.place.folder), imports.place.folder.clone())
        } else {
            (name.to_owned(), variables::folder(name).to_owned())
        };
        imports.place = Place::new(name, &folder);
        let path = python::text::normalize_path(&path);
        let unreadable =
            |cause: &dyn std::error::Error| error::error(format!("cannot read '{path}': {cause}"));
        let Some(bytes) = self.scope.files.read(&self.env, &path).map_err(|cause| unreadable(&cause))? else {
            return Ok(None);
        };
        let text = str::from_utf8(&bytes).map_err(|cause| unreadable(&cause))?.trim_start_matches('\u{feff}');
        let source = self.scope.cache.compile(&path, text, &self.syntax, false).map_err(carry)?;
        imports.loaded.insert(name.into(), source.clone());
        Ok(Some(source))
    }

    /// Runs a file without context, once, by calling `isolated`: a macro that imports it and calls [`Run::keep`].
    pub fn isolate(&self, state: &mut State, name: &Value, isolated: &Value) -> Result<()> {
        if self.kept(name.text()?).is_none() {
            let Place { file, folder, dotted } = self.imports.lock().place.clone();
            self.call(
                state,
                isolated,
                &[name.clone(), file.into(), folder.into(), dotted.into()],
                &().into(),
            )?;
        }
        Ok(())
    }

    pub fn keep(&self, name: &str, module: &Value) -> Option<Value> {
        self.imports.lock().modules.insert(name.into(), module.clone())
    }

    pub fn kept(&self, name: &str) -> Option<Value> {
        self.imports.lock().modules.get(name).cloned()
    }
}

fn is_relative(name: &str) -> bool {
    matches!(name.split('/').next(), Some("." | ".."))
}

impl minijinja::value::Object for Run {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if name == RUN {
            return Some(Value::from_dyn_object(self.clone()));
        } else if let View::Dict(inherited) = self.inherited.lock().view()
            && let Ok(Some(value)) = inherited.get(&name.into())
        {
            return Some(value);
        }
        let name = user_name(name);
        self.variable(name)
            .or_else(|| (!self.allows_undefined).then(|| Undefined::Variable(name.into()).into()))
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Run").finish_non_exhaustive()
    }
}
