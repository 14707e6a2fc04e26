//! Turning the remotes' commits into a manifest, with their files on the shelf. All of it blocks.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use brine_proto::Hash;
use brine_proto::hash::HashingWriter;
use brine_proto::manifest::{Item, Manifest};
use brine_sls::remotes::Remote;
use brine_sls::roots::normalize;

use super::Fetched;
use super::envs::Refs;
use super::program::Repository;
use crate::content::Shelf;

const FETCHES_AT_ONCE: usize = 8;
/// For all environments of one remote together. Every agent that runs states reads the list.
const ITEMS_MAX: usize = 250_000;
const LINK_HOPS_MAX: usize = 8;
const LINK_BYTES_MAX: u64 = 4096;
const LINK_MODE: u32 = 0o120_000;

type Items = BTreeMap<String, Item>;
type Envs = Vec<(String, Items)>;

#[derive(Default)]
pub struct Importer {
    /// The hash of each file that git knows by this id.
    bodies: HashMap<String, Hash>,
    /// For each remote, its commits at the last import and the hash of what came of them.
    imported: HashMap<String, (Vec<(String, String)>, Hash)>,
}

/// A file in a commit.
struct Blob {
    path: String,
    mode: u32,
    id: String,
    size: u64,
}

fn digest(envs: &Envs) -> Hash {
    Hash::of(&Manifest { envs: envs.iter().cloned().collect() }.encode())
}

impl Importer {
    /// The layer with the `wanted` remotes fetched anew. The others, and those that fail, are as in `old`.
    pub fn import(&mut self, shelf: &Shelf, wanted: &[bool], old: &Manifest) -> (Manifest, Vec<Fetched>) {
        let remotes = Vec::from_iter(shelf.git.remotes.iter().zip(wanted));
        let fetches =
            fetch_all(shelf, remotes.iter().filter(|(_, wanted)| **wanted).map(|(remote, _)| *remote));
        let (mut layer, mut outcomes) = (Manifest::default(), Vec::new());
        for (remote, wanted) in remotes {
            let prefix = remote.prefix();
            let mut envs: Envs = old
                .envs
                .iter()
                .filter(|(name, _)| name.starts_with(&prefix))
                .map(|(name, items)| (name.clone(), items.clone()))
                .collect();
            if *wanted {
                let refreshed = match &fetches[&remote.split_url().0] {
                    Ok(()) => self.refresh(shelf, remote, &mut envs).map_err(|error| format!("{error:#}")),
                    Err(trouble) => Err(trouble.clone()),
                };
                let kept = if envs.is_empty() { "it serves nothing" } else { "what it last held is served" };
                let outcome = refreshed
                    .map_err(|trouble| format!("cannot use {}, so {kept}: {trouble}", remote.label()));
                outcomes.push(Fetched { remote: remote.clone(), outcome });
            }
            layer.envs.extend(envs);
        }
        (layer, outcomes)
    }

    /// Brings `envs` up to the clone's refs, and says whether that changed them.
    fn refresh(&mut self, shelf: &Shelf, remote: &Remote, envs: &mut Envs) -> Result<bool> {
        let (repository, prefix) = (Repository::of(&shelf.git.cache, remote), remote.prefix());
        let (commits, before) = (Refs::read(remote, &repository)?.chosen(shelf.tree)?, digest(envs));
        if self.imported.get(&prefix).is_some_and(|last| (&last.0, last.1) == (&commits, before)) {
            return Ok(false);
        }
        let (mut new, mut count) = (Envs::new(), 0);
        for (env, commit) in &commits {
            let items = self.items(shelf, &repository, commit)?;
            let items =
                mounted(items, &remote.folder_for(env, "root")?, &remote.folder_for(env, "mountpoint")?);
            count += items.len();
            ensure!(
                count <= ITEMS_MAX,
                "it has more than {ITEMS_MAX} files in all; serve fewer refs with `ref_types` or `saltenv_whitelist`"
            );
            new.push((format!("{prefix}{env}"), items));
        }
        *envs = new;
        let after = digest(envs);
        self.imported.insert(prefix, (commits, after));
        Ok(after != before)
    }

