//! The `file` functions that read, search and edit what files hold.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::ensure;
use brine_proto::Value;
use brine_sls::python::{self, Flags, Regex};

use crate::disk::{self, Doing, UserPath, path};
use crate::edit::block::Block;
use crate::edit::comment::Commenting;
use crate::edit::line::LineEdit;
use crate::edit::replace::{RegexFlags, Replacement};
use crate::edit::{self, Backup, Document, Revision, diff};
use crate::source::Source;
use crate::{Arguments, Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    APPEND,
    BLOCKREPLACE,
    COMMENT,
    COMMENT_LINE,
    CONTAINS,
    CONTAINS_GLOB,
    CONTAINS_REGEX,
    GET_DIFF,
    GREP,
    LINE,
    PREPEND,
    READ,
    REPLACE,
    SEARCH,
    UNCOMMENT,
    WRITE,
];

/// A file's text with LF line ends, to be searched or shown.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&edit::read_whole(path)?).replace("\r\n", "\n"))
}

/// A file's text, or its bytes.
#[function(read_only)]
fn read(path: UserPath, #[arg(default)] binary: bool) -> Result<Value> {
    Ok(if binary { Value::Bytes(edit::read_whole(&path)?) } else { read_text(&path)?.into() })
}

/// Whether a file holds this text.
#[function(read_only)]
fn contains(path: UserPath, text: String) -> Result<bool> {
    Ok(path.is_file() && read_text(&path)?.contains(text.trim()))
}

/// Whether a file's whole text matches a glob.
#[function(read_only)]
fn contains_glob(path: UserPath, glob_expr: String) -> Result<bool> {
    Ok(path.is_file() && python::fnmatch(&glob_expr, &read_text(&path)?))
}

/// Whether a regular expression matches in any line, once the characters `lchar` are gone from its start.
#[function(read_only)]
fn contains_regex(path: UserPath, regex: String, #[arg(default)] lchar: String) -> Result<bool> {
    let (regex, text) = (Regex::new(&regex)?, if path.is_file() { read_text(&path)? } else { String::new() });
    let mut lines =
        text.split_inclusive('\n').map(|line| line.trim_start_matches(|letter| lchar.contains(letter)));
    lines.try_fold(false, |found, line| Ok(found || regex.search(line)?.is_some()))
}

/// Whether a regular expression matches anywhere in a file.
#[function(lenient, read_only)]
fn search(
    path: UserPath,
    pattern: String,
    #[arg(default = "MULTILINE")] flags: RegexFlags,
    #[arg(default)] ignore_if_missing: bool,
    /// Adds `MULTILINE` to the flags.
    #[arg(default)]
    multiline: bool,
) -> Result<bool> {
    if ignore_if_missing && !path.exists() {
        return Ok(false);
    }
    let regex = Regex::with_flags(&pattern, Flags { multiline: multiline || flags.0.multiline, ..flags.0 })?;
    Ok(regex.search(&edit::replace::open_for(&pattern, &path, None)?.text)?.is_some())
}

/// Runs `grep` on the files that `path` matches, with further options such as `-i`.
#[function(read_only)]
fn grep(path: UserPath, pattern: String, #[arg(rest)] opts: Vec<String>) -> Result<brine_proto::Map> {
    let files = Some(path::glob(&path)).filter(|files| !files.is_empty()).unwrap_or(vec![path.to_path_buf()]);
    let options = crate::functions::cmd::split_words(&opts.join(" "))?;
    let output =
        crate::process::Command::new("grep").args(options).args(["-e", &pattern, "--"]).args(files).run()?;
    Ok(crate::system::ending(&output))
}

/// The unified diff between two files, of this machine or from any source.
#[function(read_only, reads_content)]
fn get_diff(
    context: &Context,
    file1: String,
    file2: String,
    saltenv: Option<String>,
    #[arg(default = true)] show_filenames: bool,
) -> Result<String> {
    let read = |file| {
        edit::read_whole(
            &Source::parse(file, saltenv.as_deref().unwrap_or(context.saltenv()))?.fetch(context)?,
        )
    };
    let (old, new) = (read(&file1)?, read(&file2)?);
    let diff = if old == new { String::new() } else { diff::describe(&old, &new) };
    Ok(if show_filenames {
        diff.replacen("--- \n+++ \n", &format!("--- {file1}\n+++ {file2}\n"), 1)
    } else {
        diff
    })
}

#[derive(Arguments)]
struct Lines {
    #[arg(rest)]
    lines: Vec<Value>,
    /// The lines, where they would be taken for named arguments.
    args: Option<Vec<Value>>,
}

impl Lines {
    /// How many there are, and their text.
    fn text(self) -> (usize, String) {
        let lines: Vec<_> = self.args.unwrap_or(self.lines).iter().map(python::str).collect();
        (lines.len(), edit::terminated(lines.iter().map(String::as_str)))
    }
}

