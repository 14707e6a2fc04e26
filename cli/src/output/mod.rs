//! Salt's outputters, and the choice between them.

mod columns;
mod highstate;
mod key;
mod nested;
mod palette;
mod plain;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Context;
use brine_proto::{Map, Settings, Value, suggest};
use brine_sls::python;
use serde::Deserialize;

pub use columns::Columns;
use palette::Guard;
pub use palette::{Colour, Palette, without_controls};
use plain::Indent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outputter {
    Highstate,
    Json,
    Key,
    Nested,
    NoReturn,
    Pprint,
    Quiet,
    Raw,
    Table,
    Txt,
    ValuesOnly,
    Yaml,
}

const OUTPUTTERS: &[(&str, Outputter)] = &[
    ("grains", Outputter::Nested),
    ("highstate", Outputter::Highstate),
    ("json", Outputter::Json),
    ("key", Outputter::Key),
    ("nested", Outputter::Nested),
    ("newline_values_only", Outputter::ValuesOnly),
    ("no_return", Outputter::NoReturn),
    ("pprint", Outputter::Pprint),
    ("quiet", Outputter::Quiet),
    ("raw", Outputter::Raw),
    ("table", Outputter::Table),
    ("text", Outputter::Txt),
    ("txt", Outputter::Txt),
    ("yaml", Outputter::Yaml),
];

impl Outputter {
    /// An unknown name costs the user the format, not the result: as in Salt it is reported, and means `nested`.
    pub fn named(name: &str) -> Self {
        let known = OUTPUTTERS.iter().find(|(known, _)| *known == name);
        known.map(|(_, outputter)| *outputter).unwrap_or_else(|| {
            let guess = suggest::closest(name, OUTPUTTERS.iter().map(|(name, _)| *name));
            let hint = guess.map(|guess| format!("; did you mean `{guess}`?")).unwrap_or_default();
            tracing::error!("there is no outputter `{name}`, so `nested` is used{hint}");
            Self::Nested
        })
    }

    /// The outputter that a function's return asks for.
    pub fn preferred(name: Option<&str>) -> Self {
        name.filter(|name| !name.is_empty()).map_or(Self::Nested, Self::named)
    }
}

#[derive(Deserialize)]
struct Options {
    output: Option<String>,
    output_indent: Value,
    output_file: Option<PathBuf>,
    color: Option<bool>,
    strip_colors: bool,
    nested_indent: u8,
}

/// Prints results as the settings and flags ask.
pub struct Printer {
    chosen: Option<Outputter>,
    indent: Indent,
    nested_indent: usize,
    palette: Palette,
    states: highstate::Options,
    file: Option<(PathBuf, File)>,
}

impl Printer {
    /// Opens the output file now, so that a bad path is refused before a job runs.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let options: Options = settings.view()?;
        let open = |path: PathBuf| {
            let file = File::options().create(true).append(true).open(&path);
            file.with_context(|| format!("cannot write to {}", path.display())).map(|file| (path, file))
        };
        let file = options.output_file.map(open).transpose()?;
        let on_terminal =
            file.as_ref().map_or_else(|| io::stdout().is_terminal(), |(_, file)| file.is_terminal());
        let coloured = options.color.unwrap_or(on_terminal);
        let guard = match options.strip_colors {
            false => Guard::Off,
            true if on_terminal || coloured => Guard::Controls,
            true => Guard::Escapes,
        };
        Ok(Self {
            chosen: options.output.as_deref().filter(|name| !name.is_empty()).map(Outputter::named),
            indent: Indent::parse(&options.output_indent)?,
            nested_indent: options.nested_indent.into(),
            palette: Palette { coloured, guard },
            states: settings.view()?,
            file,
        })
    }

    /// Lets a call's `exclude=` and `terse=` steer `state_output: filter`.
    pub fn filtered_by(mut self, named_args: &Map) -> Self {
        self.states.filter_by(named_args);
        self
    }

    /// The outputter that the user asked for, if any.
    pub fn chosen(&self) -> Option<Outputter> {
        self.chosen
    }

    pub fn palette(&self) -> Palette {
        self.palette
    }

    /// Prints `data` with the user's outputter, or else the `preferred` one.
    pub fn print(&self, data: &Value, preferred: Outputter, failed: bool) -> anyhow::Result<()> {
        self.print_text(self.render(data, preferred, failed).trim_end())
    }

    /// Prints the result of `sys.doc` as pages to read.
    pub fn print_docs(&self, docs: &Map) -> anyhow::Result<()> {
        let page = |(name, doc)| format!("{}:\n{}\n", python::str(name), python::str(doc));
        self.print_text(
            &self.palette.guarded(&text::sorted(docs).into_iter().map(page).collect::<Vec<_>>().join("\n")),
        )
    }

    /// Prints text that is ready, where results go.
    pub fn print_text(&self, text: &str) -> anyhow::Result<()> {
        match &self.file {
            _ if text.is_empty() => Ok(()),
            Some((path, file)) => {
                write_line(file, text).with_context(|| format!("cannot write to {}", path.display()))
            }
            None => say(text),
        }
    }

    fn render(&self, data: &Value, preferred: Outputter, failed: bool) -> String {
        let palette = self.palette;
        let guarded = |text: String| Some(palette.guarded(&text).into_owned());
        // `output: highstate` is a common setting, and must not make every list look like compile errors.
        let suits = |chosen: &Outputter| *chosen != Outputter::Highstate || highstate::holds_a_run(data);
        let rendered = match self.chosen.filter(suits).unwrap_or(preferred) {
            Outputter::Highstate => highstate::render(data, &self.states, palette),
            Outputter::Json => guarded(plain::json(data, self.indent)),
            Outputter::Key => key::render(data, palette),
            Outputter::Nested => None,
            Outputter::NoReturn => data.as_map().map(|reasons| nested::render_silence(reasons, palette)),
            Outputter::Pprint => guarded(plain::pprint(data, self.indent)),
            Outputter::Quiet => Some(String::new()),
            Outputter::Raw => guarded(python::str(data)),
            Outputter::Table => table::render(data, palette),
            Outputter::Txt => guarded(plain::txt(data)),
            Outputter::ValuesOnly => guarded(plain::values_only(data)),
            Outputter::Yaml => guarded(plain::yaml(data, self.indent)),
        };
        rendered.unwrap_or_else(|| nested::render(data, palette, self.nested_indent, failed))
    }
}

fn write_line(mut sink: impl Write, text: &str) -> io::Result<()> {
    sink.write_all([text, "\n"].concat().as_bytes())
}

/// Prints a line. A reader that has left, as `head` does, is no error: the work still has to end properly.
pub fn say(text: &str) -> anyhow::Result<()> {
    match write_line(io::stdout().lock(), text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints a line on standard error. If that fails there is nowhere left to say so.
pub fn complain(text: &str) {
    _ = write_line(io::stderr().lock(), &without_controls(text));
}
