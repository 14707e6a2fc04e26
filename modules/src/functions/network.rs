//! `network`: this machine's addresses and routes, and arithmetic on addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value, map};
use brine_sls::python;
use ipnet::IpNet;

use crate::interfaces::{self, Address, Interface, Route};
use crate::process::Command;
use crate::{Arguments, FromValue, Function, Result, function, grains};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ALL_INTERFACES, INTERFACE, INTERFACE_IP, HW_ADDR, IP_ADDRS, IP_ADDRS6, SUBNETS, SUBNETS6, IN_SUBNET, IP_IN_SUBNET,
    CALC_NET, CONVERT_CIDR, IS_PRIVATE, IS_LOOPBACK, REVERSE_IP, GET_HOSTNAME, GET_FQDN, ROUTES, DEFAULT_ROUTE,
    PING, IP_NETWORKS, IP_NETWORKS6, IFACESTARTSWITH, IPHEXVAL,
];
pub const RANGES: &[Function] = &[LIST_CIDR_IPS];

const LISTED_ADDRESSES_MAX: usize = 1 << 20;

impl FromValue for IpAddr {
    fn from_value(value: Value) -> Result<Self> {
        Ok(String::from_value(value)?.parse()?)
    }
}

/// `ADDRESS`, `ADDRESS/LENGTH` or `ADDRESS/MASK`.
impl FromValue for IpNet {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let Some((address, mask)) = text.split_once('/') else { return Ok(text.parse::<IpAddr>()?.into()) };
        Ok(match mask.parse() {
            Ok(length) => Self::new(address.parse()?, length)?,
            Err(_) => Self::with_netmask(address.parse()?, mask.parse()?)?,
        })
    }
}

fn described(address: &Address) -> Map {
    let Address { net, broadcast, label } = address;
    match net.addr() {
        IpAddr::V4(v4) => map! {
            "address" => v4.to_string(),
            "netmask" => net.netmask().to_string(),
            "broadcast" => broadcast.map(|all| all.to_string()),
            "label" => label,
        },
        IpAddr::V6(v6) => map! {
            "address" => v6.to_string(),
            "prefixlen" => net.prefix_len().to_string(),
            "scope" => if v6.is_loopback() { "host" } else if v6.is_unicast_link_local() { "link" } else { "global" },
        },
    }
}

fn family(interface: &Interface, is_of: fn(&IpAddr) -> bool) -> Vec<Map> {
    interface.addresses.iter().filter(|address| is_of(&address.net.addr())).map(described).collect()
}

/// Every interface, with its state and addresses.
#[function(quick, name = "interfaces")]
fn all_interfaces() -> Result<Map> {
    let describe = |interface: &Interface| {
        let mut details = map! {
            "up" => interface.up,
            "hwaddr" => interface.hardware_address.clone(),
            "inet" => family(interface, IpAddr::is_ipv4),
            "inet6" => family(interface, IpAddr::is_ipv6),
        };
        details.retain(|_, value| value.is_truthy() || value.as_bool().is_some());
        details
    };
    Ok(interfaces::all()?.iter().map(|(name, interface)| (name, describe(interface))).collect())
}

fn named(name: &str) -> Result<Interface> {
    let mut all = interfaces::all()?;
    let names = all.keys().cloned().collect::<Vec<_>>().join("\", \"");
    all.swap_remove(name)
        .with_context(|| format!("Interface \"{name}\" not in available interfaces: \"{names}\""))
}

/// The IPv4 addresses of an interface, with their masks.
#[function(quick)]
fn interface(iface: String) -> Result<Vec<Map>> {
    Ok(family(&named(&iface)?, IpAddr::is_ipv4))
}

/// The first IPv4 address of an interface, or an empty string.
#[function(quick)]
fn interface_ip(iface: String) -> Result<Value> {
    Ok(interface(iface)?.first().and_then(|address| address.get("address")).cloned().unwrap_or("".into()))
}

/// The hardware address of an interface.
#[function(quick, alias = "hwaddr")]
fn hw_addr(iface: String) -> Result<String> {
    Ok(named(&iface)?.hardware_address.unwrap_or_default())
}

#[derive(Arguments, Default)]
struct Filter {
    /// Names or globs of interfaces.
    #[arg(default)]
    interface: Vec<String>,
    #[arg(default)]
    include_loopback: bool,
    /// Only addresses in this subnet.
    cidr: Option<IpNet>,
}

