//! Choosing one of a state's sources, and making sure that it is the file meant.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use brine_proto::Value;

use super::checksum::Checksum;
use super::{Reuse, Source};
use crate::disk::{Doing, path};
use crate::{Arguments, Context, FromValue, Result};

/// The largest file of hashes that is read.
const LISTING_MAX: u64 = 64 << 20;

/// The `source` argument: one address, or a list in which each may come with a hash of its own.
#[derive(Default)]
pub struct Candidates(Vec<(String, Option<String>)>);

impl FromValue for Candidates {
    fn from_value(value: Value) -> Result<Self> {
        let mut candidates = Vec::new();
        for item in Vec::<Value>::from_value(value)?.into_iter().filter(Value::is_truthy) {
            let pairs = match item {
                Value::Map(hashes) => hashes.into_iter().collect(),
                address => vec![(address, Value::Null)],
            };
            for (address, hash) in pairs {
                candidates.push((String::from_value(address)?, FromValue::from_value(hash)?));
            }
        }
        Ok(Self(candidates))
    }
}

impl Candidates {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first that exists. A lone one is not looked for, so that fetching it can say what is wrong.
    fn pick(&self, context: &Context, verify_ssl: bool) -> Result<(Source, Option<&str>)> {
        for (address, hash) in &self.0 {
            let source = Source::parse(address, context.saltenv())?;
            if self.0.len() == 1 || source.exists(context, verify_ssl)? {
                return Ok((source, hash.as_deref()));
            }
        }
        bail!("none of the specified sources were found")
    }
}

#[derive(Arguments)]
#[arguments(lacks = "signature source_hash_sig signed_by_any signed_by_all keyring gnupghome sig_backend")]
pub struct Trust {
    /// The source's hash, as digits or `TYPE=DIGITS`, or the address of a file that lists it.
    pub source_hash: Option<String>,
    /// The name to look for in a file of hashes.
    source_hash_name: Option<String>,
    /// Takes a web source without a hash.
    #[arg(default)]
    pub skip_verify: bool,
    /// Checks an HTTPS server's certificate.
    #[arg(default = true)]
    verify_ssl: bool,
    /// Takes a web source without a hash, and downloads it again whenever its ETag has changed.
    #[arg(default)]
    use_etag: bool,
    /// Keeps a download in the cache.
    #[arg(default = true, alias = "keep")]
    keep_source: bool,
}

impl Trust {
    /// Checks a source against `hash` if there is one, and otherwise takes it as it comes.
    pub fn by_optional(hash: Option<&String>) -> Self {
        let (source_hash, skip_verify) = (hash.cloned(), hash.is_none());
        Self {
            source_hash,
            source_hash_name: None,
            skip_verify,
            verify_ssl: true,
            use_etag: false,
            keep_source: true,
        }
    }

    /// `target` is a further name under which a file of hashes may list the source.
    pub fn choose(&self, context: &Context, candidates: &Candidates, target: &Path) -> Result<Chosen> {
        let (source, own_hash) = candidates.pick(context, self.verify_ssl)?;
        let hash =
            own_hash.or(self.source_hash.as_deref()).filter(|hash| !hash.is_empty() && !self.skip_verify);
        let checksum = hash.map(|hash| self.checksum(context, hash.trim(), &source, target)).transpose()?;
        ensure!(
            checksum.is_some() || self.skip_verify || self.use_etag || !matches!(source, Source::Web(_)),
            "Unable to verify upstream hash of source file {source}, please set source_hash or set skip_verify to True"
        );
        let Self { verify_ssl, use_etag, keep_source, .. } = *self;
        Ok(Chosen { source, checksum, verify_ssl, use_etag, keep_source })
    }

    fn checksum(&self, context: &Context, hash: &str, source: &Source, target: &Path) -> Result<Checksum> {
        if !hash.starts_with('/') && !hash.contains("://") {
            return Checksum::parse(hash);
        }
        let listing = Source::parse(hash, context.saltenv())?;
        let file = listing.fetch_with(context, Reuse::Never, self.verify_ssl)?;
        ensure!(file.metadata()?.len() <= LISTING_MAX, "{listing} is too large for a file of hashes");
        let text = std::fs::read(&file).doing("read", &file)?;
        let (target, source) = (path::text(target.file_name().unwrap_or_default()), source.file_name());
        let names = [self.source_hash_name.as_deref().unwrap_or_default(), &target, &source];
        Checksum::find_in(&String::from_utf8_lossy(&text), &names)
            .with_context(|| format!("{listing} holds no hash"))
    }
}

/// A source, with what it must hash to.
pub struct Chosen {
    pub source: Source,
    pub checksum: Option<Checksum>,
    verify_ssl: bool,
    use_etag: bool,
    keep_source: bool,
}

impl From<Source> for Chosen {
    fn from(source: Source) -> Self {
        Self { source, checksum: None, verify_ssl: true, use_etag: false, keep_source: true }
    }
}

impl Chosen {
    /// Whether the file at `path` is known to hold the source already, without fetching it.
    pub fn is_at(&self, context: &Context, path: &Path, size: u64) -> Result<bool> {
        match (&self.source, &self.checksum) {
            (Source::Root { env, path: name }, _) => {
                let files = context.files()?;
                if files.stat(env, name)?.with_context(|| self.source.not_found())?.size != size {
                    return Ok(false);
                }
                let held =
                    std::fs::File::open(path).and_then(brine_proto::Hash::of_reader).doing("read", path)?;
                Ok(files.hash(env, name)? == Some(held.0))
            }
            (_, Some(checksum)) => checksum.matches(path),
            (_, None) => Ok(false),
        }
    }

    /// `unverified` says whether a cached download will do when there is no hash or ETag to tell.
    pub fn fetch(&self, context: &Context, unverified: Reuse) -> Result<Fetched> {
        let reuse = match &self.checksum {
            Some(checksum) => Reuse::IfHash(checksum),
            None if self.use_etag => Reuse::IfCurrent,
            None => unverified,
        };
        let path = self.source.fetch_with(context, reuse, self.verify_ssl)?;
        Ok(Fetched { path, discard: !self.keep_source && matches!(self.source, Source::Web(_)) })
    }
}

/// A source's place on this machine, for as long as it is needed.
pub struct Fetched {
    path: PathBuf,
    discard: bool,
}

impl Deref for Fetched {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        if self.discard
            && let Err(error) = std::fs::remove_file(&self.path)
        {
            tracing::warn!("cannot remove the download {}: {error}", self.path.display());
        }
    }
}
