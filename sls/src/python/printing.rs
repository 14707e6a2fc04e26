//! `str`, `repr` and the names of types.

use std::fmt::Write;

use brine_proto::Value;

/// Python's `str(value)`.
pub fn str(value: &Value) -> String {
    value.as_str().map_or_else(|| repr(value), str::to_owned)
}

/// Python's `repr(value)`.
pub fn repr(value: &Value) -> String {
    let mut out = String::new();
    write_repr(&mut out, value);
    out
}

/// Python's `type(value).__name__`.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Str(_) => "str",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "dict",
    }
}

fn write_repr(out: &mut String, value: &Value) {
    match value {
        Value::Null => out.push_str("None"),
        Value::Bool(flag) => out.push_str(if *flag { "True" } else { "False" }),
        Value::Int(number) => _ = write!(out, "{number}"),
        Value::Float(number) => out.push_str(&float_repr(*number)),
        Value::Str(text) => write_text(out, text),
        Value::Bytes(bytes) => write_bytes(out, bytes),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_repr(out, item);
            }
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            for (index, (key, item)) in map.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_repr(out, key);
                out.push_str(": ");
                write_repr(out, item);
            }
            out.push('}');
        }
    }
}

/// A float as Python prints it: `1.0`, `1e+16`, `1e-05`, `nan`.
pub fn float_repr(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    // Rust changes to an exponent at the same sizes as Python does.
    widen_exponent(&format!("{number:?}"))
}

/// Gives an exponent its sign and at least two digits, as C does.
pub(crate) fn widen_exponent(number: &str) -> String {
    let parts = number.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    parts.map_or_else(|| number.to_owned(), |(digits, power)| format!("{digits}e{power:+03}"))
}

pub(crate) fn text_repr(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    write_text(&mut out, text);
    out
}

pub(crate) fn write_text(out: &mut String, text: &str) {
    write_quoted(out, text.as_bytes(), text.chars(), is_printable);
}

pub(crate) fn write_bytes(out: &mut String, bytes: &[u8]) {
    out.push('b');
    write_quoted(out, bytes, bytes.iter().copied().map(char::from), |c| matches!(c, ' '..='~'));
}

fn write_quoted(out: &mut String, raw: &[u8], chars: impl Iterator<Item = char>, plain: fn(char) -> bool) {
    let quote = if raw.contains(&b'\'') && !raw.contains(&b'"') { '"' } else { '\'' };
    out.push(quote);
    for c in chars {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if c == quote || c == '\\' => out.extend(['\\', c]),
            c if plain(c) => out.push(c),
            c => write_code_point(out, c),
        }
    }
    out.push(quote);
}

/// Writes the shortest of `\xNN`, `\uNNNN` and `\UNNNNNNNN`.
pub(crate) fn write_code_point(out: &mut String, c: char) {
    _ = match u32::from(c) {
        code @ ..=0xff => write!(out, "\\x{code:02x}"),
        code @ ..=0xffff => write!(out, "\\u{code:04x}"),
        code => write!(out, "\\U{code:08x}"),
    };
}

pub(crate) fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return matches!(c, ' '..='~');
    }
    // Rust escapes the same categories as Python, and also a combining mark that has nothing before it.
    String::from_iter(['a', c]).escape_debug().nth(1) == Some(c)
}

#[cfg(test)]
mod tests {
    use brine_proto::map;

    use super::*;

    #[test]
    fn floats_change_to_exponents_where_python_does() {
        let printed = [1.0, 1e15, 1e16, 1.5e300, 0.0001, 0.00001, -0.0, f64::INFINITY].map(float_repr);
        let expected = ["1.0", "1000000000000000.0", "1e+16", "1.5e+300", "0.0001", "1e-05", "-0.0", "inf"];
        assert_eq!(printed, expected);
    }

    #[test]
    fn strings_choose_their_quotes_and_escape_what_is_invisible() {
        let value = map! { "it's" => vec!["a\"b'", "e\u{301}\u{a0}\n"], 1 => Value::Bytes(vec![0xff, b'a']) };
        assert_eq!(str(&value.into()), "{\"it's\": ['a\"b\\'', 'e\u{301}\\xa0\\n'], 1: b'\\xffa'}");
    }
}
