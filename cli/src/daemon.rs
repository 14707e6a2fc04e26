//! `salt-master` and `salt-minion`: what happens before and after the daemon proper runs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use brine_proto::Settings;
use brine_proto::settings::Role;
use nix::sys::signal::{SigSet, Signal};

use crate::doctor::{self, Examiner};
use crate::exit::Exit;
use crate::flags::{self, Invocation, Overrides, SettingsFlags, Voice};
use crate::{account, settings};

const STOP_SIGNALS: [Signal; 2] = [Signal::SIGTERM, Signal::SIGINT];

/// A daemon, which returns when it is told to stop.
pub type Daemon = fn(Settings) -> anyhow::Result<()>;

/// Run the daemon, in the foreground unless told otherwise.
#[derive(clap::Parser)]
struct Flags {
    /// Go to the background
    #[arg(short, long)]
    daemon: bool,
    /// Run as this user
    #[arg(short, long)]
    user: Option<String>,
    /// Write the process id to this file
    #[arg(long = "pid-file", value_name = "FILE")]
    pidfile: Option<PathBuf>,
    /// Only try the settings, key files and data, and change nothing; the daemon may be running
    #[arg(long)]
    check: bool,
    /// Print what --check finds as data, such as json or yaml
    #[arg(long = "out", value_name = "OUTPUTTER", requires = "check")]
    output: Option<String>,
    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn run(invocation: &Invocation, role: Role, daemon: Daemon, check: Examiner) -> anyhow::Result<Exit> {
    start(invocation, role, "pidfile", daemon, Some(check))
}

/// `salt-syndic`. The masters do its work, but a service that starts it expects it to stay.
pub fn syndic(invocation: &Invocation) -> anyhow::Result<Exit> {
    stand_by(invocation, "syndic_pidfile")
}

/// `salt-api`. The same holds for it.
pub fn api(invocation: &Invocation) -> anyhow::Result<Exit> {
    stand_by(invocation, "api_pidfile")
}

fn stand_by(invocation: &Invocation, pid_setting: &str) -> anyhow::Result<Exit> {
    SigSet::from_iter(STOP_SIGNALS).thread_block()?;
    let idle = |_| {
        tracing::info!("the masters do this service's work themselves, so it can be disabled");
        _ = sd_notify::notify(false, &[sd_notify::NotifyState::Ready]);
        Ok(SigSet::from_iter(STOP_SIGNALS).wait().map(drop)?)
    };
    start(invocation, Role::Master, pid_setting, idle, None)
}

fn start(
    invocation: &Invocation,
    role: Role,
    pid_setting: &str,
    daemon: Daemon,
    check: Option<Examiner>,
) -> anyhow::Result<Exit> {
    let flags: Flags =
        invocation.parse(&[flags::needless("--disable-keepalive", "the daemon has no wrapper process")])?;
    let overrides = Overrides::default().with("user", flags.user);
    if flags.check {
        let check = check.ok_or_else(|| invocation.misuse("--check is for the master and the agent"))?;
        return doctor::preflight(invocation, &flags.settings, (role, check), overrides, flags.output);
    }
    let settings = flags.settings.load(invocation, role, Voice::Daemon, overrides)?;
    let pid_path =
        std::path::absolute(flags.pidfile.unwrap_or_else(|| settings::path(&settings, pid_setting)))?;
    if flags.daemon {
        // The folder stays, since settings may hold paths that are relative to it.
        nix::unistd::daemon(true, false).context("cannot go to the background")?;
    }
    let _pid_file = PidFile::write(&pid_path)
        .inspect_err(|error| tracing::warn!("cannot write {}: {error}", pid_path.display()));
    match account::become_user(&settings).and_then(|()| daemon(settings)) {
        Ok(()) => Ok(Exit::OK),
        // In the background only the log is left to say why.
        Err(error) if flags.daemon => {
            tracing::error!("{error:#}");
            Ok(Exit::FAILED)
        }
        Err(error) => Err(error),
    }
}

/// Locked while the daemon lives, so that a second one, started by mistake, leaves it alone.
struct PidFile {
    path: PathBuf,
    file: File,
}

impl PidFile {
    fn write(path: &Path) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::options().create(true).append(true).open(path)?;
        file.try_lock().map_err(|_| io::Error::other("another daemon is using it"))?;
        file.set_len(0)?;
        write!(file, "{}", std::process::id())?;
        Ok(Self { path: path.to_owned(), file })
    }
}

impl Drop for PidFile {
    /// A daemon that gave up root may be unable to remove the file, but can still empty it.
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path).or_else(|_| self.file.set_len(0));
    }
}
