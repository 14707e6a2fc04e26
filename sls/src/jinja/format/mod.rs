//! Python's two ways of formatting: `'%s' % value` and `'{}'.format(value)`.

mod braces;
mod percent;
mod spec;

use minijinja::Value;

pub use self::braces::braces;
pub use self::percent::percent;
use super::error::{Result, fail};
use super::values::Python;
use crate::python::printing::write_code_point;

/// A value's text under the conversion `s`, `r` or `a`.
fn converted(value: &Value, conversion: char) -> Result<String> {
    match conversion {
        's' => Ok(value.string()?.into_owned()),
        'r' => value.repr(),
        'a' => Ok(value.repr()?.chars().fold(String::new(), |mut out, c| {
            if c.is_ascii() {
                out.push(c)
            } else {
                write_code_point(&mut out, c)
            }
            out
        })),
        _ => fail!("`!{conversion}` is not a conversion: use `!s`, `!r` or `!a`"),
    }
}

/// The unread part of a format.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.0.chars().next()?;
        self.0 = &self.0[c.len_utf8()..];
        Some(c)
    }

    /// Takes the next character if it is one of `choices`.
    fn take(&mut self, choices: &str) -> Option<char> {
        self.0.starts_with(|c| choices.contains(c)).then(|| self.next())?
    }

    fn number(&mut self) -> Option<usize> {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }
}
