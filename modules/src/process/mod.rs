//! Running other programs.
//!
//! A command stays in its job's session, so that killing the job reaches it. One with a timeout leads a
//! process group of its own, and a detached one leaves the session.

mod capture;
mod identity;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::environment;
pub use capture::OUTPUT_MAX;
use identity::Identity;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{AccessFlags, access, setsid};

/// Searched after `PATH`, since a daemon's often lacks the `sbin` folders.
const SYSTEM_PATH: &str = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin";

/// A program to run, and how. Its standard input is empty unless given.
#[derive(Clone, Default)]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    clean_env: bool,
    prepend_path: Option<String>,
    stdin: Option<Vec<u8>>,
    runas: Option<String>,
    group: Option<String>,
    umask: Option<u32>,
    timeout: Option<Duration>,
    merge_stderr: bool,
}

/// How a command ended, and what it wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub pid: u32,
    /// The exit status, or minus the signal that ended it.
    pub retcode: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub timed_out: bool,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.retcode == 0
    }

    /// Standard output, without the white space at its end.
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end().to_owned()
    }

    /// Standard error, without the white space at its end.
    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).trim_end().to_owned()
    }
}

impl Command {
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// A command line that the user wrote for a shell.
    pub fn shell(shell: impl Into<OsString>, line: impl Into<OsString>) -> Self {
        Self::new(shell).arg("-c").arg(line)
    }

    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn envs(self, pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        pairs.into_iter().fold(self, |command, (name, value)| command.env(name, value))
    }

    /// Leaves out this process's own environment.
    pub fn clean_env(self, clean_env: bool) -> Self {
        Self { clean_env, ..self }
    }

    /// Puts these folders before the rest of `PATH`.
    pub fn prepend_path(self, folders: Option<&str>) -> Self {
        Self { prepend_path: folders.map(Into::into), ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), ..self }
    }

    /// Runs with this user's ids, groups and login environment.
    pub fn runas(self, user: Option<&str>) -> Self {
        Self { runas: user.map(Into::into), ..self }
    }

    pub fn group(self, group: Option<&str>) -> Self {
        Self { group: group.map(Into::into), ..self }
    }

    pub fn umask(self, umask: Option<u32>) -> Self {
        Self { umask, ..self }
    }

    /// Kills the command's whole process group after this long.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Sends standard error to standard output, in the order written.
    pub fn merge_stderr(self, merge_stderr: bool) -> Self {
        Self { merge_stderr, ..self }
    }

    /// Runs the command until it exits, whether or not something that it started still holds its pipes.
    pub fn run(&self) -> io::Result<Output> {
        let mut command = self.prepare(false)?;
        if self.timeout.is_some() {
            command.process_group(0);
        }
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        command.stderr(if self.merge_stderr { stdout_end.try_clone()? } else { stderr_end.try_clone()? });
        command.stdout(stdout_end).stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        let child = command.spawn().map_err(|error| self.cannot_start(&error))?;
        // While these hold the writing ends, the pipes never reach their end.
        drop((command, stderr_end));
        capture::collect(child, self.stdin.as_deref().unwrap_or_default(), [stdout, stderr], self.timeout)
    }

    /// Runs the command for its standard output, and makes its failure an error.
    pub fn checked(&self) -> io::Result<String> {
        let output = self.run()?;
        if output.succeeded() {
            return Ok(output.stdout_text());
        }
        let ending = match output.timed_out {
            true => "timed out".to_owned(),
            false => format!("exited with status {}", output.retcode),
        };
        let said = if output.stderr.is_empty() { output.stdout_text() } else { output.stderr_text() };
        Err(io::Error::other(format!("{} {ending}: {said}", self.program.display())))
    }

    /// Starts the command in a session of its own, with no input or output, and gives its process id.
    pub fn detach(&self) -> io::Result<u32> {
        self.detach_reading(Stdio::null())
    }

    fn detach_reading(&self, input: Stdio) -> io::Result<u32> {
        let mut command = self.prepare(true)?;
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| self.cannot_start(&error))?;
        let pid = child.id();
        // Reaps it, should it end before this process does.
        std::thread::Builder::new().spawn(move || child.wait())?;
        Ok(pid)
    }

    fn prepare(&self, own_session: bool) -> io::Result<std::process::Command> {
        let identity = Identity::resolve(self.runas.as_deref(), self.group.as_deref())?;
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.args);
        if let Some(folder) = &self.cwd {
            command.current_dir(folder);
        }
        self.set_environment(&mut command, identity.as_ref());
        let mask = self.umask.map(Mode::from_bits_truncate);
        // Without a hook, the standard library starts programs by a faster way than `fork`.
        if own_session || mask.is_some() || identity.is_some() {
            let enter = move || {
                own_session.then(setsid).transpose()?;
                mask.map(umask);
                identity.as_ref().map_or(Ok(()), Identity::assume)
            };
            // SAFETY: between fork and exec the hook only makes system calls. It takes no lock or memory.
            #[allow(unsafe_code)]
            unsafe {
                command.pre_exec(enter)
            };
        }
        Ok(command)
    }

    fn set_environment(&self, command: &mut std::process::Command, identity: Option<&Identity>) {
        environment::apply_to(command);
        if self.clean_env {
            command.env_clear();
        }
        // A child that wrote to this socket would speak to systemd for the agent.
        command.env_remove("NOTIFY_SOCKET");
        command.envs(identity.map(Identity::login_environment).unwrap_or_default());
        command.envs(self.env.iter().cloned());
        if let Some(folders) = &self.prepend_path {
            let given = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
            let rest = given.map(OsStr::to_owned).or_else(|| environment::get("PATH"));
            let parts = [folders.into(), rest.unwrap_or_else(|| SYSTEM_PATH.into())];
            command.env("PATH", parts.join(OsStr::new(":")));
        }
    }

    fn cannot_start(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("Unable to run command '{}': {error}", self.program.display()))
    }
}

/// Where the program with this name is, in `PATH` or the usual system folders.
pub fn which(name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return is_executable(Path::new(name)).then(|| name.into());
    }
    let path = environment::get("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(std::env::split_paths(SYSTEM_PATH));
    folders.map(|folder| folder.join(name)).find(|candidate| is_executable(candidate))
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}
