//! Regular expressions with the syntax and behaviour of Python's `re`.

mod replacement;
mod translate;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fancy_regex::{RegexBuilder, RegexInput};

use self::replacement::Replacement;
pub(crate) use self::translate::control_character;
use super::printing::text_repr;
use crate::Error;

/// How often one search may go back before it is refused.
const BACKTRACKS_MAX: usize = 20_000_000;

/// The longest text that a substitution may make, in bytes.
const SUBSTITUTED_MAX: usize = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    pub ascii: bool,
}

impl Flags {
    /// From the sum of Python's constants, such as 8 for `re.MULTILINE`.
    pub fn from_bits(bits: i64) -> Self {
        let has = |bit| bits & bit != 0;
        Self { ignore_case: has(2), multiline: has(8), dot_all: has(16), verbose: has(64), ascii: has(256) }
    }

    /// The constant that has this name in `re`, in any case: `MULTILINE` or `M`.
    pub fn bit_named(name: &str) -> Option<i64> {
        Some(match name.to_ascii_uppercase().as_str() {
            "NOFLAG" => 0,
            "I" | "IGNORECASE" => 2,
            "L" | "LOCALE" => 4,
            "M" | "MULTILINE" => 8,
            "S" | "DOTALL" => 16,
            "U" | "UNICODE" => 32,
            "X" | "VERBOSE" => 64,
            "A" | "ASCII" => 256,
            _ => return None,
        })
    }
}

/// A compiled pattern. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Regex(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    pattern: String,
    /// The name of each group after group 0.
    names: Vec<Option<String>>,
    engine: fancy_regex::Regex,
    /// The same, refusing empty matches. It is `None` where there could be no other.
    not_empty: OnceLock<Option<fancy_regex::Regex>>,
}

/// One match. Positions count bytes.
#[derive(Clone, Debug)]
pub struct Match<'t> {
    text: &'t str,
    whole: Range<usize>,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    pub fn range(&self) -> Range<usize> {
        self.whole.clone()
    }

    pub fn as_str(&self) -> &'t str {
        &self.text[self.range()]
    }

    /// The text of a group, if it took part. Group 0 is the whole match.
    pub fn group(&self, number: usize) -> Option<&'t str> {
        let Some(index) = number.checked_sub(1) else { return Some(self.as_str()) };
        self.text.get(self.groups.get(index)?.clone()?)
    }

    /// Every group from 1 on.
    pub fn groups(&self) -> Vec<Option<&'t str>> {
        (1..=self.groups.len()).map(|number| self.group(number)).collect()
    }
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, Error> {
        Self::with_flags(pattern, Flags::default())
    }

    pub fn with_flags(pattern: &str, flags: Flags) -> Result<Self, Error> {
        let invalid =
            |cause| Error::new(format!("invalid regular expression {}: {cause}", text_repr(pattern)));
        let (translated, names) = translate::translate(pattern, flags).map_err(invalid)?;
        let engine = builder(&translated).build().map_err(|error| invalid(error.to_string()))?;
        Ok(Self(Arc::new(Compiled { pattern: pattern.into(), names, engine, not_empty: OnceLock::new() })))
    }

    /// The pattern as it was given.
    pub fn as_str(&self) -> &str {
        &self.0.pattern
    }

    /// The number of the group with this name.
    pub fn group_named(&self, name: &str) -> Option<usize> {
        translate::group_named(&self.0.names, name)
    }

    /// `re.search`: the first match anywhere.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(&self.0.engine, RegexInput::new(text))
    }

    /// `re.match`: a match at the start of the text.
    pub fn matches<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(&self.0.engine, RegexInput::new(text).anchored(true))
    }

    /// `re.finditer`.
    pub fn find_iter<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>, Error>> {
        let mut resume = Some((0, false));
        std::iter::from_fn(move || {
            let (position, was_empty) = resume.take()?;
            let found = self.next_match(text, position, was_empty).transpose()?;
            resume = found.as_ref().ok().map(|found| (found.whole.end, found.whole.is_empty()));
            Some(found)
        })
    }

    /// `re.sub`, where `template` may hold `\1` and `\g<name>`. A `count` of 0 replaces every match.
    pub fn sub(&self, template: &str, text: &str, count: usize) -> Result<String, Error> {
        self.subn(template, text, count).map(|(text, _)| text)
    }

    /// `re.subn`: also says how many matches were replaced.
    pub fn subn(&self, template: &str, text: &str, count: usize) -> Result<(String, usize), Error> {
        let replacement = Replacement::parse(template, &self.0.names)
            .map_err(|cause| Error::new(format!("invalid replacement {}: {cause}", text_repr(template))))?;
        let (mut out, mut copied, mut replaced) = (String::with_capacity(text.len()), 0, 0);
        for found in self.find_iter(text).take(if count == 0 { usize::MAX } else { count }) {
            let found = found?;
            out.push_str(&text[copied..found.whole.start]);
            for piece in replacement.pieces(&found) {
                if out.len() + piece.len() > SUBSTITUTED_MAX {
                    return Err(Error::new("the replacements make more than 1 GiB of text"));
                }
                out.push_str(piece);
            }
            (copied, replaced) = (found.whole.end, replaced + 1);
        }
        Ok((out + &text[copied..], replaced))
    }

    fn next_match<'t>(
        &self,
        text: &'t str,
        mut at: usize,
        was_empty: bool,
    ) -> Result<Option<Match<'t>>, Error> {
        if was_empty {
            let Some(next) = text[at..].chars().next() else { return Ok(None) };
            // Python looks for a longer match at the same place before it moves on.
            let build = || builder(self.0.engine.as_str()).find_not_empty(true).build().ok();
            if let Some(engine) = self.0.not_empty.get_or_init(build)
                && let Some(found) = self.run(engine, RegexInput::new(text).from_pos(at).anchored(true))?
            {
                return Ok(Some(found));
            }
            at += next.len_utf8();
        }
        self.run(&self.0.engine, RegexInput::new(text).from_pos(at))
    }

    fn run<'t>(
        &self,
        engine: &fancy_regex::Regex,
        input: RegexInput<'t, str>,
    ) -> Result<Option<Match<'t>>, Error> {
        let text = input.haystack();
        let captures = engine.captures_input(input).map_err(|_| {
            Error::new(format!("the regular expression {} takes too many steps", text_repr(self.as_str())))
                .hint("avoid a repeat inside a repeat, such as `(a+)*`")
        })?;
        Ok(captures.and_then(|captures| {
            let range = |number| captures.get(number).map(|group| group.range());
            Some(Match { text, whole: range(0)?, groups: (1..=self.0.names.len()).map(range).collect() })
        }))
    }
}

