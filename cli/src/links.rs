//! `brine links`: Salt's command names, as links to the two programs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::exit::Exit;
use crate::flags::Invocation;
use crate::output::say;

/// Make salt, salt-call and Salt's other commands in a folder, as links to Brine.
#[derive(clap::Parser)]
struct Flags {
    /// The folder, which is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace commands that are not Brine's, such as Salt's own
    #[arg(short, long)]
    force: bool,
}

/// Links each of `names` to this program, or to `brine-agent` if it is among `agent_names`.
pub fn run(invocation: &Invocation, names: &[&str], agent_names: &[&str]) -> anyhow::Result<Exit> {
    let Flags { folder, force } = invocation.parse(&[])?;
    let own = std::env::current_exe().context("cannot find this program's own path")?;
    // `brine` can stand in for a `brine-agent` that was not installed beside it.
    let agent = Some(own.with_file_name("brine-agent"))
        .filter(|agent| agent.is_file())
        .unwrap_or_else(|| own.clone());
    let taken: Vec<_> = names.iter().copied().filter(|name| is_anothers(&folder.join(name), &own)).collect();
    if !taken.is_empty() && !force {
        bail!(
            "{} already has {}, so nothing was changed\nhint: choose a folder that comes earlier in PATH, or replace them with --force",
            folder.display(),
            taken.join(", ")
        );
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for name in names {
        let (link, program) = (folder.join(name), if agent_names.contains(name) { &agent } else { &own });
        replace_link(&link, program).with_context(|| format!("cannot make {}", link.display()))?;
        say(&format!("{} -> {}", link.display(), program.display()))?;
    }
    Ok(Exit::OK)
}

fn is_anothers(path: &Path, own: &Path) -> bool {
    let is_brine =
        |target: PathBuf| target == own || target.ends_with("brine") || target.ends_with("brine-agent");
    path.symlink_metadata().is_ok() && !path.read_link().is_ok_and(is_brine)
}

/// The name never stops working, even for a moment.
fn replace_link(link: &Path, program: &Path) -> std::io::Result<()> {
    let fresh = link.with_extension(format!("new-{}", std::process::id()));
    symlink(program, &fresh)?;
    fs::rename(&fresh, link).inspect_err(|_| _ = fs::remove_file(&fresh))
}
