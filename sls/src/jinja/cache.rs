//! What the renders of one run share.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value};
use parking_lot::Mutex;

use super::source::{Source, Sources};
use super::syntax::Syntax;
use super::translate::translate;
use super::{error, intrinsics, limits};
use crate::Error;
use crate::python::{Flags, Regex};

/// The entries in each table of results. A table that is full starts afresh.
const MEMO_MAX: usize = 512;

/// Compiled templates and converted data, shared by the clones of a [`Scope`](super::Scope).
#[derive(Clone, Default)]
pub struct Cache(Arc<Tables>);

#[derive(Default)]
struct Tables {
    environment: OnceLock<Environment<'static>>,
    sources: Sources,
    compiled: Mutex<HashMap<Origin, Arc<Source>>>,
    /// `pillar`, `grains` and `opts`, each with the data that it was made from.
    converted: Mutex<HashMap<&'static str, (Original, Value)>>,
    documents: Mutex<HashMap<String, Arc<brine_proto::Value>>>,
    regexes: Mutex<HashMap<(String, Flags), Regex>>,
}

/// Kept so that its address cannot come to mean other data.
type Original = Arc<dyn Any + Send + Sync>;

/// All that a translation depends on.
#[derive(PartialEq, Eq, Hash)]
struct Origin {
    file: String,
    text: Arc<str>,
    syntax: Arc<Syntax>,
    has_header: bool,
}

impl Cache {
    pub(super) fn sources(&self) -> &Sources {
        &self.0.sources
    }

    pub(super) fn environment(&self) -> &Environment<'static> {
        self.0.environment.get_or_init(|| {
            let mut environment = Environment::empty();
            let sources = self.0.sources.clone();
            environment.set_loader(move |id| Ok(sources.get(id).map(|source| source.code().to_owned())));
            environment.set_auto_reload(false);
            let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
            environment.set_syntax(syntax.expect("the default delimiters are valid"));
            environment.set_debug(false);
            environment.set_fuel(Some(limits::STEPS_MAX));
            environment.set_recursion_limit(limits::RECURSION_MAX);
            intrinsics::install(&mut environment);
            environment
        })
    }

    /// Translates and compiles a template, unless that has been done.
    pub(super) fn compile(
        &self,
        file: &str,
        text: &str,
        syntax: &Arc<Syntax>,
        has_header: bool,
    ) -> Result<Arc<Source>, Error> {
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n").into()
        } else {
            text.into()
        };
        let origin = Origin { file: file.into(), text, syntax: syntax.clone(), has_header };
        if let Some(source) = self.0.compiled.lock().get(&origin) {
            return Ok(source.clone());
        }
        let source = limits::with_stack_to_compile(|| {
            let translation = translate(file, &origin.text, syntax, has_header)?;
            let source = self.0.sources.add(file, origin.text.clone(), translation);
            let compiled = self.environment().get_template(&source.id);
            compiled.map(|_| source.clone()).map_err(|failure| error::explain(&failure, &self.0.sources, &[]))
        })?;
        self.0.compiled.lock().insert(origin, source.clone());
        Ok(source)
    }

    /// The dictionary that templates see as `name`. As in Salt, a change to it lasts for the run.
    pub(super) fn converted<T: Any + Send + Sync>(
        &self,
        name: &'static str,
        data: &Arc<T>,
        convert: impl FnOnce(&T) -> Value,
    ) -> Value {
        let mut converted = self.0.converted.lock();
        match converted.get(name) {
            Some((from, value)) if std::ptr::addr_eq(Arc::as_ptr(from), Arc::as_ptr(data)) => value.clone(),
            _ => converted.entry(name).insert_entry((data.clone(), convert(data))).get().1.clone(),
        }
    }

    /// What `load` makes of a text. Every SLS of a formula loads the same defaults again.
    pub(super) fn document(
        &self,
        text: &str,
        load: fn(&str) -> Result<brine_proto::Value, Error>,
    ) -> Result<Arc<brine_proto::Value>, Error> {
        remember(&self.0.documents, text.to_owned(), || load(text).map(Arc::new))
    }

    pub(super) fn regex(&self, pattern: &str, flags: Flags) -> Result<Regex, Error> {
        remember(&self.0.regexes, (pattern.to_owned(), flags), || Regex::with_flags(pattern, flags))
    }
}

fn remember<K: Eq + std::hash::Hash, V: Clone>(
    table: &Mutex<HashMap<K, V>>,
    key: K,
    make: impl FnOnce() -> Result<V, Error>,
) -> Result<V, Error> {
    let mut table = table.lock();
    if let Some(known) = table.get(&key) {
        return Ok(known.clone());
    } else if table.len() == MEMO_MAX {
        table.clear();
    }
    Ok(table.entry(key).or_insert(make()?).clone())
}
