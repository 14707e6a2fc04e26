//! Filters that indent, cut and wrap lines.

use minijinja::Value;

use crate::jinja::args::Builtin::Plain;
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::values::{Python, join, like, operators};
use crate::python::text::split_lines;

pub const FILTERS: Table =
    &[("indent", Plain(indent)), ("truncate", Plain(truncate)), ("wordwrap", Plain(wrap))];

fn indent(value: &Value, args: &Args) -> Result<Value> {
    let ([], [width, first, blank]) = args.bind([], ["width", "first", "blank"])?;
    let (width, first, blank) = (width.or(4), first.flag(false)?, blank.flag(false)?);
    let margin = if width.text().is_ok() { width } else { operators::binary(&" ".into(), "*", &width)? };
    let text = format!("{}\n", value.text()?);
    let lines = split_lines(&text, false).enumerate().map(|(index, line)| {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        Ok([if is_indented { margin.text()? } else { "" }, line].concat())
    });
    Ok(like(value, join("\n", lines)?))
}

fn truncate(value: &Value, args: &Args) -> Result<Value> {
    let ([], [length, kills_words, end, leeway]) = args.bind([], ["length", "killwords", "end", "leeway"])?;
    let (length, end) = (length.size(255)?, end.text("...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else {
        fail!("the length for `truncate` is less than that of its ending");
    };
    if value.length()? <= length.saturating_add(leeway.given().map_or(Ok(5), Python::size)?) {
        return Ok(value.clone());
    }
    let cut = String::from_iter(value.text()?.chars().take(room));
    let kept =
        if kills_words.flag(false)? { None } else { cut.rsplit_once(' ') }.map_or(&*cut, |(words, _)| words);
    Ok(like(value, [kept, end].concat()))
}

fn wrap(value: &Value, args: &Args) -> Result<Value> {
    let names = ["width", "break_long_words", "wrapstring", "break_on_hyphens"];
    let ([], [width, breaks_words, newline, breaks_hyphens]) = args.bind([], names)?;
    let wrapper = Wrapper {
        width: width.size(79)?,
        breaks_words: breaks_words.flag(true)?,
        breaks_hyphens: breaks_hyphens.flag(true)?,
    };
    if wrapper.width == 0 {
        fail!("the width for `wordwrap` must be above zero");
    }
    let newline = newline.text_if_given()?.unwrap_or("\n");
    let paragraphs = split_lines(value.text()?, false).map(|line| Vec::from_iter(line.chars()));
    join(newline, paragraphs.map(|chars| join(newline, wrapper.lines(&chars).into_iter().map(Ok))))
        .map(Value::from)
}

/// Fills lines as Python's `textwrap` does.
struct Wrapper {
    width: usize,
    breaks_words: bool,
    breaks_hyphens: bool,
}

impl Wrapper {
    fn lines(&self, text: &[char]) -> Vec<String> {
        let mut ends = (1..=text.len()).filter(|at| self.may_break(text, *at)).peekable();
        let (mut lines, mut start) = (Vec::new(), 0);
        while start < text.len() {
            if !lines.is_empty() && is_gap(text[start]) {
                start = ends.next().unwrap_or(text.len());
            }
            let edge = start.saturating_add(self.width);
            let (mut last_chunk, mut end) = (start, start);
            while let Some(next) = ends.next_if(|next| *next <= edge) {
                (last_chunk, end) = (end, next);
            }
            if ends.peek().is_some_and(|next| next - end > self.width) && (self.breaks_words || end == start)
            {
                last_chunk = end;
                end = if self.breaks_words {
                    end + self.cut(&text[end..edge])
                } else {
                    ends.next().unwrap_or(edge)
                };
            }
            let kept = &text
                [start..if text[last_chunk..end].iter().copied().all(is_gap) { last_chunk } else { end }];
            lines.extend((!kept.is_empty()).then(|| String::from_iter(kept)));
            start = end;
        }
        lines
    }

    /// How much of the start of a word that is too long goes on this line.
    fn cut(&self, fitting: &[char]) -> usize {
        let hyphen =
            fitting.iter().rposition(|c| *c == '-').filter(|at| fitting[..*at].iter().any(|c| *c != '-'));
        hyphen.filter(|_| self.breaks_hyphens).map_or(fitting.len(), |at| at + 1)
    }

    /// Lines break where a gap starts or ends, and after a hyphen that joins two words.
    fn may_break(&self, text: &[char], at: usize) -> bool {
        let letter = |c: &char| c.is_alphabetic() || *c == '_';
        let word_before =
            || matches!(&text[..at], [.., a, b, '-'] | [.., a, '-', b, '-'] if letter(a) && letter(b));
        let word_after = || matches!(&text[at..], [a, b, ..] | [a, '-', b, ..] if letter(a) && letter(b));
        text.get(at).is_none_or(|next| is_gap(*next) != is_gap(text[at - 1]))
            || (self.breaks_hyphens && word_before() && word_after())
    }
}

fn is_gap(c: char) -> bool {
    c.is_ascii_whitespace()
}
