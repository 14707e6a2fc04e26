//! Which distribution this is, from `os-release`.

use brine_proto::{Map, Value, map};

use super::{exists, field, read, version_parts};

/// Salt's `os` for the `os-release` ids whose `NAME` does not give it.
const NAMES: &[(&str, &str)] = &[
    ("almalinux", "AlmaLinux"),
    ("amzn", "Amazon"),
    ("cloudlinux", "CloudLinux"),
    ("linuxmint", "Mint"),
    ("ol", "OEL"),
    ("opensuse-leap", "SUSE"),
    ("opensuse-tumbleweed", "SUSE"),
    ("photon", "VMware Photon OS"),
    ("pop", "Pop"),
    ("rhel", "RedHat"),
    ("sled", "SUSE"),
    ("sles", "SUSE"),
    ("sles_sap", "SUSE"),
];

/// Salt's `os_family` for a distribution that is, or is like, one of these ids.
const FAMILIES: &[(&str, &[&str])] = &[
    ("Debian", &["debian", "ubuntu"]),
    ("RedHat", &["rhel", "fedora", "centos", "amzn", "photon", "openEuler"]),
    ("Suse", &["suse", "opensuse", "sles"]),
    ("Arch", &["arch"]),
    ("Gentoo", &["gentoo"]),
];

pub fn grains() -> Map {
    let os_release = read("/etc/os-release").or_else(|| read("/usr/lib/os-release")).unwrap_or_default();
    let lsb_release = read("/etc/lsb-release").unwrap_or_default();
    let centos_release = read("/etc/centos-release").unwrap_or_default();
    let mut grains = distribution(&os_release, &lsb_release, &centos_release);
    if let Ok(kernel) = nix::sys::utsname::uname() {
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let cpuarch = text(kernel.machine());
        let is_debian = grains.get("os_family").and_then(Value::as_str) == Some("Debian");
        grains.extend(map! {
            "kernel" => text(kernel.sysname()),
            "nodename" => text(kernel.nodename()),
            "kernelrelease" => text(kernel.release()),
            "kernelversion" => text(kernel.version()),
            "osarch" => if is_debian { debian_architecture() } else { &cpuarch },
            "cpuarch" => &cpuarch,
        });
    }
    grains.insert("transactional", exists("/usr/sbin/transactional-update"));
    grains
}

/// dpkg's name for what this program was built for, which may be narrower than the kernel.
fn debian_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "i386",
        "aarch64" => "arm64",
        "arm" => "armhf",
        "powerpc64" => "ppc64el",
        other => other,
    }
}

fn variable<'a>(file: &'a str, name: &str) -> Option<&'a str> {
    field(file, '=', name).map(|value| value.trim_matches(['"', '\''])).filter(|value| !value.is_empty())
}

