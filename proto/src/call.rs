//! What goes into a function call, and what comes out.

use crate::{Map, Value};

/// The arguments of a call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Args {
    pub positional: Vec<Value>,
    pub named: Map,
}

/// The key with which Salt marks the dictionary of named arguments in a job's argument list.
const NAMED_MARK: &str = "__kwarg__";

impl Args {
    /// The form in which Salt lists a job's arguments: the named ones last, in a marked dictionary.
    pub fn to_list(&self) -> Value {
        let mut list = self.positional.clone();
        if !self.named.is_empty() {
            let mut named = self.named.clone();
            named.insert(NAMED_MARK, true);
            list.push(named.into());
        }
        Value::List(list)
    }

    /// The reverse of [`Args::to_list`].
    pub fn from_list(list: impl IntoIterator<Item = Value>) -> Self {
        let mut args = Self::default();
        for item in list {
            match item {
                Value::Map(mut named) if named.get(NAMED_MARK).is_some_and(Value::is_truthy) => {
                    named.remove(NAMED_MARK);
                    args.named.extend(named);
                }
                item => args.positional.push(item),
            }
        }
        args
    }
}

/// The two parts of a word that is `name=value`.
pub fn split_named(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    // Text of several lines is a script that starts with an assignment.
    let line = value.strip_suffix('\n').unwrap_or(value);
    (is_name && !value.starts_with('=') && !line.contains('\n')).then_some((name, line))
}

/// What a function gave back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Return {
    pub value: Value,
    /// Salt's `retcode`: 0 unless the function or what it ran failed.
    pub retcode: i32,
    /// Salt's `success` in the job cache.
    pub success: bool,
    /// The outputter that the function prefers, such as `highstate`.
    pub outputter: Option<String>,
}

impl Return {
    pub fn ok(value: impl Into<Value>) -> Self {
        Self { value: value.into(), retcode: 0, success: true, outputter: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { value: Value::Str(message.into()), retcode: 1, success: false, outputter: None }
    }
}
