//! Rewrites a pattern from Python's syntax into fancy-regex's.

use std::fmt::Write;

use super::Flags;

/// How deeply groups may nest.
const NESTING_MAX: usize = 50;

const ASCII_WORD_EDGE: &str = "(?:(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])|(?<![0-9A-Za-z_])(?=[0-9A-Za-z_]))";
const NO_ASCII_WORD_EDGE: &str = "(?:(?<=[0-9A-Za-z_])(?=[0-9A-Za-z_])|(?<![0-9A-Za-z_])(?![0-9A-Za-z_]))";

/// The translated pattern, and the name of each of its groups.
pub(super) fn translate(pattern: &str, flags: Flags) -> Result<(String, Vec<Option<String>>), String> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        flags,
        open: Vec::new(),
        names: Vec::new(),
        last: Last::Nothing,
    };
    while let Some(c) = translator.next() {
        translator.item(c)?;
    }
    if !translator.open.is_empty() {
        return Err("a `(` is never closed".into());
    }
    Ok((format!("{}{})", opening(translator.flags), translator.out), translator.names))
}

pub(super) fn group_named(names: &[Option<String>], name: &str) -> Option<usize> {
    names.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1)
}

/// Opens a group with the flags that the engine applies. The translator applies the others.
fn opening(flags: Flags) -> &'static str {
    match (flags.ignore_case, flags.dot_all) {
        (true, true) => "(?is:",
        (true, false) => "(?i-s:",
        (false, true) => "(?s-i:",
        (false, false) => "(?-is:",
    }
}

pub(crate) fn control_character(letter: char) -> Option<char> {
    "abtnvfr".find(letter).map(|index| char::from(7 + index as u8))
}

/// What a backslash and digits stand for.
pub(super) enum Numbered {
    Character(char),
    Group(usize),
}

/// Reads the digits after a backslash.
pub(super) fn split_numbered(text: &str, always_octal: bool) -> Result<(Numbered, &str), String> {
    let octal = text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
    if always_octal || octal == 3 || text.starts_with('0') {
        let code = u8::from_str_radix(&text[..octal], 8).map_err(|_| "bad octal escape")?;
        return Ok((Numbered::Character(code.into()), &text[octal..]));
    }
    let (digits, rest) = text.split_at(text.bytes().take(2).take_while(u8::is_ascii_digit).count());
    Ok((Numbered::Group(digits.parse().map_err(|_| "bad group number")?), rest))
}

/// What a repeat would apply to.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    Atom,
    Repeat,
}

