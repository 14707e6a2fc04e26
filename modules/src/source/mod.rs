//! Where contents come from: the file roots, this machine, or the web.

pub mod checksum;
pub mod http;
pub mod template;
mod trust;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use brine_sls::files::Entry;
pub use trust::{Candidates, Chosen, Fetched, Trust};

use crate::disk::{self, Doing, Mode, UserPath, path};
use crate::{Context, FromValue, Result};
use checksum::Checksum;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Root { env: String, path: String },
    Local(PathBuf),
    Web(String),
}

/// When a download that is already in the cache will do.
#[derive(Clone, Copy)]
pub enum Reuse<'a> {
    Never,
    Always,
    /// If it has this hash, which a fresh copy must have too.
    IfHash(&'a Checksum),
    /// If the server says that its ETag is current.
    IfCurrent,
}

impl Reuse<'_> {
    fn accepts(self, cached: &Path) -> Result<bool> {
        match self {
            Self::Always => Ok(true),
            Self::IfHash(checksum) => checksum.matches(cached),
            Self::Never | Self::IfCurrent => Ok(false),
        }
    }
}

impl Source {
    /// Reads a `salt://`, `file://` or HTTP(S) address, or a path. `env` is for an address that names none.
    pub fn parse(address: &str, env: &str) -> Result<Self> {
        Ok(match address.split_once("://") {
            Some(("salt", rest)) => {
                let (path, env) = rest.split_once("?saltenv=").unwrap_or((rest, env));
                let path = path::text(path::normalize(Path::new(path.trim_start_matches(['/', '|']))));
                Self::Root { env: env.into(), path }
            }
            Some(("http" | "https", _)) => Self::Web(address.into()),
            Some(("file", path)) => Self::Local(path.into()),
            Some((scheme, _)) if !scheme.contains('/') => {
                bail!("Brine cannot fetch {scheme}:// sources. Use salt://, http://, https:// or a path")
            }
            _ => Self::Local(UserPath::from_value(address.into())?.to_path_buf()),
        })
    }

    /// The last part of its path.
    pub fn file_name(&self) -> String {
        let address = match self {
            Self::Root { path, .. } => path,
            Self::Local(path) => return path::text(path.file_name().unwrap_or_default()),
            Self::Web(url) => url.split(['?', '#']).next().unwrap_or(url),
        };
        address.rsplit('/').next().unwrap_or(address).into()
    }

    pub fn exists(&self, context: &Context, verify_ssl: bool) -> Result<bool> {
        Ok(match self {
            Self::Root { env, path } => context.files()?.stat(env, path)?.is_some(),
            Self::Local(path) => path.exists(),
            Self::Web(url) => http::exists(&http::agent(context.settings(), verify_ssl)?, url),
        })
    }

    /// The mode that it has where it comes from. The web has none.
    pub fn mode(&self, context: &Context) -> Result<Option<Mode>> {
        Ok(match self {
            Self::Root { env, path } => {
                context.files()?.stat(env, path)?.map(|file| Mode(file.mode & 0o7777))
            }
            Self::Local(path) => path.metadata().ok().as_ref().map(Mode::of),
            Self::Web(_) => None,
        })
    }

    /// A place on this machine where it can be read, and must not be changed.
    pub fn fetch(&self, context: &Context) -> Result<PathBuf> {
        self.fetch_with(context, Reuse::Never, true)
    }

    pub fn fetch_with(&self, context: &Context, reuse: Reuse, verify_ssl: bool) -> Result<PathBuf> {
        let file = match self {
            Self::Root { env, path } => {
                context.files()?.fetch(env, path)?.with_context(|| self.not_found())?
            }
            Self::Local(path) => {
                ensure!(path.exists(), self.not_found());
                ensure!(path.is_file(), "Local file source {self} is not a regular file");
                path.clone()
            }
            Self::Web(url) => {
                let cached = self.cache_path(context)?;
                if cached.is_file() && reuse.accepts(&cached)? {
                    return Ok(cached);
                }
                make_cache_folder(&cached)?;
                let agent = http::agent(context.settings(), verify_ssl)?;
                let downloaded =
                    http::Download::new(&agent, url, &cached).run(matches!(reuse, Reuse::IfCurrent));
                downloaded.with_context(|| format!("Failed to cache {self}"))?;
                cached
            }
        };
        if let Reuse::IfHash(checksum) = reuse {
            checksum.verify(&file, self)?;
        }
        Ok(file)
    }

