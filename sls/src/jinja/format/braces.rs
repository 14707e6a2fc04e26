//! `format.format(values)`.

use minijinja::Value;

use super::spec::Spec;
use super::{Reader, converted};
use crate::jinja::args::Args;
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;
use crate::jinja::values::{Python, View, access, escape, like};

pub fn braces(format: &Value, args: &Args) -> Result<Value> {
    let mut formatter = Formatter { args, escapes: format.is_safe(), automatic: 0, has_numbers: false };
    Ok(like(format, formatter.expand(format.text()?, false)?))
}

struct Formatter<'a> {
    args: &'a Args<'a>,
    escapes: bool,
    /// How many fields had no name or number.
    automatic: usize,
    has_numbers: bool,
}

impl Formatter<'_> {
    /// A field's spec may hold fields of its own, one level deep.
    fn expand(&mut self, mut rest: &str, in_spec: bool) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let Some(end) = field_end(after).filter(|_| brace == "{") else {
                fail!("the format has a lone `{brace}`: write `{brace}{brace}`");
            };
            out.push_str(&self.field(&after[..end], in_spec)?);
            limits::text(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, in_spec: bool) -> Result<String> {
        let mut reader = Reader(field);
        let mut value = self.value(&mut reader)?;
        if reader.take("!").is_some() {
            value = converted(&value, reader.next().unwrap_or(' '))?.into();
        }
        if (reader.take(":").is_none() && !reader.0.is_empty()) || (in_spec && reader.0.contains('{')) {
            fail!("the format field `{{{field}}}` is malformed");
        }
        let text = format_value(&value, &self.expand(reader.0, true)?)?;
        Ok(if self.escapes && !value.is_safe() { escape(&text.into())?.to_string() } else { text })
    }

    /// Reads a field's name, such as `0`, `user.name` or `ports[1]`.
    fn value(&mut self, reader: &mut Reader) -> Result<Value> {
        let mut value = self.argument(word(reader, ".[!:"))?;
        while let Some(opener) = reader.take(".[") {
            value = if opener == '.' {
                access::attribute(&value, &word(reader, ".[!:").into())?
            } else {
                let key = word(reader, "]");
                reader.next();
                access::item(&value, &number(key).map_or_else(|| key.into(), Value::from))?
            };
        }
        Ok(value)
    }

    fn argument(&mut self, name: &str) -> Result<Value> {
        let index = if name.is_empty() { Some(self.automatic) } else { number(name) };
        self.automatic += usize::from(name.is_empty());
        self.has_numbers |= number(name).is_some();
        if self.has_numbers && self.automatic > 0 {
            fail!("a format cannot mix `{{}}` with numbered fields");
        }
        let found = index.map_or_else(|| self.args.get(name), |index| self.args.positional.get(index));
        found.cloned().ok_or_else(|| error(format!("the format has no value for the field `{{{name}}}`")))
    }
}

/// The place of the brace that closes a field.
fn field_end(text: &str) -> Option<usize> {
    let mut open = 1;
    let mut braces = text.match_indices(['{', '}']);
    braces.find_map(|(at, brace)| {
        open += if brace == "{" { 1 } else { -1 };
        (open == 0).then_some(at)
    })
}

fn word<'a>(reader: &mut Reader<'a>, ends: &str) -> &'a str {
    let word;
    (word, reader.0) = reader.0.split_at(reader.0.find(|c| ends.contains(c)).unwrap_or(reader.0.len()));
    word
}

fn number(word: &str) -> Option<usize> {
    word.parse().ok().filter(|_| !word.starts_with('+'))
}

/// Python's `format(value, spec)`.
fn format_value(value: &Value, text: &str) -> Result<String> {
    if text.is_empty() {
        return Ok(value.string()?.into_owned());
    }
    let view = value.usable()?.view();
    let unfit = || error(format!("`{text}` is not a format for '{}'", value.type_name()));
    let spec = parse(text, !matches!(view, View::Str(_))).ok_or_else(unfit)?;
    let is_for_numbers =
        spec.sign.is_some() || spec.alternate || spec.grouping.is_some() || spec.align == Some('=');
    match (view, spec.notation) {
        (_, Some('b' | 'o' | 'x' | 'X')) if spec.grouping == Some(',') => Err(unfit()),
        (_, Some('c')) if spec.sign.is_some() || spec.alternate => Err(unfit()),
        (_, Some('c' | 'n')) if spec.grouping.is_some() => Err(unfit()),
        (View::Str(text), None | Some('s')) if !is_for_numbers => spec.text(text),
        (View::Int(_) | View::Bool(_), None | Some('b' | 'c' | 'd' | 'n' | 'o' | 'x' | 'X')) => {
            if spec.precision.is_some() { Err(unfit()) } else { spec.integer(value.int()?) }
        }
        (
            View::Int(_) | View::Bool(_) | View::Float(_),
            None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%'),
        ) => spec.float(value.float()?),
        _ => Err(unfit()),
    }
}

fn parse(text: &str, is_number: bool) -> Option<Spec> {
    const ALIGNMENTS: &str = "<>^=";
    let mut reader = Reader(text);
    let has_fill = text.chars().nth(1).is_some_and(|second| ALIGNMENTS.contains(second));
    let (fill, align) = (has_fill.then(|| reader.next()).flatten(), reader.take(ALIGNMENTS));
    let (sign, alternate) = (reader.take("+- ").filter(|sign| *sign != '-'), reader.take("#").is_some());
    let zero = if has_fill { None } else { reader.take("0") };
    let spec = Spec {
        fill: fill.or(zero),
        align: align.or((zero.is_some() && is_number).then_some('=')),
        sign,
        alternate,
        width: reader.number().unwrap_or(0),
        grouping: reader.take(",_"),
        precision: if reader.take(".").is_some() { Some(reader.number()?) } else { None },
        notation: reader.next(),
    };
    reader.0.is_empty().then_some(spec)
}
