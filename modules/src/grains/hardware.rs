//! Processors, memory, disks, firmware, and whether any of it is real.

use std::fs;

use brine_proto::{Map, Value, map};

use super::{exists, field, read};

const FIRMWARE: &str = "/sys/class/dmi/id";

/// Each grain, and the firmware's file that holds it.
const FIRMWARE_GRAINS: &[(&str, &str)] = &[
    ("biosvendor", "bios_vendor"),
    ("biosversion", "bios_version"),
    ("biosreleasedate", "bios_date"),
    ("boardname", "board_name"),
    ("manufacturer", "sys_vendor"),
    ("productname", "product_name"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
];

/// Words in the firmware's vendor or product, and the `virtual` that they mean.
const HYPERVISORS: &[(&str, &str)] = &[
    ("VMware", "VMware"),
    ("VirtualBox", "VirtualBox"),
    ("Virtual Machine", "VirtualPC"),
    ("Parallels", "Parallels"),
    ("Amazon EC2", "Nitro"),
    ("Google", "gce"),
    ("Xen", "xen"),
    ("BHYVE", "bhyve"),
];

/// PCI vendor ids of display controllers.
const GPU_VENDORS: &[(&str, &str)] = &[
    ("0x10de", "nvidia"),
    ("0x1002", "amd"),
    ("0x8086", "intel"),
    ("0x102b", "matrox"),
    ("0x1a03", "aspeed"),
    ("0x15ad", "vmware"),
    ("0x1013", "cirrus logic"),
];

pub fn grains() -> Map {
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
    let cpu = |names: [&str; 2]| names.into_iter().find_map(|name| field(&cpuinfo, ':', name));
    let flags: Vec<_> = cpu(["flags", "Features"]).unwrap_or_default().split_whitespace().collect();
    let meminfo = read("/proc/meminfo").unwrap_or_default();
    let mebibytes = |name| Some(field(&meminfo, ':', name)?.strip_suffix(" kB")?.parse::<u64>().ok()? / 1024);
    let gpus = gpus();

    let mut grains = virtualisation(flags.contains(&"hypervisor"));
    grains.extend(map! {
        "num_cpus" => cpuinfo.lines().filter(|line| line.starts_with("processor")).count(),
        "cpu_model" => cpu(["model name", "Processor"]).unwrap_or("Unknown"),
        "cpu_flags" => flags,
        "mem_total" => mebibytes("MemTotal").unwrap_or_default(),
        "swap_total" => mebibytes("SwapTotal").unwrap_or_default(),
        "num_gpus" => gpus.len(),
        "gpus" => gpus,
        "disks" => block_devices("1"),
        "ssds" => block_devices("0"),
    });
    let firmware = FIRMWARE_GRAINS.iter().filter_map(|(grain, file)| Some((*grain, firmware(file)?)));
    grains.extend(firmware.collect::<Map>());
    grains
}

fn firmware(file: &str) -> Option<String> {
    read(format!("{FIRMWARE}/{file}"))
}

/// The names in a folder of the kernel's, sorted.
fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The real devices whose `rotational` flag is this.
fn block_devices(rotational: &str) -> Vec<String> {
    let mut names = names_in("/sys/block");
    names.retain(|name| {
        exists(&format!("/sys/block/{name}/device"))
            && read(format!("/sys/block/{name}/queue/rotational")).as_deref() == Some(rotational)
    });
    names
}

fn gpus() -> Vec<Value> {
    let describe = |slot: String| {
        let attribute = |name| read(format!("/sys/bus/pci/devices/{slot}/{name}"));
        attribute("class").filter(|class| class.starts_with("0x03"))?;
        let id = attribute("vendor")?;
        let vendor = GPU_VENDORS.iter().find(|(known, _)| *known == id).map_or("unknown", |(_, name)| name);
        Some(map! { "vendor" => vendor, "model" => attribute("device")? }.into())
    };
    names_in("/sys/bus/pci/devices").into_iter().filter_map(describe).collect()
}

fn virtualisation(has_hypervisor: bool) -> Map {
    let container = match read("/run/systemd/container") {
        _ if exists("/.dockerenv") => Some("Docker".to_owned()),
        _ if exists("/run/.containerenv") => Some("Podman".to_owned()),
        Some(kind) if kind.starts_with("lxc") => Some("LXC".to_owned()),
        other => other,
    };
    if let Some(kind) = container {
        return map! { "virtual" => "container", "virtual_subtype" => kind };
    }
    let maker = ["sys_vendor", "product_name"].map(|file| firmware(file).unwrap_or_default()).join(" ");
    let kind = match HYPERVISORS.iter().find(|(word, _)| maker.contains(word)) {
        Some((_, kind)) => kind,
        None if exists("/proc/xen") => "xen",
        None if has_hypervisor || maker.contains("QEMU") => "kvm",
        None => "physical",
    };
    map! { "virtual" => kind }
}
