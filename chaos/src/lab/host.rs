//! One machine of the lab: its daemon, and commands run on it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, setns};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use super::disk::Disk;
use crate::history::{Tree, one_line};
use crate::sandbox::PATH;
use crate::scenario::Role;

/// A command that takes longer is killed, and its outcome is unknown.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(90);
/// Every process of a machine inherits this variable, and so is known by it.
const SETTINGS_VARIABLE: &str = "SALT_CONFIG_DIR";
const PASSED_ON: [&str; 3] = ["LD_LIBRARY_PATH", "RUST_BACKTRACE", "BRINE_PLANTED_BUG"];

/// Held to start a process, so that none starts behind the back of the clean-up.
static OPEN: RwLock<()> = RwLock::new(());

pub struct Host {
    pub name: String,
    pub role: Role,
    pub site: String,
    pub address: Ipv4Addr,
    pub home: PathBuf,
    pub disk: Disk,
    pub log: PathBuf,
    pub namespace: Option<File>,
    pub jail: Option<PathBuf>,
    pub faketime: Option<PathBuf>,
    /// The folder of the release that is installed on it.
    pub programs: Mutex<PathBuf>,
    pub daemon: Mutex<Option<Child>>,
    /// Held by a fault that stops and starts the daemon, or has a hand on its disk or clock.
    pub turn: Mutex<()>,
    /// The trees whose last edit could not be published. A client holds this while it edits one.
    pub unpublished: Mutex<BTreeSet<Tree>>,
}

pub struct Output {
    pub stdout: String,
    /// What it said, if it failed.
    pub error: Option<String>,
}

impl Output {
    pub fn documents(&self) -> impl Iterator<Item = Value> {
        self.stdout.lines().filter_map(|line| serde_json::from_str(line).ok())
    }

    /// What it printed, or null.
    pub fn json(&self) -> Value {
        self.documents().next().unwrap_or_default()
    }

    pub fn result(self) -> Result<Value, String> {
        let value = self.json();
        self.error.map_or(Ok(value), Err)
    }
}

impl Host {
    /// Replaces a file in one step, since a daemon may look at any moment.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let (path, draft) = (self.home.join(path), tempfile::NamedTempFile::new_in(&self.home)?);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&draft, text)?;
        Ok(draft.persist(path).map(drop)?)
    }

    /// Moves this thread, and so whatever it starts next, into the machine's network.
    pub fn enter(&self) -> Result<()> {
        let entered =
            self.namespace.as_ref().map_or(Ok(()), |namespace| setns(namespace, CloneFlags::CLONE_NEWNET));
        entered.with_context(|| format!("cannot enter the network of {}", self.name))
    }

    fn command(&self, args: &[&str]) -> Result<Command> {
        let programs = self.programs.lock().clone();
        let agent =
            Some(programs.join("brine-agent")).filter(|agent| !self.role.is_master() && agent.exists());
        let program = agent.unwrap_or_else(|| programs.join("brine"));
        let mut command = Command::new(if self.jail.is_some() { Path::new("chroot") } else { &program });
        command.args(self.jail.iter().flat_map(|root| [root, &program])).args(args);
        command.env_clear().envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("PATH", PATH).env("HOME", &self.home).env(SETTINGS_VARIABLE, self.home.join("etc"));
        command.current_dir(&self.home).stdin(Stdio::null());
        self.enter().map(|()| command)
    }

    /// Runs `brine` with these arguments, and JSON for its output.
    pub fn run(&self, args: &[&str]) -> Result<Output> {
        let (mut stdout, mut stderr) =
            (tempfile::tempfile_in(&self.home)?, tempfile::tempfile_in(&self.home)?);
        let mut command = self.command(args)?;
        command
            .args(["--out=json", "--out-indent=-1"])
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let mut child =
            spawn(&mut command).with_context(|| format!("cannot start a command on {}", self.name))?;
        let status = wait_or_kill(&mut child, COMMAND_TIMEOUT)?;
        let stderr = text_of(&mut stderr)?;
        let said = stderr.lines().find(|line| !line.starts_with("[WARNING") && !line.starts_with("warning:"));
        let error = match status {
            None => Some(format!("no answer in {COMMAND_TIMEOUT:?}")),
            Some(status) if status.success() => None,
            Some(status) => Some(said.map_or_else(|| status.to_string(), one_line)),
        };
        Ok(Output { stdout: text_of(&mut stdout)?, error })
    }

    /// Does nothing if the daemon is running.
    pub fn start(&self) -> Result<()> {
        let mut daemon = self.daemon.lock();
        if daemon.is_some() {
            return Ok(());
        }
        let mut command = self.command(&[if self.role.is_master() { "master" } else { "agent" }])?;
        if let Some(library) = &self.faketime {
            command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", self.home.join("clock"));
            // A real jump moves neither the monotonic clock nor the times of files.
            command.envs(
                ["FAKETIME_CACHE_DURATION", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"]
                    .map(|name| (name, "1")),
            );
        }
        command.stdout(Stdio::null()).stderr(File::options().create(true).append(true).open(&self.log)?);
        *daemon = Some(spawn(&mut command).with_context(|| format!("cannot start {}", self.name))?);
        Ok(())
    }

    pub fn pid(&self) -> Option<u32> {
        self.daemon.lock().as_ref().map(Child::id)
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(daemon) = &*self.daemon.lock() {
            _ = kill(Pid::from_raw(daemon.id() as i32), signal);
        }
    }

    /// Returns whether the daemon ended in time. If not, it is killed.
    pub fn stop(&self, signal: Signal, patience: Duration) -> Result<bool> {
        self.signal(signal);
        let daemon = self.daemon.lock().take();
        daemon.map_or(Ok(true), |mut daemon| Ok(wait_or_kill(&mut daemon, patience)?.is_some()))
    }

    /// How the daemon ended, if it has done so by itself.
    pub fn reap(&self) -> Option<ExitStatus> {
        let mut daemon = self.daemon.lock();
        let status = daemon.as_mut()?.try_wait().ok()??;
        *daemon = None;
        Some(status)
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn set_clock(&self, seconds_ahead: i64) -> Result<()> {
        self.write("clock", &format!("{seconds_ahead:+}\n"))
    }
}

fn spawn(command: &mut Command) -> std::io::Result<Child> {
    let _open = OPEN.read();
    command.spawn()
}

/// From now on, a thread that would start a process on any machine waits for ever.
pub fn close() {
    std::mem::forget(OPEN.write());
}

/// Kills every process of the machines whose homes are in `folder`, with the jobs that have left their agents.
pub fn kill_all_under(folder: &Path) {
    let mark = [SETTINGS_VARIABLE.as_bytes(), b"=", folder.as_os_str().as_bytes(), b"/"].concat();
    let own_pid = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let variables = fs::read(entry.path().join("environ")).ok()?;
        variables.split(|byte| *byte == 0).any(|variable| variable.starts_with(&mark)).then_some(pid)
    };
    loop {
        let pids: Vec<_> =
            fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(own_pid).collect();
        if pids.is_empty() {
            return;
        }
        pids.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
}

/// Nothing if it had to be killed.
fn wait_or_kill(child: &mut Child, patience: Duration) -> Result<Option<ExitStatus>> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    let process = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
    if poll(&mut [PollFd::new(process.as_fd(), PollFlags::POLLIN)], timeout)? > 0 {
        return Ok(Some(child.wait()?));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

fn text_of(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
