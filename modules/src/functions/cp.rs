//! `cp`: reading the file roots, and bringing files to this machine.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use brine_proto::{Map, Value, map};
use brine_sls::files::Entry;

use super::cmd::Listed;
use crate::disk::filter::Filter;
use crate::disk::{self, Access, Doing, Mode, UserPath, path};
use crate::source::checksum::{Algorithm, Checksum};
use crate::source::template::{Language, Variables};
use crate::source::{self, Reuse, Source};
use crate::{Arguments, Context, FromValue, Function, Result, edit, function};

pub const FUNCTIONS: &[Function] = &[
    CACHE_DEST,
    CACHE_DIR,
    CACHE_FILE,
    CACHE_FILES,
    CACHE_MASTER,
    ENVS,
    GET_DIR,
    GET_FILE,
    GET_FILE_STR,
    GET_TEMPLATE,
    GET_URL,
    HASH_FILE,
    IS_CACHED,
    LIST_MASTER,
    LIST_MASTER_DIRS,
    LIST_MASTER_SYMLINKS,
    LIST_MINION,
    LIST_STATES,
    RECV,
    RECV_CHUNKED,
    STAT_FILE,
];

/// The most that one compressed chunk of `salt-cp` may unpack to.
const CHUNK_MAX: u64 = 256 << 20;

#[derive(Arguments)]
struct Env {
    /// The environment of the file roots.
    saltenv: Option<String>,
}

impl Env {
    fn name<'a>(&'a self, context: &'a Context) -> &'a str {
        self.saltenv.as_deref().filter(|name| !name.is_empty()).unwrap_or(context.saltenv())
    }

    fn source(&self, context: &Context, address: &str) -> Result<Source> {
        Source::parse(address, self.name(context))
    }

    /// `None` if it is known to be missing. The web is only asked when the file is fetched.
    fn find(&self, context: &Context, address: &str) -> Result<Option<Source>> {
        let source = self.source(context, address)?;
        Ok((matches!(source, Source::Web(_)) || source.exists(context, true)?).then_some(source))
    }

    fn list(&self, context: &Context, prefix: &str) -> Result<impl Iterator<Item = Entry>> {
        Ok(context.files()?.list(self.name(context), prefix.trim_start_matches('/'))?.into_iter())
    }
}

/// The environments of the file roots.
#[function(read_only, reads_content)]
fn envs(context: &Context) -> Result<Vec<String>> {
    Ok(context.files()?.envs()?)
}

/// The files of an environment whose paths start with `prefix`.
#[function(read_only, reads_content)]
fn list_master(context: &Context, #[arg(flatten)] env: Env, #[arg(default)] prefix: String) -> Result<Value> {
    Ok(env.list(context, &prefix)?.filter(|entry| !entry.is_dir).map(|entry| entry.path).collect())
}

/// The folders of an environment whose paths start with `prefix`.
#[function(read_only, reads_content)]
fn list_master_dirs(
    context: &Context,
    #[arg(flatten)] env: Env,
    #[arg(default)] prefix: String,
) -> Result<Value> {
    Ok(env.list(context, &prefix)?.filter(|entry| entry.is_dir).map(|entry| entry.path).collect())
}

/// The symbolic links of an environment, with their targets.
#[function(read_only, reads_content)]
fn list_master_symlinks(
    context: &Context,
    #[arg(flatten)] env: Env,
    #[arg(default)] prefix: String,
) -> Result<Map> {
    Ok(env.list(context, &prefix)?.filter_map(|entry| Some((entry.path, entry.link?))).collect())
}

/// The files of an environment that are in the cache.
#[function(read_only)]
fn list_minion(context: &Context, #[arg(flatten)] env: Env) -> Result<Value> {
    let cached =
        walkdir::WalkDir::new(env.source(context, "salt://")?.cache_path(context)?).sort_by_file_name();
    Ok(cached
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| path::text(entry.path()))
        .collect())
}

/// The SLS names of an environment.
#[function(read_only, reads_content)]
fn list_states(context: &Context, #[arg(flatten)] env: Env) -> Result<Vec<String>> {
    Ok(brine_sls::compile::available(&*context.files()?, env.name(context))?)
}

