//! Listing and extracting tar and zip archives, none of whose members can land outside the target.

mod read;
mod write;

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::ensure;
pub use read::{Archive, Format};
pub use write::{Extraction, check_way};

use crate::Result;
use crate::disk::Access;

/// The most members that an archive may have, since their list is kept in memory.
const MEMBERS_MAX: usize = 2_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    File,
    Symlink(PathBuf),
    /// A further name for an earlier member.
    Hardlink(PathBuf),
    /// A device or a named pipe, with its type bits and number.
    Node(u32, u64),
}

#[derive(Clone, Debug)]
pub struct Member {
    /// As the archive has it.
    pub name: PathBuf,
    pub kind: Kind,
    /// The owner and mode that the archive records.
    pub access: Access,
    pub mtime: Option<i64>,
}

impl Member {
    /// Its name without the first `count` parts, if any are left.
    pub fn stripped(&self, count: usize) -> Option<Self> {
        let name: PathBuf =
            self.name.components().filter(|part| *part != Component::RootDir).skip(count).collect();
        (!name.as_os_str().is_empty()).then(|| Self { name, ..self.clone() })
    }

    /// Its name, with a slash at the end for a folder.
    pub fn listed(&self) -> String {
        let name = self.name.to_string_lossy();
        format!("{}{}", name.trim_end_matches('/'), if self.kind == Kind::Folder { "/" } else { "" })
    }

    pub fn is_top_level(&self) -> bool {
        self.name.components().count() == 1
    }
}

/// Refuses an archive that has a name with `..`, or a member below one of its own symbolic links.
pub fn check_members(members: &[Member]) -> Result<()> {
    let inside = |name| crate::disk::path::confined(Path::new(""), name);
    let links = members.iter().filter(|member| matches!(member.kind, Kind::Symlink(_)));
    let links: HashSet<_> = links.map(|link| inside(&link.name)).collect();
    for member in members {
        let original = if let Kind::Hardlink(original) = &member.kind { Some(original) } else { None };
        for name in [&member.name].into_iter().chain(original) {
            let climbs = name.components().any(|part| part == Component::ParentDir);
            ensure!(
                !climbs && !inside(name).ancestors().skip(1).any(|folder| links.contains(folder)),
                "The archive's member {} could lead outside the target, so nothing is extracted",
                member.name.display()
            );
        }
    }
    Ok(())
}
