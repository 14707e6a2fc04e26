//! Filters that indent, cut and wrap lines.

use minijinja::Value;

use crate::jinja::args::Builtin::Plain;
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, fail};
use crate::jinja::values::{Python, join, like, operators};
use crate::python::text::split_lines;
use crate::python::wrap::Wrapper;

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
