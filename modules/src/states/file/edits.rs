//! The states that change a part of a text file.

use anyhow::{Context as _, bail, ensure};
use brine_proto::map;

use super::accumulated::Accumulators;
use super::additions::Texts;
use crate::disk::{self, Draft, Mode, Owner, UserPath};
use crate::edit::block::Block;
use crate::edit::comment::Commenting;
use crate::edit::keyvalue::KeyValues;
use crate::edit::line::LineEdit;
use crate::edit::replace::Replacement;
use crate::edit::{Backup, Document, Revision};
use crate::states::editor::{Edit, Editor};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

const UNCHANGED: &str = "No changes needed to be made";

fn plan_revision(
    revision: Option<Revision>,
    backup: &Backup,
    show_changes: bool,
    pending: &str,
) -> Result<Plan<Edit>> {
    let Some(revision) = revision else { return Ok(Plan::done(UNCHANGED)) };
    let diff = revision.report(show_changes)?;
    Ok(Edit::new(revision, backup, "Changes were made", diff).pending(pending))
}

/// Replaces what a regular expression matches in a file.
#[derive(Arguments)]
pub struct Replace {
    name: UserPath,
    #[arg(flatten)]
    edit: Replacement,
}

impl Editor for Replace {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        let revision = self.edit.revise(self.name.absolute()?)?;
        plan_revision(revision, &self.edit.backup, self.edit.show_changes, "Changes would have been made")
    }
}

/// Keeps the text between two marker lines: `content`, then what `file.accumulated` collected, then the sources.
#[derive(Arguments)]
pub struct BlockReplace {
    name: UserPath,
    #[arg(flatten)]
    block: Block,
    #[arg(flatten)]
    texts: Texts,
}

impl Editor for BlockReplace {
    fn plan(&self, context: &Context) -> Result<Plan<Edit>> {
        let document = Document::open(self.name.absolute()?, None)?;
        let mut parts = context.memo::<Accumulators>().for_block(context, &self.name);
        parts.splice(..0, Some(self.block.content.clone()).filter(|content| !content.is_empty()));
        let content = parts.join("\n") + &self.texts.read(context)?.concat();
        let edited =
            self.block.apply(&document.text, &content).context("Encountered error managing block")?;
        plan_revision(
            document.revise(&edited)?,
            &self.block.backup,
            self.block.show_changes,
            "Changes would be made",
        )
    }
}

/// Inserts, replaces or deletes one line.
#[derive(Arguments)]
pub struct Line {
    name: UserPath,
    #[arg(flatten)]
    edit: LineEdit,
    /// Creates the file if it is missing.
    #[arg(default)]
    create: bool,
    #[arg(flatten)]
    owner: Owner,
    file_mode: Option<Mode>,
}

/// The file's text is wrong, or its owner or mode, or both.
pub struct LineWork {
    revision: Option<Revision>,
    changes: brine_proto::Map,
}

impl State for Line {
    type Seen = LineWork;
    type Change = LineWork;

    fn observe(&self, _: &Context) -> Result<LineWork> {
        let (name, access) = (self.name.absolute()?, self.owner.with_mode(self.file_mode)?);
        let document =
            if self.create { Document::open_or_new(name, None) } else { Document::open(name, None) }?;
        let revision = document.revise(&self.edit.apply(&document.text)?)?;
        let mut changes = name.metadata().map(|found| access.differences(&found)).unwrap_or_default();
        if let Some(revision) = &revision {
            changes.insert("diff", revision.report(self.edit.show_changes)?);
        }
        Ok(LineWork { revision, changes })
    }

    fn plan(&self, work: LineWork) -> Result<Plan<LineWork>> {
        let changes = work.changes.clone();
        Ok(if changes.is_empty() {
            Plan::done(UNCHANGED)
        } else {
            Plan::change(work, "Changes would be made", changes)
        })
    }

