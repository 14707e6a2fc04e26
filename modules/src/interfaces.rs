//! This machine's network interfaces and routes, as the kernel lists them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::{fs, io};

use indexmap::IndexMap;
use ipnet::IpNet;
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

#[derive(Debug, Default)]
pub struct Interface {
    pub up: bool,
    pub hardware_address: Option<String>,
    pub addresses: Vec<Address>,
}

#[derive(Debug)]
pub struct Address {
    /// The address itself, with the length of its network's prefix.
    pub net: IpNet,
    pub broadcast: Option<IpAddr>,
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
}

/// The interfaces by name, in the kernel's order.
pub fn all() -> io::Result<IndexMap<String, Interface>> {
    let mut interfaces = IndexMap::<String, Interface>::new();
    for entry in getifaddrs()? {
        let label = entry.interface_name;
        let interface = interfaces.entry(label.split(':').next().unwrap_or_default().to_owned()).or_default();
        interface.up = entry.flags.contains(InterfaceFlags::IFF_UP);
        if let Some(bytes) = entry.address.and_then(|address| address.as_link_addr()?.addr()) {
            interface.hardware_address = Some(bytes.map(|byte| format!("{byte:02x}")).join(":"));
        } else if let (Some(address), Some(mask)) = (ip_of(entry.address), ip_of(entry.netmask)) {
            let net = IpNet::with_netmask(address, mask).map_err(io::Error::other)?;
            let broadcast = ip_of(entry.broadcast).filter(|all| !all.is_unspecified() && *all != address);
            interface.addresses.push(Address { net, broadcast, label });
        }
    }
    Ok(interfaces)
}

fn ip_of(address: Option<SockaddrStorage>) -> Option<IpAddr> {
    let address = address?;
    address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| Some(address.as_sockaddr_in6()?.ip().into()))
}

#[derive(Debug)]
pub struct Route {
    pub destination: IpNet,
    /// Unspecified where the destination is on the link.
    pub gateway: IpAddr,
    pub interface: String,
}

/// The routes that are up and lead somewhere. A family that the kernel lacks has none.
pub fn routes() -> Vec<Route> {
    let table = |name| fs::read_to_string(name).unwrap_or_default();
    let (v4, v6) = (table("/proc/net/route"), table("/proc/net/ipv6_route"));
    v4.lines().filter_map(route_v4).chain(v6.lines().filter_map(route_v6)).collect()
}

fn is_usable(flags: &str) -> bool {
    u32::from_str_radix(flags, 16)
        .is_ok_and(|flags| flags as u16 & (libc::RTF_UP | libc::RTF_REJECT) == libc::RTF_UP)
}

fn route_v4(line: &str) -> Option<Route> {
    let ip = |hex| Some(Ipv4Addr::from(u32::from_str_radix(hex, 16).ok()?.to_ne_bytes()).into());
    let [interface, destination, gateway, flags, _, _, _, mask] =
        line.split_whitespace().collect::<Vec<_>>().first_chunk().copied()?;
    let destination = IpNet::with_netmask(ip(destination)?, ip(mask)?).ok()?;
    is_usable(flags).then_some(Route { destination, gateway: ip(gateway)?, interface: interface.to_owned() })
}

fn route_v6(line: &str) -> Option<Route> {
    let ip = |hex| Some(Ipv6Addr::from(u128::from_str_radix(hex, 16).ok()?).into());
    let [destination, prefix, _, _, gateway, _, _, _, flags, interface] =
        line.split_whitespace().collect::<Vec<_>>().first_chunk().copied()?;
    let destination = IpNet::new(ip(destination)?, u8::from_str_radix(prefix, 16).ok()?).ok()?;
    is_usable(flags).then_some(Route { destination, gateway: ip(gateway)?, interface: interface.to_owned() })
}
