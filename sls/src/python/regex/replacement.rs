//! The replacement templates of `re.sub`.

use super::Match;
use super::translate::{Numbered, control_character, group_named, split_numbered};

pub(super) struct Replacement(Vec<Piece>);

enum Piece {
    Text(String),
    Group(usize),
}

impl Replacement {
    pub(super) fn parse(template: &str, names: &[Option<String>]) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut rest = template;
        while let Some((text, escaped)) = rest.split_once('\\') {
            let piece;
            (piece, rest) = split_escape(escaped, names)?;
            if let Piece::Group(number) = piece
                && number > names.len()
            {
                return Err(format!("the pattern has no group {number}"));
            }
            pieces.extend([Piece::Text(text.into()), piece]);
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    pub(super) fn pieces<'a>(&'a self, found: &'a Match) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Group(number) => found.group(*number).unwrap_or_default(),
        })
    }
}

/// Reads what follows a backslash.
fn split_escape<'a>(text: &'a str, names: &[Option<String>]) -> Result<(Piece, &'a str), String> {
    let c = text.chars().next().ok_or("it ends in a lone backslash")?;
    let rest = &text[c.len_utf8()..];
    match (c, control_character(c)) {
        (_, Some(control)) => Ok((Piece::Text(control.into()), rest)),
        ('\\', _) => Ok((Piece::Text(c.into()), rest)),
        ('g', _) => {
            let bracketed = rest.strip_prefix('<').and_then(|rest| rest.split_once('>'));
            let (name, rest) = bracketed.ok_or("`\\g` needs a group between `<` and `>`")?;
            let number = name.parse().ok().or_else(|| group_named(names, name));
            Ok((Piece::Group(number.ok_or_else(|| format!("the pattern has no group `{name}`"))?), rest))
        }
        ('0'..='9', _) => Ok(match split_numbered(text, false)? {
            (Numbered::Character(c), rest) => (Piece::Text(c.into()), rest),
            (Numbered::Group(number), rest) => (Piece::Group(number), rest),
        }),
        _ if c.is_ascii_alphabetic() => Err(format!("bad escape `\\{c}`")),
        _ => Ok((Piece::Text(format!("\\{c}")), rest)),
    }
}