enum Escape {
    Literal(char),
    Class(&'static str),
    Anchor(&'static str),
    Group(usize),
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    flags: Flags,
    /// For each open group: the flags outside it, and its number if it captures.
    open: Vec<(Flags, Option<usize>)>,
    names: Vec<Option<String>>,
    last: Last,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str, String> {
        let (inside, rest) = self.rest.split_once(end).ok_or_else(|| format!("a `{end}` is missing"))?;
        self.rest = rest;
        Ok(inside)
    }

    fn push(&mut self, text: &str, last: Last) {
        self.out.push_str(text);
        self.last = last;
    }

    fn literal(&mut self, c: char) {
        if c.is_ascii() && !c.is_ascii_alphanumeric() {
            _ = write!(self.out, "\\x{:02x}", u32::from(c));
        } else {
            self.out.push(c);
        }
        self.last = Last::Atom;
    }

    fn item(&mut self, c: char) -> Result<(), String> {
        match c {
            ' ' | '\t'..='\r' if self.flags.verbose => {}
            '#' if self.flags.verbose => self.rest = self.rest.split_once('\n').unwrap_or_default().1,
            '.' => self.push(".", Last::Atom),
            '|' => self.push("|", Last::Nothing),
            '^' => self.push(if self.flags.multiline { "(?m:^)" } else { "^" }, Last::Nothing),
            '$' => self.push(if self.flags.multiline { "(?m:$)" } else { r"(?=\n?\z)" }, Last::Nothing),
            '*' | '+' | '?' => self.repeat(&c.to_string())?,
            '{' => self.counted_repeat()?,
            '[' => self.class()?,
            '(' => self.open_group()?,
            ')' => {
                (self.flags, _) = self.open.pop().ok_or("a `)` closes nothing")?;
                self.push(")", Last::Atom);
            }
            '\\' => match self.escape(false)? {
                Escape::Literal(c) => self.literal(c),
                Escape::Class(class) => self.push(class, Last::Atom),
                Escape::Anchor(anchor) => self.push(anchor, Last::Nothing),
                Escape::Group(number) => self.reference(number)?,
            },
            c => self.literal(c),
        }
        Ok(())
    }

    fn repeat(&mut self, repeat: &str) -> Result<(), String> {
        match self.last {
            Last::Nothing => return Err(format!("`{repeat}` has nothing to repeat")),
            Last::Repeat => return Err(format!("`{repeat}` follows another repeat")),
            Last::Atom => self.push(repeat, Last::Repeat),
        }
        if let Some(manner) = ["?", "+"].into_iter().find(|manner| self.take(manner)) {
            self.out.push_str(manner);
        }
        Ok(())
    }

    /// A `{` that does not start a count stands for itself.
    fn counted_repeat(&mut self) -> Result<(), String> {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let counts = &self.rest[..self.rest.len() - after.len()];
        let (low, high) = counts.split_once(',').unwrap_or((counts, counts));
        if counts.is_empty() || high.contains(',') || !after.starts_with('}') {
            self.literal('{');
            return Ok(());
        }
        self.rest = &after[1..];
        let count = |digits: &str| {
            (!digits.is_empty())
                .then(|| digits.parse::<u16>())
                .transpose()
                .map_err(|_| "a count is too large")
        };
        match (count(low)?.unwrap_or(0), count(high)?) {
            (low, None) => self.repeat(&format!("{{{low},}}")),
            (low, Some(high)) if low <= high => self.repeat(&format!("{{{low},{high}}}")),
            _ => Err(format!("the counts in `{{{counts}}}` are in the wrong order")),
        }
    }

    fn reference(&mut self, number: usize) -> Result<(), String> {
        if number > self.names.len() || self.open.iter().any(|(_, open)| *open == Some(number)) {
            return Err(format!("group {number} is not complete where it is referred to"));
        }
        self.push(&format!("(?:\\{number})"), Last::Atom);
        Ok(())
    }

    fn escape(&mut self, in_class: bool) -> Result<Escape, String> {
        let text = self.rest;
        let c = self.next().ok_or("it ends in a lone backslash")?;
        let ascii = self.flags.ascii;
        let class = |narrow, wide| Escape::Class(if ascii { narrow } else { wide });
        Ok(match c {
            'd' => class("[0-9]", r"\d"),
            'D' => class("[^0-9]", r"\D"),
            'w' => class("[0-9A-Za-z_]", r"\w"),
            'W' => class("[^0-9A-Za-z_]", r"\W"),
            's' => class(r"[\x09-\x0d\x20]", r"\s"),
            'S' => class(r"[^\x09-\x0d\x20]", r"\S"),
            'A' if !in_class => Escape::Anchor("^"),
            'Z' if !in_class => Escape::Anchor(r"\z"),
            'b' if !in_class && ascii => Escape::Anchor(ASCII_WORD_EDGE),
            'B' if !in_class && ascii => Escape::Anchor(NO_ASCII_WORD_EDGE),
            'b' if !in_class => Escape::Anchor(r"\b"),
            'B' if !in_class => Escape::Anchor(r"\B"),
            'x' => self.code_point(2)?,
            'u' => self.code_point(4)?,
            'U' => self.code_point(8)?,
            '0'..='9' => {
                let numbered;
                (numbered, self.rest) = split_numbered(text, in_class)?;
                match numbered {
                    Numbered::Character(c) => Escape::Literal(c),
                    Numbered::Group(number) => Escape::Group(number),
                }
            }
            'A'..='Z' | 'a'..='z' => {
                Escape::Literal(control_character(c).ok_or_else(|| format!("bad escape `\\{c}`"))?)
            }
            c => Escape::Literal(c),
        })
    }

    fn code_point(&mut self, digits: usize) -> Result<Escape, String> {
        let c;
        (c, self.rest) = crate::python::text::split_code_point(self.rest, digits)
            .ok_or_else(|| format!("an escape needs {digits} hexadecimal digits"))?;
        Ok(Escape::Literal(c))
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            let member = self.class_member()?;
            let is_range = !self.rest.starts_with("-]") && self.take("-");
            match (member, is_range.then(|| self.class_member()).transpose()?) {
                (Escape::Literal(c), None) => self.literal(c),
                (Escape::Class(class), None) => self.out.push_str(class),
                (Escape::Literal(low), Some(Escape::Literal(high))) if low <= high => {
                    self.literal(low);
                    self.out.push('-');
                    self.literal(high);
                }
                _ => return Err("bad character range".into()),
            }
            if self.take("]") {
                self.push("]", Last::Atom);
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<Escape, String> {
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(true),
            c => Ok(Escape::Literal(c)),
        }
    }

    fn open_group(&mut self) -> Result<(), String> {
        if !self.take("?") {
            return self.capture(None);
        }
        if let Some(kind) = [":", "=", "!", "<=", "<!", ">"].into_iter().find(|kind| self.take(kind)) {
            self.enter(&format!("(?{kind}"), None)
        } else if self.take("#") {
            self.until(')').map(drop)
        } else if self.take("P<") {
            let name = self.until('>')?;
            let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
            let is_name = is_word && name.starts_with(|c: char| !c.is_numeric());
            if !is_name || group_named(&self.names, name).is_some() {
                return Err(format!("the group name `{name}` is invalid or taken"));
            }
            self.capture(Some(name.into()))
        } else if self.take("P=") {
            let number = self.group_before_parenthesis()?;
            self.reference(number)
        } else if self.take("(") {
            let number = self.group_before_parenthesis()?;
            self.enter(&format!("(?({number})"), None)
        } else {
            self.inline_flags()
        }
    }

    fn group_before_parenthesis(&mut self) -> Result<usize, String> {
        let name = self.until(')')?;
        let number = group_named(&self.names, name).or_else(|| name.parse().ok());
        number
            .filter(|number| (1..=self.names.len()).contains(number))
            .ok_or(format!("unknown group `{name}`"))
    }

    fn capture(&mut self, name: Option<String>) -> Result<(), String> {
        self.names.push(name);
        self.enter("(", Some(self.names.len()))
    }

    fn enter(&mut self, opening: &str, number: Option<usize>) -> Result<(), String> {
        if self.open.len() == NESTING_MAX {
            return Err(format!("groups nest more than {NESTING_MAX} deep"));
        }
        self.open.push((self.flags, number));
        self.push(opening, Last::Nothing);
        Ok(())
    }

    fn inline_flags(&mut self) -> Result<(), String> {
        let (mut flags, mut on) = (self.flags, true);
        loop {
            match self.next().ok_or("a `(` is never closed")? {
                'i' => flags.ignore_case = on,
                'm' => flags.multiline = on,
                's' => flags.dot_all = on,
                'x' => flags.verbose = on,
                c @ ('a' | 'u') if on => flags.ascii = c == 'a',
                '-' if on => on = false,
                ':' => break self.enter(opening(flags), None)?,
                ')' if on && self.out.is_empty() => break,
                ')' => return Err("flags for the whole pattern must come at its start".into()),
                c => return Err(format!("unknown extension `(?{c}`")),
            }
        }
        self.flags = flags;
        Ok(())
    }
}
