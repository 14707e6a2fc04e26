//! `file.append` and `file.prepend`.

use anyhow::{Context as _, ensure};
use brine_proto::{Map, map};

use super::update::HIDDEN_DIFF;
use crate::disk::{self, Access, UserPath};
use crate::edit::{self, Backup, Document, Encoding, Revision, diff};
use crate::source::template::{Language, Variables};
use crate::source::{Candidates, Reuse, Trust};
use crate::states::editor::{Edit, Editor};
use crate::{Arguments, Context, FromValue, Plan, Result};

/// The arguments that take text from sources.
#[derive(Arguments)]
pub struct Texts {
    /// A file that holds the text.
    source: Option<String>,
    /// The source's hash, or the address of a file that lists it.
    source_hash: Option<String>,
    /// Several files, whose texts are all used.
    #[arg(default)]
    sources: Vec<String>,
    /// The hashes of `sources`, in the same order.
    #[arg(default)]
    source_hashes: Vec<String>,
    /// How the sources are rendered.
    #[arg(default = "jinja")]
    template: Language,
    #[arg(flatten)]
    variables: Variables,
}

impl Texts {
    pub fn read(&self, context: &Context) -> Result<Vec<String>> {
        ensure!(
            self.source.is_none() || self.sources.is_empty(),
            "source and sources are mutually exclusive"
        );
        let mut hashes = self.source_hash.iter().chain(&self.source_hashes);
        let read = |address: &String| {
            let candidates = Candidates::from_value(address.into())?;
            let chosen = Trust::by_optional(hashes.next()).choose(context, &candidates, "".as_ref())?;
            let (file, variables) = (chosen.fetch(context, Reuse::Never)?, self.variables.over(Map::new()));
            Encoding::Utf8.decode(&self.template.render_file(context, &chosen.source, &file, variables)?)
        };
        self.source.iter().chain(&self.sources).map(read).collect()
    }
}

#[derive(Arguments)]
struct Addition {
    name: UserPath,
    /// The text, or a list of texts of which each is looked for by itself.
    text: Option<Vec<String>>,
    /// Creates missing parent folders.
    #[arg(default)]
    makedirs: bool,
    #[arg(flatten)]
    texts: Texts,
    /// Reports a diff.
    #[arg(default = true)]
    show_changes: bool,
}

impl Addition {
    /// The file, and the lines of those texts that it does not hold by `is_held`.
    fn missing(&self, context: &Context, is_held: impl Fn(&str, &str) -> bool) -> Result<(Document, String)> {
        let document = Document::open_or_new(self.name.absolute()?, None)?;
        let texts = Some(self.texts.read(context)?).filter(|texts| !texts.is_empty()).or(self.text.clone());
        let texts = texts.context("No text found: give `text`, `source` or `sources`")?;
        let missing = texts.iter().filter(|text| !is_held(&document.text, text));
        let lines = edit::terminated(missing.flat_map(|text| text.lines()));
        Ok((document, lines))
    }

    fn plan(
        &self,
        document: &Document,
        edited: &str,
        comment: String,
        diff: fn(&Revision) -> Result<String>,
    ) -> Result<Plan<Edit>> {
        let name = &self.name;
        let Some(revision) = document.revise(edited)? else {
            return Ok(Plan::done(format!("File {name} is in correct state")));
        };
        let diff = if self.show_changes { diff(&revision)? } else { HIDDEN_DIFF.into() };
        let edit = Edit::new(revision, &Backup(None), comment, diff);
        Ok(match document.exists() {
            true => edit.pending(format!("File {name} is set to be updated")),
            false => Plan::change(edit, format!("File {name} is set to be created"), map! { "new" => name }),
        })
    }

    fn commit(&self, edit: &Edit) -> Result<()> {
        if self.makedirs {
            disk::make_dirs(disk::parent(&self.name), &Access::default())?;
        }
        edit.revision.commit(&edit.backup)
    }
}

/// Adds text to the end of a file, unless it is anywhere in it.
#[derive(Arguments)]
pub struct Append {
    #[arg(flatten)]
    addition: Addition,
    /// Counts text as present however it is spaced.
    #[arg(default = true)]
    ignore_whitespace: bool,
}

impl Editor for Append {
    fn plan(&self, context: &Context) -> Result<Plan<Edit>> {
        let is_held = |file: &str, text: &str| {
            if self.ignore_whitespace { edit::holds_words(file, text) } else { file.contains(text) }
        };
        let (document, lines) = self.addition.missing(context, is_held)?;
        let edited =
            if lines.is_empty() { document.text.clone() } else { edit::appended(&document.text, &lines) };
        self.addition.plan(
            &document,
            &edited,
            format!("Appended {} lines", lines.lines().count()),
            spaced_diff,
        )
    }

    fn commit(&self, edit: &Edit) -> Result<()> {
        self.addition.commit(edit)
    }
}

/// Salt lays out the diff of this one state with blank lines after the headers, and no last newline.
fn spaced_diff(revision: &Revision) -> Result<String> {
    let sides = revision.sides()?;
    let [old, new] = sides.each_ref().map(|text| text.lines().collect::<Vec<_>>());
    Ok(diff::unified_lines(&old, &new).join("\n"))
}

/// Adds text to the start of a file, unless it is anywhere in it.
#[derive(Arguments)]
pub struct Prepend {
    #[arg(flatten)]
    addition: Addition,
    /// Counts the text as present only if the file starts with it.
    #[arg(default)]
    header: bool,
}

impl Editor for Prepend {
    fn plan(&self, context: &Context) -> Result<Plan<Edit>> {
        let (document, lines) =
            self.addition.missing(context, |file, text| !self.header && edit::holds_words(file, text))?;
        let count = lines.lines().count();
        let is_header = document.text.lines().take(count).eq(lines.lines());
        let edited = if is_header { document.text.clone() } else { lines + &document.text };
        self.addition.plan(&document, &edited, format!("Prepended {count} lines"), Revision::diff)
    }

    fn commit(&self, edit: &Edit) -> Result<()> {
        self.addition.commit(edit)
    }
}