    fn apply(&self, work: LineWork, _: &Context) -> Result<Outcome> {
        let (path, access) = (disk::follow(&self.name)?, self.owner.with_mode(self.file_mode)?);
        if path.exists() {
            access.apply(&path)
        } else {
            Draft::filled(&path, &access, std::io::empty())?.commit()
        }?;
        work.revision.iter().try_for_each(|revision| revision.commit(&self.edit.backup()))?;
        Ok(Outcome::ok("Changes were made").with_changes(work.changes))
    }
}

/// Sets the values of keys in a file of `key=value` lines.
#[derive(Arguments)]
#[arguments(lacks = "search_only")]
pub struct KeyValue {
    name: UserPath,
    #[arg(flatten)]
    edit: KeyValues,
    /// Reports a diff.
    #[arg(default = true)]
    show_changes: bool,
    /// Succeeds if the file is missing.
    #[arg(default)]
    ignore_if_missing: bool,
    /// Creates the file if it is missing.
    #[arg(default)]
    create_if_missing: bool,
}

impl Editor for KeyValue {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        let name = &self.name;
        let document = Document::open_or_new(name, None)?;
        if !document.exists() && !self.create_if_missing {
            return Ok(Plan::Settled(Outcome::new(
                Some(self.ignore_if_missing),
                format!("unable to open {name}"),
            )));
        }
        let edited = self.edit.apply(&document.text, !document.exists())?;
        let Some(revision) = document.revise(&edited.text)? else { return Ok(Plan::done("")) };
        let (changed, deleted) = (edited.changed, edited.deleted);
        // Without any `changes`, a `watch` on this state would not fire.
        let diff = if self.show_changes { edited.diff } else { super::update::HIDDEN_DIFF.into() };
        let edit =
            Edit::new(revision, &Backup(None), format!("Changed {changed}, deleted {deleted} lines"), diff);
        Ok(edit.pending(format!(
            "File {name} is set to be changed ({changed} lines modified, {deleted} deleted)"
        )))
    }
}

/// Comments out the lines that a regular expression matches.
#[derive(Arguments)]
pub struct Comment {
    name: UserPath,
    #[arg(flatten)]
    edit: Commenting,
    /// Succeeds if no line matches, commented or not.
    #[arg(default)]
    ignore_missing: bool,
}

impl Editor for Comment {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        let document = Document::open(self.name.absolute()?, None)?;
        match document.revise(&self.edit.comment(&document.text)?)? {
            Some(revision) => {
                plan_commenting(&self.name, revision, &self.edit, "Commented lines successfully")
            }
            None if self.edit.finds_commented(&document.text)? => Ok(Plan::done("Pattern already commented")),
            None if self.ignore_missing => Ok(Plan::done("Pattern not found and ignore_missing set to True")),
            None => bail!("{}: Pattern not found", self.edit.regex),
        }
    }
}

/// Removes the comment sign from the lines that a regular expression matches.
#[derive(Arguments)]
pub struct Uncomment {
    name: UserPath,
    #[arg(flatten)]
    edit: Commenting,
}

impl Editor for Uncomment {
    fn plan(&self, _: &Context) -> Result<Plan<Edit>> {
        let document = Document::open(self.name.absolute()?, None)?;
        if let Some(revision) = document.revise(&self.edit.uncomment(&document.text)?)? {
            return plan_commenting(&self.name, revision, &self.edit, "Uncommented lines successfully");
        }
        ensure!(self.edit.finds_active(&document.text)?, "{}: Pattern not found", self.edit.regex);
        Ok(Plan::done("Pattern already uncommented"))
    }
}

fn plan_commenting(
    name: &UserPath,
    revision: Revision,
    edit: &Commenting,
    comment: &str,
) -> Result<Plan<Edit>> {
    let diff = revision.diff()?;
    let edit = Edit::new(revision, &edit.backup, comment, diff);
    Ok(Plan::change(edit, format!("File {name} is set to be updated"), map! { name => "updated" }))
}