    /// Where its copy in the agent's cache belongs. No address leads outside the cache.
    pub fn cache_path(&self, context: &Context) -> Result<PathBuf> {
        Ok(match self {
            Self::Root { env, path } => {
                path::confined(&context.cache_path("files")?, format!("{env}/{path}"))
            }
            Self::Local(path) => path.clone(),
            Self::Web(url) => {
                let shown = self.to_string();
                let place = shown.split_once("://").map_or(&*shown, |(_, place)| place).trim_end_matches('/');
                // A query may be a secret, or longer than a file's name can be.
                let query = url.split_once('?').map(|(_, query)| brine_proto::Hash::of(query.as_bytes()));
                let query = query.map(|hash| format!("-{hash:.16}")).unwrap_or_default();
                path::confined(
                    &context.cache_path("extrn_files")?,
                    format!("{}/{place}{query}", context.saltenv()),
                )
            }
        })
    }

    /// The files and folders below a folder of the file roots, with paths relative to it.
    pub fn list(&self, context: &Context) -> Result<Vec<Entry>> {
        let Self::Root { env, path } = self else { bail!("Invalid source '{self}' (must be a salt:// URI)") };
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let mut entries = context.files()?.list(env, &prefix)?;
        entries.iter_mut().for_each(|entry| drop(entry.path.drain(..prefix.len())));
        Ok(entries)
    }

    /// Whether it is a folder of the file roots, be it an empty one.
    pub fn is_folder(&self, context: &Context) -> Result<bool> {
        let Self::Root { env, path } = self else { return Ok(false) };
        Ok(context.files()?.list(env, path)?.iter().any(|entry| entry.is_dir && entry.path == *path))
    }

    /// The source at `relative` below this folder.
    pub fn join(&self, relative: &str) -> Self {
        match self {
            Self::Root { env, path } => {
                Self::Root { env: env.clone(), path: path::text(Path::new(path).join(relative)) }
            }
            Self::Local(path) => Self::Local(path.join(relative)),
            Self::Web(url) => Self::Web(format!("{url}/{relative}")),
        }
    }

    /// Fetches those of `sources` that are in the file roots with one request for each environment.
    pub fn prefetch<'a>(context: &Context, sources: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let mut by_env = indexmap::IndexMap::<_, Vec<_>>::new();
        for source in sources {
            if let Self::Root { env, path } = source {
                by_env.entry(env).or_default().push(path.as_str());
            }
        }
        by_env.iter().try_for_each(|(env, paths)| Ok(context.files()?.prefetch(env, paths)?))
    }

    pub fn not_found(&self) -> String {
        match self {
            Self::Root { env, .. } => format!("Source file {self} not found in saltenv '{env}'"),
            _ => format!("Local file source {self} does not exist"),
        }
    }
}

/// Leaves out a web address's password and query, which often holds a token.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root { path, .. } => write!(formatter, "salt://{path}"),
            Self::Local(path) => path.display().fmt(formatter),
            Self::Web(url) => {
                let (scheme, rest) = url.split_once("://").unwrap_or_default();
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                let host = authority.rsplit('@').next().unwrap_or(authority);
                let place = format!("{host}{path}");
                write!(formatter, "{scheme}://{}", place.split('?').next().unwrap_or_default())
            }
        }
    }
}

/// Makes the folder for a file of the cache. What is cached may be secret, so only its owner can enter.
pub fn make_cache_folder(file: &Path) -> Result<()> {
    let folder = disk::parent(file);
    brine_proto::disk::create_private_dir(folder).doing("create the directory", folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_web_address_is_shown_without_its_secrets() {
        let source = Source::parse("https://ann:p@ss@example.org/a@b/tool.tgz?token=x", "base").unwrap();
        assert_eq!(source.to_string(), "https://example.org/a@b/tool.tgz");
        assert_eq!(source.file_name(), "tool.tgz");
    }

    #[test]
    fn a_salt_address_may_name_its_environment() {
        let expected = Source::Root { env: "dev".into(), path: "a/c".into() };
        assert_eq!(Source::parse("salt:///a//b/../c/?saltenv=dev", "base").unwrap(), expected);
    }
}