    /// A commit's files. A link to a file in it stands for that file, and any other link is left out.
    fn items(&mut self, shelf: &Shelf, repository: &Repository, commit: &str) -> Result<Items> {
        let blobs = list(repository, commit)?;
        let is_here = |blob: &&Blob| self.bodies.get(&blob.id).is_some_and(|hash| shelf.bodies.touch(*hash));
        let missing = Vec::from_iter(blobs.iter().filter(|blob| !is_here(blob)));
        if !missing.is_empty() {
            self.bodies.extend(copy_out(shelf, repository, &missing)?);
        }
        let (mut files, mut links) = (Items::new(), BTreeMap::new());
        for Blob { path, mode, id, size } in blobs {
            let body = self.bodies[&id];
            if mode != LINK_MODE {
                files.insert(path, Item { body: Some(body), size, mode: mode & 0o777, link: None });
            } else if size <= LINK_BYTES_MAX {
                links.insert(
                    path,
                    String::from_utf8_lossy(&std::fs::read(shelf.bodies.path(body))?).into_owned(),
                );
            }
        }
        let hop = |path: &String| {
            normalize(&format!("{path}/../{}", links.get(path).filter(|to| !to.starts_with('/'))?))
        };
        for (path, target) in &links {
            let end = std::iter::successors(hop(path), hop)
                .take(LINK_HOPS_MAX)
                .find_map(|path| files.get(&path).cloned());
            files.extend(end.map(|item| (path.clone(), Item { link: Some(target.clone()), ..item })));
        }
        Ok(files)
    }
}

/// Fetches each URL once, and gives how that went.
fn fetch_all<'a>(
    shelf: &Shelf,
    remotes: impl Iterator<Item = &'a Remote>,
) -> HashMap<String, Result<(), String>> {
    let waiting =
        parking_lot::Mutex::new(BTreeMap::from_iter(remotes.map(|remote| (remote.split_url().0, remote))));
    let (outcomes, workers) =
        (parking_lot::Mutex::new(HashMap::new()), waiting.lock().len().min(FETCHES_AT_ONCE));
    let next = || waiting.lock().pop_first();
    std::thread::scope(|threads| {
        for _ in 0..workers {
            threads.spawn(|| {
                while let Some((url, remote)) = next() {
                    let fetched = Repository::of(&shelf.git.cache, remote).fetch(remote);
                    outcomes.lock().insert(url, fetched.map_err(|error| format!("{error:#}")));
                }
            });
        }
    });
    outcomes.into_inner()
}

/// Submodules, and names that are not UTF-8 or would leave the tree, are left out.
fn list(repository: &Repository, commit: &str) -> Result<Vec<Blob>> {
    let blob = |line: &[u8]| {
        let (about, path) = str::from_utf8(line).ok()?.split_once('\t')?;
        let [mode, "blob", id, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let path = normalize(path).filter(|plain| plain == path)?;
        Some(Blob {
            path,
            mode: u32::from_str_radix(mode, 8).ok()?,
            id: id.to_owned(),
            size: size.parse().ok()?,
        })
    };
    Ok(repository
        .ask(&["ls-tree", "-r", "-z", "-l", commit])?
        .split(|byte| *byte == 0)
        .filter_map(blob)
        .collect())
}

fn copy_out(shelf: &Shelf, repository: &Repository, blobs: &[&Blob]) -> Result<Vec<(String, Hash)>> {
    let mut git = repository
        .piped()
        .args(["cat-file", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut questions, answers) = git.stdin.take().zip(git.stdout.take()).context("git has no pipes")?;
    let mut answers = BufReader::new(answers);
    let copy = move |blob: &&Blob| {
        let mut heading = String::new();
        writeln!(questions, "{}", blob.id)?;
        answers.read_line(&mut heading)?;
        ensure!(heading.ends_with(&format!(" blob {}\n", blob.size)), "git cannot read {}", blob.path);
        let mut spool = HashingWriter::new(tempfile::tempfile_in(&shelf.home)?);
        ensure!(
            io::copy(&mut (&mut answers).take(blob.size), &mut spool)? == blob.size,
            "git cut {} short",
            blob.path
        );
        answers.skip_until(b'\n')?;
        let (hash, mut file) = spool.finish();
        if !shelf.bodies.touch(hash) {
            file.rewind()?;
            shelf.bodies.insert(hash, file)?;
        }
        Ok((blob.id.clone(), hash))
    };
    // The pipes close with `copy`, and that ends git.
    let copied = blobs.iter().map(copy).collect();
    git.wait()?;
    copied
}

/// What lies under `root`, moved under `mountpoint`, with the folders that lead to it.
fn mounted(files: Items, root: &str, mountpoint: &str) -> Items {
    let mut items = Items::new();
    for (path, item) in files {
        let inside = if root.is_empty() {
            Some(path.as_str())
        } else {
            path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'))
        };
        let Some(path) = inside.and_then(|inside| normalize(&format!("./{mountpoint}/{inside}"))) else {
            continue;
        };
        for (end, _) in path.match_indices('/') {
            items.insert(path[..end].to_owned(), Item { body: None, size: 0, mode: 0o755, link: None });
        }
        items.insert(path, item);
    }
    items
}
