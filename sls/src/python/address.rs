//! Classes of IP address, as Python's `ipaddress` has them.

use std::net::IpAddr;

use ipnet::IpNet;

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";

pub fn is_private(address: IpAddr) -> bool {
    is_in(PRIVATE, address.to_canonical())
}

/// `networks` has spaces between them.
pub(crate) fn is_in(networks: &str, address: IpAddr) -> bool {
    networks
        .split(' ')
        .any(|network| network.parse::<IpNet>().is_ok_and(|network| network.contains(&address)))
}
