//! Keeps what a template prints from being read as YAML, for templates that are given a stranger's data.
//!
//! Whatever could end a scalar is printed as a plain word that stands for it. Once the YAML has been read, and
//! its shape is settled, the words give way to what they stand for.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use brine_proto::{Map, Value as Data};
use minijinja::{State, Value};
use parking_lot::Mutex;

use super::run::Run;
use super::values::{Python, View, to_data};
use crate::python::json;
use crate::yaml;

pub struct Seal {
    /// How each word starts. It is random, so that data cannot hold one.
    start: String,
    hidden: Mutex<Vec<Hidden>>,
    /// What macros have made, without its indentation. What they printed is sealed already.
    from_macros: Mutex<HashSet<String>>,
    /// What serializers have made, without its indentation, and what it means.
    serialized: Mutex<HashMap<String, Data>>,
}

#[derive(Clone)]
struct Hidden {
    text: String,
    /// What it means as a whole scalar outside quotes, if that is not its text.
    data: Option<Data>,
    /// It is a filter's YAML in block style.
    is_block: bool,
}

const END: char = 'z';

const SERIALIZERS: [&str; 7] =
    ["json", "tojson", "yaml", "yaml_encode", "yaml_dquote", "yaml_squote", "dict_to_sls_yaml_params"];

/// The filters that keep a text's shape, and so can work on it while it is sealed.
const SHAPING: [&str; 4] = ["indent", "trim", "safe", "load_yaml"];

/// Spares the templates of all other programs the search for words.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// An intrinsic's operands with their real text, if one is captured output. A filter such as `quote` must see that.
pub(super) fn unsealed(state: &State, intrinsic: &str, operands: &[Value]) -> Option<Vec<Value>> {
    let run = IS_IN_USE.load(Relaxed).then(|| Run::of(state).ok())??;
    let seal = run.scope.seal.as_ref()?;
    let sealed = |operand: &Value| operand.as_str().is_some_and(|text| text.contains(&seal.start));
    let is_shaping = intrinsic == "__filter" && SHAPING.contains(&operands.get(1)?.as_str()?);
    let open = |operand: &Value| match operand.as_str() {
        Some(text) if sealed(operand) => seal.spell_out(text).into(),
        _ => operand.clone(),
    };
    (!is_shaping && operands.iter().any(sealed)).then(|| operands.iter().map(open).collect())
}

impl Default for Seal {
    fn default() -> Self {
        IS_IN_USE.store(true, Relaxed);
        Self {
            start: format!("sealed{:016x}x", fastrand::u64(..)),
            hidden: Mutex::default(),
            from_macros: Mutex::default(),
            serialized: Mutex::default(),
        }
    }
}

impl Seal {
    pub(super) fn note_macro(&self, output: &Value) {
        self.from_macros.lock().extend(output.as_str().map(unindented));
    }

    pub(super) fn note_filter(&self, name: &str, output: &Value) {
        if let Some(text) = output.as_str().filter(|_| SERIALIZERS.contains(&name))
            && let Ok(data) = json::loads(text).or_else(|_| yaml::load(text, ""))
        {
            self.serialized.lock().insert(unindented(text), data);
        }
    }

    /// What to print for a value whose text is `text`.
    pub(super) fn print<'a>(&self, value: &Value, text: Cow<'a, str>) -> Cow<'a, str> {
        if is_harmless(&text) || self.from_macros.lock().contains(&unindented(&text)) {
            return text;
        }
        let data = match value.view() {
            View::Seq(_) | View::Dict(_) => to_data(value).ok(),
            _ => self.serialized.lock().get(&unindented(&text)).cloned(),
        };
        let is_block = matches!(data, Some(Data::List(_) | Data::Map(_))) && !text.starts_with(['{', '[']);
        let mut hidden = self.hidden.lock();
        hidden.push(Hidden { is_block: is_block && value.as_str().is_some(), text: text.into_owned(), data });
        format!("{}{}{END}", self.start, hidden.len() - 1).into()
    }

    /// Replaces each word by what `fill` makes of its number, and of the text before it.
    fn replace(&self, text: &str, mut fill: impl FnMut(usize, &str) -> Option<String>) -> String {
        let mut pieces = text.split(&self.start);
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let word = piece.split_once(END).and_then(|(number, rest)| Some((number.parse().ok()?, rest)));
            match word.and_then(|(number, rest)| Some((fill(number, &filled)?, rest))) {
                Some((text, rest)) => filled.extend([text.as_str(), rest]),
                None => filled.extend([self.start.as_str(), piece]),
            }
        }
        filled
    }

    /// Notes which words stand in quotes, and lets a block that the `yaml` filter made join the lines around it.
    pub(crate) fn settle(&self, output: &str) -> String {
        let mut hidden = self.hidden.lock();
        self.replace(output, |number, before| {
            let hidden = hidden.get_mut(number)?;
            if before.ends_with(['"', '\'']) {
                hidden.data = None;
            }
            (hidden.is_block && before.trim_end_matches(' ').ends_with('\n')).then(|| hidden.text.clone())
        })
    }

    /// The data that was meant.
    pub fn open(&self, data: Data) -> Data {
        match data {
            Data::Str(text) => self.open_text(&text),
            Data::List(items) => items.into_iter().map(|item| self.open(item)).collect(),
            Data::Map(map) => {
                Map::from_iter(map.into_iter().map(|(key, value)| (self.open(key), self.open(value)))).into()
            }
            scalar => scalar,
        }
    }

    fn open_text(&self, text: &str) -> Data {
        let whole = text.strip_prefix(&self.start).and_then(|rest| rest.strip_suffix(END)?.parse().ok());
        match whole.and_then(|number| self.behind(number)?.data) {
            Some(data) => self.open(data),
            None => self.spell_out(text).into(),
        }
    }

    fn spell_out(&self, text: &str) -> String {
        self.replace(text, |number, _| Some(self.spell_out(&self.behind(number)?.text)))
    }

    fn behind(&self, number: usize) -> Option<Hidden> {
        self.hidden.lock().get(number).cloned()
    }
}

/// It can neither end a scalar, nor start anything but one.
fn is_harmless(text: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || "_./+-".contains(letter))
        && (!text.starts_with(['-', '.']) || text.parse::<f64>().is_ok())
}

fn unindented(text: &str) -> String {
    text.trim().lines().map(str::trim_start).collect::<Vec<_>>().join("\n")
}
