//! `pkg.info_installed`: what dpkg knows of installed packages.

use std::collections::BTreeSet;

use anyhow::ensure;
use brine_proto::Map;
use chrono::{DateTime, SecondsFormat};

use crate::process::Command;
use crate::{Context, Result, function};

/// Salt's name for each of dpkg's fields.
const FIELDS: [(&str, &str); 12] = [
    ("name", "Package"),
    ("revision", "binary:Revision"),
    ("architecture", "Architecture"),
    ("packager", "Maintainer"),
    ("summary", "Summary"),
    ("source", "source:Package"),
    ("version", "Version"),
    ("group", "Section"),
    ("vendor", "Origin"),
    ("url", "Homepage"),
    ("install_date", "db-fsys:Last-Modified"),
    ("description", "Description"),
];

/// ASCII's separators, which no field holds.
const FIELD_END: char = '\x1f';
const RECORD_END: char = '\x1e';

/// The version, description and origin of installed packages, by name. Only for dpkg's systems.
#[function(read_only, lacks = "attr errors all_versions")]
pub fn info_installed(
    context: &Context,
    #[arg(rest)] names: Vec<String>,
    /// With `False`, an unknown name gives an empty dictionary instead of an error.
    #[arg(default = true)]
    failhard: bool,
) -> Result<Map> {
    ensure!(
        crate::system::grain(context, "os_family") == "Debian",
        "`pkg.info_installed` works only where os_family is Debian"
    );
    let fields = FIELDS.map(|(_, field)| format!("{FIELD_END}${{{field}}}")).concat();
    let format = format!("-f=${{db:Status-Status}}{fields}{RECORD_END}");
    let listing = match Command::new("dpkg-query").args(["-W", &format, "--"]).args(names).checked() {
        Err(_) if !failhard => String::new(),
        listing => listing?,
    };
    Ok(listing.split(RECORD_END).filter_map(package).collect())
}

fn package(record: &str) -> Option<(&str, Map)> {
    let values = record.strip_prefix("installed")?.strip_prefix(FIELD_END)?.split(FIELD_END);
    let name = values.clone().next()?;
    let shown = |((field, _), value): ((&'static str, _), &str)| match field {
        "install_date" => {
            let date = DateTime::from_timestamp(value.parse().ok()?, 0)?;
            Some((field, date.to_rfc3339_opts(SecondsFormat::Secs, true)))
        }
        _ => Some((field, value.to_owned())),
    };
    let fields = FIELDS.into_iter().zip(values).filter_map(shown).chain([("license", licenses(name))]);
    Some((name, fields.filter(|(_, value)| !value.is_empty()).collect()))
}

fn licenses(package: &str) -> String {
    let copyright = std::fs::read(format!("/usr/share/doc/{package}/copyright")).unwrap_or_default();
    let copyright = String::from_utf8_lossy(&copyright);
    let names: BTreeSet<_> =
        copyright.lines().filter_map(|line| line.strip_prefix("License:")).map(str::trim).collect();
    Vec::from_iter(names).join(", ")
}
