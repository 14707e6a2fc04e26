//! Python's ideas of white space, lines, numbers and paths in text.

/// Python's `str.isspace`, for one character.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Python's `str.splitlines`.
pub fn split_lines(text: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let Some((end, ending)) = rest.match_indices(is_line_break).next() else {
            return Some(std::mem::take(&mut rest)).filter(|line| !line.is_empty());
        };
        let next = end + if rest[end..].starts_with("\r\n") { 2 } else { ending.len() };
        let line = &rest[..if keep_ends { next } else { end }];
        rest = &rest[next..];
        Some(line)
    })
}

/// Python's `int(text, base)`. Base 0 takes the base from a prefix such as `0x`.
pub fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = text.trim_matches(is_space);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let prefixed = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    };
    let (digits, radix) = match prefixed.filter(|radix| base == 0 || base == *radix) {
        Some(radix) => (unsigned[2..].strip_prefix('_').unwrap_or(&unsigned[2..]), radix),
        None => (unsigned, if base == 0 { 10 } else { base }),
    };
    let is_digits = |group: &str| !group.is_empty() && group.chars().all(|c| c.is_digit(radix));
    if !(2..=36).contains(&radix) || !digits.split('_').all(is_digits) {
        return None;
    }
    let number = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    let is_old_octal = base == 0 && radix == 10 && digits.starts_with('0') && number != 0;
    (!is_old_octal).then_some(if text.starts_with('-') { -number } else { number })
}

/// Python's `float(text)`.
pub fn parse_float(text: &str) -> Option<f64> {
    let text = text.trim_matches(is_space);
    let is_digit = |c: char| c.is_ascii_digit();
    let between_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(between_digits).then(|| text.replace('_', "").parse().ok())?
}

/// Python's `os.path.normpath`.
pub fn normalize_path(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        slashes @ ..=2 => &path[..slashes],
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", None) if !root.is_empty() => {}
            ("..", Some(last)) if *last != ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    Some(root.to_owned() + &parts.join("/")).filter(|path| !path.is_empty()).unwrap_or_else(|| ".".into())
}

/// Reads the hexadecimal digits of an escape such as `\x41`.
pub(crate) fn split_code_point(text: &str, digits: usize) -> Option<(char, &str)> {
    let (code, rest) = text.split_at_checked(digits).filter(|_| !text.starts_with('+'))?;
    Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_end_at_any_of_pythons_breaks() {
        assert_eq!(Vec::from_iter(split_lines("a\r\n\nb\x0cc\n", false)), ["a", "", "b", "c"]);
        assert_eq!(Vec::from_iter(split_lines("a\r\nb", true)), ["a\r\n", "b"]);
    }

    #[test]
    fn numbers_take_signs_prefixes_and_single_underscores() {
        let read = [(" -1_0 ", 10), ("0x1f", 0), ("0b1", 16), ("1__0", 10), ("010", 0), ("--1", 10)];
        let expected = [Some(-10), Some(31), Some(0xb1), None, None, None];
        assert_eq!(read.map(|(text, base)| parse_int(text, base)), expected);
        assert_eq!(["1_0.5", "_1", ".5e1"].map(parse_float), [Some(10.5), None, Some(5.0)]);
    }
}
