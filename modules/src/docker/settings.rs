//! A container's settings: the request that creates it, and how an existing container differs from that.

use std::collections::BTreeMap;

use anyhow::Context as _;
use brine_proto::{Hash, Map, Value, map, suggest};
use brine_sls::{data, python};

use super::containers::Container;
use super::words::{self, *};
use super::{at, list_at};
use crate::arguments::BadArgument;
use crate::{Arguments, Result};

/// Holds a digest of the settings that Brine created a container with, and then their paths.
const LABEL: &str = "brine.settings";

/// What a setting is when it is not given.
#[derive(Clone, Copy, PartialEq)]
enum Usual {
    Empty,
    /// The image's.
    Inherited,
    /// The image's, to which given entries are added.
    Extended,
    /// The engine's own choice, which cannot be known beforehand.
    Chosen,
}

use Usual::{Chosen, Empty, Extended, Inherited};

/// Salt's names for it, its path in what the engine says of a container, how it is read, and its default.
type Setting = (&'static str, &'static str, fn(Value) -> Result<Value>, Usual);

#[rustfmt::skip]
const SETTINGS: &[Setting] = &[
    ("command cmd", "Config.Cmd", command, Inherited),
    ("entrypoint", "Config.Entrypoint", command, Inherited),
    ("environment env", "Config.Env", environment, Extended),
    ("labels label", "Config.Labels", dictionary, Extended),
    ("ports expose", "Config.ExposedPorts", ports, Extended),
    ("volumes volume", "Config.Volumes", volumes, Extended),
    ("user", "Config.User", text, Inherited),
    ("working_dir workdir", "Config.WorkingDir", text, Inherited),
    ("hostname", "Config.Hostname", text, Chosen),
    ("domainname", "Config.Domainname", text, Empty),
    ("healthcheck", "Config.Healthcheck", healthcheck, Chosen),
    ("network_disabled", "Config.NetworkDisabled", flag, Empty),
    ("stdin_open interactive", "Config.OpenStdin", flag, Empty),
    ("tty", "Config.Tty", flag, Empty),
    ("stop_signal", "Config.StopSignal", text, Chosen),
    ("stop_timeout", "Config.StopTimeout", integer, Chosen),
    ("auto_remove rm", "HostConfig.AutoRemove", flag, Empty),
    ("binds", "HostConfig.Binds", binds, Empty),
    ("blkio_weight", "HostConfig.BlkioWeight", integer, Empty),
    ("cap_add", "HostConfig.CapAdd", list, Empty),
    ("cap_drop", "HostConfig.CapDrop", list, Empty),
    ("cgroup_parent", "HostConfig.CgroupParent", text, Chosen),
    ("cpu_period", "HostConfig.CpuPeriod", integer, Empty),
    ("cpu_quota", "HostConfig.CpuQuota", integer, Empty),
    ("cpu_shares", "HostConfig.CpuShares", integer, Empty),
    ("cpuset_cpus cpuset", "HostConfig.CpusetCpus", text, Empty),
    ("cpuset_mems", "HostConfig.CpusetMems", text, Empty),
    ("nano_cpus", "HostConfig.NanoCpus", integer, Empty),
    ("devices", "HostConfig.Devices", devices, Empty),
    ("dns", "HostConfig.Dns", list, Empty),
    ("dns_opt dns_option", "HostConfig.DnsOptions", list, Empty),
    ("dns_search", "HostConfig.DnsSearch", list, Empty),
    ("extra_hosts", "HostConfig.ExtraHosts", hosts, Empty),
    ("group_add", "HostConfig.GroupAdd", list, Empty),
    ("init", "HostConfig.Init", flag, Empty),
    ("ipc_mode ipc", "HostConfig.IpcMode", text, Chosen),
    ("links", "HostConfig.Links", links, Empty),
    ("log_driver", "HostConfig.LogConfig.Type", text, Chosen),
    ("log_opt", "HostConfig.LogConfig.Config", dictionary, Chosen),
    ("mem_limit memory", "HostConfig.Memory", bytes, Empty),
    ("mem_reservation", "HostConfig.MemoryReservation", bytes, Empty),
    ("mem_swappiness", "HostConfig.MemorySwappiness", integer, Chosen),
    ("memswap_limit memory_swap", "HostConfig.MemorySwap", bytes, Chosen),
    ("network_mode", "HostConfig.NetworkMode", text, Chosen),
    ("oom_kill_disable", "HostConfig.OomKillDisable", flag, Empty),
    ("oom_score_adj", "HostConfig.OomScoreAdj", integer, Empty),
    ("pid_mode", "HostConfig.PidMode", text, Chosen),
    ("pids_limit", "HostConfig.PidsLimit", integer, Chosen),
    ("port_bindings publish", "HostConfig.PortBindings", port_bindings, Empty),
    ("privileged", "HostConfig.Privileged", flag, Empty),
    ("publish_all_ports publish_all", "HostConfig.PublishAllPorts", flag, Empty),
    ("read_only", "HostConfig.ReadonlyRootfs", flag, Empty),
    ("restart_policy restart", "HostConfig.RestartPolicy", restart_policy, Empty),
    ("runtime", "HostConfig.Runtime", text, Chosen),
    ("security_opt security_opts", "HostConfig.SecurityOpt", list, Chosen),
    ("shm_size", "HostConfig.ShmSize", bytes, Chosen),
    ("storage_opt", "HostConfig.StorageOpt", dictionary, Empty),
    ("sysctls sysctl", "HostConfig.Sysctls", dictionary, Empty),
    ("tmpfs", "HostConfig.Tmpfs", tmpfs, Empty),
    ("ulimits ulimit", "HostConfig.Ulimits", ulimits, Chosen),
    ("userns_mode user_ns_mode", "HostConfig.UsernsMode", text, Empty),
    ("uts_mode", "HostConfig.UTSMode", text, Chosen),
    ("volume_driver", "HostConfig.VolumeDriver", text, Empty),
    ("volumes_from", "HostConfig.VolumesFrom", list, Empty),
];

