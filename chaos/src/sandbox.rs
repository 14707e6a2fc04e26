//! The walls around a run: namespaces of its own where this machine grants them, and otherwise loopback.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::unistd::Uid;
use serde::{Deserialize, Serialize};

/// The tools of root are not on every user's `PATH`.
pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Powers {
    /// Network, mount and process namespaces for the run.
    pub namespaces: bool,
    /// A network namespace for each machine, and a switch between them.
    pub network: bool,
    /// Real root, which may mount disk images and overlays.
    pub root: bool,
    pub faketime: Option<PathBuf>,
}

impl Powers {
    /// Finds out by trying.
    pub fn of_this_machine() -> Self {
        let works = |args: &[&str]| finish(unshare().args(args)).is_ok();
        let opens = |device| File::options().read(true).write(true).open(device).is_ok();
        if !works(&["ip", "link", "set", "lo", "up"]) {
            return Self::default();
        }
        Self {
            namespaces: true,
            network: opens("/dev/net/tun") && works(&["ss", "-V"]),
            root: Uid::effective().is_root() && opens("/dev/loop-control") && works(&["mkfs.ext4", "-V"]),
            faketime: find_faketime(),
        }
    }
}

fn find_faketime() -> Option<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [debian.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    folders
        .iter()
        .map(|folder| Path::new(folder).join("faketime/libfaketimeMT.so.1"))
        .find(|path| path.exists())
}

/// When the process in these namespaces ends, the kernel ends all the others, and their mounts and links go.
fn unshare() -> Command {
    let mut command = tool("unshare");
    command.args(["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command.args((!Uid::effective().is_root()).then_some("--map-root-user"));
    command
}

/// Starts the process that conducts the run planned in `folder`. It cleans up and ends when its standard input
/// closes, so it does not outlive this one, however this one ends.
pub fn launch(folder: &Path, powers: &Powers) -> Result<Child> {
    let program = std::env::current_exe().context("cannot find this program's own path")?;
    let mut command = if powers.namespaces { unshare() } else { Command::new(&program) };
    command.args(powers.namespaces.then_some(&program)).args(["chaos", "conduct"]).arg(folder);
    // Ctrl-C must not reach the daemons before their conductor has heard of it.
    command.process_group(0).stdin(Stdio::piped()).spawn().context("cannot start the run")
}

pub fn tool(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env("PATH", PATH).stdin(Stdio::null());
    command
}

/// Runs a system tool, whose failure is an error.
pub fn finish(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{name}`"))?;
    ensure!(output.status.success(), "`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

pub fn mount(options: &[&str], source: impl AsRef<Path>, place: &Path) -> Result<()> {
    finish(tool("mount").arg("--no-mtab").args(options).arg(source.as_ref()).arg(place))
}