impl Filter {
    fn addresses(&self, is_of: fn(&IpAddr) -> bool) -> Result<BTreeSet<IpNet>> {
        let globs: Vec<_> = self.interface.iter().flat_map(|globs| globs.split(',')).collect();
        let mut chosen = interfaces::all()?;
        chosen.retain(|name, _| globs.is_empty() || globs.iter().any(|glob| python::fnmatch(glob, name)));
        let is_wanted = |address: IpAddr| {
            is_of(&address)
                && (self.include_loopback || !address.is_loopback())
                && self.cidr.is_none_or(|subnet| subnet.contains(&address))
        };
        let addresses = chosen.values().flat_map(|interface| &interface.addresses).map(|address| address.net);
        Ok(addresses.filter(|net| is_wanted(net.addr())).collect())
    }
}

fn listed<T: Ord + ToString>(items: impl Iterator<Item = T>) -> Value {
    items.collect::<BTreeSet<_>>().iter().map(ToString::to_string).collect()
}

/// The IPv4 addresses of this machine.
#[function(quick, alias = "ipaddrs")]
fn ip_addrs(
    #[arg(flatten)] filter: Filter,
    /// `public` or `private`.
    r#type: Option<String>,
) -> Result<Value> {
    let private = match r#type.as_deref() {
        None => None,
        Some(kind @ ("public" | "private")) => Some(kind == "private"),
        Some(_) => bail!("`type` is `public` or `private`"),
    };
    let addresses = filter.addresses(IpAddr::is_ipv4)?.into_iter().map(|net| net.addr());
    Ok(listed(addresses.filter(|address| private.is_none_or(|private| private == is_private(*address)))))
}

/// The IPv6 addresses of this machine.
#[function(quick, alias = "ipaddrs6")]
fn ip_addrs6(#[arg(flatten)] filter: Filter) -> Result<Value> {
    Ok(listed(filter.addresses(IpAddr::is_ipv6)?.iter().map(IpNet::addr)))
}

/// The IPv4 subnets that this machine is in.
#[function(quick)]
fn subnets(#[arg(default)] interfaces: Vec<String>) -> Result<Value> {
    ip_networks(Filter { interface: interfaces, ..Filter::default() })
}

/// The IPv6 subnets that this machine is in.
#[function(quick)]
fn subnets6() -> Result<Value> {
    ip_networks6(Filter::default())
}

/// The IPv4 subnets of some interfaces, or of all.
#[function(quick, lacks = "verbose")]
fn ip_networks(#[arg(flatten)] filter: Filter) -> Result<Value> {
    Ok(listed(filter.addresses(IpAddr::is_ipv4)?.iter().map(IpNet::trunc)))
}

/// The IPv6 subnets of some interfaces, or of all.
#[function(quick, lacks = "verbose")]
fn ip_networks6(#[arg(flatten)] filter: Filter) -> Result<Value> {
    Ok(listed(filter.addresses(IpAddr::is_ipv6)?.iter().map(IpNet::trunc)))
}

/// The interfaces with an IPv4 address that starts with this text.
#[function(quick)]
fn ifacestartswith(cidr: String) -> Result<Value> {
    let addresses = interfaces::all()?.into_values().flat_map(|interface| interface.addresses);
    let matching = addresses
        .filter(|address| address.net.addr().is_ipv4() && address.net.addr().to_string().starts_with(&cidr));
    Ok(matching.map(|address| address.label).collect())
}

/// An IPv4 address in hexadecimal, as PXE names its files.
#[function(quick)]
fn iphexval(ip: String) -> Result<String> {
    Ok(hex::encode_upper(ip.parse::<std::net::Ipv4Addr>()?.octets()))
}

/// Whether this machine has an address in a subnet.
#[function(quick)]
fn in_subnet(cidr: IpNet) -> Result<bool> {
    Ok(!Filter { cidr: Some(cidr), ..Filter::default() }.addresses(|_| true)?.is_empty())
}

/// Whether an address, or any of a list, is in a subnet. A malformed subnet holds none.
#[function(quick)]
fn ip_in_subnet(ip_addr: Vec<IpAddr>, cidr: Value) -> bool {
    let subnet =
        IpNet::from_value(cidr).inspect_err(|error| tracing::error!("network.ip_in_subnet: {error}"));
    subnet.is_ok_and(|subnet| ip_addr.iter().any(|address| subnet.contains(address)))
}

