//! `--version` and `--versions-report`.

use brine_proto::{SALT_VERSION, VERSION};

/// Scripts take the second word of `salt-call --version` for Salt's version, and choose features by it.
pub fn line(name: &str) -> String {
    if name.starts_with("salt") {
        format!("{name} {SALT_VERSION} (Brine {VERSION})")
    } else {
        format!("{name} {VERSION} (follows Salt {SALT_VERSION})")
    }
}

pub fn report() -> String {
    let mut system = vec![("dist", distribution().unwrap_or_else(|| "unknown".to_owned()))];
    if let Ok(kernel) = nix::sys::utsname::uname() {
        let facts =
            [("machine", kernel.machine()), ("release", kernel.release()), ("system", kernel.sysname())];
        system.extend(facts.map(|(name, fact)| (name, fact.to_string_lossy().into_owned())));
    }
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    let sections = [
        ("Salt Version", vec![("Salt", SALT_VERSION.to_owned())]),
        ("Brine Version", vec![("Brine", VERSION.to_owned()), ("build", build.to_owned())]),
        ("System Versions", system),
    ];
    let section = |(title, facts): (&str, Vec<(&str, String)>)| {
        facts.iter().fold(format!("{title}:"), |text, (name, fact)| format!("{text}\n{name:>14}: {fact}"))
    };
    sections.map(section).join("\n\n")
}

fn distribution() -> Option<String> {
    let release = std::fs::read_to_string("/etc/os-release").ok()?;
    release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="))
        .map(|name| name.trim_matches('"').to_owned())
}
