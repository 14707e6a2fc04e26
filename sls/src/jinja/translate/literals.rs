//! Strings and numbers inside tags.

use crate::python::regex::control_character;
use crate::python::text::{parse_float, parse_int, split_code_point};

/// The length of the quoted string that `text` starts with, if it is closed.
pub fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') => _ = bytes.next()?,
            (at, byte) if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
}

/// Decodes Python's escapes. One that Python does not know stays as it is written.
pub fn unescape(mut text: &str) -> Result<String, String> {
    let mut out = String::with_capacity(text.len());
    while let Some((plain, escape)) = text.split_once('\\') {
        out.push_str(plain);
        let mut chars = escape.chars();
        let (letter, after) = (chars.next().unwrap_or('\\'), chars.as_str());
        let code_point = |digits| {
            let decoded = split_code_point(after, digits).map(|(c, rest)| (Some(c), rest));
            decoded
                .ok_or_else(|| format!("`\\{letter}` needs the {digits} hexadecimal digits of a character"))
        };
        let decoded;
        (decoded, text) = match letter {
            '\n' => (None, after),
            '\\' | '\'' | '"' => (Some(letter), after),
            '0'..='7' => {
                let length = escape.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                (u32::from_str_radix(&escape[..length], 8).ok().and_then(char::from_u32), &escape[length..])
            }
            'x' => code_point(2)?,
            'u' => code_point(4)?,
            'U' => code_point(8)?,
            'N' => return Err("`\\N{name}` is not supported: write the character itself".into()),
            _ => control_character(letter).map_or((Some('\\'), escape), |control| (Some(control), after)),
        };
        out.extend(decoded);
    }
    Ok(out + text)
}

/// The length of the number that `text` starts with. After a dot, as in `list.0.1`, it has no fraction.
pub fn number_length(text: &str, follows_dot: bool) -> usize {
    let whole = digits_length(text, 10);
    let mut end = whole;
    for (markers, signs) in [(&['.'][..], &[][..]), (&['e', 'E'], &['+', '-'])] {
        let Some(rest) = text[end..].strip_prefix(markers).filter(|_| !follows_dot) else { continue };
        let digits = rest.strip_prefix(signs).unwrap_or(rest);
        if digits.starts_with(|c: char| c.is_ascii_digit()) {
            end = text.len() - digits.len() + digits_length(digits, 10);
        }
    }
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 2 + digits_length(&text[2..], 16),
        [b'0', b'o' | b'O' | b'b' | b'B', ..] => 2 + digits_length(&text[2..], 10),
        _ => end,
    }
}

fn digits_length(text: &str, radix: u32) -> usize {
    text.find(|c: char| !c.is_digit(radix) && c != '_').unwrap_or(text.len())
}

/// The number as minijinja reads it.
pub fn normalize_number(text: &str) -> Result<String, String> {
    if let Some(number) = parse_int(text, 0) {
        return Ok(number.to_string());
    }
    match parse_float(text).filter(|_| text.contains(['.', 'e', 'E'])) {
        Some(number) if number.is_finite() => Ok(format!("{number:?}")),
        Some(_) => Ok("1e999".into()),
        None if text.starts_with('0') => {
            Err(format!("`{text}` is not a number: put it in quotes, or drop the 0"))
        }
        None => Err(format!("`{text}` is malformed, or too large for a number")),
    }
}