/// A file's `hsum` and `hash_type`, or empty text if it is missing.
#[function(read_only, reads_content)]
fn hash_file(context: &Context, path: String, #[arg(flatten)] env: Env) -> Result<Value> {
    let Some(source) = env.find(context, &path)? else { return Ok("".into()) };
    let algorithm =
        context.settings().get("hash_type").cloned().map_or(Ok(Algorithm::SHA256), Algorithm::from_value)?;
    let hash = match &source {
        Source::Root { env, path } if algorithm.name == Algorithm::SHA256.name => {
            context.files()?.hash(env, path)?.with_context(|| source.not_found())?.to_string()
        }
        _ => algorithm.of_file(&source.fetch(context)?)?,
    };
    Ok(map! { "hsum" => hash, "hash_type" => algorithm.name }.into())
}

/// A file's mode, or `None` if it is missing.
#[function(read_only, reads_content)]
fn stat_file(
    context: &Context,
    path: String,
    #[arg(flatten)] env: Env,
    #[arg(default = true)] octal: bool,
) -> Result<Option<Value>> {
    let mode = env.source(context, &path)?.mode(context)?;
    Ok(mode.map(|mode| if octal { mode.into() } else { (libc::S_IFREG | mode.0).into() }))
}

/// A file's text, or `False` if it is missing.
#[function(read_only, reads_content)]
fn get_file_str(context: &Context, path: String, #[arg(flatten)] env: Env) -> Result<Value> {
    let Some(source) = env.find(context, &path)? else { return Ok(false.into()) };
    Ok(String::from_utf8_lossy(&edit::read_whole(&source.fetch(context)?)?).into_owned().into())
}

/// Copies a file to `dest` and returns that path: empty text if the file is missing, and `False` if the
/// folder is.
#[function(lenient, reads_content)]
fn get_file(
    context: &Context,
    path: String,
    dest: String,
    #[arg(flatten)] env: Env,
    #[arg(default)] makedirs: bool,
    /// Renders both paths with `jinja`.
    #[arg(default)]
    template: Language,
) -> Result<Value> {
    let [path, dest] = [path, dest].map(|text| template.render(context, &text, Map::new()));
    let Some(source) = env.find(context, &path?)? else { return Ok("".into()) };
    let Some(dest) = destination(context, &source, &dest?, makedirs)? else { return Ok(false.into()) };
    Ok(deliver(&source.fetch(context)?, &dest)?.into())
}

/// Copies a file from any source to `dest`, or to the cache, and returns that path. With `dest=None` it
/// returns the file's text.
#[function(reads_content)]
fn get_url(
    context: &Context,
    path: String,
    #[arg(default = "")] dest: Option<String>,
    #[arg(flatten)] env: Env,
    #[arg(default)] makedirs: bool,
    /// The hash that it must have. A cached copy with it is not fetched again.
    source_hash: Option<String>,
) -> Result<Value> {
    let Some(dest) = dest else { return get_file_str(context, path, env) };
    let Some(source) = env.find(context, &path)? else { return Ok(false.into()) };
    let Some(dest) = destination(context, &source, &dest, makedirs)? else { return Ok("".into()) };
    let checksum = source_hash.as_deref().map(Checksum::parse).transpose()?;
    let fetched = source.fetch_with(context, checksum.as_ref().map_or(Reuse::Never, Reuse::IfHash), true)?;
    Ok(deliver(&fetched, &dest)?.into())
}

/// Renders a file to `dest` and returns that path, or empty text if the file or the folder is missing.
#[function(reads_content)]
fn get_template(
    context: &Context,
    path: String,
    dest: String,
    #[arg(default = "jinja")] template: Language,
    #[arg(flatten)] env: Env,
    #[arg(default)] makedirs: bool,
    #[arg(flatten)] variables: Variables,
    /// Further variables for the template.
    #[arg(extra)]
    extra: Map,
) -> Result<String> {
    let Some(source) = env.find(context, &path)? else { return Ok(String::new()) };
    let rendered = template.render_file(context, &source, &source.fetch(context)?, variables.over(extra))?;
    let dest = if dest.is_empty() {
        // The template's own place in the cache, or on this machine, must keep the template.
        let cached = path::confined(&context.cache_path("rendered")?, source.cache_path(context)?);
        source::make_cache_folder(&cached)?;
        Some(cached)
    } else {
        destination(context, &source, &dest, makedirs)?
    };
    dest.map_or(Ok(String::new()), |dest| disk::write(&dest, &rendered).map(|()| path::text(dest)))
}

