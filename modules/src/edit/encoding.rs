//! The `encoding` argument: Python's codec names.

use anyhow::{Context as _, bail};
use brine_proto::Value;

use crate::{FromValue, Result};

pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// While a file is edited, a byte that is not UTF-8 stands as this private code point plus its value.
const ESCAPE_BASE: u32 = 0x10_ff00;

#[derive(Clone, Copy, Debug, Default)]
pub enum Encoding {
    /// UTF-8, with any other bytes carried through as they are.
    #[default]
    Utf8,
    /// UTF-8 after a byte order mark.
    Utf8Marked,
    /// UTF-16 after a byte order mark.
    Utf16Marked,
    Utf16 {
        big_endian: bool,
    },
    /// One byte for each of the code points up to this one.
    Narrow(char),
    Legacy(&'static encoding_rs::Encoding),
}

/// What becomes of a character that the encoding lacks.
#[derive(Clone, Copy, Debug, Default)]
pub enum Unencodable {
    #[default]
    Strict,
    Ignore,
    Replace,
    XmlReference,
}

impl FromValue for Encoding {
    fn from_value(value: Value) -> Result<Self> {
        let name = String::from_value(value)?.to_lowercase().replace('_', "-");
        Ok(match name.replace('-', "").as_str() {
            "utf8" => Self::Utf8,
            "utf8sig" => Self::Utf8Marked,
            "utf16" => Self::Utf16Marked,
            "utf16le" => Self::Utf16 { big_endian: false },
            "utf16be" => Self::Utf16 { big_endian: true },
            "ascii" | "usascii" => Self::Narrow('\x7f'),
            "latin1" | "iso88591" => Self::Narrow('\u{ff}'),
            _ => {
                let known = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
                Self::Legacy(known.context("expected an encoding such as utf-8, utf-16, latin-1 or cp1252")?)
            }
        })
    }
}

impl FromValue for Unencodable {
    fn from_value(value: Value) -> Result<Self> {
        Ok(match String::from_value(value)?.as_str() {
            "strict" => Self::Strict,
            "ignore" => Self::Ignore,
            "replace" => Self::Replace,
            "xmlcharrefreplace" => Self::XmlReference,
            _ => bail!("expected strict, ignore, replace or xmlcharrefreplace"),
        })
    }
}

impl Encoding {
    /// The form of this encoding that an existing file is in. It adds no byte order mark of its own.
    pub fn of_existing(self, bytes: &[u8]) -> Self {
        match self {
            Self::Utf8Marked => Self::Utf8,
            Self::Utf16Marked => Self::Utf16 { big_endian: bytes.starts_with(&[0xfe, 0xff]) },
            exact => exact,
        }
    }

    /// A byte order mark stays in the text.
    pub fn decode(self, bytes: &[u8]) -> Result<String> {
        match self {
            Self::Utf8 | Self::Utf8Marked => Ok(escape(bytes)),
            Self::Narrow(_) => Ok(self.decode_lossily(bytes)),
            _ => {
                let codec = self.codec(bytes);
                let text = codec.decode_without_bom_handling_and_without_replacement(bytes);
                Ok(text.with_context(|| format!("it is not valid {}", codec.name()))?.into())
            }
        }
    }

    /// For text that is only shown.
    pub fn decode_lossily(self, bytes: &[u8]) -> String {
        match self {
            Self::Narrow(_) => encoding_rs::mem::decode_latin1(bytes).into(),
            _ => self.codec(bytes).decode_without_bom_handling(bytes).0.into(),
        }
    }

    fn codec(self, bytes: &[u8]) -> &'static encoding_rs::Encoding {
        match self.of_existing(bytes) {
            Self::Utf16 { big_endian: true } => encoding_rs::UTF_16BE,
            Self::Utf16 { big_endian: false } => encoding_rs::UTF_16LE,
            Self::Legacy(codec) => codec,
            _ => encoding_rs::UTF_8,
        }
    }

    pub fn encode(self, text: &str, unencodable: Unencodable) -> Result<Vec<u8>> {
        let marked = || format!("{BYTE_ORDER_MARK}{text}");
        Ok(match self {
            Self::Utf8 => unescape(text),
            Self::Utf8Marked => marked().into(),
            Self::Utf16Marked => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16 { big_endian: false } => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16 { big_endian: true } => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Narrow(last) => {
                encoding_rs::mem::encode_latin1_lossy(&unencodable.mend(text, |letter| letter <= last)?)
                    .into()
            }
            Self::Legacy(codec) => {
                let fits = |letter: char| !codec.encode(letter.encode_utf8(&mut [0; 4])).2;
                codec.encode(&unencodable.mend(text, fits)?).0.into()
            }
        })
    }
}

impl Unencodable {
    fn mend(self, text: &str, fits: impl Fn(char) -> bool) -> Result<String> {
        let mut mended = String::with_capacity(text.len());
        for letter in text.chars() {
            match self {
                _ if fits(letter) => mended.push(letter),
                Self::Strict => bail!("The encoding has no character U+{:04X}", u32::from(letter)),
                Self::Ignore => {}
                Self::Replace => mended.push('?'),
                Self::XmlReference => mended.push_str(&format!("&#{};", u32::from(letter))),
            }
        }
        Ok(mended)
    }
}

/// Runs of plain text, each with the escape that ends it, if any.
fn split_at_escapes(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_escape = |letter: char| u32::from(letter) >= ESCAPE_BASE;
    text.split_inclusive(is_escape).map(move |run| run.split_at(run.trim_end_matches(is_escape).len()))
}

fn escape(bytes: &[u8]) -> String {
    let escaped = |byte: &u8| char::from_u32(ESCAPE_BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        // A code point of the escapes' own range is escaped too, so that it comes back as itself.
        for (plain, reserved) in split_at_escapes(chunk.valid()) {
            text.push_str(plain);
            text.extend(reserved.as_bytes().iter().filter_map(escaped));
        }
        text.extend(chunk.invalid().iter().filter_map(escaped));
    }
    text
}

fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for (plain, escape) in split_at_escapes(text) {
        bytes.extend_from_slice(plain.as_bytes());
        bytes.extend(escape.chars().map(|letter| u32::from(letter) as u8));
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_an_edit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut bytes: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
            bytes.extend("é\u{10ff80}".bytes());
            let text = Encoding::Utf8.decode(&bytes).unwrap();
            assert_eq!(Encoding::Utf8.encode(&text, Unencodable::Strict).unwrap(), bytes);
        }
    }

    #[test]
    fn a_character_that_the_encoding_lacks_is_refused_or_replaced() {
        let latin1 = Encoding::from_value("latin_1".into()).unwrap();
        assert!(latin1.encode("é€", Unencodable::Strict).is_err());
        assert_eq!(latin1.encode("é€", Unencodable::Replace).unwrap(), b"\xe9?");
    }
}
