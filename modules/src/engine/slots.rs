//! Slots: arguments such as `__slot__:salt:user.info(al).uid`, which are worked out just before their state.

use anyhow::{Context as _, bail};
use brine_proto::{Args, Map, Value};
use brine_sls::data::traverse;

use crate::{Context, Result};

const MARK: &str = "__slot__:";

/// Salt looks for slots this far into an argument: in a list of dictionaries.
const DEPTH_MAX: usize = 2;

pub fn is_in(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with(MARK),
        Value::List(items) => items.iter().any(is_in),
        Value::Map(map) => map.values().any(is_in),
        _ => false,
    }
}

pub fn fill(context: &Context, args: &mut Map) -> Result<()> {
    args.values_mut().try_for_each(|value| fill_value(context, value, DEPTH_MAX))
}

fn fill_value(context: &Context, value: &mut Value, depth: usize) -> Result<()> {
    let fill_inner = |inner: &mut Value| fill_value(context, inner, depth.saturating_sub(1));
    match value {
        Value::Str(text) if text.starts_with(MARK) => {
            let filled = Slot::parse(text).and_then(|slot| slot.evaluate(context));
            *value = filled.context("a slot could not be filled")?;
            Ok(())
        }
        Value::List(items) if depth > 0 => items.iter_mut().try_for_each(fill_inner),
        Value::Map(map) if depth > 0 => map.values_mut().try_for_each(fill_inner),
        _ => Ok(()),
    }
}

#[derive(Debug, PartialEq)]
struct Slot<'a> {
    function: &'a str,
    args: Args,
    /// Where to look within the result, with dots between the parts.
    path: Option<&'a str>,
    /// What follows ` ~ `.
    suffix: Option<&'a str>,
}

impl<'a> Slot<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let call = text.strip_prefix("__slot__:salt:").and_then(|call| call.split_once('('));
        let (function, rest) = call.context("expected `__slot__:salt:module.function(arguments)`")?;
        let (args, rest) = arguments(rest)?;
        let (path, suffix) =
            rest.split_once('~').map_or((rest, None), |(path, suffix)| (path, Some(suffix.trim())));
        let unquoted = |suffix: &'a str| {
            let inner = |quote| suffix.strip_prefix(quote)?.strip_suffix(quote);
            inner('"').or(inner('\'')).unwrap_or(suffix)
        };
        Ok(Self {
            function: function.trim(),
            args,
            path: path.trim().strip_prefix('.'),
            suffix: suffix.map(unquoted),
        })
    }

    fn evaluate(self, context: &Context) -> Result<Value> {
        let mut value = context.call(self.function, self.args)?;
        if let Some(path) = self.path {
            value = traverse(&value, path, ".").cloned().unwrap_or_default();
        }
        match (value, self.suffix) {
            (value, None) => Ok(value),
            (Value::Str(text), Some(suffix)) => Ok((text + suffix).into()),
            (other, Some(_)) => bail!("`~` adds to a string, but {} gave {}", self.function, other.kind()),
        }
    }
}

/// Reads arguments up to the closing bracket, and returns what follows it. All of them are text, as in Salt.
fn arguments(text: &str) -> Result<(Args, &str)> {
    let mut args = Args::default();
    let mut rest = text;
    loop {
        let (mut value, mut end) = word(&mut rest, &['=', ',', ')'])?;
        if end == '=' {
            let name = value.unwrap_or_default();
            (value, end) = word(&mut rest, &[',', ')'])?;
            args.named.insert(name, value.unwrap_or_default());
        } else {
            args.positional.extend(value.map(Value::from));
        }
        if end == ')' {
            return Ok((args, rest));
        }
    }
}

/// Takes text up to one of `ends` that is outside quotes and brackets. Nothing but space is `None`.
fn word(rest: &mut &str, ends: &[char]) -> Result<(Option<String>, char)> {
    let mut chars = rest.trim_start().chars();
    let (mut word, mut kept) = (String::new(), None);
    let (mut quote, mut depth) = (None, 0usize);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, c) if depth == 0 && ends.contains(&c) => {
                *rest = chars.as_str();
                return Ok((kept.map(|length| word[..length].to_owned()), c));
            }
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), c) if c == open => quote = None,
            (_, '\\') if quote.is_none_or(|open| chars.as_str().starts_with([open, '\\'])) => {
                word.extend(chars.next())
            }
            (None, '(' | '[' | '{') => {
                depth += 1;
                word.push(c);
            }
            (None, ')' | ']' | '}') => {
                depth = depth.saturating_sub(1);
                word.push(c);
            }
            _ => word.push(c),
        }
        if quote.is_some() || !c.is_whitespace() {
            kept = Some(word.len());
        }
    }
    bail!("a bracket or quote is not closed")
}

#[cfg(test)]
mod tests {
    use brine_proto::map;

    use super::*;

    #[test]
    fn quotes_protect_brackets_commas_and_tildes() {
        let slot = Slot::parse(
            r#"__slot__:salt:cmd.run_all("ls ~ $(a, \"b\")" , '', cwd = /srv ).stdout ~ '.conf'"#,
        );
        let positional = vec![r#"ls ~ $(a, "b")"#.into(), "".into()];
        let args = Args { positional, named: map! { "cwd" => "/srv" } };
        assert_eq!(
            slot.unwrap(),
            Slot { function: "cmd.run_all", args, path: Some("stdout"), suffix: Some(".conf") }
        );
    }

    #[test]
    fn malformed_slots_are_errors() {
        for text in
            ["__slot__:sdb:a.b()", "__slot__:salt:a.b", "__slot__:salt:a.b('x)", "__slot__:salt:a.b([)"]
        {
            assert!(Slot::parse(text).is_err(), "{text}");
        }
    }
}
