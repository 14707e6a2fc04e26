//! A machine's disk, which can fill, be wiped, and lose power.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::libc;

use crate::sandbox::{finish, mount, tool};

/// `_IOR('X', 125, u32)`, which the kernel's own tests use to stop a file system as a crash would.
const EXT4_IOC_SHUTDOWN: u32 = 0x8004_587d;
const WITHOUT_FLUSHING_THE_JOURNAL: u32 = 2;

pub enum Medium {
    Folder,
    /// It has a size.
    Memory,
    /// It has a size, and a difference between written and synced.
    Ext4,
}

pub struct Disk {
    pub place: PathBuf,
}

impl Disk {
    pub fn new(home: &Path, medium: &Medium, megabytes: u64) -> Result<Self> {
        let disk = Self { place: home.join("disk") };
        fs::create_dir_all(&disk.place)?;
        match medium {
            Medium::Folder => {}
            Medium::Memory => {
                mount(&["-t", "tmpfs", "-o", &format!("size={megabytes}m")], "disk", &disk.place)?
            }
            Medium::Ext4 => {
                File::create(disk.image())?.set_len(megabytes << 20)?;
                let lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard";
                finish(
                    tool("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096", "-E", lazily]).arg(disk.image()),
                )?;
                disk.mount_image()?;
            }
        }
        Ok(disk)
    }

    fn image(&self) -> PathBuf {
        self.place.with_extension("image")
    }

    /// The journal is committed only when a program asks, so that luck saves nothing.
    pub fn mount_image(&self) -> Result<()> {
        mount(
            &["-t", "ext4", "-o", "loop,commit=600,noinit_itable,noauto_da_alloc"],
            self.image(),
            &self.place,
        )
    }

    pub fn unmount(&self) -> Result<()> {
        finish(tool("umount").arg("--no-mtab").arg(&self.place))
    }

    /// From now on nothing more reaches the image.
    pub fn lose_power(&self) -> Result<()> {
        let folder = File::open(&self.place)?;
        #[expect(unsafe_code, reason = "this request reads one `u32`")]
        let done =
            unsafe { libc::ioctl(folder.as_raw_fd(), EXT4_IOC_SHUTDOWN as _, &WITHOUT_FLUSHING_THE_JOURNAL) };
        Errno::result(done).map(drop).context("cannot shut the disk down")
    }

    /// The space is taken until the file is dropped.
    pub fn fill(&self) -> Result<File> {
        let filler = tempfile::tempfile_in(&self.place)?;
        let (mut taken, mut step) = (0, 64 << 20);
        while step >= 4096 {
            match fallocate(&filler, FallocateFlags::empty(), taken, step) {
                Ok(()) => taken += step,
                Err(Errno::ENOSPC) => step /= 2,
                Err(Errno::EINTR) => {}
                Err(error) => return Err(error).context("cannot fill the disk"),
            }
        }
        Ok(filler)
    }

    pub fn wipe(&self) -> Result<()> {
        for entry in fs::read_dir(&self.place)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())
            } else {
                fs::remove_file(entry.path())
            }?;
        }
        Ok(())
    }
}
