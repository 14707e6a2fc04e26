//! A throwaway copy of this machine's file system, in which an agent can apply a user's states.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::sandbox::mount;

const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];

/// Returns the root of the copy, which is made in `place`. Only `home` is shared with the lab.
pub fn build(place: &Path, home: &Path, programs: &[&PathBuf]) -> Result<PathBuf> {
    let [root, upper, work] = ["root", "upper", "work"].map(|name| place.join(name));
    [&root, &upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
    let layers = format!("lowerdir=/,upperdir={},workdir={}", upper.display(), work.display());
    mount(&["-t", "overlay", "-o", &layers], "jail", &root)?;
    let inside = |path: &Path| {
        let inside = root.join(path.strip_prefix("/").unwrap_or(path));
        fs::create_dir_all(&inside).map(|()| inside)
    };
    // Kernel settings are not the copy's own, and neither are the real disks.
    mount(&["-t", "proc", "-o", "ro"], "proc", &inside("/proc".as_ref())?)?;
    let devices = inside("/dev".as_ref())?;
    mount(&["-t", "tmpfs"], "dev", &devices)?;
    for name in DEVICES {
        File::create(devices.join(name))?;
        mount(&["--bind"], Path::new("/dev").join(name), &devices.join(name))?;
    }
    for folder in programs {
        mount(&["--bind", "-o", "ro"], folder, &inside(folder)?)?;
    }
    // Shared, so that the agent's disk comes and goes in the copy too.
    mount(&["--bind", "--make-shared"], home, home)?;
    mount(&["--bind"], home, &inside(home)?)?;
    Ok(root)
}