fn builder(translated: &str) -> RegexBuilder {
    let mut builder = RegexBuilder::new(translated);
    builder.backtrack_limit(BACKTRACKS_MAX);
    builder
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let is_special = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c);
    text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substitutions_agree_with_python() {
        for (pattern, template, text, expected) in [
            (r"(?P<k>\w+)=(\d)", r"\2:\g<k>\n$1", "a=1", "1:a\n$1"),
            ("b$", "X", "ab\n", "aX\n"),
            (r"b\Z", "X", "ab\n", "ab\n"),
            ("x*", "-", "abxd", "-a-b--d-"),
            ("|a", "-", "a", "---"),
            (r"\<a{,2}{x}", "-", "<aa{x}", "-"),
            ("[[:a&&]]", "-", "&] b", "- b"),
            ("(?mx) ^ a [ ] # comment", "-", "a \na ", "-\n-"),
            (r"(?i)(a)\1(b)?", r"[\2]", "aA", "[]"),
            (r"(?a)\w+", "-", "aéb", "-é-"),
        ] {
            assert_eq!(Regex::new(pattern).unwrap().sub(template, text, 0).unwrap(), expected, "{pattern}");
        }
    }

    #[test]
    fn match_is_anchored_and_search_is_not() {
        let regex = Regex::new("b(c)?").unwrap();
        assert!(regex.matches("ab").unwrap().is_none());
        assert_eq!(regex.search("ab").unwrap().unwrap().groups(), [None]);
    }

    #[test]
    fn what_python_refuses_is_refused() {
        for pattern in ["(a", "a)", "*a", "a**", r"\p{L}", "[b-a]", "[a", r"\2(a)", "(?<n>a)", "a(?i)"] {
            assert!(Regex::new(pattern).is_err(), "{pattern}");
        }
        assert!(Regex::new("a").unwrap().sub(r"\1", "b", 0).is_err());
    }
}
