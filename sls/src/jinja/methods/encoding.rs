//! Between strings and bytes.

use minijinja::Value;

use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::values::Python;

pub const BYTES: Table =
    &[("decode", Plain(decode)), ("hex", Bare(|bytes| Ok(hex::encode(bytes.bytes()?).into())))];

struct Codec<'a> {
    /// For an encoding with one byte a character, the last that it has. The other is UTF-8.
    last: Option<char>,
    errors: &'a str,
}

impl<'a> Codec<'a> {
    fn named_in(args: &'a Args) -> Result<Self> {
        let ([], [encoding, errors]) = args.bind([], ["encoding", "errors"])?;
        let name = encoding.text_if_given()?.unwrap_or("utf8");
        let last = match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => None,
            "ascii" | "usascii" => Some('\x7f'),
            "latin1" | "iso88591" => Some('\u{ff}'),
            _ => fail!("the encoding '{name}' is not supported: use utf-8, ascii or latin-1"),
        };
        Ok(Self { last, errors: errors.text("strict")? })
    }

    /// What stands for a character that does not fit.
    fn on_error<T>(&self, replacement: T) -> Option<Result<T>> {
        match self.errors {
            "ignore" => None,
            "replace" => Some(Ok(replacement)),
            _ => Some(Err(crate::jinja::error::error("a character does not fit the encoding"))),
        }
    }
}

pub fn encode(text: &Value, args: &Args) -> Result<Value> {
    let (text, codec) = (text.text()?, Codec::named_in(args)?);
    let Some(last) = codec.last else { return Ok(Value::from_bytes(text.into())) };
    let bytes = text.chars().filter_map(|c| if c <= last { Some(Ok(c as u8)) } else { codec.on_error(b'?') });
    bytes.collect::<Result<_>>().map(Value::from_bytes)
}

fn decode(bytes: &Value, args: &Args) -> Result<Value> {
    let (bytes, codec) = (bytes.bytes()?, Codec::named_in(args)?);
    let unfit = || codec.on_error(char::REPLACEMENT_CHARACTER);
    let text: Result<String> = match codec.last {
        Some(last) => bytes
            .iter()
            .map(|byte| char::from(*byte))
            .filter_map(|c| if c <= last { Some(Ok(c)) } else { unfit() })
            .collect(),
        None => {
            let chunks = bytes.utf8_chunks();
            chunks
                .flat_map(|chunk| {
                    chunk.valid().chars().map(Ok).chain(chunk.invalid().first().and_then(|_| unfit()))
                })
                .collect()
        }
    };
    text.map(Value::from)
}
