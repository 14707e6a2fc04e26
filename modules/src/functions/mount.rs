//! `mount`: what is mounted, now and at boot.

use brine_proto::{Map, map};

use crate::system::mounts::fstab::{self, Entry};
use crate::system::mounts::{self, Mount, Mounted};
use crate::system::{Words, tool, valued};
use crate::{Arguments, Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[ACTIVE, IS_MOUNTED, FSTAB, SET_FSTAB, RM_FSTAB, MOUNT, REMOUNT, UMOUNT, SWAPS, SWAPON, SWAPOFF];

#[derive(Arguments)]
struct Request {
    name: String,
    /// Without one, fstab says.
    device: Option<String>,
    /// Makes the mount point if it is missing.
    #[arg(default)]
    mkmnt: bool,
    #[arg(default)]
    fstype: String,
    #[arg(default = "defaults")]
    opts: Words,
    user: Option<String>,
}

impl Request {
    fn mount(&self) -> Mount<'_> {
        let (device, user) = (self.device.as_deref(), self.user.as_deref());
        Mount { point: &self.name, device, fstype: &self.fstype, options: &self.opts.0, user }
    }
}

/// What is mounted, by mount point.
#[function(read_only, lacks = "extended")]
fn active() -> Result<Map> {
    let describe = |Mounted { point, device, fstype, options }| {
        (point, map! { "device" => &device, "alt_device" => device, "fstype" => fstype, "opts" => options })
    };
    Ok(Mounted::all()?.into_iter().map(describe).collect())
}

/// Whether something is mounted there.
#[function(read_only)]
fn is_mounted(name: String) -> Result<bool> {
    Ok(Mounted::at(&name)?.is_some())
}

/// What is mounted at boot, by mount point.
#[function(read_only)]
fn fstab(#[arg(default = "/etc/fstab")] config: String) -> Result<Map> {
    fstab::describe(&config)
}

/// Adds or changes an entry of fstab. Returns `new`, `change` or `present`.
#[function]
fn set_fstab(
    name: String,
    device: String,
    fstype: String,
    #[arg(default = "defaults")] opts: Words,
    #[arg(default = 0)] dump: u32,
    #[arg(default = 0)] pass_num: u32,
    #[arg(default = "/etc/fstab")] config: String,
    /// Only says what it would do.
    #[arg(default)]
    test: bool,
    /// The fields by which an old entry is known.
    #[arg(default = "auto")]
    match_on: Vec<String>,
    /// Leaves an old entry as it is.
    #[arg(default)]
    not_change: bool,
) -> Result<&'static str> {
    let edit =
        fstab::set(&config, &Entry::new(&device, &name, &fstype, &opts.0, [dump, pass_num])?, &match_on)?;
    let Some(edit) = edit.filter(|edit| edit.is_new || !not_change) else { return Ok("present") };
    if !test {
        edit.commit()?;
    }
    Ok(if edit.is_new { "new" } else { "change" })
}

/// Removes an entry of fstab.
#[function]
fn rm_fstab(
    name: String,
    device: Option<String>,
    #[arg(default = "/etc/fstab")] config: String,
) -> Result<bool> {
    fstab::remove(&config, &name, device.as_deref())?.map_or(Ok(()), |edit| edit.commit()).map(|()| true)
}

/// Mounts a file system.
#[function(lacks = "util")]
fn mount(#[arg(flatten)] request: Request) -> Result<bool> {
    request.mount().mount(request.mkmnt).map(|()| true)
}

/// Gives a mounted file system new options, or mounts it.
#[function]
fn remount(#[arg(flatten)] request: Request) -> Result<bool> {
    if is_mounted(request.name.clone())? { request.mount().remount().map(|()| true) } else { mount(request) }
}

/// Unmounts what is at a mount point, or else a device.
#[function(lacks = "util")]
fn umount(
    name: String,
    device: Option<String>,
    user: Option<String>,
    #[arg(default)] lazy: bool,
) -> Result<bool> {
    mounts::unmount(device.as_ref().unwrap_or(&name), user.as_deref(), lazy).map(|()| true)
}

/// The swap areas that are in use.
#[function(read_only)]
fn swaps() -> Result<Map> {
    mounts::swaps()
}

/// Starts using a swap area. Not tried.
#[function]
pub fn swapon(name: String, priority: Option<String>) -> Result<Map> {
    let is_new = mounts::swap(&name)?.is_none();
    if is_new {
        tool("swapon")?.args(valued([("-p", priority.as_ref())])).args(["--", &name]).checked()?;
    }
    Ok(map! { "stats" => mounts::swap(&name)?, "new" => is_new })
}

/// Stops using a swap area. Returns `None` if it was not in use. Not tried.
#[function]
fn swapoff(name: String) -> Result<Option<bool>> {
    mounts::swap(&name)?
        .map(|_| Ok(tool("swapoff")?.args(["--", &name]).checked().map(|_| true)?))
        .transpose()
}
