//! What is mounted, and mounting it.

pub mod fstab;
pub mod options;

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use brine_proto::{Map, map};

use super::{read_table, tool};
use crate::Result;
use crate::disk::{self, Access, path};
use crate::kernel::unescaped;

/// A path with its links resolved, or as it is where nothing is there.
pub fn real(path: &str) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| Path::new(path).components().collect())
}

pub struct Mounted {
    pub point: String,
    pub device: String,
    pub fstype: String,
    pub options: Vec<String>,
}

impl Mounted {
    pub fn all() -> Result<Vec<Self>> {
        let row = |line: &str| match Vec::from_iter(line.split(' ').map(unescaped)).as_slice() {
            [device, point, fstype, options, ..] => Some(Self {
                point: point.clone(),
                device: device.clone(),
                fstype: fstype.clone(),
                options: options.split(',').map(Into::into).collect(),
            }),
            _ => None,
        };
        Ok(read_table("/proc/self/mounts")?.lines().filter_map(row).collect())
    }

    /// The one on top, if several are mounted there.
    pub fn at(point: &str) -> Result<Option<Self>> {
        let point = real(point);
        Ok(Self::all()?.into_iter().rfind(|mounted| Path::new(&mounted.point) == point))
    }

    /// Whether it is what `device` names: by any of a disk's names, as an image file, or as the origin of a bind.
    pub fn is_of(&self, device: &str) -> bool {
        let without_helper = device.split_once('#').map_or(device, |(_, device)| device);
        if self.device.trim_end_matches('/') == without_helper.trim_end_matches('/') {
            return true;
        }
        let device = device_path(device).unwrap_or_else(|| device.into());
        let Some((wanted, point)) = std::fs::metadata(&device).ok().zip(std::fs::metadata(&self.point).ok())
        else {
            return false;
        };
        let image =
            self.device.strip_prefix("/dev/").map(|name| format!("/sys/block/{name}/loop/backing_file"));
        real(&device) == real(&self.device)
            || (wanted.file_type().is_block_device() && wanted.rdev() == point.dev())
            || (wanted.dev(), wanted.ino()) == (point.dev(), point.ino())
            || image
                .and_then(|file| read_table(file).ok())
                .is_some_and(|image| Path::new(image.trim_end()) == real(&device))
    }
}

/// The device that `UUID=...`, `LABEL=...` or the like stands for.
pub fn device_path(tag: &str) -> Option<String> {
    let is_tag =
        tag.split_once('=').is_some_and(|(kind, _)| kind.chars().all(|letter| letter.is_ascii_uppercase()));
    is_tag.then(|| tool("findfs").ok()?.arg(tag).checked().ok()).flatten()
}

/// What to mount where.
pub struct Mount<'a> {
    pub point: &'a str,
    /// Without one, fstab says.
    pub device: Option<&'a str>,
    pub fstype: &'a str,
    pub options: &'a [String],
    pub user: Option<&'a str>,
}

impl Mount<'_> {
    pub fn mount(&self, makes_point: bool) -> Result<()> {
        if makes_point && !Path::new(self.point).exists() {
            disk::make_dirs(Path::new(self.point), &Access::default())?;
        }
        self.run(None)
    }

    pub fn remount(&self) -> Result<()> {
        // These take no new options while they are mounted.
        if self.fstype.starts_with("nfs") || self.fstype.starts_with("fuse") || self.fstype == "cvfs" {
            return unmount(self.point, self.user, false).and_then(|()| self.run(None));
        }
        self.run(Some("remount"))
    }

    fn run(&self, verb: Option<&str>) -> Result<()> {
        let options =
            Vec::from_iter(verb.into_iter().chain(self.options.iter().map(String::as_str))).join(",");
        let given = [("-o", options.as_str()), ("-t", self.fstype)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        let mount = tool("mount")?.args(given.flat_map(|(flag, value)| [flag, value])).arg("--");
        mount.args(self.device).arg(self.point).runas(self.user).checked()?;
        Ok(())
    }
}

pub fn unmount(point: &str, user: Option<&str>, lazy: bool) -> Result<()> {
    tool("umount")?.args(lazy.then_some("-l")).args(["--", point]).runas(user).checked()?;
    Ok(())
}

/// The swap areas that are in use, by path.
pub fn swaps() -> Result<Map> {
    let row = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [name, kind, size, used, priority] => Some((
            unescaped(name),
            map! { "type" => kind, "size" => size, "used" => used, "priority" => priority },
        )),
        _ => None,
    };
    Ok(read_table("/proc/swaps")?.lines().skip(1).filter_map(row).collect())
}

/// What `swaps` says of one, by any of its names.
pub fn swap(name: &str) -> Result<Option<Map>> {
    let path = path::text(real(&device_path(name).unwrap_or_else(|| name.into())));
    Ok(swaps()?.remove(path.as_str()).and_then(brine_proto::Value::into_map))
}