/// Replaces a file's contents with these lines.
#[function]
fn write(path: UserPath, #[arg(flatten)] lines: Lines) -> Result<String> {
    let (count, text) = lines.text();
    disk::write(&path, text.as_bytes()).map(|()| format!("Wrote {count} lines to \"{path}\""))
}

/// Adds lines to the end of a file. It stays the same file, so a program that has it open loses nothing.
#[function]
fn append(path: UserPath, #[arg(flatten)] lines: Lines) -> Result<String> {
    let (count, text) = lines.text();
    let mut file = File::options().read(true).append(true).open(&path).doing("open", &path)?;
    let size = if disk::is_control(&path) { 0 } else { file.metadata()?.len() };
    let mut ending = vec![0; size.min(2) as usize];
    file.read_exact_at(&mut ending, size.saturating_sub(2)).doing("read", &path)?;
    let text = match &ending[..] {
        b"\r\n" => text.replace('\n', "\r\n"),
        [] | [.., b'\n'] => text,
        _ => format!("\n{text}"),
    };
    file.write_all(text.as_bytes()).inspect_err(|_| _ = file.set_len(size)).doing("write", &path)?;
    Ok(format!("Wrote {count} lines to \"{path}\""))
}

/// Adds lines to the start of a file.
#[function]
fn prepend(path: UserPath, #[arg(flatten)] lines: Lines) -> Result<String> {
    let ((count, text), document) = (lines.text(), Document::open_or_new(&path, None)?);
    finish(document.revise(&(text + &document.text))?, Some(&Backup(None)), false)?;
    Ok(format!("Prepended {count} lines to \"{path}\""))
}

/// Makes an edit, unless there is no `backup` because it is a dry run. Returns its diff, or whether there is one.
fn finish(revision: Option<Revision>, backup: Option<&Backup>, show_changes: bool) -> Result<Value> {
    let Some(revision) = revision else { return Ok(if show_changes { "".into() } else { false.into() }) };
    backup.into_iter().try_for_each(|backup| revision.commit(backup))?;
    revision.report(show_changes)
}

/// Replaces what a regular expression matches in a file, and returns the diff.
#[function(lenient)]
fn replace(
    path: UserPath,
    #[arg(flatten)] edit: Replacement,
    /// Changes nothing.
    #[arg(default)]
    dry_run: bool,
    /// Only says whether the expression matches.
    #[arg(default)]
    search_only: bool,
) -> Result<Value> {
    if search_only || edit.ignore_if_missing && !path.exists() {
        return search(path, edit.pattern, edit.flags, edit.ignore_if_missing, false).map(Value::Bool);
    }
    finish(edit.revise(&path)?, (!dry_run).then_some(&edit.backup), edit.show_changes)
}

/// Replaces the text between two marker lines, and returns the diff.
#[function]
fn blockreplace(
    path: UserPath,
    #[arg(flatten)] mut block: Block,
    /// Changes nothing.
    #[arg(default)]
    dry_run: bool,
) -> Result<Value> {
    block.append_newline.get_or_insert(false);
    let document = Document::open(&path, None)?;
    let revision = document.revise(&block.apply(&document.text, &block.content)?)?;
    finish(revision, (!dry_run).then_some(&block.backup), block.show_changes)
}

/// Inserts, replaces or deletes one line, and returns the diff, or `False` if nothing changes.
#[function]
fn line(path: UserPath, #[arg(flatten)] edit: LineEdit) -> Result<Value> {
    if !path.is_file() {
        ensure!(edit.quiet, "File \"{path}\" does not exist or is not a file.");
        return Ok(false.into());
    }
    let document = Document::open(&path, None)?;
    let revision = document.revise(&edit.apply(&document.text)?)?;
    let show_changes = edit.show_changes && revision.is_some();
    finish(revision, Some(&edit.backup()), show_changes)
}

/// Comments out the lines that a regular expression matches, and returns their diff, or `False`.
#[function]
fn comment(path: UserPath, #[arg(flatten)] edit: Commenting) -> Result<Value> {
    comment_line(path, edit, true)
}

/// Removes the comment sign from the lines that a regular expression matches, and returns their diff, or `False`.
#[function]
fn uncomment(path: UserPath, #[arg(flatten)] edit: Commenting) -> Result<Value> {
    comment_line(path, edit, false)
}

/// `file.comment`, or with `cmnt=False` `file.uncomment`.
#[function]
fn comment_line(
    path: UserPath,
    #[arg(flatten)] edit: Commenting,
    #[arg(default = true)] cmnt: bool,
) -> Result<Value> {
    let document = Document::open(&path, None)?;
    let edited = if cmnt { edit.comment(&document.text) } else { edit.uncomment(&document.text) }?;
    let Some(revision) = document.revise(&edited)? else { return Ok(false.into()) };
    revision.commit(&edit.backup)?;
    let [old, new] = revision.sides()?;
    let changed = old.split_inclusive('\n').zip(new.split_inclusive('\n')).filter(|(old, new)| old != new);
    let (old, new): (Vec<_>, Vec<_>) = changed.unzip();
    Ok(diff::unified_lines(&old, &new).concat().into())
}