/// Copies a folder of the file roots into `dest`, and returns the paths of the copies.
#[function(lenient, reads_content)]
fn get_dir(
    context: &Context,
    path: String,
    dest: String,
    #[arg(flatten)] env: Env,
    /// Renders both paths with `jinja`.
    #[arg(default)]
    template: Language,
) -> Result<Vec<String>> {
    let [path, dest] = [path, dest].map(|text| template.render(context, &text, Map::new()));
    let folder = env.source(context, &path?)?;
    copy_folder(context, &folder, &Path::new(&dest?).join(folder.file_name()), &Filter::default(), true)
}

/// Brings a file to the cache and returns its path there, or `False` if it is missing.
#[function(reads_content)]
fn cache_file(
    context: &Context,
    path: String,
    #[arg(flatten)] env: Env,
    /// The hash that it must have. A cached copy with it is not fetched again.
    source_hash: Option<String>,
    #[arg(default = true)] verify_ssl: bool,
    /// Keeps a cached copy whose ETag is current.
    #[arg(default)]
    use_etag: bool,
) -> Result<Value> {
    let Some(source) = env.find(context, &path)? else { return Ok(false.into()) };
    let checksum = source_hash.as_deref().map(Checksum::parse).transpose()?;
    let reuse =
        checksum.as_ref().map_or(if use_etag { Reuse::IfCurrent } else { Reuse::Never }, Reuse::IfHash);
    let cached = source.cache_path(context)?;
    source::make_cache_folder(&cached)?;
    Ok(deliver(&source.fetch_with(context, reuse, verify_ssl)?, &cached)?.into())
}

/// Brings several files to the cache and returns their paths there.
#[function(reads_content)]
fn cache_files(context: &Context, paths: Listed<String>, saltenv: Option<String>) -> Result<Value> {
    let cache = |path| cache_file(context, path, Env { saltenv: saltenv.clone() }, None, true, false);
    paths.0.into_iter().map(cache).collect()
}

/// Brings a folder of the file roots to the cache and returns the paths there.
#[function(reads_content)]
fn cache_dir(
    context: &Context,
    path: String,
    #[arg(flatten)] env: Env,
    #[arg(default)] include_empty: bool,
    #[arg(flatten)] filter: Filter,
) -> Result<Vec<String>> {
    let folder = env.source(context, &path)?;
    let cached = folder.cache_path(context)?;
    source::make_cache_folder(&cached)?;
    copy_folder(context, &folder, &cached, &filter, include_empty)
}

/// Brings a whole environment to the cache and returns the paths there.
#[function(reads_content)]
fn cache_master(context: &Context, #[arg(flatten)] env: Env) -> Result<Vec<String>> {
    cache_dir(context, "salt://".into(), env, false, Filter::default())
}

/// The path that a file has, or would have, in the cache.
#[function(read_only)]
fn cache_dest(context: &Context, url: String, #[arg(flatten)] env: Env) -> Result<String> {
    Ok(path::text(env.source(context, &url)?.cache_path(context)?))
}

/// A file's path in the cache, or empty text if it is not there.
#[function(read_only)]
fn is_cached(context: &Context, path: String, #[arg(flatten)] env: Env) -> Result<String> {
    Ok(Some(cache_dest(context, path, env)?).filter(|cached| Path::new(cached).exists()).unwrap_or_default())
}