/// The subnet of an address, as `ADDRESS/LENGTH`.
#[function(quick)]
fn calc_net(
    ip_addr: String,
    /// A mask or a length, unless the address has one.
    netmask: Option<String>,
) -> Result<String> {
    let text = netmask.map_or_else(|| ip_addr.clone(), |mask| format!("{ip_addr}/{mask}"));
    let subnet =
        IpNet::from_value(text.as_str().into()).with_context(|| format!("{text} is not a subnet"))?;
    Ok(subnet.trunc().to_string())
}

/// The network address, mask and broadcast address of a subnet.
#[function(quick)]
fn convert_cidr(cidr: IpNet) -> Map {
    let parts = [("network", cidr.network()), ("netmask", cidr.netmask()), ("broadcast", cidr.broadcast())];
    parts.into_iter().map(|(name, address)| (name, address.to_string())).collect()
}

/// Whether an address is in a range that the internet does not route.
#[function(quick)]
fn is_private(ip_addr: IpAddr) -> bool {
    python::is_private(ip_addr)
}

/// Whether an address is a loopback one.
#[function(quick)]
fn is_loopback(ip_addr: IpAddr) -> bool {
    ip_addr.is_loopback()
}

/// The name under which DNS holds an address's PTR record.
#[function(quick)]
fn reverse_ip(ip_addr: IpAddr) -> String {
    match ip_addr {
        IpAddr::V4(v4) => {
            v4.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa"
        }
        IpAddr::V6(v6) => {
            hex::encode(v6.octets()).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>()
                + "ip6.arpa"
        }
    }
}

/// The kernel's name for this machine.
#[function(quick)]
fn get_hostname() -> String {
    grains::host_name()
}

/// The full name that `/etc/hosts` gives this machine, or else its host name.
#[function(quick)]
fn get_fqdn() -> String {
    grains::fqdn()
}

fn listed_routes(family: Option<String>, is_wanted: fn(&Route) -> bool) -> Result<Vec<Map>> {
    anyhow::ensure!(
        matches!(family.as_deref(), None | Some("inet" | "inet6")),
        "`family` is `inet` or `inet6`"
    );
    let describe = |Route { destination, gateway, interface }: Route| {
        let (own_family, destination, netmask) = match destination {
            IpNet::V4(net) => ("inet", net.addr().to_string(), net.netmask().to_string()),
            IpNet::V6(net) => ("inet6", net.to_string(), String::new()),
        };
        family.as_deref().is_none_or(|family| family == own_family).then(|| {
            map! {
                "addr_family" => own_family,
                "destination" => destination,
                "gateway" => gateway.to_string(),
                "netmask" => netmask,
                "flags" => if gateway.is_unspecified() { "U" } else { "UG" },
                "interface" => interface,
            }
        })
    };
    Ok(interfaces::routes().into_iter().filter(is_wanted).filter_map(describe).collect())
}

/// The routes of `inet`, of `inet6`, or of both.
#[function(quick)]
fn routes(family: Option<String>) -> Result<Vec<Map>> {
    listed_routes(family, |_| true)
}

/// The default routes of `inet`, of `inet6`, or of both.
#[function(quick)]
fn default_route(family: Option<String>) -> Result<Vec<Map>> {
    listed_routes(family, |route| route.destination.prefix_len() == 0)
}

/// What the `ping` program prints for four packets to a host.
#[function(read_only)]
fn ping(
    host: String,
    /// The seconds to wait for each answer.
    timeout: Option<Value>,
    /// Only say whether the host answered.
    #[arg(default)]
    return_boolean: bool,
) -> Result<Value> {
    let wait = timeout.filter(Value::is_truthy).map(|seconds| format!("-W{}", python::str(&seconds)));
    let output = Command::new("ping").args(wait).args(["-c", "4", "--", &host]).merge_stderr(true).run()?;
    Ok(if return_boolean { output.succeeded().into() } else { output.stdout_text().into() })
}

/// Every address of a subnet, the first and the last included.
#[function(quick)]
fn list_cidr_ips(cidr: IpNet) -> Result<Value> {
    let mut addresses = cidr.subnets(cidr.max_prefix_len())?.map(|single| single.addr().to_string());
    let listed = addresses.by_ref().take(LISTED_ADDRESSES_MAX).collect();
    anyhow::ensure!(addresses.next().is_none(), "{cidr} has more than {LISTED_ADDRESSES_MAX} addresses");
    Ok(listed)
}
