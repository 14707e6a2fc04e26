//! Running a script from a source, or code that was given in place.

use std::io::Write;
use std::path::{Path, PathBuf};

use brine_proto::Map;
use tempfile::TempPath;

use super::{Line, Options, Ran};
use crate::disk::{Doing, Mode, Owner, path};
use crate::process::Command;
use crate::source::Source;
use crate::source::template::Language;
use crate::{Context, Result};

/// Runs `source` with `args`. A template sees `variables`.
pub fn run(
    context: &Context,
    source: &str,
    args: Option<Line>,
    options: &Options,
    variables: Map,
) -> Result<Ran> {
    let source = Source::parse(source, options.saltenv.as_deref().unwrap_or(context.saltenv()))?;
    let fetched = source.fetch(context)?;
    let extension =
        Path::new(&source.file_name()).extension().map(|extension| format!(".{}", path::text(extension)));
    let script = save(context, options, &extension.unwrap_or_default(), |file| {
        match options.template {
            Language::Plain => _ = std::io::copy(&mut std::fs::File::open(&fetched)?, file)?,
            language => file.write_all(&language.render_file(context, &source, &fetched, variables)?)?,
        }
        Ok(())
    })?;
    // A shell starts it, and so runs it itself if it has no `#!` line. In the background it also tidies up.
    let starter = if options.bg { r#""$0" "$@"; rm -f -- "$0""# } else { r#"exec "$0" "$@""# };
    let args = args.map(Line::into_words).transpose()?.unwrap_or_default();
    let command = Command::shell(starting_shell(context, options)?, starter).arg(&script).args(args);
    let ran = options.launch(context, command, options.cwd.clone(), &source.to_string())?;
    if options.bg {
        script.keep()?;
    }
    Ok(ran)
}

/// The chosen shell, unless it is one that does not speak POSIX.
fn starting_shell(context: &Context, options: &Options) -> Result<PathBuf> {
    let shell = options.shell(context)?;
    let is_posix = ["bash", "dash", "ksh", "zsh"].iter().any(|name| shell.ends_with(name));
    Ok(if is_posix { shell } else { "/bin/sh".into() })
}

/// Writes a file that only the command's user can read and run.
pub fn save(
    context: &Context,
    options: &Options,
    suffix: &str,
    fill: impl FnOnce(&mut std::fs::File) -> Result<()>,
) -> Result<TempPath> {
    // `cwd` is the way round a temporary folder that is mounted `noexec`.
    let folder =
        options.cwd.as_ref().map(PathBuf::from).filter(|cwd| cwd.is_dir()).unwrap_or_else(std::env::temp_dir);
    let file = tempfile::Builder::new().prefix("brine-").suffix(suffix).tempfile_in(&folder);
    let mut file = file.doing("save the script in", &folder)?;
    fill(file.as_file_mut())?;
    let owner = Owner { user: options.runas(context).map(Into::into), group: None };
    owner.with_mode(Some(Mode(0o500)))?.apply_to(file.as_file())?;
    Ok(file.into_temp_path())
}
