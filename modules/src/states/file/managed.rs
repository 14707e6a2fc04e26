//! `file.managed`.

use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};

use super::accumulated::Accumulators;
use super::contents::Contents;
use super::update::{Body, Target, Update, Writing};
use crate::disk::{Access, Mode, Owner, UserPath, path};
use crate::source::template::{Language, Variables};
use crate::source::{Candidates, Chosen, Reuse, Source, Trust};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State};

/// Keeps a file's contents, owner and mode. With no source or contents, it only makes sure that it exists.
/// A replaced file keeps its extended attributes; that was not tried with SELinux labels.
#[derive(Arguments)]
#[arguments(lenient, lacks = "attrs selinux ignore_ordering ignore_whitespace ignore_comment_characters")]
pub struct Managed {
    name: UserPath,
    /// A `salt://`, HTTP(S) or local file, or a list of which the first that exists is taken.
    #[arg(default)]
    source: Candidates,
    #[arg(flatten)]
    trust: Trust,
    #[arg(flatten)]
    contents: Contents,
    #[arg(flatten)]
    owner: Owner,
    /// The file's mode, or `keep` for that of the source.
    #[arg(default)]
    mode: FileMode,
    /// Creates the file if it is missing.
    #[arg(default = true)]
    create: bool,
    #[arg(flatten)]
    writing: Writing,
    #[arg(flatten)]
    filling: Filling,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum FileMode {
    #[default]
    Any,
    Exactly(Mode),
    OfSource,
}

impl FromValue for FileMode {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            Some(word) if word.eq_ignore_ascii_case("keep") => Ok(Self::OfSource),
            _ => Ok(Option::from_value(value)?.map_or(Self::Any, Self::Exactly)),
        }
    }
}

impl FileMode {
    pub fn resolve(self, context: &Context, source: Option<&Source>) -> Result<Option<Mode>> {
        match self {
            Self::Any => Ok(None),
            Self::Exactly(mode) => Ok(Some(mode)),
            Self::OfSource => source.context("`mode: keep` needs a source")?.mode(context),
        }
    }
}

/// The arguments on how a source becomes a file's contents.
#[derive(Arguments)]
pub struct Filling {
    /// Renders the contents with `jinja`.
    #[arg(default)]
    pub template: Language,
    #[arg(flatten)]
    variables: Variables,
    /// Replaces the contents of a file that exists. Its owner and mode are kept either way.
    #[arg(default = true)]
    pub replace: bool,
    /// Further variables for the template.
    #[arg(extra)]
    extra: Map,
}

impl Filling {
    pub fn warn_of_unused(&self) {
        let unused = self.extra.keys().filter_map(Value::as_str).filter(|name| !name.starts_with("__"));
        for name in unused.filter(|_| self.template == Language::Plain) {
            tracing::warn!(
                "`{name}` has no effect: it is no argument of this state, and there is no template"
            );
        }
    }

    pub fn wants_contents(&self, target: &Target) -> bool {
        self.replace || target.found.is_none()
    }

    /// What `target` should hold, or `None` if it is known to hold that.
    pub fn body(
        &self,
        context: &Context,
        name: &Path,
        target: &Target,
        chosen: &Chosen,
        access: &Access,
    ) -> Result<Option<Body>> {
        if self.template == Language::Plain {
            let current =
                target.size().map_or(Ok(false), |size| chosen.is_at(context, &target.path, size))?;
            return (!current).then(|| chosen.fetch(context, Reuse::Always).map(Body::File)).transpose();
        }
        let mut variables = self.variables(context, name, access);
        variables.entry("source".into()).or_insert_with(|| chosen.source.to_string().into());
        let file = chosen.fetch(context, Reuse::Always)?;
        Ok(Some(Body::Bytes(self.template.render_file(context, &chosen.source, &file, variables)?)))
    }

    fn variables(&self, context: &Context, name: &Path, access: &Access) -> Map {
        let [user, group] =
            [&access.user, &access.group].map(|account| Some(account.as_ref()?.given.clone()));
        let mut own =
            map! { "name" => path::text(name), "user" => user, "group" => group, "mode" => access.mode };
        own.extend(self.extra.clone());
        let mut variables = self.variables.over(own);
        if let Some(accumulated) = context.memo::<Accumulators>().for_template(name) {
            variables.insert("accumulator", accumulated);
        }
        variables
    }
}

pub enum Seen {
    NotToBeCreated,
    /// Its owner and mode are right, and its contents do not matter.
    Present,
    Correct,
    Wrong(Box<Update>),
}

impl Managed {
    fn survey(&self, context: &Context, name: &Path, target: Target) -> Result<Seen> {
        let fills = self.filling.wants_contents(&target);
        let chosen = (!self.source.is_empty() && (fills || self.mode == FileMode::OfSource))
            .then(|| self.choose(context));
        let chosen = chosen.transpose()?;
        let access = self
            .owner
            .with_mode(self.mode.resolve(context, chosen.as_ref().map(|chosen| &chosen.source))?)?;
        let body = match &chosen {
            Some(chosen) if fills => self.filling.body(context, name, &target, chosen, &access)?,
            None if fills && self.contents.is_given() => {
                let variables = self.filling.variables(context, name, &access);
                Some(Body::Bytes(self.contents.bytes(context, self.filling.template, variables)?))
            }
            _ => None,
        };
        Ok(match self.writing.compare(context, target, body, access)? {
            Some(update) if chosen.is_some() => Seen::Wrong(update.sourced().into()),
            Some(update) => Seen::Wrong(update.into()),
            None if fills && (chosen.is_some() || self.contents.is_given()) => Seen::Correct,
            None => Seen::Present,
        })
    }

    fn choose(&self, context: &Context) -> Result<Chosen> {
        let mut chosen = self.trust.choose(context, &self.source, &self.name)?;
        if matches!(chosen.source, Source::Root { .. }) && chosen.checksum.take().is_some() {
            tracing::warn!(
                "`source_hash` has no effect on {}, which the file roots vouch for",
                chosen.source
            );
        }
        Ok(chosen)
    }
}

impl State for Managed {
    type Seen = Seen;
    type Change = Box<Update>;

    fn observe(&self, context: &Context) -> Result<Seen> {
        ensure!(
            self.source.is_empty() || !self.contents.is_given(),
            "'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'"
        );
        self.filling.warn_of_unused();
        let name = self.name.absolute()?;
        let target = self.writing.target(name)?;
        if target.found.is_none() && !self.create {
            return Ok(Seen::NotToBeCreated);
        }
        self.survey(context, name, target).context("Unable to manage file")
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Box<Update>>> {
        let name = &self.name;
        Ok(match seen {
            Seen::NotToBeCreated => {
                Plan::done(format!("File {name} is not present and is not set for creation"))
            }
            Seen::Present => {
                Plan::done(format!("File {name} exists with proper permissions. No changes made."))
            }
            Seen::Correct => Plan::done(format!("File {name} is in the correct state")),
            Seen::Wrong(update) => {
                let note = "Note: No changes made, actual changes may\nbe different due to other states.";
                let changes = update.preview.clone();
                Plan::change(update, format!("The file {name} is set to be changed\n{note}"), changes)
            }
        })
    }

    fn apply(&self, update: Box<Update>, context: &Context) -> Result<Outcome> {
        self.writing.apply(context, &self.name, *update)
    }
}
