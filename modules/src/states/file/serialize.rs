//! `file.serialize`.

use std::path::Path;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value, map};
use brine_sls::data;

use super::contents::Encoded;
use super::update::{Body, Update, Writing};
use crate::disk::{Mode, Owner, UserPath};
use crate::edit::Document;
use crate::{Arguments, Context, Outcome, Plan, Result, State, serializers};

/// Stands for a key's missing side in the differences of a merge.
const ABSENT: &str = "<_null_>";

/// Keeps data in a file, in a format such as YAML or JSON.
#[derive(Arguments)]
#[arguments(lenient, lacks = "deserializer_opts")]
pub struct Serialize {
    name: UserPath,
    dataset: Option<Value>,
    /// The pillar key that holds the data.
    dataset_pillar: Option<String>,
    /// The format.
    #[arg(default = "yaml", alias = "formatter")]
    serializer: String,
    /// Options for the format, as a list of dictionaries.
    #[arg(default)]
    serializer_opts: Vec<Map>,
    /// Merges the data into what the file holds.
    #[arg(default)]
    merge_if_exists: bool,
    /// Creates the file if it is missing.
    #[arg(default = true)]
    create: bool,
    #[arg(flatten)]
    owner: Owner,
    mode: Option<Mode>,
    #[arg(flatten)]
    encoded: Encoded,
    #[arg(flatten)]
    writing: Writing,
}

impl Serialize {
    fn dataset(&self, context: &Context) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(dataset), None) => Ok(dataset.clone()),
            (None, Some(key)) => data::traverse(&*context.pillar()?, key, ":")
                .cloned()
                .with_context(|| format!("Pillar {key} does not exist")),
            (Some(_), Some(_)) => bail!("Only one of 'dataset' and 'dataset_pillar' is permitted"),
            (None, None) => bail!("Neither 'dataset' nor 'dataset_pillar' was defined"),
        }
    }

    /// The data in the file, if there is any to merge with.
    fn existing(&self, name: &Path) -> Result<Option<Map>> {
        if !self.merge_if_exists {
            return Ok(None);
        }
        let text = Document::open_or_new(name, self.encoded.encoding)?.text;
        if text.trim().is_empty() {
            return Ok(None);
        }
        match serializers::deserialize(&self.serializer.to_lowercase(), &text, &self.name.to_string())
            .context("Failed to deserialize existing data")?
        {
            Value::Null => Ok(None),
            Value::Map(existing) => Ok(Some(existing)),
            other => bail!("Cannot merge into {}, which holds {}", self.name, other.kind()),
        }
    }

    fn body(&self, dataset: &Value) -> Result<Body> {
        let (format, encoded) = (self.serializer.to_lowercase(), self.encoded.encoding.is_some());
        let mut options = match format.as_str() {
            "json" => map! { "indent" => 2, "sort_keys" => true },
            "yaml" if encoded => map! { "default_flow_style" => false, "allow_unicode" => true },
            "yaml" => map! { "default_flow_style" => false },
            _ => Map::new(),
        };
        options.extend(self.serializer_opts.iter().flat_map(Map::clone));
        self.encoded.bytes(&(serializers::serialize(&format, dataset, options)? + "\n")).map(Body::Bytes)
    }
}

/// The keys that a merge has added or changed, each with its `old` and `new` value.
fn differences(old: &Map, new: &Map) -> Map {
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let describe = |(key, value): (&Value, &Value)| match (old.get(key), value) {
        (Some(Value::Map(before)), Value::Map(after)) => (key.clone(), differences(before, after)),
        (before, after) => {
            (key.clone(), map! { "new" => after.clone(), "old" => before.cloned().unwrap_or(ABSENT.into()) })
        }
    };
    changed.map(describe).collect()
}

impl State for Serialize {
    type Seen = Option<Update>;
    type Change = Update;

    fn observe(&self, context: &Context) -> Result<Option<Update>> {
        let name = self.name.absolute()?;
        let (target, access) = (self.writing.target(name)?, self.owner.with_mode(self.mode)?);
        if target.found.is_none() && !self.create {
            return Ok(None);
        }
        let dataset = self.dataset(context)?;
        let Some(existing) = self.existing(name)? else {
            return self.writing.compare(context, target, Some(self.body(&dataset)?), access);
        };
        let mut merged = existing.clone();
        data::update(&mut merged, dataset.into_map().context("Only a dictionary can be merged")?, false);
        let diff = differences(&existing, &merged);
        let body = (!diff.is_empty()).then(|| self.body(&merged.into())).transpose()?;
        let mut update = self.writing.compare(context, target, body, access)?;
        if let Some(update) = update.as_mut().filter(|_| self.writing.show_changes && !diff.is_empty()) {
            update.changes.insert("diff", diff);
            update.preview = update.changes.clone();
        }
        Ok(update)
    }

    fn plan(&self, update: Option<Update>) -> Result<Plan<Update>> {
        let name = &self.name;
        let Some(update) = update else {
            return Ok(Plan::done(format!("The file {name} is in the correct state")));
        };
        let changes = update.preview.clone();
        Ok(Plan::change(update, format!("Dataset will be serialized and stored into {name}"), changes))
    }

    fn apply(&self, update: Update, context: &Context) -> Result<Outcome> {
        self.writing.apply(context, &self.name, update)
    }
}
