//! `debconf`: the answers that Debian's packages get to their questions.

use brine_proto::{Map, Value};
use indexmap::IndexMap;

use crate::edit::{self, Encoding};
use crate::source::Source;
use crate::source::template::Language;
use crate::system::{one_line, one_word, tool};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[GET_SELECTIONS, SHOW, SET, SET_FILE];

/// A line of `debconf-set-selections`.
pub struct Selection {
    pub package: String,
    pub question: String,
    pub kind: String,
    pub value: String,
}

impl Selection {
    fn parse(line: &str) -> Option<Self> {
        let mut rest = line;
        let mut word = || {
            let word;
            (word, rest) = rest.trim_start().split_once([' ', '\t']).unwrap_or((rest.trim(), ""));
            Some(word.to_owned()).filter(|word| !word.is_empty() && !word.starts_with('#'))
        };
        Some(Self { package: word()?, question: word()?, kind: word()?, value: rest.trim().into() })
    }

    /// The selections in a file, in which a backslash continues a line.
    pub fn from_file(
        context: &Context,
        address: &str,
        template: Language,
        variables: Map,
    ) -> Result<Vec<Self>> {
        let source = Source::parse(address, context.saltenv())?;
        let bytes = template.render_file(context, &source, &source.fetch(context)?, variables)?;
        let text = edit::terminated(Encoding::Utf8.decode(&bytes)?.trim_start_matches('\u{feff}').lines());
        let text = text.replace("\\\n", " ");
        let lines =
            text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
        let malformed = || anyhow::anyhow!("{source} has a line that is not `PACKAGE QUESTION TYPE VALUE`");
        lines.map(|line| Self::parse(line).ok_or_else(malformed)).collect()
    }

    fn line(&self) -> Result<String> {
        let Self { package, question, kind, value } = self;
        [package, question, kind]
            .into_iter()
            .try_for_each(|word| one_word("package, question or type", word))?;
        one_line("value", value)?;
        Ok(format!("{package} {question} {kind} {value}\n"))
    }

    fn request(&self) -> Result<String> {
        self.line()?;
        Ok(if self.kind == "seen" {
            format!("FGET {} seen\n", self.question)
        } else {
            format!("GET {}\n", self.question)
        })
    }
}

/// The selections that debconf does not have yet.
pub fn unanswered(selections: Vec<Selection>) -> Result<Vec<Selection>> {
    let requests = selections.iter().map(Selection::request).collect::<Result<String>>()?;
    // Its exit status is that of the last request, which may well be for a question that it has never heard of.
    let replies = tool("debconf-communicate")?.stdin(requests).run()?.stdout_text();
    let mut replies = replies.lines().map(|reply| reply.strip_prefix('0').map(str::trim));
    Ok(selections
        .into_iter()
        .filter(|selection| replies.next().flatten() != Some(selection.value.trim()))
        .collect())
}

/// On standard input, since some answers are passwords.
pub fn answer(selections: &[Selection]) -> Result<bool> {
    let lines = selections.iter().map(Selection::line).collect::<Result<String>>()?;
    tool("debconf-set-selections")?.stdin(lines).checked()?;
    Ok(true)
}

/// Every question, type and answer, by package. It takes the `debconf-utils` package.
#[function(read_only)]
fn get_selections(#[arg(default = true)] fetchempty: bool) -> Result<Map> {
    let mut by_package = IndexMap::<String, Vec<Vec<String>>>::new();
    let all = tool("debconf-get-selections")?.checked()?;
    for Selection { package, question, kind, value } in all.lines().filter_map(Selection::parse) {
        if fetchempty || !value.is_empty() {
            by_package.entry(package).or_default().push(vec![question, kind, value]);
        }
    }
    Ok(by_package.into_iter().collect())
}

/// The same for one package, or `None`.
#[function(read_only)]
fn show(name: String) -> Result<Option<Value>> {
    Ok(get_selections(true)?.remove(name.as_str()))
}

/// Answers a question.
#[function]
fn set(
    package: String,
    question: String,
    r#type: String,
    value: String,
    #[arg(rest)] extra: Vec<String>,
) -> Result<bool> {
    answer(&[Selection { package, question, kind: r#type, value: [vec![value], extra].concat().join(" ") }])
}

/// Gives the answers in a file.
#[function(reads_content)]
fn set_file(context: &Context, path: String) -> Result<bool> {
    answer(&Selection::from_file(context, &path, Language::Plain, Map::new())?)
}