/// What `docker update` is commonly used to change after a container was created.
const UPDATABLE: [&str; 2] = ["HostConfig.RestartPolicy", "HostConfig.CpuShares"];

#[derive(Arguments)]
#[arguments(
    lacks = "blkio_weight_device device_read_bps device_read_iops device_write_bps device_write_iops device_requests \
             host_config isolation log_config lxc_conf mac_address mounts skip_translate"
)]
pub struct Written {
    /// The networks to be in, each a name, or a name with `aliases`, `links`, `ipv4_address` or `ipv6_address`.
    networks: Option<Value>,
    /// Has no effect: a container always runs in the background.
    _detach: Option<bool>,
    /// Has no effect: the engine checks addresses.
    _validate_ip_addrs: Option<bool>,
    /// Has no effect: of two names for one setting, the later counts.
    _ignore_collisions: Option<bool>,
    /// The container's settings, such as `command`, `environment`, `binds`, `port_bindings` and
    /// `restart_policy`. docs/docker.md lists them.
    #[arg(extra)]
    settings: Map,
}

pub struct Settings {
    /// By path.
    given: BTreeMap<&'static str, Value>,
    pub networks: Option<Map>,
}

impl Written {
    pub fn read(&self) -> Result<Settings> {
        let mut given = BTreeMap::new();
        for (name, value) in self.settings.iter().map(|(name, value)| (python::str(name), value)) {
            let Some((_, path, read, _)) =
                SETTINGS.iter().find(|(names, ..)| names.split(' ').any(|each| each == name))
            else {
                let known = SETTINGS.iter().flat_map(|(names, ..)| names.split(' '));
                let hint = suggest::closest(&name, known).map(|meant| format!("; did you mean `{meant}`?"));
                anyhow::ensure!(
                    name.starts_with("__"),
                    BadArgument::new(
                        &name,
                        format!("is no setting of a container{}", hint.unwrap_or_default())
                    )
                );
                continue;
            };
            if !value.is_null() {
                given.insert(*path, read(value.clone()).with_context(|| format!("`{name}` is not valid"))?);
            }
        }
        expose_published(&mut given);
        let networks =
            self.networks.clone().map(words::networks).transpose().context("`networks` is not valid")?;
        Ok(Settings { given, networks })
    }
}

/// The engine publishes only ports that are exposed.
fn expose_published(given: &mut BTreeMap<&'static str, Value>) {
    if let Some(published) = given.get("HostConfig.PortBindings").and_then(Value::as_map) {
        let exposed = given.get("Config.ExposedPorts").unwrap_or(&Value::Null);
        given.insert("Config.ExposedPorts", extended(exposed, &set_of(published.keys().cloned())));
    }
}

/// Salt lists bound folders among a container's volumes and `docker run` does not, to the same effect.
fn without_bound(volumes: &Value, container: &Value) -> Value {
    let binds = list_at(container, "HostConfig.Binds");
    let is_bound =
        |path: &Value| binds.iter().any(|bind| python::str(bind).split(':').nth(1) == path.as_str());
    set_of(
        volumes
            .as_map()
            .into_iter()
            .flat_map(|volumes| volumes.keys())
            .filter(|path| !is_bound(path))
            .cloned(),
    )
}

/// Entries on top of others: of a dictionary, or of a list of `NAME=value`.
fn extended(base: &Value, more: &Value) -> Value {
    let name = |entry: &Value| python::str(entry).split('=').next().map(str::to_owned);
    match (base, more) {
        (Value::Map(base), Value::Map(more)) => {
            base.clone().into_iter().chain(more.clone()).collect::<Map>().into()
        }
        (Value::List(base), Value::List(more)) => base
            .iter()
            .filter(|old| more.iter().all(|new| name(new) != name(old)))
            .chain(more)
            .cloned()
            .collect(),
        _ => if more.is_null() { base } else { more }.clone(),
    }
}

