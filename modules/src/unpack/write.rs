//! Putting an archive's members on disk.

use std::io::Read;
use std::path::Path;

use anyhow::ensure;

use super::{Archive, Kind, Member};
use crate::Result;
use crate::disk::{self, Access, Draft, path};

pub struct Extraction<'a> {
    /// The folder to extract into, which exists.
    pub target: &'a Path,
    /// The owner for every member, in place of the recorded one.
    pub owner: Access,
    /// Whether the recorded modes are used, or the umask.
    pub keep_modes: bool,
    /// The names of members to leave out.
    pub excluded: &'a [String],
}

impl Extraction<'_> {
    /// Returns the names that were extracted. Each file shows only once it is whole, and inside the target
    /// whatever its name. [`super::check_members`] refuses a hostile archive before that.
    pub fn run(&self, archive: &Archive) -> Result<Vec<String>> {
        let (mut names, mut folders) = (Vec::new(), Vec::new());
        archive.visit(&mut |member, contents| {
            let name = path::text(&member.name);
            if self.excluded.contains(&name) {
                return Ok(());
            }
            let place = path::confined(self.target, &member.name);
            // The member `.` has no say over a folder that the user named.
            if place != self.target {
                self.place(&member, &place, contents)?;
                folders.extend((member.kind == Kind::Folder).then_some((place, member)));
            }
            names.push(name);
            Ok(())
        })?;
        // Last, since a folder's mode may forbid writing, and writing changes its time.
        for (place, folder) in folders.iter().rev().filter(|(place, _)| !place.is_symlink()) {
            self.access(folder).apply(place)?;
            set_time(place, folder)?;
        }
        Ok(names)
    }

    fn access(&self, member: &Member) -> Access {
        self.owner.or(member.access.with_mode(member.access.mode.filter(|_| self.keep_modes)))
    }

    fn place(&self, member: &Member, place: &Path, contents: &mut dyn Read) -> Result<()> {
        check_way(self.target, place)?;
        disk::make_dirs(disk::parent(place), &self.owner)?;
        let access = self.access(member);
        match &member.kind {
            Kind::Folder => {
                disk::make_dirs(place, &access.with_mode(access.mode.map(|mode| disk::Mode(mode.0 | 0o700))))
            }
            Kind::File => {
                Draft::filled(place, &access, contents)?.commit().and_then(|()| set_time(place, member))
            }
            Kind::Symlink(target) => disk::place_symlink(target, place, &access),
            Kind::Hardlink(original) => {
                let original = path::confined(self.target, original);
                check_way(self.target, &original)?;
                disk::place_hard_link(&original, place)
            }
            Kind::Node(kind, device) => disk::place_node(*kind, *device, place, &access),
        }
    }
}

fn set_time(place: &Path, member: &Member) -> Result<()> {
    member.mtime.map_or(Ok(()), |mtime| disk::touch(place, Some(mtime), Some(mtime)))
}

/// Fails if a link that is already on disk would take `place` outside `target`.
pub fn check_way(target: &Path, place: &Path) -> Result<()> {
    let folders =
        place.ancestors().skip(1).take_while(|folder| folder.starts_with(target) && *folder != target);
    for link in folders.filter(|folder| folder.is_symlink()) {
        let stays_inside = link
            .canonicalize()
            .ok()
            .zip(target.canonicalize().ok())
            .is_some_and(|(end, top)| end.starts_with(top));
        ensure!(
            stays_inside,
            "The link {} would lead {} outside {}",
            link.display(),
            place.display(),
            target.display()
        );
    }
    Ok(())
}
