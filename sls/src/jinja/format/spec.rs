//! Widths, signs, precision and notation, for both ways of formatting.

use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;
use crate::python::float_repr;
use crate::python::printing::widen_exponent;

/// Far more digits than a float has.
const PRECISION_MAX: usize = 10_000;

#[derive(Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    /// One of `<`, `>`, `^`, and `=` for padding after the sign.
    pub align: Option<char>,
    /// `+` or a space, for numbers that are not below zero.
    pub sign: Option<char>,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub notation: Option<char>,
}

impl Spec {
    pub fn text(&self, text: &str) -> Result<String> {
        let end =
            self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text.len(), |(at, _)| at);
        self.pad("", &text[..end], '<')
    }

    pub fn integer(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (prefix, digits) = match self.notation {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            Some('c') => {
                let c = u32::try_from(number).ok().and_then(char::from_u32);
                return self.pad(
                    "",
                    &c.ok_or_else(|| error(format!("{number} is not a character")))?.to_string(),
                    '>',
                );
            }
            _ => ("", size.to_string()),
        };
        let digits = "0".repeat(self.digits(0)?.saturating_sub(digits.len())) + &digits;
        let group = if prefix.is_empty() { 3 } else { 4 };
        self.number(number < 0, if self.alternate { prefix } else { "" }, (&digits, group), "")
    }

    pub fn float(&self, number: f64) -> Result<String> {
        let notation = self.notation.map(|notation| notation.to_ascii_lowercase());
        let (size, precision) =
            (number.abs() * if notation == Some('%') { 100.0 } else { 1.0 }, self.digits(6)?);
        let mut text = match notation {
            _ if !size.is_finite() => float_repr(size),
            Some('f' | '%') => format!("{size:.precision$}"),
            Some('e') => widen_exponent(&format!("{size:.precision$e}")),
            None if self.precision.is_none() => float_repr(size),
            _ => self.general(size, precision.max(1)),
        };
        let whole = text.bytes().take_while(u8::is_ascii_digit).count();
        if self.alternate && size.is_finite() && !text.contains('.') {
            text.insert(whole, '.');
        }
        if self.notation.is_some_and(char::is_uppercase) {
            text.make_ascii_uppercase();
        }
        text.extend(notation.filter(|notation| *notation == '%'));
        self.number(number.is_sign_negative() && !number.is_nan(), "", (&text[..whole], 3), &text[whole..])
    }

    fn digits(&self, default: usize) -> Result<usize> {
        match self.precision.unwrap_or(default) {
            precision @ ..=PRECISION_MAX => Ok(precision),
            _ => fail!("a format asks for more than {PRECISION_MAX} digits"),
        }
    }

    /// So many significant digits, with an exponent only where it is shorter.
    fn general(&self, size: f64, significant: usize) -> String {
        let scientific = format!("{size:.0$e}", significant - 1);
        let (mantissa, power) = scientific.split_once('e').unwrap_or_default();
        let power: i64 = power.parse().unwrap_or_default();
        // With no notation given, the number keeps a digit after its point.
        let kept = i64::from(self.notation.is_none());
        let trim = |digits: &str| match digits.contains('.') && !self.alternate {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits.to_owned(),
        };
        if !(-4..significant as i64 - kept).contains(&power) {
            return widen_exponent(&format!("{}e{power}", trim(mantissa)));
        }
        let fixed = trim(&format!("{size:.0$}", (significant as i64 - 1 - power) as usize));
        if kept == 1 && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }

    /// `whole` is the digits before the point, and how many of them make a group.
    fn number(
        &self,
        is_negative: bool,
        prefix: &str,
        (whole, group): (&str, usize),
        rest: &str,
    ) -> Result<String> {
        let sign = if is_negative { Some('-') } else { self.sign };
        let lead = String::from_iter(sign) + prefix;
        let Some(separator) = self.grouping.filter(|_| !whole.is_empty()) else {
            return self.pad(&lead, &format!("{whole}{rest}"), '>');
        };
        limits::text(self.width)?;
        // Zeros that pad a number are grouped with its digits.
        let pads_with_zeros = self.fill == Some('0') && self.align == Some('=');
        let least = if pads_with_zeros { self.width.saturating_sub(lead.len() + rest.len()) } else { 0 };
        let mut backwards = String::new();
        for (index, digit) in whole.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if index >= whole.len() && backwards.len() >= least {
                break;
            }
            backwards.extend((index > 0 && index % group == 0).then_some(separator));
            backwards.push(digit);
        }
        self.pad(&lead, &(String::from_iter(backwards.chars().rev()) + rest), '>')
    }

    fn pad(&self, lead: &str, text: &str, default_align: char) -> Result<String> {
        limits::text(self.width)?;
        let room = self.width.saturating_sub(lead.len() + text.chars().count());
        let fill = |count| self.fill.unwrap_or(' ').to_string().repeat(count);
        Ok(match self.align.unwrap_or(default_align) {
            '<' => format!("{lead}{text}{}", fill(room)),
            '^' => format!("{}{lead}{text}{}", fill(room / 2), fill(room - room / 2)),
            '=' => format!("{lead}{}{text}", fill(room)),
            _ => format!("{}{lead}{text}", fill(room)),
        })
    }
}
