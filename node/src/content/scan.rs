//! Reading this master's folders into a manifest, hashing only what changed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use brine_proto::manifest::{Item, Manifest};
use brine_proto::wire::Tree;
use brine_proto::{Hash, Settings};
use brine_sls::roots::{self, LocalRoots};

use super::pace::Pace;

/// A file changed again within one tick of its file system's clock keeps its stamp, so a hash is trusted only
/// once the file is older than that: for clocks with and without fractions of a second.
const CLOCK_TICKS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));

pub struct Scan {
    pub manifest: Manifest,
    pub hash: Hash,
    /// Where each item is, by environment and path.
    pub places: BTreeMap<(String, String), PathBuf>,
    pub roots: Vec<String>,
    /// The roots that have something in them.
    pub populated: Vec<String>,
}

/// What changes whenever a file does.
#[derive(PartialEq, Eq, Hash)]
struct Stamp {
    file: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

#[derive(Default)]
pub struct Scanner {
    hashes: HashMap<Stamp, Hash>,
}

pub fn roots(settings: &Settings, tree: Tree) -> io::Result<LocalRoots> {
    let tree = match tree {
        Tree::Files => roots::Tree::Files,
        Tree::Pillar => roots::Tree::Pillar,
    };
    LocalRoots::new(settings, tree).map_err(io::Error::other)
}

impl Scanner {
    pub fn scan(&mut self, roots: &LocalRoots, pace: &Pace) -> io::Result<Scan> {
        let (mut manifest, mut places, mut populated) = (Manifest::default(), BTreeMap::new(), Vec::new());
        let mut hashes = HashMap::new();
        for env in roots.distinct_envs() {
            let mut items = BTreeMap::new();
            for (entry, place, metadata) in roots.walk(&env)? {
                let mut item = Item { body: None, size: entry.size, mode: entry.mode, link: entry.link };
                if !entry.is_dir {
                    match self.hash(&place, &metadata, pace, &mut hashes) {
                        Ok((hash, size)) => (item.body, item.size) = (Some(hash), size),
                        // An editor's temporary file, for one.
                        Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                        Err(error) => return Err(io::Error::other(format!("{}: {error}", place.display()))),
                    }
                }
                places.insert((env.clone(), entry.path.clone()), place);
                items.insert(entry.path, item);
            }
            let folders = roots.folders_of(&env).into_iter().filter(|folder| has_entries(folder));
            populated.extend(folders.map(|folder| folder.to_string_lossy().into_owned()));
            manifest.envs.insert(env, items);
        }
        self.hashes = hashes;
        let configured = roots.folders().iter().flat_map(|(_, folders)| folders);
        let roots = configured.map(|folder| folder.to_string_lossy().into_owned()).collect();
        Ok(Scan { hash: Hash::of(&manifest.encode()), manifest, places, roots, populated })
    }

    fn hash(
        &self,
        place: &Path,
        metadata: &Metadata,
        pace: &Pace,
        trusted: &mut HashMap<Stamp, Hash>,
    ) -> io::Result<(Hash, u64)> {
        let stamp = Stamp {
            file: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        };
        let tick = if metadata.ctime_nsec() == 0 { CLOCK_TICKS.1 } else { CLOCK_TICKS.0 };
        let changed =
            UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let is_settled = changed + tick < SystemTime::now();
        let (hash, size) = match self.hashes.get(&stamp) {
            Some(hash) => (*hash, stamp.size),
            None => Hash::of_reader(pace.open(place)?)?,
        };
        if is_settled {
            trusted.insert(stamp, hash);
        }
        Ok((hash, size))
    }
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() != ".git"))
}
