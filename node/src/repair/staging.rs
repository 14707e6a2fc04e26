//! Replacing a stopped master's data so that a crash leaves the old or the new, and nothing is deleted.
//!
//! The new data is built in `staging`. Renaming that to `ready` decides it, and the moves that follow are
//! finished by whoever comes next.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use brine_proto::{Jid, disk};

const PARTS: [&str; 3] = ["log", "state", "content"];

pub struct Staging {
    data_dir: PathBuf,
    pub folder: PathBuf,
}

impl Staging {
    pub fn new(data_dir: &Path) -> io::Result<Self> {
        let folder = data_dir.join("staging");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        disk::create_private_dir(&folder)?;
        Ok(Self { data_dir: data_dir.to_owned(), folder })
    }

    /// Puts each part that was staged in place. Returns where the old ones went, if there were any.
    pub fn swap(self) -> io::Result<Option<PathBuf>> {
        disk::sync_dir(&self.folder)?;
        fs::rename(&self.folder, self.data_dir.join("ready"))?;
        disk::sync_dir(&self.data_dir)?;
        finish_swap(&self.data_dir)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}

pub fn finish_swap(data_dir: &Path) -> io::Result<Option<PathBuf>> {
    let (ready, aside) = (data_dir.join("ready"), data_dir.join(format!("replaced-{}", Jid::now())));
    if !ready.exists() {
        return Ok(None);
    }
    for part in PARTS.into_iter().filter(|part| ready.join(part).exists()) {
        if data_dir.join(part).exists() {
            disk::create_private_dir(&aside)?;
            fs::rename(data_dir.join(part), aside.join(part))?;
        }
        fs::rename(ready.join(part), data_dir.join(part))?;
    }
    fs::remove_dir_all(ready)?;
    disk::sync_dir(data_dir)?;
    Ok(aside.exists().then_some(aside))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_that_was_cut_off_is_finished_and_keeps_the_old_data() {
        let folder = tempfile::tempdir().unwrap();
        let data = folder.path();
        for (file, age) in [("log", "new"), ("ready/state", "new"), ("state", "old"), ("content", "old")] {
            fs::create_dir_all(data.join(file).parent().unwrap()).unwrap();
            fs::write(data.join(file), age).unwrap();
        }
        let aside = finish_swap(data).unwrap().unwrap();
        assert_eq!(PARTS.map(|part| fs::read_to_string(data.join(part)).unwrap()), ["new", "new", "old"]);
        assert_eq!(fs::read_to_string(aside.join("state")).unwrap(), "old");
        assert_eq!(finish_swap(data).unwrap(), None);
    }
}