/// A value without what differs between engines and clients but means nothing.
fn essence(path: &str, value: &Value) -> Value {
    let word = |item: &Value| match (path, item.as_str()) {
        ("HostConfig.CapAdd" | "HostConfig.CapDrop", Some(name)) => {
            name.to_uppercase().trim_start_matches("CAP_").to_owned()
        }
        // The engine has `db:alias` as `/db:/web/alias`.
        ("HostConfig.Links", Some(link)) => {
            Vec::from_iter(link.split(':').filter_map(|side| side.rsplit('/').next())).join(":")
        }
        _ => python::json::dumps(item, &python::JsonStyle { sort_keys: true, ..Default::default() }),
    };
    match value {
        _ if !value.is_truthy() => Value::Null,
        _ if path == "HostConfig.RestartPolicy" && matches!(at(value, "Name").as_str(), Some("" | "no")) => {
            Value::Null
        }
        Value::List(items) if !matches!(path, "Config.Cmd" | "Config.Entrypoint") => {
            items.iter().map(word).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        }
        Value::Map(entries) => {
            let mut entries =
                Vec::from_iter(entries.clone().into_iter().filter(|(name, _)| name.as_str() != Some(LABEL)));
            entries.sort_by_cached_key(|(name, _)| python::str(name));
            Some(Map::from_iter(entries)).filter(|entries| !entries.is_empty()).into()
        }
        other => other.clone(),
    }
}

fn nested(path: &str, value: Value) -> Map {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    map! { first => if rest.is_empty() { value } else { nested(rest, value).into() } }
}

impl Settings {
    fn label(&self) -> String {
        let essences: Map = self.given.iter().map(|(path, value)| (*path, essence(path, value))).collect();
        format!("{} {}", Hash::of(&essences.encode()), Vec::from_iter(self.given.keys().copied()).join(" "))
    }

    /// The body of the request that creates the container.
    pub fn request(&self, image: &str) -> Value {
        let mut all =
            map! { "Config" => map! { "Image" => image, "Labels" => map! { LABEL => self.label() } } };
        for (path, value) in &self.given {
            data::update(&mut all, nested(path, value.clone()), false);
        }
        let config = all.remove("Config").and_then(Value::into_map).unwrap_or_default();
        config.into_iter().chain(all).collect::<Map>().into()
    }

    /// The `old` and `new` value of each setting in which `container` differs, given the image that it should have.
    pub fn differences(&self, Container(container): &Container, image: &Value) -> Map {
        let label = at(container, "Config.Labels").get(LABEL).map(python::str).unwrap_or_default();
        // Engines rewrite some settings as they take them, which must not have a container replaced on every run.
        let is_as_created = label == self.label();
        let mut differences = Map::new();
        for &(_, path, _, usual) in
            SETTINGS.iter().filter(|(_, path, ..)| !is_as_created || UPDATABLE.contains(path))
        {
            let (old, given) = (at(container, path), self.given.get(path));
            let new = match (given, usual) {
                (None, Chosen) if !label.split(' ').any(|once_given| once_given == path) => continue,
                (_, Extended) => extended(at(image, path), given.unwrap_or(&Value::Null)),
                (Some(given), _) => given.clone(),
                (None, Inherited)
                    if path != "Config.Cmd" || !self.given.contains_key("Config.Entrypoint") =>
                {
                    at(image, path).clone()
                }
                (None, _) => Value::Null,
            };
            let meaning = |value| match path {
                "Config.Volumes" => without_bound(value, container),
                _ => essence(path, value),
            };
            if meaning(old) != meaning(&new) {
                data::update(
                    &mut differences,
                    nested(path, map! { "old" => old.clone(), "new" => new }.into()),
                    false,
                );
            }
        }
        differences
    }

    /// The `old` and `new` place in each network that the container must join, leave, or join anew.
    pub fn network_differences(&self, container: &Container) -> Map {
        let (Some(wanted), present) = (&self.networks, container.networks()) else { return Map::new() };
        let fits = |old: &Value, new: &Value| {
            let same = |path| essence(path, at(old, path)) == essence(path, at(new, path));
            // The engine adds aliases of its own.
            list_at(new, "Aliases").iter().all(|alias| list_at(old, "Aliases").contains(alias))
                && ["IPAMConfig.IPv4Address", "IPAMConfig.IPv6Address", "Links"].into_iter().all(same)
        };
        let differing = present.keys().chain(wanted.keys()).filter_map(|name| {
            let (old, new) = (present.get(name), wanted.get(name));
            let is_settled = old.zip(new).is_some_and(|(old, new)| fits(old, new));
            (!is_settled).then(|| (name.clone(), map! { "old" => old.cloned(), "new" => new.cloned() }))
        });
        differing.collect()
    }

    /// Puts the container in the wanted networks, and in no other.
    pub fn join_networks(&self, engine: &super::Engine, container: &Container) -> Result<()> {
        for (name, change) in self.network_differences(container) {
            if !at(&change, "old").is_null() {
                container.connect(engine, &python::str(&name), None)?;
            }
            if !at(&change, "new").is_null() {
                container.connect(engine, &python::str(&name), change.get("new"))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_setting() {
        let manual = include_str!("../../../docs/docker.md");
        for name in SETTINGS.iter().flat_map(|(names, ..)| names.split(' ')) {
            assert!(manual.contains(&format!("`{name}`")), "docs/docker.md lacks `{name}`");
        }
    }
}
