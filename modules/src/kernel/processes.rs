//! The running processes. Any of them may end while it is being read, and is then left out.

use std::fs;
use std::path::PathBuf;

use crate::{Result, accounts};

pub struct Process {
    pub pid: i32,
    /// The kernel's name for it, which is cut at [`NAME_BYTES_MAX`].
    short_name: String,
    state: char,
    /// The fields of `/proc/PID/stat` that follow the state.
    fields: Vec<i64>,
}

const NAME_BYTES_MAX: usize = 15;

/// Fields of `/proc/PID/stat`, by their numbers in proc(5).
#[derive(Clone, Copy)]
pub enum Field {
    Parent = 4,
    UserTicks = 14,
    SystemTicks = 15,
    ChildrenUserTicks = 16,
    ChildrenSystemTicks = 17,
    Nice = 19,
    Threads = 20,
    StartTicks = 22,
    WaitTicks = 42,
}

/// Sorted by id.
pub fn all() -> Result<Vec<Process>> {
    let ids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut processes: Vec<_> = ids.filter_map(Process::of).collect();
    processes.sort_by_key(|process| process.pid);
    Ok(processes)
}

/// All but this one, whose command line holds whatever is being searched for.
pub fn others() -> Result<impl Iterator<Item = Process>> {
    Ok(all()?.into_iter().filter(|process| process.pid.cast_unsigned() != std::process::id()))
}

impl Process {
    pub fn of(pid: i32) -> Option<Self> {
        let stat = super::text(&format!("{pid}/stat")).ok()?;
        let (short_name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields = rest.split_whitespace().skip(1).map(|word| word.parse().unwrap_or_default()).collect();
        Some(Self { pid, short_name: short_name.to_owned(), state: rest.chars().next()?, fields })
    }

    pub fn field(&self, field: Field) -> i64 {
        self.fields.get(field as usize - Field::Parent as usize).copied().unwrap_or_default()
    }

    pub fn seconds(&self, field: Field) -> f64 {
        super::seconds(self.field(field).unsigned_abs())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    pub fn text(&self, name: &str) -> String {
        super::text(&format!("{}/{name}", self.pid)).unwrap_or_default()
    }

    pub fn arguments(&self) -> Vec<String> {
        self.text("cmdline").split_terminator('\0').map(str::to_owned).collect()
    }

    /// As `ps` shows it.
    pub fn command(&self) -> String {
        Some(self.arguments().join(" "))
            .filter(|line| !line.is_empty())
            .unwrap_or(format!("[{}]", self.short_name))
    }

    /// A name that the kernel has cut is completed from the command line.
    pub fn name(&self) -> String {
        let arguments = if self.short_name.len() < NAME_BYTES_MAX { Vec::new() } else { self.arguments() };
        let program = arguments.first().and_then(|path| path.rsplit('/').next());
        program.filter(|name| name.starts_with(&self.short_name)).unwrap_or(&self.short_name).to_owned()
    }

    /// The real, effective and saved ids of the row `Uid:` or `Gid:`.
    pub fn ids(&self, row: &str) -> Vec<u32> {
        let status = self.text("status");
        let ids = status.lines().find_map(|line| line.strip_prefix(row)).unwrap_or_default();
        ids.split_whitespace().take(3).filter_map(|id| id.parse().ok()).collect()
    }

    pub fn user(&self) -> Option<String> {
        let uid = *self.ids("Uid:").first()?;
        Some(accounts::user_name(uid).unwrap_or_else(|| uid.to_string()))
    }

    pub fn status(&self) -> &'static str {
        match self.state {
            'R' => "running",
            'S' => "sleeping",
            'D' => "disk-sleep",
            'T' => "stopped",
            't' => "tracing-stop",
            'Z' => "zombie",
            'I' => "idle",
            'P' => "parked",
            _ => "dead",
        }
    }
}