fn in_brackets(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

fn distribution(os_release: &str, lsb_release: &str, centos_release: &str) -> Map {
    let get = |name| variable(os_release, name);
    let id = get("ID").unwrap_or("linux");
    let name = get("NAME").unwrap_or("Linux");
    let os = match NAMES.iter().find(|(known, _)| *known == id) {
        Some((_, os)) => (*os).to_owned(),
        None => name.replace(" GNU/Linux", "").replace(" Linux", ""),
    };
    let kin: Vec<_> = get("ID_LIKE").unwrap_or_default().split_whitespace().chain([id]).collect();
    let family = FAMILIES.iter().find(|(_, ids)| ids.iter().any(|id| kin.contains(id)));
    let full_name = if id == "opensuse-leap" { "Leap" } else { name };

    // CentOS Linux gives only its major version in os-release.
    let centos_version =
        centos_release.strip_prefix("CentOS Linux release ").and_then(|rest| rest.split(' ').next());
    let lsb = |name| variable(lsb_release, name);
    let release = centos_version.or(lsb("DISTRIB_RELEASE")).or(get("VERSION_ID")).unwrap_or_default();
    let short_codename =
        get("VERSION").and_then(in_brackets).filter(|_| matches!(id, "rhel" | "rocky" | "almalinux"));
    let codename =
        lsb("DISTRIB_CODENAME").or(get("VERSION_CODENAME")).or(short_codename).or(get("PRETTY_NAME"));

    let mut grains = map! {
        "os" => &os,
        "os_family" => family.map_or(os.as_str(), |(family, _)| family),
        "osfullname" => full_name,
        "osrelease" => release,
        "oscodename" => codename.unwrap_or_default(),
        "lsb_distrib_id" => lsb("DISTRIB_ID").unwrap_or(name),
        "lsb_distrib_release" => release,
        "lsb_distrib_codename" => codename.unwrap_or_default(),
    };
    grains.extend(lsb("DISTRIB_DESCRIPTION").map(|text| ("lsb_distrib_description".into(), text.into())));
    if !release.is_empty() {
        grains.extend(release_grains(&os, full_name, release));
    }
    grains
}

fn release_grains(os: &str, full_name: &str, release: &str) -> Map {
    let parts = version_parts(release);
    let name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
    let major = release.split('.').next().unwrap_or_default();
    let version = if matches!(os, "Ubuntu" | "Pop" | "NixOS") { release } else { major };
    let mut grains = map! { "osfinger" => format!("{name}-{version}") };
    if let Some(major @ Value::Int(_)) = parts.first() {
        grains.insert("osmajorrelease", major.clone());
    }
    grains.insert("osrelease_info", parts);
    grains
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distributions_get_the_names_that_salt_gives_them() {
        // The variables of os-release, then os, os_family, osrelease, oscodename and osfinger.
        let known = [
            (
                "ID=debian;NAME=\"Debian GNU/Linux\";VERSION_ID=\"12\";VERSION_CODENAME=bookworm",
                "Debian|Debian|12|bookworm|Debian-12",
            ),
            (
                "ID=ubuntu;ID_LIKE=debian;NAME=Ubuntu;VERSION_ID=24.04;VERSION_CODENAME=noble",
                "Ubuntu|Debian|24.04|noble|Ubuntu-24.04",
            ),
            (
                "ID=rhel;ID_LIKE=fedora;NAME=Red Hat Enterprise Linux;VERSION_ID=9.4;VERSION=9.4 (Plow)",
                "RedHat|RedHat|9.4|Plow|Red Hat Enterprise Linux-9",
            ),
            (
                "ID=rocky;ID_LIKE=rhel centos fedora;NAME=Rocky Linux;VERSION_ID=9.3;VERSION=9.3 (Blue Onyx)",
                "Rocky|RedHat|9.3|Blue Onyx|Rocky Linux-9",
            ),
            (
                "ID=centos;ID_LIKE=rhel fedora;NAME=CentOS Stream;VERSION_ID=9;PRETTY_NAME=CentOS Stream 9",
                "CentOS Stream|RedHat|9|CentOS Stream 9|CentOS Stream-9",
            ),
            (
                "ID=amzn;ID_LIKE=fedora;NAME=Amazon Linux;VERSION_ID=2023;PRETTY_NAME=Amazon Linux 2023",
                "Amazon|RedHat|2023|Amazon Linux 2023|Amazon Linux-2023",
            ),
            (
                "ID=opensuse-leap;ID_LIKE=suse opensuse;NAME=openSUSE Leap;VERSION_ID=15.6;PRETTY_NAME=openSUSE Leap 15.6",
                "SUSE|Suse|15.6|openSUSE Leap 15.6|Leap-15",
            ),
            (
                "ID=alpine;NAME=Alpine Linux;VERSION_ID=3.20.1;PRETTY_NAME=Alpine Linux v3.20",
                "Alpine|Alpine|3.20.1|Alpine Linux v3.20|Alpine Linux-3",
            ),
            ("ID=arch;NAME=Arch Linux;PRETTY_NAME=Arch Linux", "Arch|Arch||Arch Linux|"),
        ];
        for (os_release, expected) in known {
            let grains = distribution(&os_release.replace(';', "\n"), "", "");
            let facts = ["os", "os_family", "osrelease", "oscodename", "osfinger"]
                .map(|name| grains.get(name).and_then(Value::as_str).unwrap_or_default());
            assert_eq!(facts.join("|"), expected);
        }
    }
}
