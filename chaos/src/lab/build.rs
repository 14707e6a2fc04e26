//! Laying out the machines that a plan asks for, with their settings.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::disk::{Disk, Medium};
use super::network::{self, Network};
use super::{Host, jail};
use crate::faults::Kind;
use crate::plan::Plan;
use crate::scenario::{Role, Settings, Site};

/// Not the defaults, which a real master on this machine may hold on every address.
const AGENT_PORT: u16 = 15506;
const PEER_PORT: u16 = 15520;
const MESH_PORT: u16 = 15521;
/// So small that a master which is away for some seconds needs a snapshot.
const LOG_BYTES: u64 = 16 << 10;

pub fn hosts(plan: &Plan, scratch: &Path, logs: &Path) -> Result<(Vec<Host>, Network)> {
    fs::create_dir_all(logs)?;
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for site in &plan.scenario.sites {
        for role in Role::ALL.into_iter().filter(|role| *role != Role::Spare || plan.has(Kind::Grow, site)) {
            for name in site.names(role) {
                let mut host = host(plan, site, role, name, scratch, logs)?;
                host.address = address(plan, hosts.len() as u8 + 1);
                if plan.means.powers.network {
                    let (namespace, port) = network::plug(host.address)?;
                    host.namespace = Some(namespace);
                    ports.push(port);
                }
                hosts.push(host);
            }
        }
    }
    for site in &plan.scenario.sites {
        for host in hosts.iter().filter(|host| host.site == site.name) {
            configure(plan, site, host, &hosts)?;
        }
    }
    Ok((hosts, Network::connect(ports)))
}

fn address(plan: &Plan, number: u8) -> Ipv4Addr {
    // Runs that share the machine's loopback each take a subnet of their own.
    let [.., high, low] = std::process::id().to_be_bytes();
    match plan.means.powers.network {
        true => Ipv4Addr::new(192, 0, 2, number),
        false => Ipv4Addr::new(127, high % 254 + 1, low, number),
    }
}

fn host(plan: &Plan, site: &Site, role: Role, name: String, scratch: &Path, logs: &Path) -> Result<Host> {
    let (means, home) = (&plan.means, scratch.join(&name));
    fs::create_dir(&home)?;
    let releases: Vec<_> = means.old_programs.iter().chain([&means.programs]).collect();
    let is_jailed = role == Role::Agent && plan.scenario.workload.tree.is_some();
    let jail = is_jailed.then(|| jail::build(&home.with_extension("jail"), &home, &releases)).transpose()?;
    let medium = match role {
        Role::Spare | Role::Guest => Medium::Folder,
        // The syncs of thousands of machines would otherwise land on the masters' disk.
        Role::Agent if plan.swarm.is_some() && means.powers.namespaces => Medium::Memory,
        _ if plan.has(Kind::PowerCut, site) => Medium::Ext4,
        _ if plan.has(Kind::FullDisk, site) => Medium::Memory,
        _ => Medium::Folder,
    };
    let starts_old = plan.has(Kind::Upgrade, site) && role != Role::Spare;
    let host = Host {
        role,
        site: site.name.clone(),
        address: Ipv4Addr::UNSPECIFIED,
        disk: Disk::new(&home, &medium, plan.scenario.disk_megabytes)?,
        log: logs.join(format!("{name}.log")),
        namespace: None,
        jail,
        faketime: means.powers.faketime.clone().filter(|_| plan.has(Kind::ClockJump, site)),
        programs: if starts_old { releases[0] } else { &means.programs }.clone().into(),
        daemon: None.into(),
        turn: ().into(),
        unpublished: Default::default(),
        name,
        home,
    };
    host.set_clock(0).map(|()| host)
}

fn configure(plan: &Plan, site: &Site, host: &Host, hosts: &[Host]) -> Result<()> {
    let masters_of = |sites: &[String]| -> Vec<Ipv4Addr> {
        let masters = hosts.iter().filter(|host| host.role == Role::Master && sites.contains(&host.site));
        masters.map(|master| master.address).collect()
    };
    let (masters, disk) = (masters_of(std::slice::from_ref(&site.name)), &host.disk.place);
    let mut fixed = object(json!({
        "id": host.name,
        "root_dir": host.home,
        "pki_dir": disk.join("pki"),
        "data_dir": disk.join("data"),
        "cachedir": disk.join("cache"),
        "sock_dir": host.home.join("run"),
        "log_level_logfile": "quiet",
    }));
    let (file, defaults, own) = if host.role.is_master() {
        let roots = |name: &str| [host.home.join(name)];
        fixed.extend(object(json!({
            "interface": host.address,
            "ret_port": AGENT_PORT,
            "cluster_pool_port": PEER_PORT,
            "mesh_port": MESH_PORT,
            "cluster_id": site.name,
            "cluster_peers": masters,
            "cluster_secret": format!("the secret of {}", host.home.with_file_name(&site.name).display()),
            "syndic_master": Some(masters_of(&site.parents)).filter(|parents| !parents.is_empty()),
            "syndic_master_port": AGENT_PORT,
            "file_roots": {"base": roots("salt")},
            "pillar_roots": {"base": roots("pillar/base"), "chaos": roots("pillar/chaos")},
            // The checker must find every job at the end, whatever the clocks did.
            "keep_jobs_seconds": 0,
        })));
        if plan.scenario.automates() {
            fixed.extend(object(crate::workload::automation::settings()));
        }
        let defaults = match plan.swarm {
            Some(_) => json!({"auto_accept": true}),
            None => {
                json!({"log_level": "info", "cluster_log_bytes": LOG_BYTES, "timeout": 3, "gather_job_timeout": 3})
            }
        };
        ("master", defaults, &plan.scenario.master_settings)
    } else {
        fixed.extend(object(json!({"master": masters, "master_port": AGENT_PORT})));
        let defaults = match &plan.swarm {
            Some(swarm) if host.role == Role::Agent => json!({"swarm_size": swarm.share_of(host, hosts)}),
            _ => json!({"log_level": "info", "acceptance_wait_time": 1}),
        };
        ("minion", defaults, &plan.scenario.agent_settings)
    };
    for name in own.keys() {
        ensure!(!fixed.contains_key(name), "a scenario cannot set `{name}`, which belongs to the lab");
    }
    let settings: Settings = object(defaults).into_iter().chain(own.clone()).chain(fixed).collect();
    host.write(&format!("etc/{file}"), &serde_yaml::to_string(&settings)?)
}

fn object(value: Value) -> Settings {
    value.as_object().cloned().unwrap_or_default()
}
