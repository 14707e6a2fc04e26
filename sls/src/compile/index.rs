//! Finds the chunks that a requisite names.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::chunk::Chunk;
use crate::python;
use crate::tree::is_glob;

/// Chunk indexes by state module, `id` or `sls`, and then by name. Sorted, so a glob scans only its prefix.
pub(super) struct Index<'a> {
    tables: HashMap<&'a str, BTreeMap<&'a str, Vec<usize>>>,
    stateless: &'a HashMap<String, Vec<String>>,
}

impl<'a> Index<'a> {
    pub fn new(chunks: &'a [Chunk], stateless: &'a HashMap<String, Vec<String>>) -> Self {
        let mut tables: HashMap<_, BTreeMap<_, Vec<_>>> = HashMap::new();
        for (index, chunk) in chunks.iter().enumerate() {
            let names =
                [chunk.id.as_str()].into_iter().chain(chunk.name.as_str().filter(|name| *name != chunk.id));
            let by_name = names.flat_map(|name| [(chunk.state.as_str(), name), ("id", name)]);
            let by_file = chunk.sls.iter().chain(&chunk.included_from).map(|sls| ("sls", sls.as_str()));
            for (kind, name) in by_name.chain(by_file) {
                tables.entry(kind).or_default().entry(name).or_default().push(index);
            }
        }
        Self { tables, stateless }
    }

    pub fn exact(&self, kind: &str, name: &str) -> &[usize] {
        self.tables.get(kind).and_then(|table| table.get(name)).map_or(&[], Vec::as_slice)
    }

    /// `None` if it names nothing. An SLS without states, and a glob of SLS names, may stand for no chunks.
    pub fn find(&self, kind: &str, pattern: &str) -> Option<Vec<usize>> {
        let mut found = if is_glob(pattern) { self.matching(kind, pattern) } else { Vec::new() };
        if found.is_empty() {
            found = self.exact(kind, pattern).to_vec();
        }
        match kind {
            _ if !found.is_empty() => Some(found),
            "sls" if self.stateless.contains_key(pattern) => Some(self.included_by(pattern)),
            "sls" if is_glob(pattern) => Some(found),
            _ => None,
        }
    }

    pub fn names(&self, kind: &str) -> impl Iterator<Item = &'a str> {
        self.tables.get(kind).into_iter().flat_map(BTreeMap::keys).copied()
    }

    fn matching(&self, kind: &str, glob: &str) -> Vec<usize> {
        let prefix = glob.split(['*', '?', '[']).next().unwrap_or_default();
        let from_prefix = self.tables.get(kind).into_iter().flat_map(|table| table.range(prefix..));
        let candidates = from_prefix.take_while(|(name, _)| name.starts_with(prefix));
        candidates
            .filter(|(name, _)| python::fnmatch(glob, name))
            .flat_map(|(_, chunks)| chunks)
            .copied()
            .collect()
    }

    /// The chunks behind an SLS that only includes files which others had included before it.
    fn included_by(&self, sls: &str) -> Vec<usize> {
        let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![sls]);
        while let Some(sls) = pending.pop() {
            if seen.insert(sls) {
                found.extend(self.exact("sls", sls));
                pending.extend(self.stateless.get(sls).into_iter().flatten().map(String::as_str));
            }
        }
        found
    }
}
