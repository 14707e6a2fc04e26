//! Compound expressions such as `web* and not G@os:Debian`, and the nodegroups that they name.

use std::iter::Peekable;
use std::vec::IntoIter;

use brine_proto::{Map, Value, names};

use super::Test;
use crate::data::DELIMITER;
use crate::{Error, python};

/// How deep parentheses, `not` and nodegroups may nest.
const NESTING_MAX: usize = 64;

/// How many words an expression may have once its nodegroups are written out.
const WORDS_MAX: usize = 1_000_000;

const SITE_WORD: &str = "site@";

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

pub(super) fn parse(expression: &Value, nodegroups: &Map) -> Result<Test, Error> {
    let mut expansion = Expansion { nodegroups, open: Vec::new(), words: Vec::new() };
    expansion.add(words(expression))?;
    let mut parser = Parser { words: expansion.words.into_iter().peekable() };
    let test = parser.alternatives(0).and_then(|test| match parser.words.next() {
        None => Ok(test),
        Some(word) => Err(unexpected(&word)),
    });
    test.map_err(|error| error.during(format_args!("in the target `{}`", python::str(expression))))
}

fn words(expression: &Value) -> Vec<String> {
    match expression {
        Value::List(words) => words.iter().map(python::str).collect(),
        text => python::str(text).split_whitespace().map(str::to_owned).collect(),
    }
}

struct Expansion<'a> {
    nodegroups: &'a Map,
    /// The nodegroups that are being written out.
    open: Vec<String>,
    words: Vec<String>,
}

impl Expansion<'_> {
    fn add(&mut self, words: Vec<String>) -> Result<(), Error> {
        for word in words {
            match word.strip_prefix("N@") {
                Some(name) => self.add_nodegroup(name)?,
                None => self.words.push(word),
            }
        }
        if self.words.len() > WORDS_MAX {
            return Err(Error::new(format!("the target has more than {WORDS_MAX} words")));
        }
        Ok(())
    }

    fn add_nodegroup(&mut self, name: &str) -> Result<(), Error> {
        let Some((_, members)) = self.nodegroups.iter().find(|(key, _)| python::str(key) == name) else {
            return Err(Error::new(format!("there is no nodegroup `{name}`"))
                .suggest(name, self.nodegroups.keys().filter_map(Value::as_str)));
        };
        if self.open.iter().any(|open| open == name) {
            return Err(Error::new(format!(
                "nodegroups contain each other: {} -> {name}",
                self.open.join(" -> ")
            )));
        }
        if self.open.len() >= NESTING_MAX {
            return Err(too_deep());
        }
        self.open.push(name.to_owned());
        self.words.push("(".to_owned());
        self.add(as_expression(words(members)))?;
        self.words.push(")".to_owned());
        self.open.pop();
        Ok(())
    }
}

/// A nodegroup without operators, globs or letters is a list of ids, or of regular expressions.
fn as_expression(words: Vec<String>) -> Vec<String> {
    let is_compound = |word: &String| {
        OPERATORS.contains(&word.as_str())
            || word.contains('*')
            || word.starts_with(SITE_WORD)
            || lettered(word).is_some()
    };
    if words.iter().any(is_compound) {
        words
    } else if words.iter().any(|word| word.contains(['(', '[', '{', '\\', '?', '}', ']', ')'])) {
        vec![format!("E@{}", words.join("|"))]
    } else {
        vec![format!("L@{}", words.join(","))]
    }
}

/// Splits `G@os:Debian`, or `I|@a|b` with its own delimiter, into letter, delimiter and pattern.
fn lettered(word: &str) -> Option<(char, &str, &str)> {
    let (prefix, pattern) = word.split_once('@')?;
    let letter = prefix.chars().next().filter(|letter| "GPIJLNSERTM".contains(*letter))?;
    match &prefix[1..] {
        "" => Some((letter, DELIMITER, pattern)),
        own if own.chars().count() == 1 && "GPIJ".contains(letter) => Some((letter, own, pattern)),
        _ => None,
    }
}

struct Parser {
    words: Peekable<IntoIter<String>>,
}

impl Parser {
    fn take(&mut self, operator: &str) -> bool {
        self.words.next_if(|word| word == operator).is_some()
    }

    fn alternatives(&mut self, depth: usize) -> Result<Test, Error> {
        let mut tests = vec![self.conditions(depth)?];
        while self.take("or") {
            tests.push(self.conditions(depth)?);
        }
        Ok(Test::Any(tests))
    }

    fn conditions(&mut self, depth: usize) -> Result<Test, Error> {
        let mut tests = vec![self.operand(depth)?];
        // `a not b` is short for `a and not b`.
        while self.take("and") || self.words.peek().is_some_and(|word| word == "not") {
            tests.push(self.operand(depth)?);
        }
        Ok(Test::All(tests))
    }

    fn operand(&mut self, depth: usize) -> Result<Test, Error> {
        let word = self.words.next().ok_or_else(|| Error::new("it ends where a target should follow"))?;
        match word.as_str() {
            _ if depth > NESTING_MAX => Err(too_deep()),
            "not" => Ok(Test::Not(Box::new(self.operand(depth + 1)?))),
            "(" => {
                let inner = self.alternatives(depth + 1)?;
                match self.words.next() {
                    Some(word) if word == ")" => Ok(inner),
                    Some(word) => Err(unexpected(&word)),
                    None => Err(Error::new("a `(` is never closed").hint("put spaces around parentheses")),
                }
            }
            "and" | "or" | ")" => Err(unexpected(&word)),
            _ => leaf(&word),
        }
    }
}

fn leaf(word: &str) -> Result<Test, Error> {
    if let Some(site) = word.strip_prefix(SITE_WORD) {
        return Ok(Test::Glob(names::at_site(site, "*")));
    }
    let Some((letter, delimiter, pattern)) = lettered(word) else {
        return Test::parse("glob", word, DELIMITER);
    };
    let kind = match letter {
        'G' => "grain",
        'P' => "grain_pcre",
        'I' => "pillar",
        'J' => "pillar_pcre",
        'L' => "list",
        'S' => "ipcidr",
        'E' => "pcre",
        _ => return Err(Error::new(format!("Brine has no `{letter}@` targets"))),
    };
    Test::parse(kind, pattern, delimiter)
}

fn unexpected(word: &str) -> Error {
    Error::new(format!("`{word}` is out of place"))
        .hint("join targets with `and` or `or`, and put spaces around parentheses")
}

fn too_deep() -> Error {
    Error::new(format!("the target is nested more than {NESTING_MAX} levels deep"))
}
