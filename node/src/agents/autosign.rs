//! What becomes of a new key with no operator there: `auto_accept`, autosign and autoreject.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_proto::wire::KeyState;
use brine_proto::{AgentId, Map, disk};
use brine_sls::python;

use crate::access;
use crate::options::Options;

pub fn policy(options: &Options, id: &AgentId, grains: &Map) -> KeyState {
    let decide = || {
        if lists(options, options.autoreject_file.as_deref(), id)? {
            return Ok(KeyState::Rejected);
        }
        let accepted = options.auto_accept
            || lists(options, options.autosign_file.as_deref(), id)?
            || has_fresh_stub(options, id)
            || has_listed_grain(options, grains)?;
        io::Result::Ok(if accepted { KeyState::Accepted } else { KeyState::Pending })
    };
    decide().unwrap_or_else(|error| {
        tracing::warn!("the key of {id} is left pending: {error}");
        KeyState::Pending
    })
}

fn stub(options: &Options, id: &AgentId) -> PathBuf {
    options.pki_dir.join("minions_autosign").join(id.as_str())
}

fn has_fresh_stub(options: &Options, id: &AgentId) -> bool {
    let lifetime = Duration::from_secs(options.autosign_timeout.saturating_mul(60));
    let made = fs::metadata(stub(options, id)).and_then(|metadata| metadata.modified());
    made.is_ok_and(|made| lifetime.is_zero() || made.elapsed().unwrap_or_default() <= lifetime)
}

/// A file in `minions_autosign` admits one key.
pub fn use_up_stub(options: &Options, id: &AgentId) {
    _ = fs::remove_file(stub(options, id));
}

/// Whether a line of the file is the id, a glob for it, or a pattern for all of it.
fn lists(options: &Options, file: Option<&Path>, id: &AgentId) -> io::Result<bool> {
    let Some(file) = file else { return Ok(false) };
    Ok(lines(options, file)?.iter().any(|line| access::names(line, id.as_str())))
}

fn has_listed_grain(options: &Options, grains: &Map) -> io::Result<bool> {
    let Some(folder) = options.autosign_grains_dir.as_ref().filter(|folder| folder.is_dir()) else {
        return Ok(false);
    };
    // The names come from the folder, never from the caller.
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(value) = grains.get(&*entry.file_name().to_string_lossy())
            && lines(options, &entry.path())?.contains(&python::str(value))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The entries of a list. A list that others can write would let them in, so it is an error.
fn lines(options: &Options, file: &Path) -> io::Result<Vec<String>> {
    let named = |problem: String| io::Error::other(format!("{}: {problem}", file.display()));
    let Some(bytes) = disk::read_if_present(file).map_err(|error| named(error.to_string()))? else {
        return Ok(Vec::new());
    };
    if fs::metadata(file)?.mode() & options.unsafe_mode_bits() != 0 {
        return Err(named("others can write to it; run `chmod go-w` on it".to_owned()));
    }
    let text = String::from_utf8_lossy(&bytes);
    let entries = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(entries.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect())
}
