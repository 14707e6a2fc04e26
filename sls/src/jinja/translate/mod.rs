//! Rewrites a template in Salt's Jinja as one for minijinja, in one pass over its tokens.
//!
//! Operations become filters, so `a.b + 1` is `a|__attribute("b")|__binary("+",1)`. Generated names start
//! with two underscores.

mod code;
mod expressions;
mod imports;
mod lexer;
mod literals;
mod loops;
mod macros;
mod postfix;
mod statements;
mod targets;

use std::borrow::Cow;
use std::collections::BTreeSet;

pub use self::code::Code;
use self::lexer::{Kind, Token};
use self::loops::Jumps;
use super::source;
use super::syntax::Syntax;
use crate::Error;

/// How deeply tags and brackets may nest.
const NESTING_MAX: usize = 48;

/// How many operations may be applied one after another, and how many `elif` may follow one another.
const CHAIN_MAX: usize = 1_000;

/// Names that mean something to minijinja. Variables that have them are renamed.
const RESERVED: [&str; 11] =
    ["loop", "self", "super", "caller", "and", "or", "not", "in", "is", "if", "else"];

#[derive(Debug)]
pub struct Translation {
    pub code: Code,
    /// The variables that the template sets.
    pub assigned: Vec<String>,
    /// The bytes of text outside loops and macros. Those count their own.
    pub plain_bytes: usize,
}

pub fn translate(file: &str, text: &str, syntax: &Syntax, has_header: bool) -> Result<Translation, Error> {
    let translated = lexer::tokenize(text, syntax, has_header).and_then(|tokens| {
        let mut translator = Translator { tokens, newline: &syntax.newline, ..Translator::default() };
        translator.body(None, &[])?;
        let assigned = translator.assigned.into_iter().map(String::from).collect();
        Ok(Translation { code: translator.code, assigned, plain_bytes: translator.plain_bytes })
    });
    translated.map_err(|Mistake { at, error }| Error {
        message: format!("Jinja syntax error: {}", error.message),
        at: Some(source::locate(file, text, at)),
        hint: error.hint,
    })
}

/// The name that a user's variable has in generated code.
pub fn generated_name(name: &str) -> Cow<'_, str> {
    if RESERVED.contains(&name) { format!("{name}__").into() } else { name.into() }
}

/// The reverse of [`generated_name`].
pub fn user_name(name: &str) -> &str {
    name.strip_suffix("__").filter(|name| RESERVED.contains(name)).unwrap_or(name)
}

/// A syntax error at an offset in the source.
struct Mistake {
    at: usize,
    error: Box<Error>,
}

impl Mistake {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self::from_error(at, Error::new(message))
    }

    fn from_error(at: usize, error: Error) -> Self {
        Self { at, error: error.into() }
    }
}

type Parsed<T = ()> = Result<T, Mistake>;

/// What the tags around the current one mean for it.
#[derive(Clone, Copy, Default)]
struct Context {
    /// Inside a condition, an unknown filter is an error only when it is reached.
    is_conditional: bool,
    /// Inside a loop or macro, text may be output many times.
    repeats: bool,
    autoescapes: bool,
    in_block: bool,
    /// The `elif` tags in the open `if` tags.
    branches: usize,
}

#[derive(Default)]
struct Translator<'s> {
    tokens: Vec<Token<'s>>,
    next: usize,
    newline: &'s str,
    code: Code,
    context: Context,
    /// Present where `break` and `continue` are allowed.
    jumps: Option<Jumps>,
    nesting: usize,
    /// The height of the tree that minijinja will make of the expression written last.
    height: usize,
    /// The index of the token after the call parsed last.
    call_end: usize,
    /// Every variable read so far, in order and with repeats.
    read: Vec<&'s str>,
    /// How many tags so far hand their variables to another file.
    context_passes: usize,
    assigned: BTreeSet<&'s str>,
    plain_bytes: usize,
}

impl<'s> Translator<'s> {
    fn ahead(&self, distance: usize) -> Token<'s> {
        self.tokens[(self.next + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'s> {
        self.ahead(0)
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.peek();
        self.next += 1;
        token
    }

    /// Whether these names and operators come next.
    fn sees(&self, words: &[&str]) -> bool {
        words.iter().enumerate().all(|(distance, word)| {
            let token = self.ahead(distance);
            token.text == *word && matches!(token.kind, Kind::Name | Kind::Operator)
        })
    }

    fn take_all(&mut self, words: &[&str]) -> bool {
        let is_next = self.sees(words);
        self.next += if is_next { words.len() } else { 0 };
        is_next
    }

    fn take(&mut self, word: &str) -> bool {
        self.take_all(&[word])
    }

    fn take_any(&mut self, words: &[&str]) -> Option<Token<'s>> {
        words.iter().any(|word| self.sees(&[word])).then(|| self.advance())
    }

    fn expect(&mut self, word: &str) -> Parsed {
        if self.take(word) { Ok(()) } else { Err(self.unexpected(&format!("`{word}`"))) }
    }

    fn expect_name(&mut self) -> Parsed<Token<'s>> {
        if self.peek().kind == Kind::Name { Ok(self.advance()) } else { Err(self.unexpected("a name")) }
    }

    fn expect_tag_end(&mut self) -> Parsed {
        if self.peek().kind != Kind::TagEnd {
            return Err(self.unexpected("the end of the tag"));
        }
        self.next += 1;
        Ok(())
    }

    fn unexpected(&self, wanted: &str) -> Mistake {
        let Token { kind, text, at } = self.peek();
        match kind {
            Kind::TagEnd | Kind::End => {
                Mistake::new(at, format!("expected {wanted} before the end of the tag"))
            }
            _ => Mistake::new(at, format!("expected {wanted}, found `{text}`")),
        }
    }

    /// Parses items with commas between them, up to and including `close`.
    fn separated(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        while !self.take(close) {
            item(self)?;
            if !self.sees(&[close]) && !self.take(",") {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    /// Runs `parse` one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == NESTING_MAX {
            return Err(Mistake::new(
                self.peek().at,
                format!("tags and brackets nest more than {NESTING_MAX} deep"),
            ));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Returns what `parse` writes, for code that must come out in another order.
    fn capture(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed<Code> {
        let outer = std::mem::take(&mut self.code);
        let parsed = parse(self);
        let captured = std::mem::replace(&mut self.code, outer);
        parsed.map(|()| captured)
    }

    fn within<T>(&mut self, context: Context, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let parsed = parse(self);
        self.context = outer;
        parsed
    }
}