/// Writes the files that `salt-cp` sends.
#[function]
fn recv(files: Map, dest: UserPath) -> Result<Value> {
    if !dest.is_dir() && !disk::parent(&dest).is_dir() {
        return Ok("Destination unavailable".into());
    }
    let mut written = Map::new();
    for (name, contents) in files {
        let name = PathBuf::from_value(name)?;
        let path =
            if dest.is_dir() { dest.join(name.file_name().unwrap_or_default()) } else { dest.to_path_buf() };
        disk::write(&path, &bytes_of(contents)?)?;
        written.insert(path::text(path), true);
    }
    Ok(written.into())
}

/// Writes one piece of a file that `salt-cp --chunked` sends, in Base64. Without one it makes a folder.
#[function]
fn recv_chunked(
    dest: UserPath,
    chunk: Option<Value>,
    #[arg(default)] append: bool,
    #[arg(default = true)] compressed: bool,
    /// The file's mode, as a number of bits and not as octal digits.
    mode: Option<u32>,
) -> Result<bool> {
    let Some(chunk) = chunk else { return disk::make_dirs(&dest, &Access::default()).map(|()| true) };
    let mut bytes = BASE64_STANDARD.decode(bytes_of(chunk)?).context("The chunk is not Base64")?;
    if compressed {
        let packed = std::mem::take(&mut bytes);
        flate2::read::MultiGzDecoder::new(&packed[..]).take(CHUNK_MAX + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= CHUNK_MAX, "The chunk unpacks to more than {} MiB", CHUNK_MAX >> 20);
    }
    disk::make_dirs(disk::parent(&dest), &Access::default())?;
    if append {
        let file = std::fs::File::options().append(true).create(true).open(&dest);
        file.and_then(|mut file| file.write_all(&bytes)).doing("write", &dest)?;
    } else {
        let access = Access::default().with_mode(mode.map(|mode| Mode(mode & 0o7777)));
        disk::Draft::filled(&disk::follow(&dest)?, &access, &bytes[..])?.commit()?;
    }
    Ok(true)
}

fn bytes_of(contents: Value) -> Result<Vec<u8>> {
    match contents {
        Value::Bytes(bytes) => Ok(bytes),
        Value::Str(text) => Ok(text.into()),
        other => bail!("Expected a file's contents, got {}", other.kind()),
    }
}

/// The file that `dest` means: empty text is the cache, and a folder takes the source's name. `None` if its
/// folder is missing.
fn destination(context: &Context, source: &Source, dest: &str, makedirs: bool) -> Result<Option<PathBuf>> {
    let mut file = PathBuf::from(dest);
    if dest.is_empty() {
        file = source.cache_path(context)?;
        source::make_cache_folder(&file)?;
    } else if dest.ends_with('/') || file.is_dir() {
        file.push(source.file_name());
    }
    if makedirs {
        disk::make_dirs(disk::parent(&file), &Access::default())?;
    }
    Ok(disk::parent(&file).is_dir().then_some(file))
}

fn deliver(fetched: &Path, dest: &Path) -> Result<String> {
    if fetched != dest {
        disk::copy_file(fetched, &disk::follow(dest)?, &Access::default())?;
    }
    Ok(path::text(dest))
}

fn copy_folder(
    context: &Context,
    folder: &Source,
    dest: &Path,
    filter: &Filter,
    with_empty: bool,
) -> Result<Vec<String>> {
    let (mut files, mut empty) = (Vec::new(), Vec::new());
    for entry in folder.list(context)? {
        let (source, copy) = (folder.join(&entry.path), path::confined(dest, &entry.path));
        if entry.is_dir {
            empty.extend((with_empty && source.list(context)?.is_empty()).then_some(copy));
        } else if filter.admits(source.to_string().trim_start_matches("salt://"))? {
            files.push((source, copy));
        }
    }
    Source::prefetch(context, files.iter().map(|(source, _)| source))?;
    let mut copies = Vec::new();
    for (source, copy) in files {
        disk::make_dirs(disk::parent(&copy), &Access::default())?;
        copies.push(deliver(&source.fetch(context)?, &copy)?);
    }
    for folder in empty {
        disk::make_dirs(&folder, &Access::default())?;
        copies.push(path::text(folder));
    }
    copies.sort();
    Ok(copies)
}
