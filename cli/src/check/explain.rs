//! `brine explain`: which pillar file and line gave an agent a value.

use anyhow::{bail, ensure};
use brine_proto::settings::Role;
use brine_proto::{Map, Value, suggest};
use brine_sls::pillar::{Compiled, Definition, Origin};
use brine_sls::{Error, Files, data, python};

use super::agents::{self, GrainFlags};
use super::guard::Permissions;
use super::site::{Site, SiteFlags, short_path};
use crate::exit::Exit;
use crate::flags::Invocation;
use crate::output::{say, without_controls};

/// How many characters of a value are shown beside a source.
const VALUE_SHOWN_MAX: usize = 100;

/// Say which pillar files and lines give an agent the value of a key. Values are shown unmasked.
#[derive(clap::Parser)]
struct Flags {
    /// The agent's id. Its grains come from the masters, unless --grains or --local is given
    agent: String,
    /// A pillar key, such as db:port
    key: String,
    /// What separates the parts of the key
    #[arg(long, default_value = data::DELIMITER, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    delimiter: String,
    /// Ask no master: take this machine's grains
    #[arg(long)]
    local: bool,
    #[command(flatten)]
    grains: GrainFlags,
    #[command(flatten)]
    site: SiteFlags,
}

pub fn run(invocation: &Invocation) -> anyhow::Result<Exit> {
    say(&without_controls(&explain(invocation)?))?;
    Ok(Exit::OK)
}

pub(super) fn explain(invocation: &Invocation) -> anyhow::Result<String> {
    let flags: Flags = invocation.parse(&[])?;
    // The answer must be the pillar that the agent really gets, so templates may call what they would there.
    let site = flags.site.open(invocation, None, Permissions::new(vec!["*".to_owned()]))?;
    let agents = if flags.local || flags.grains.grains.is_some() || site.role == Role::Agent {
        flags.grains.describe(&site, std::slice::from_ref(&flags.agent))?
    } else {
        flags.grains.amend(agents::known(&site.settings, &flags.agent)?)?
    };
    ensure!(agents.len() == 1, "`{}` matches {} agents; name one", flags.agent, agents.len());
    let pillar = site.compile_pillar(&agents[0]);
    if !pillar.errors.is_empty() {
        let on_disk = |error: Error| {
            Error { at: error.at.map(|at| site.pillar_files.on_disk(at)), ..error }.to_string()
        };
        let errors: Vec<_> = pillar.errors.into_iter().map(on_disk).collect();
        bail!("the pillar of {} does not compile\n{}", agents[0].id, errors.join("\n"));
    }
    flags.account(&site, &pillar)
}

impl Flags {
    fn account(&self, site: &Site, pillar: &Compiled) -> anyhow::Result<String> {
        let definitions = pillar.definitions(&self.key, &self.delimiter);
        let Some(value) = data::traverse(&pillar.data, &self.key, &self.delimiter) else {
            let hint = match definitions.last() {
                Some(lost) => {
                    Some(format!("{} sets it, but a later source replaces a key above it", place(site, lost)))
                }
                None => self.near_miss(&pillar.data).map(|key| format!("did you mean `{key}`?")),
            };
            let hint = hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
            bail!("the pillar of {} has no key `{}`{hint}", self.agent, self.key);
        };
        let mut lines = vec![format!("{} = {}", self.key, python::repr(value))];
        let is_merged = definitions.last().is_some_and(|last| last.value != *value && is_collection(value));
        for (age, definition) in definitions.iter().rev().enumerate() {
            let role = match age {
                _ if is_merged && contributes(&definition.value, value) => "merged from",
                0 => "set by",
                _ => "overrides",
            };
            lines.push(format!("  {role:11} {}: {}", place(site, definition), shortened(&definition.value)));
        }
        Ok(lines.join("\n"))
    }

    /// The key with its first wrong part respelt.
    fn near_miss(&self, pillar: &Map) -> Option<String> {
        let (mut level, mut parts) = (pillar, Vec::new());
        for part in self.key.split(&self.delimiter) {
            let Some(inner) = level.get(part) else {
                parts.push(suggest::closest(part, level.keys().filter_map(Value::as_str))?);
                return Some(parts.join(&self.delimiter));
            };
            parts.push(part);
            level = inner.as_map()?;
        }
        None
    }
}

fn is_collection(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Map(_))
}

/// Whether anything of `part` is left in `whole`.
fn contributes(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Map(part), Value::Map(whole)) => {
            part.iter().any(|(key, inner)| whole.get(key).is_some_and(|whole| contributes(inner, whole)))
        }
        (Value::List(part), Value::List(whole)) => part.iter().all(|item| whole.contains(item)),
        _ => part == whole,
    }
}

fn place(site: &Site, definition: &Definition) -> String {
    match &definition.origin {
        Origin::Line { env, at } => {
            let file = site.pillar_files.fetch(env, &at.file).ok().flatten();
            format!("{}:{}", file.map_or_else(|| at.file.clone(), |file| short_path(&file)), at.line)
        }
        Origin::Other(source) => source.clone(),
    }
}

fn shortened(value: &Value) -> String {
    let text = python::repr(value);
    text.char_indices().nth(VALUE_SHOWN_MAX).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
