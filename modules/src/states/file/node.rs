//! `file.mknod`.

use std::os::unix::fs::MetadataExt;

use anyhow::{bail, ensure};
use brine_proto::{Map, Value, map};

use crate::disk::{self, Mode, Owner, UserPath};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State};

/// Keeps a device or a named pipe.
#[derive(Arguments)]
pub struct Mknod {
    name: UserPath,
    /// `c` for a character device, `b` for a block device, or `p` for a pipe.
    ntype: NodeType,
    #[arg(default)]
    major: u32,
    #[arg(default)]
    minor: u32,
    #[arg(flatten)]
    owner: Owner,
    #[arg(default = "0600")]
    mode: Mode,
}

struct NodeType {
    bits: u32,
    label: &'static str,
}

impl FromValue for NodeType {
    fn from_value(value: Value) -> Result<Self> {
        Ok(match value.as_str() {
            Some("c") => Self { bits: libc::S_IFCHR, label: "Character device" },
            Some("b") => Self { bits: libc::S_IFBLK, label: "Block device" },
            Some("p") => Self { bits: libc::S_IFIFO, label: "Fifo pipe" },
            _ => bail!("expected c, b or p"),
        })
    }
}

impl Mknod {
    fn device(&self) -> u64 {
        if self.ntype.bits == libc::S_IFIFO { 0 } else { libc::makedev(self.major, self.minor) }
    }
}

impl State for Mknod {
    /// What is wrong with its owner and mode, if it exists.
    type Seen = Option<Map>;
    type Change = Option<Map>;

    fn observe(&self, _: &Context) -> Result<Option<Map>> {
        let Some(found) = disk::inspect(self.name.absolute()?)? else { return Ok(None) };
        let fits = found.mode() & libc::S_IFMT == self.ntype.bits && found.rdev() == self.device();
        ensure!(fits, "{} exists with another type or number, and is left alone", self.name);
        Ok(Some(self.owner.with_mode(Some(self.mode))?.differences(&found)))
    }

    fn plan(&self, wrong: Option<Map>) -> Result<Plan<Option<Map>>> {
        let node = format!("{} {}", self.ntype.label, self.name);
        Ok(match wrong.clone() {
            None => Plan::change(wrong, format!("{node} is set to be created"), Map::new()),
            Some(changes) if changes.is_empty() => Plan::done(format!("{node} is in the correct state")),
            Some(changes) => Plan::change(wrong, format!("{node} is set to be changed"), changes),
        })
    }

    fn apply(&self, wrong: Option<Map>, _: &Context) -> Result<Outcome> {
        let (node, access) =
            (format!("{} {}", self.ntype.label, self.name), self.owner.with_mode(Some(self.mode))?);
        let changes = match wrong {
            Some(changes) => access.apply(&self.name).map(|()| changes)?,
            None => {
                disk::place_node(self.ntype.bits, self.device(), &self.name, &access)?;
                map! { "new" => format!("{node} created.") }
            }
        };
        Ok(Outcome::ok(format!("{node} updated")).with_changes(changes))
    }
}
