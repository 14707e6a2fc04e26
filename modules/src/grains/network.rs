//! Names, addresses, gateways and resolvers.

use std::collections::BTreeSet;
use std::net::IpAddr;

use brine_proto::{Map, Value, map};

use super::read;
use crate::interfaces::{self, Interface};

const HOSTS: &str = "/etc/hosts";

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// The full name that `/etc/hosts` gives this machine, or else its host name.
pub fn fqdn() -> String {
    full_name(&host_name(), &read(HOSTS).unwrap_or_default())
}

/// The lines of a hosts file that have `name`, each as its address and all its names.
fn host_entries<'a>(hosts: &'a str, name: &'a str) -> impl Iterator<Item = (IpAddr, Vec<&'a str>)> {
    hosts.lines().filter_map(move |line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let (address, names) = (words.next()?, words.collect::<Vec<_>>());
        names.iter().find(|known| known.eq_ignore_ascii_case(name))?;
        Some((address.parse().ok()?, names))
    })
}

fn full_name(host: &str, hosts: &str) -> String {
    let mut canonical = host_entries(hosts, host).map(|(_, names)| names[0]);
    canonical.find(|name| name.contains('.') && !name.starts_with("localhost")).unwrap_or(host).to_owned()
}

pub fn grains() -> Map {
    let interfaces = interfaces::all().unwrap_or_else(|error| {
        tracing::warn!("cannot list the network interfaces: {error}");
        Default::default()
    });
    let by_interface = |describe: &dyn Fn(&Interface) -> Option<Value>| -> Map {
        interfaces.iter().filter_map(|(name, interface)| Some((name, describe(interface)?))).collect()
    };
    let own: BTreeSet<_> = interfaces.values().flat_map(addresses_of).collect();
    let mut grains = names(&own);
    grains.extend(map! {
        "ipv4" => listed(own.iter().copied(), IpAddr::is_ipv4),
        "ipv6" => listed(own.iter().copied(), IpAddr::is_ipv6),
        "ip_interfaces" => by_interface(&|interface| Some(listed(addresses_of(interface), |_| true))),
        "ip4_interfaces" => by_interface(&|interface| Some(listed(addresses_of(interface), IpAddr::is_ipv4))),
        "ip6_interfaces" => by_interface(&|interface| Some(listed(addresses_of(interface), IpAddr::is_ipv6))),
        "hwaddr_interfaces" => by_interface(&|interface| interface.hardware_address.as_ref().map(Value::from)),
        "dns" => resolvers(&read("/etc/resolv.conf").unwrap_or_default()),
    });
    grains.extend(gateways());
    grains
}

fn addresses_of(interface: &Interface) -> impl Iterator<Item = IpAddr> {
    interface.addresses.iter().map(|address| address.net.addr())
}

fn listed(addresses: impl Iterator<Item = IpAddr>, wanted: fn(&IpAddr) -> bool) -> Value {
    addresses.filter(wanted).map(|address| address.to_string()).collect()
}

fn names(own: &BTreeSet<IpAddr>) -> Map {
    let (host, hosts) = (host_name(), read(HOSTS).unwrap_or_default());
    let fqdn = full_name(&host, &hosts);
    let (short, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
    let mut resolved: BTreeSet<_> = host_entries(&hosts, &fqdn).map(|(address, _)| address).collect();
    if resolved.is_empty() {
        // Only DNS knows the name, and its answer would be among these.
        let is_local = |address: &IpAddr| matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local());
        resolved.extend(own.iter().filter(|address| !address.is_loopback() && !is_local(address)));
    }
    map! {
        "localhost" => &host,
        "host" => short,
        "domain" => domain,
        "fqdn" => &fqdn,
        "fqdns" => Value::List(Vec::new()),
        "fqdn_ip4" => listed(resolved.iter().copied(), IpAddr::is_ipv4),
        "fqdn_ip6" => listed(resolved.iter().copied(), IpAddr::is_ipv6),
    }
}

/// A default route's gateway, `true` for one without a gateway, or `false` where there is none.
fn gateways() -> Map {
    let mut defaults = interfaces::routes();
    defaults.retain(|route| route.destination.prefix_len() == 0);
    let gateway = |family: fn(&IpAddr) -> bool| match defaults.iter().map(|route| route.gateway).find(family)
    {
        Some(gateway) if !gateway.is_unspecified() => gateway.to_string().into(),
        other => Value::Bool(other.is_some()),
    };
    map! {
        "ip_gw" => !defaults.is_empty(),
        "ip4_gw" => gateway(IpAddr::is_ipv4),
        "ip6_gw" => gateway(IpAddr::is_ipv6),
    }
}

fn resolvers(resolv_conf: &str) -> Map {
    let words_after = |keyword: &str| -> Vec<&str> {
        let lines = resolv_conf.lines().map(|line| line.split(['#', ';']).next().unwrap_or_default());
        let lines = lines.map(str::split_whitespace);
        lines.filter_map(|mut words| (words.next()? == keyword).then_some(words)).flatten().collect()
    };
    let servers = || words_after("nameserver").into_iter().filter_map(|server| server.parse().ok());
    map! {
        "nameservers" => listed(servers(), |_| true),
        "ip4_nameservers" => listed(servers(), IpAddr::is_ipv4),
        "ip6_nameservers" => listed(servers(), IpAddr::is_ipv6),
        "sortlist" => words_after("sortlist"),
        "domain" => words_after("domain").pop().unwrap_or_default(),
        "search" => words_after("search"),
        "options" => words_after("options"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_full_name_is_the_first_on_the_line_that_has_the_host_name() {
        let hosts = "127.0.0.1 localhost.localdomain web1\n# 10.0.0.9 old.example.com web1\n\
                     10.0.0.5\tweb1.example.com WEB1 # ours\n";
        assert_eq!(full_name("web1", hosts), "web1.example.com");
        assert_eq!(full_name("db1", hosts), "db1");
    }
}
