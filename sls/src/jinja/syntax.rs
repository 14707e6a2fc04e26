//! Delimiters and white space rules, from the settings and a template's `#jinja2:` header.

use std::ops::Range;

use brine_proto::{Map, Settings, Value};

use crate::{Error, python};

const HEADER: &str = "#jinja2:";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub block_start: String,
    pub block_end: String,
    pub variable_start: String,
    pub variable_end: String,
    pub comment_start: String,
    pub comment_end: String,
    /// Empty where there are no line statements.
    pub line_statement: String,
    /// Empty where there are no line comments.
    pub line_comment: String,
    pub newline: String,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
}

impl Syntax {
    pub fn from_settings(settings: &Settings, is_sls: bool) -> Result<Self, Error> {
        let mut syntax = Self {
            block_start: "{%".into(),
            block_end: "%}".into(),
            variable_start: "{{".into(),
            variable_end: "}}".into(),
            comment_start: "{#".into(),
            comment_end: "#}".into(),
            line_statement: String::new(),
            line_comment: String::new(),
            newline: "\n".into(),
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
        };
        let name = if is_sls { "jinja_sls_env" } else { "jinja_env" };
        if let Some(options) = settings.get(name).and_then(Value::as_map) {
            syntax.apply(options, name)?;
        }
        syntax.trim_blocks |= settings.get("jinja_trim_blocks").is_some_and(Value::is_truthy);
        syntax.lstrip_blocks |= settings.get("jinja_lstrip_blocks").is_some_and(Value::is_truthy);
        Ok(syntax)
    }

    /// Applies the template's header, and says whether it has one. As in Salt, a malformed one stays as text.
    pub fn apply_header(&mut self, file: &str, text: &str) -> Result<bool, Error> {
        let Some(line) = header_line(text) else { return Ok(false) };
        let Ok(Value::Map(options)) = python::json::loads(&text[line][HEADER.len()..]) else {
            tracing::warn!("{file}: the `{HEADER}` header is not a JSON object, so it is left as text");
            return Ok(false);
        };
        self.apply(&options, &format!("the `{HEADER}` header of {file}")).map(|()| true)
    }

    fn apply(&mut self, options: &Map, origin: &str) -> Result<(), Error> {
        for (name, value) in options {
            let name = python::str(name).to_lowercase();
            let invalid = |wanted| Error::new(format!("`{name}` in {origin} must be {wanted}"));
            let delimiter =
                || value.as_str().filter(|text| !text.is_empty()).ok_or_else(|| invalid("some text"));
            let prefix = || if value.is_null() { Ok("") } else { delimiter() };
            match name.as_str() {
                "block_start_string" => self.block_start = delimiter()?.into(),
                "block_end_string" => self.block_end = delimiter()?.into(),
                "variable_start_string" => self.variable_start = delimiter()?.into(),
                "variable_end_string" => self.variable_end = delimiter()?.into(),
                "comment_start_string" => self.comment_start = delimiter()?.into(),
                "comment_end_string" => self.comment_end = delimiter()?.into(),
                "line_statement_prefix" => self.line_statement = prefix()?.into(),
                "line_comment_prefix" => self.line_comment = prefix()?.into(),
                "newline_sequence" => match value.as_str() {
                    Some(newline @ ("\n" | "\r\n" | "\r")) => self.newline = newline.into(),
                    _ => return Err(invalid(r#""\n", "\r\n" or "\r", in double quotes"#)),
                },
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                _ => tracing::warn!("`{name}` in {origin} is not a Jinja option, and has no effect"),
            }
        }
        Ok(())
    }
}

/// The line that starts with `#jinja2:`: the first, or the one after a renderer line such as `#!jinja|yaml`.
pub fn header_line(text: &str) -> Option<Range<usize>> {
    let mut rest = text.trim_start_matches('\u{feff}');
    if rest.starts_with("#!") && !rest.starts_with("#!/") {
        rest = rest.split_once('\n')?.1;
    }
    let start = text.len() - rest.len();
    rest.split_inclusive('\n')
        .next()
        .filter(|line| line.starts_with(HEADER))
        .map(|line| start..start + line.len())
}
