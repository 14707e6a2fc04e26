//! Splits a template into text and the tokens of its tags, by Jinja2's rules for white space.

use std::ops::Range;

use super::Mistake;
use super::literals::{number_length, string_length};
use crate::jinja::syntax::{Syntax, header_line};
use crate::python::text::is_space;

const OPERATORS: [&str; 25] = [
    "//", "**", "==", "!=", ">=", "<=", "+", "-", "/", "*", "%", "~", "[", "]", "(", ")", "{", "}", ">", "<",
    "=", ".", ":", "|", ",",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    VariableStart,
    BlockStart,
    TagEnd,
    Name,
    /// With its quotes.
    String,
    Number,
    Operator,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub at: usize,
}

/// The last token is always [`Kind::End`].
pub fn tokenize<'s>(source: &'s str, syntax: &Syntax, has_header: bool) -> Result<Vec<Token<'s>>, Mistake> {
    let source = source.strip_suffix('\n').filter(|_| !syntax.keep_trailing_newline).unwrap_or(source);
    let mut lexer = Lexer { source, syntax, at: 0, tokens: Vec::new() };
    if let Some(header) = header_line(source).filter(|_| has_header) {
        lexer.text(before_header(source, &header, syntax).len());
        lexer.at = header.end;
    }
    let mut openers = [
        (syntax.block_start.as_str(), Tag::Block),
        (&syntax.variable_start, Tag::Variable),
        (&syntax.comment_start, Tag::Comment),
        (&syntax.line_statement, Tag::LineStatement),
        (&syntax.line_comment, Tag::LineComment),
    ];
    openers.sort_by_key(|(opener, _)| std::cmp::Reverse(opener.len()));
    let openers = &openers[..openers.partition_point(|(opener, _)| !opener.is_empty())];
    while let Some(opening) = lexer.next_opening(openers) {
        lexer.tag(opening)?;
    }
    lexer.text(source.len());
    lexer.token(Kind::End, 0);
    Ok(lexer.tokens)
}

/// Salt takes the header out first, so what follows it can strip the line break before it.
fn before_header<'s>(source: &'s str, header: &Range<usize>, syntax: &Syntax) -> &'s str {
    let (before, next) = (&source[..header.start], source[header.end..].trim_start_matches(is_space));
    let openers = [&syntax.block_start, &syntax.variable_start, &syntax.comment_start];
    if openers.iter().any(|opener| next.strip_prefix(*opener).is_some_and(|tag| tag.starts_with('-'))) {
        return before.trim_end_matches(is_space);
    }
    let is_last_line = !source[header.clone()].ends_with('\n') && !syntax.keep_trailing_newline;
    before.strip_suffix('\n').filter(|_| is_last_line).unwrap_or(before)
}

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Block,
    Variable,
    Comment,
    LineStatement,
    LineComment,
}

/// Where a tag starts, and where its opening delimiter ends.
#[derive(Clone, Copy)]
struct Opening {
    tag: Tag,
    start: usize,
    end: usize,
}

struct Lexer<'s, 'a> {
    source: &'s str,
    syntax: &'a Syntax,
    at: usize,
    tokens: Vec<Token<'s>>,
}

