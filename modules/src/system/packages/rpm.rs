//! rpm's database and files, under both dnf and zypper.

use std::path::Path;

use super::manager::{Listing, pairs};
use crate::Result;
use crate::system::tool;

pub const DATABASE: &[&str] = &[
    "/var/lib/rpm/rpmdb.sqlite",
    "/var/lib/rpm/Packages",
    "/var/lib/rpm/Packages.db",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/Packages.db",
];

const VERSION: &str = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";

pub fn installed() -> Result<Listing> {
    let format = format!("%{{NAME}}.%{{ARCH}} {VERSION}\\n");
    let mut packages = pairs(&tool("rpm")?.args(["-qa", "--qf", &format]).checked()?);
    // rpm files the keys that it trusts as packages.
    packages.retain(|(name, _)| !name.starts_with("gpg-pubkey."));
    Ok(packages
        .into_iter()
        .map(|(name, version)| (name, version.trim_start_matches("0:").to_owned()))
        .collect())
}

pub fn is_provided(name: &str) -> Result<bool> {
    Ok(tool("rpm")?.args(["-q", "--whatprovides", "--", name]).run()?.succeeded())
}

pub fn version_in(file: &Path) -> Result<Option<String>> {
    Ok(Some(tool("rpm")?.args(["-qp", "--nosignature", "--qf", VERSION]).arg(file).checked()?))
}
