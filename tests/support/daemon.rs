//! One master or agent: its folder, its process, and commands run on its machine.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

pub struct Daemon {
    pub name: String,
    pub home: PathBuf,
    /// The folder with the programs that this machine has, if they are not this build's.
    pub programs: Option<PathBuf>,
    /// `master` or `agent`.
    role: &'static str,
    process: Option<Child>,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Daemon {
    /// Writes the settings, and starts nothing.
    pub fn new(role: &'static str, name: &str, home: PathBuf, settings: &str) -> Self {
        let daemon = Self { name: name.to_owned(), home, programs: None, role, process: None };
        let own = format!("root_dir: {}\nlog_level: info\n", daemon.home.join("root").display());
        daemon.write(&format!("etc/{}", daemon.settings_name()), &(own + settings));
        daemon
    }

    /// The same machine, for commands alone.
    pub fn console(&self) -> Self {
        Self {
            name: self.name.clone(),
            home: self.home.clone(),
            programs: self.programs.clone(),
            role: self.role,
            process: None,
        }
    }

    fn settings_name(&self) -> &str {
        if self.role == "master" { "master" } else { "minion" }
    }

    /// Adds settings that override the others from the next start on.
    pub fn configure(&self, settings: &str) {
        self.write(&format!("etc/{}.d/more.conf", self.settings_name()), settings);
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // The master may look at any moment, and should never see half a file.
        fs::write(self.home.join("draft"), text).unwrap();
        fs::rename(self.home.join("draft"), path).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let program = if self.role == "master" {
            env!("CARGO_BIN_EXE_brine")
        } else {
            env!("CARGO_BIN_EXE_brine-agent")
        };
        let program = Path::new(program);
        let installed = self.programs.as_ref().map(|folder| folder.join(program.file_name().unwrap()));
        let mut command = Command::new(installed.as_deref().unwrap_or(program));
        command.args(args).env("SALT_CONFIG_DIR", self.home.join("etc")).stdin(Stdio::null());
        command
    }

    pub fn start(&mut self) {
        assert!(self.process.is_none(), "{} is running", self.name);
        let log = File::options().create(true).append(true).open(self.home.join("log")).unwrap();
        self.process = Some(self.command(&[self.role]).stdout(Stdio::null()).stderr(log).spawn().unwrap());
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.as_ref().unwrap().id() as i32), signal).unwrap();
    }

    /// Sends a signal that ends the process, and returns its exit code.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.process.take().unwrap().wait().unwrap().code()
    }

    pub fn kill(&mut self) {
        self.stop(Signal::SIGKILL);
    }

    /// If the process has ended by itself, takes note of that and returns its code.
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = self.process.as_mut()?.try_wait().unwrap()?;
        self.process = None;
        Some(status.code().unwrap_or(-1))
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.join("log")).unwrap_or_default()
    }

    /// Whether `text` is anywhere in the memory that the daemon writes to.
    pub fn remembers(&self, text: &str) -> bool {
        const BLANK: &[u8] = &[0; 4096];
        let process = Path::new("/proc").join(self.process.as_ref().unwrap().id().to_string());
        let (maps, memory) = (fs::read_to_string(process.join("maps")), File::open(process.join("mem")));
        let (maps, memory, mut page) = (maps.unwrap(), memory.unwrap(), BLANK.to_vec());
        let bounds = maps.lines().filter_map(|line| line.split_once(" rw-p ")?.0.split_once('-'));
        let address = |hex| u64::from_str_radix(hex, 16).unwrap();
        bounds.flat_map(|(start, end)| (address(start)..address(end)).step_by(BLANK.len())).any(|start| {
            memory.read_exact_at(&mut page, start).is_ok()
                && page != BLANK
                && String::from_utf8_lossy(&page).contains(text)
        })
    }

    /// Starts a command on this daemon's machine.
    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(self.spawn(args))
    }

    /// What a command prints with `--out=json`, or null.
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--out=json"]].concat()).json()
    }

    /// Runs a function on the targets, and returns what each answered.
    pub fn salt(&self, args: &[&str]) -> Value {
        self.json(&[&["exec", "--static", "-t", "60"], args].concat())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.is_running() {
            self.kill();
        }
        if std::thread::panicking() {
            eprintln!("--- the log of {}\n{}", self.name, self.log());
        }
    }
}

impl Output {
    pub fn of(command: Child) -> Self {
        let output = command.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| {
            eprintln!("not JSON: {self:?}");
            Value::Null
        })
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }
}
