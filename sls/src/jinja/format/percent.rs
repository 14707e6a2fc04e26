//! `format % values`.

use minijinja::Value;

use super::spec::Spec;
use super::{Reader, converted};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;
use crate::jinja::values::{Kind, Python, View, escape, like, operators};

pub fn percent(format: &Value, values: &Value) -> Result<Value> {
    let is_tuple = values.seq_kind().is_some_and(Kind::is_tuple);
    let unused = if is_tuple { values.items()? } else { vec![values.clone()] };
    let mut formatter = Formatter { reader: Reader(format.text()?), values, unused: unused.into_iter() };
    let mut out = String::new();
    while let Some((plain, rest)) = formatter.reader.0.split_once('%') {
        out.push_str(plain);
        formatter.reader.0 = rest;
        let field = formatter.field()?;
        out.push_str(&if format.is_safe() { escape(&field.into())?.to_string() } else { field });
        limits::text(out.len())?;
    }
    // Python lets a value go unused if keys could have been looked up in it.
    let has_keys =
        !is_tuple && matches!(values.view(), View::Dict(_) | View::Seq(_) | View::Undefined(_) | View::Blank);
    if formatter.unused.len() > 0 && !has_keys {
        fail!("the format has fewer `%` fields than there are values");
    }
    Ok(like(format, out + formatter.reader.0))
}

struct Formatter<'a> {
    reader: Reader<'a>,
    values: &'a Value,
    unused: std::vec::IntoIter<Value>,
}

impl Formatter<'_> {
    fn next_value(&mut self) -> Result<Value> {
        self.unused.next().ok_or_else(|| error("the format has more `%` fields than there are values"))
    }

    /// Formats the field whose `%` has just been read.
    fn field(&mut self) -> Result<String> {
        if self.reader.take("%").is_some() {
            return Ok("%".into());
        } else if self.reader.take("(").is_some() {
            let Some((key, rest)) = self.reader.0.split_once(')') else {
                fail!("the format's `%(` is never closed")
            };
            let Some(value) = self.values.dict()?.get(&key.into())? else {
                fail!("the format needs the key '{key}'")
            };
            (self.reader.0, self.unused) = (rest, vec![value].into_iter());
        }
        let mut spec = self.spec()?;
        let Some(notation) = spec.notation else { fail!("the format ends in a lone `%`: write `%%`") };
        let value = self.next_value()?;
        if "srac".contains(notation) && spec.align != Some('<') {
            (spec.fill, spec.align) = (None, Some('>'));
        }
        match (notation, value.view()) {
            ('s' | 'r' | 'a', _) => spec.text(&converted(&value, notation)?),
            ('c', View::Str(text)) if text.chars().count() == 1 => {
                Spec { precision: None, ..spec }.text(text)
            }
            ('d' | 'i' | 'u', View::Float(number)) => spec.integer(operators::truncate(number)?),
            ('d' | 'i' | 'u' | 'o' | 'x' | 'X' | 'c', _) => spec.integer(value.int()?),
            ('e' | 'E' | 'f' | 'F' | 'g' | 'G', _) => spec.float(value.float()?),
            _ => fail!("`%{notation}` is not a format: write `%%` for a percent sign"),
        }
    }

    fn spec(&mut self) -> Result<Spec> {
        let flags = String::from_iter(std::iter::from_fn(|| self.reader.take("-+ #0")));
        let width = self.count()?;
        let precision = self.reader.take(".").map(|_| self.count()).transpose()?;
        self.reader.take("hlL");
        let (fill, align) = match flags.contains('-') || width < 0 {
            true => (None, Some('<')),
            false if flags.contains('0') => (Some('0'), Some('=')),
            false => (None, None),
        };
        let size = |count: i128| usize::try_from(count).unwrap_or(usize::MAX);
        Ok(Spec {
            fill,
            align,
            sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
            alternate: flags.contains('#'),
            width: size(width.saturating_abs()),
            grouping: None,
            precision: precision.map(|precision| size(precision.max(0))),
            notation: self.reader.next(),
        })
    }

    /// A width or precision, which `*` takes from the values.
    fn count(&mut self) -> Result<i128> {
        match self.reader.take("*") {
            Some(_) => self.next_value()?.int(),
            None => Ok(self.reader.number().unwrap_or(0) as i128),
        }
    }
}
