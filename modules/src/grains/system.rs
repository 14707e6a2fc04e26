//! How the system is run, and how this process is.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use brine_proto::disk::write_durably;
use brine_proto::{Map, Settings, Value, map};
use nix::unistd::{getegid, geteuid};

use super::{exists, read, version_parts};
use crate::accounts;
use crate::environment::get_text;
use crate::process::{Command, which};

const SYSTEM_PYTHON: &str = "/usr/bin/python3";
const VERSION_PATIENCE: Duration = Duration::from_secs(5);
const SECURE_BOOT: &str = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

pub fn grains(settings: &Settings) -> Map {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let path = get_text("PATH").unwrap_or_default();
    let mut grains = map! {
        "init" => init(),
        "ps" => "ps -efHww",
        "shell" => get_text("SHELL").unwrap_or_else(|| "/bin/sh".to_owned()),
        "systempath" => path.split(':').collect::<Value>(),
        "path" => &path,
        "cwd" => std::env::current_dir().ok().map(|cwd| cwd.display().to_string()),
        "pid" => std::process::id(),
        "uid" => uid,
        "gid" => gid,
        "username" => accounts::user_name(uid),
        "groupname" => accounts::group_name(gid),
        "locale_info" => locale(),
        "pythonversion" => python_version(settings),
        "kernelparams" => kernel_parameters(),
        "efi" => exists("/sys/firmware/efi"),
        "efi-secure-boot" => fs::read(SECURE_BOOT).is_ok_and(|variable| variable.last() == Some(&1)),
    };
    let optional = [
        ("machine_id", read("/etc/machine-id").or_else(|| read("/var/lib/dbus/machine-id")).map(Value::from)),
        ("systemd", systemd(settings)),
        ("pythonexecutable", exists(SYSTEM_PYTHON).then(|| SYSTEM_PYTHON.into())),
        ("selinux", selinux()),
    ];
    grains.extend(optional.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    grains
}

fn init() -> &'static str {
    if exists("/run/systemd/system") {
        return "systemd";
    }
    match read("/proc/1/comm").as_deref().unwrap_or_default() {
        "init" if exists("/sbin/initctl") => "upstart",
        "init" if exists("/sbin/telinit") => "sysvinit",
        "runit" | "my_init" => "runit",
        "supervisord" => "supervisord",
        "dumb-init" => "dumb-init",
        "tini" => "tini",
        _ => "unknown",
    }
}

fn locale() -> Map {
    let mut variables = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(get_text);
    let locale = variables.find(|locale| !locale.is_empty()).unwrap_or_default();
    let (language, encoding) = locale.split_once('.').unwrap_or((&locale, "UTF-8"));
    let zone = fs::read_link("/etc/localtime").ok().and_then(|link| {
        let zone = link.to_str()?.split_once("zoneinfo/")?.1;
        Some(zone.trim_start_matches("Etc/").to_owned())
    });
    map! {
        "defaultlanguage" => if matches!(language, "" | "C" | "POSIX") { "en_US" } else { language },
        "defaultencoding" => encoding,
        "detectedencoding" => encoding.to_lowercase(),
        "timezone" => zone.unwrap_or_else(|| "UTC".to_owned()),
    }
}

fn kernel_parameters() -> Value {
    let line = read("/proc/cmdline").unwrap_or_default();
    let pair = |word: &String| match word.split_once('=') {
        Some((name, value)) => vec![Value::from(name), value.into()],
        None => vec![word.into(), Value::Null],
    };
    shlex::split(&line).unwrap_or_default().iter().map(pair).collect()
}

fn selinux() -> Option<Value> {
    which("selinuxenabled")?;
    let enforce = read("/sys/fs/selinux/enforce");
    let mode = match enforce.as_deref() {
        Some("1") => "Enforcing",
        Some(_) => "Permissive",
        None => "Disabled",
    };
    Some(map! { "enabled" => enforce.is_some(), "enforced" => mode }.into())
}

fn systemd(settings: &Settings) -> Option<Value> {
    let report = version_report(settings, &which("systemctl")?)?;
    let mut lines = report.lines();
    let version = lines.next()?.strip_prefix("systemd ")?.split(' ').next()?;
    Some(map! { "version" => version, "features" => lines.next().unwrap_or_default() }.into())
}

/// The system's Python. Formulas choose between `python-` and `python3-` packages by it, so it is 3.0.0 where
/// there is none.
fn python_version(settings: &Settings) -> Vec<Value> {
    let report = version_report(settings, Path::new(SYSTEM_PYTHON)).unwrap_or_default();
    let mut version = version_parts(report.trim().strip_prefix("Python ").unwrap_or("3.0.0"));
    version.extend(["final".into(), 0.into()]);
    version
}

/// Running a program takes longer than all the other grains together, so its answer is kept until the program
/// is replaced.
fn version_report(settings: &Settings, program: &Path) -> Option<String> {
    let name = format!("{}-version", program.file_name()?.display());
    let identity = fs::metadata(program).ok().map(|file| format!("{} {}\n", file.ino(), file.ctime()))?;
    let kept = settings.get("cachedir").and_then(Value::as_str).map(|cache| Path::new(cache).join(name));
    if let Some(report) =
        kept.as_ref().and_then(read).as_deref().and_then(|text| text.strip_prefix(&identity))
    {
        return Some(report.to_owned());
    }
    let report = Command::new(program).arg("--version").timeout(Some(VERSION_PATIENCE)).checked().ok()?;
    if let Some(Err(error)) = kept.map(|kept| write_durably(&kept, (identity + &report).as_bytes())) {
        tracing::debug!("cannot keep the version of {}: {error}", program.display());
    }
    Some(report)
}
