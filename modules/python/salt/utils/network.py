"""Addresses and interfaces."""

from __future__ import annotations

import functools
import ipaddress
from typing import Any

from brine_bridge import native

interfaces = linux_interfaces = functools.partial(native.call, "network.interfaces")
interface = functools.partial(native.call, "network.interface")
interface_ip = functools.partial(native.call, "network.interface_ip")
hw_addr = functools.partial(native.call, "network.hw_addr")
ip_addrs = functools.partial(native.call, "network.ip_addrs")
ip_addrs6 = functools.partial(native.call, "network.ip_addrs6")
subnets = functools.partial(native.call, "network.subnets")
subnets6 = functools.partial(native.call, "network.subnets6")
calc_net = functools.partial(native.call, "network.calc_net")
get_fqhostname = functools.partial(native.call, "network.get_fqdn")


def in_subnet(cidr: str, addr: Any = None) -> bool:
    return bool(
        native.call("network.in_subnet", cidr) if addr is None else native.call("network.ip_in_subnet", addr, cidr)
    )


def _parses(kind: Any, text: Any) -> bool:
    try:
        kind(text)
    except ValueError:
        return False
    return True


is_ip = functools.partial(_parses, ipaddress.ip_address)
is_ipv4 = functools.partial(_parses, ipaddress.IPv4Address)
is_ipv6 = functools.partial(_parses, ipaddress.IPv6Address)


def is_subnet(cidr: str) -> bool:
    return "/" in cidr and _parses(ipaddress.ip_network, cidr)


def cidr_to_ipv4_netmask(cidr_bits: Any) -> str:
    return str(ipaddress.IPv4Network(f"0.0.0.0/{cidr_bits}").netmask)


def get_net_size(mask: str) -> int:
    return ipaddress.IPv4Network(f"0.0.0.0/{mask}").prefixlen