impl<'s> Lexer<'s, '_> {
    fn rest(&self) -> &'s str {
        &self.source[self.at..]
    }

    /// Moves to where `rest` starts.
    fn resume(&mut self, rest: &str) {
        self.at = self.source.len() - rest.len();
    }

    fn token(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, text: &self.rest()[..length], at: self.at });
        self.at += length;
    }

    fn text(&mut self, end: usize) {
        if end > self.at {
            self.token(Kind::Text, end - self.at);
        }
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.source[..at].ends_with('\n') || &self.source[..at] == "\u{feff}"
    }

    fn next_opening(&self, openers: &[(&str, Tag)]) -> Option<Opening> {
        let bytes = self.source.as_bytes();
        let mut may_open = [false; 256];
        openers.iter().for_each(|(opener, _)| may_open[usize::from(opener.as_bytes()[0])] = true);
        (self.at..bytes.len()).filter(|at| may_open[usize::from(bytes[*at])]).find_map(|at| {
            let mut found = openers.iter().filter(|(opener, _)| bytes[at..].starts_with(opener.as_bytes()));
            found.find_map(|&(opener, tag)| {
                let is_line = matches!(tag, Tag::LineStatement | Tag::LineComment);
                let before =
                    self.source[self.at..at].trim_end_matches(|c| is_line && c != '\n' && is_space(c));
                let start = self.at + before.len();
                let opens = match tag {
                    Tag::LineStatement => self.starts_line(start),
                    Tag::LineComment => self.starts_line(start) || !self.source[..start].ends_with(is_space),
                    _ => true,
                };
                opens.then_some(Opening { tag, start, end: at + opener.len() })
            })
        })
    }

    /// Emits the text before a tag, less the white space that the tag strips, and moves into the tag.
    fn enter(&mut self, opening: Opening) {
        let (text, inside) = (&self.source[self.at..opening.start], &self.source[opening.end..]);
        let unindented = text.trim_end_matches(|c| c != '\n' && is_space(c));
        let strips_indent =
            self.syntax.lstrip_blocks && opening.tag != Tag::Variable && !inside.starts_with('+');
        let kept = if inside.starts_with('-') {
            text.trim_end_matches(is_space)
        } else if strips_indent && self.starts_line(self.at + unindented.len()) {
            unindented
        } else {
            text
        };
        self.text(self.at + kept.len());
        self.resume(without_sign(inside));
    }

    fn tag(&mut self, opening: Opening) -> Result<(), Mistake> {
        self.enter(opening);
        let unclosed = |end: &str| Mistake::new(opening.start, format!("this is never closed with `{end}`"));
        match opening.tag {
            Tag::LineComment => self.at += self.rest().find('\n').unwrap_or(self.rest().len()),
            Tag::Comment => {
                let (end, rest) = (&self.syntax.comment_end, self.rest());
                let at = rest.find(end).ok_or_else(|| unclosed(end))?;
                let from_sign = &rest[rest[..at].strip_suffix(['-', '+']).map_or(at, str::len)..];
                self.resume(self.after_end(from_sign, end, true).unwrap_or(&rest[at + end.len()..]));
            }
            Tag::Block if let Some(rest) = self.after_lone_word(self.rest(), "raw", false) => {
                self.resume(rest);
                self.raw().ok_or_else(|| unclosed("endraw"))?;
            }
            Tag::Block | Tag::Variable | Tag::LineStatement => self.code(opening)?,
        }
        Ok(())
    }

    /// What follows the closing delimiter `end`, if `text` starts with it. Only blocks heed `trim_blocks`.
    fn after_end(&self, text: &'s str, end: &str, is_block: bool) -> Option<&'s str> {
        let signed = |sign| text.strip_prefix(sign)?.strip_prefix(end);
        let trimmed = || signed('-').map(|rest| rest.trim_start_matches(is_space));
        signed('+').filter(|_| is_block).or_else(trimmed).or_else(|| {
            let rest = text.strip_prefix(end)?;
            Some(rest.strip_prefix('\n').filter(|_| is_block && self.syntax.trim_blocks).unwrap_or(rest))
        })
    }

    /// What follows a block tag that holds only `word`.
    fn after_lone_word(&self, inside: &'s str, word: &str, trims: bool) -> Option<&'s str> {
        let rest = inside.trim_start_matches(is_space).strip_prefix(word)?.trim_start_matches(is_space);
        self.after_end(rest, &self.syntax.block_end, trims)
    }

    fn raw(&mut self) -> Option<()> {
        let (opening, rest) =
            self.rest().match_indices(&self.syntax.block_start).find_map(|(at, opener)| {
                let (start, end) = (self.at + at, self.at + at + opener.len());
                let rest = self.after_lone_word(without_sign(&self.source[end..]), "endraw", true)?;
                Some((Opening { tag: Tag::Block, start, end }, rest))
            })?;
        self.enter(opening);
        self.resume(rest);
        Some(())
    }

    fn after_tag_end(&self, tag: Tag) -> Option<&'s str> {
        let rest = self.rest();
        match tag {
            Tag::Variable => self.after_end(rest, &self.syntax.variable_end, false),
            Tag::Block => self.after_end(rest, &self.syntax.block_end, true),
            _ => match rest.trim_start_matches(is_space) {
                "" => Some(""),
                next => rest[..rest.len() - next.len()].rfind('\n').map(|newline| &rest[newline + 1..]),
            },
        }
    }

    fn code(&mut self, opening: Opening) -> Result<(), Mistake> {
        let kind = if opening.tag == Tag::Variable { Kind::VariableStart } else { Kind::BlockStart };
        self.tokens.push(Token { kind, text: &self.source[opening.start..opening.end], at: opening.start });
        // Between brackets, `}}` does not end the tag.
        let mut brackets: Vec<Token> = Vec::new();
        loop {
            if let Some(rest) = self.after_tag_end(opening.tag).filter(|_| brackets.is_empty()) {
                self.token(Kind::TagEnd, 0);
                self.resume(rest);
                return Ok(());
            } else if self.rest().starts_with(is_space) {
                self.resume(self.rest().trim_start_matches(is_space));
                continue;
            } else if self.rest().is_empty() {
                let at = brackets.last().map_or(opening.start, |bracket| bracket.at);
                return Err(Mistake::new(at, "this is never closed"));
            }
            let (kind, length) = self.measure_token()?;
            self.token(kind, length);
            balance(&mut brackets, self.tokens[self.tokens.len() - 1])?;
        }
    }

    fn measure_token(&self) -> Result<(Kind, usize), Mistake> {
        let rest = self.rest();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        if rest.starts_with(|c: char| c.is_ascii_digit()) {
            Ok((Kind::Number, number_length(rest, self.source[..self.at].ends_with('.'))))
        } else if rest.starts_with(is_word) {
            Ok((Kind::Name, rest.find(|c| !is_word(c)).unwrap_or(rest.len())))
        } else if rest.starts_with(['"', '\'']) {
            Ok((
                Kind::String,
                string_length(rest).ok_or_else(|| Mistake::new(self.at, "this quote is never closed"))?,
            ))
        } else if let Some(operator) = OPERATORS.iter().find(|operator| rest.starts_with(**operator)) {
            Ok((Kind::Operator, operator.len()))
        } else {
            Err(Mistake::new(self.at, format!("unexpected `{}`", &rest[..rest.ceil_char_boundary(1)])))
        }
    }
}

fn without_sign(inside: &str) -> &str {
    inside.strip_prefix(['-', '+']).unwrap_or(inside)
}

fn balance<'s>(brackets: &mut Vec<Token<'s>>, token: Token<'s>) -> Result<(), Mistake> {
    match token.text {
        "(" | "[" | "{" => brackets.push(token),
        ")" | "]" | "}" => match (brackets.pop(), token.text) {
            (Some(Token { text: "(", .. }), ")")
            | (Some(Token { text: "[", .. }), "]")
            | (Some(Token { text: "{", .. }), "}") => {}
            (Some(open), _) => {
                return Err(Mistake::new(open.at, format!("this `{}` is never closed", open.text)));
            }
            (None, close) => return Err(Mistake::new(token.at, format!("this `{close}` closes nothing"))),
        },
        _ => {}
    }
    Ok(())
}
