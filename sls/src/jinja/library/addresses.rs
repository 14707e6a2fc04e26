//! Filters on IP and MAC addresses.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use minijinja::Value;

use crate::jinja::args::Builtin::{Bare, Plain};
use crate::jinja::args::{Args, Optional, Table};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;
use crate::jinja::values::{Dict, Kind, Object, Python, View, list};
use crate::python::address::{is_in, is_private};

/// The networks that Python's `ipaddress` counts as reserved.
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

pub const FILTERS: Table = &[
    (
        "is_ip is_ipv4 is_ipv6",
        Plain(|value, args| Ok(Selection::by_filter_name(args)?.pick(value).is_some().into())),
    ),
    (
        "ipaddr ipv4 ipv6",
        Plain(|value, args| {
            Selection::by_filter_name(args)?.map(value, |address| Ok(address.to_string().into()))
        }),
    ),
    (
        "ip_host",
        Plain(|value, args| {
            describe(value, args, |address| Ok(Address { has_prefix: true, ..address }.to_string().into()))
        }),
    ),
    ("network_hosts", Plain(|value, args| describe(value, args, hosts))),
    ("network_size", Plain(|value, args| describe(value, args, |address| Ok(address.size().into())))),
    ("filter_by_networks", Plain(filter_by_networks)),
    (
        "ipwrap",
        Bare(|value| {
            Ok(value
                .seq()
                .map_or_else(|_| bracket(value), |seq| list(seq.iter().map(|item| bracket(&item)).collect())))
        }),
    ),
    ("mac_str_to_bytes", Bare(mac_bytes)),
];

/// An address, perhaps with a zone such as `%eth0` and the prefix of its network.
#[derive(Clone)]
struct Address {
    network: IpNet,
    zone: String,
    has_prefix: bool,
}

impl Address {
    fn of(value: &Value) -> Option<Self> {
        let text = match value.view() {
            View::Int(number) if let Ok(bits) = u32::try_from(number) => Ipv4Addr::from(bits).to_string(),
            View::Int(number) => Ipv6Addr::from(u128::try_from(number).ok()?).to_string(),
            _ => value.text().ok()?.to_owned(),
        };
        let (address, prefix) =
            text.split_once('/').map_or((&*text, None), |(address, prefix)| (address, Some(prefix)));
        let (address, zone) = address.split_at(address.find('%').unwrap_or(address.len()));
        let address = address
            .parse()
            .ok()
            .filter(|address: &IpAddr| zone.is_empty() || (address.is_ipv6() && zone != "%"))?;
        let network = match prefix {
            Some(prefix) => IpNet::new(address, prefix_length(prefix, address)?).ok()?,
            None => address.into(),
        };
        Some(Self { network, zone: zone.into(), has_prefix: prefix.is_some() })
    }

    fn version(&self) -> i128 {
        if self.network.addr().is_ipv4() { 4 } else { 6 }
    }

    fn size(&self) -> i128 {
        2_i128.saturating_pow((self.network.max_prefix_len() - self.network.prefix_len()).into())
    }

    /// An option that Salt does not know holds for every address.
    fn satisfies(&self, option: &str) -> bool {
        let address = self.network.addr();
        match option {
            "private" => is_private(address),
            "public" | "global" => !self.satisfies("private"),
            "reserved" => is_in(RESERVED, address),
            "link-local" | "link_local" | "linklocal" | "ll" => is_in("169.254.0.0/16 fe80::/10", address),
            "site-local" | "site_local" | "sl" => is_in("fec0::/10", address),
            "loopback" | "lo" => address.is_loopback() && (address.is_ipv4() || self.size() == 1),
            "multicast" => address.is_multicast(),
            "unspecified" => address.is_unspecified(),
            _ => true,
        }
    }
}

/// From digits, a netmask or a host mask.
fn prefix_length(prefix: &str, address: IpAddr) -> Option<u8> {
    if prefix.bytes().all(|digit| digit.is_ascii_digit()) {
        return prefix.parse().ok();
    }
    let mask: Ipv4Addr = prefix.parse().ok().filter(|_| address.is_ipv4())?;
    ipnet::ipv4_mask_to_prefix(mask).or_else(|_| ipnet::ipv4_mask_to_prefix(!mask)).ok()
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.network.addr() {
            // Python writes no dots in an IPv6 address.
            IpAddr::V6(address) if let [0, 0, 0, 0, 0, 0xffff, high, low] = address.segments() => {
                write!(formatter, "::ffff:{high:x}:{low:x}")
            }
            address => write!(formatter, "{address}"),
        }?;
        formatter.write_str(&self.zone)?;
        if self.has_prefix { write!(formatter, "/{}", self.network.prefix_len()) } else { Ok(()) }
    }
}

/// Which addresses a filter accepts.
struct Selection<'a> {
    version: Option<i128>,
    /// Such as `private,loopback`. All must hold.
    options: &'a str,
}

impl<'a> Selection<'a> {
    fn new(version: Option<i128>, options: Optional<'a>) -> Result<Self> {
        Ok(Self { version, options: options.text_if_given()?.unwrap_or("") })
    }

    fn by_filter_name(args: &'a Args) -> Result<Self> {
        Self::new(
            args.callee.split_once('v').and_then(|(_, digit)| digit.parse().ok()),
            args.bind([], ["options"])?.1[0],
        )
    }

    fn pick(&self, value: &Value) -> Option<Address> {
        let address = Address::of(value)
            .filter(|address| self.version.is_none_or(|version| version == address.version()))?;
        self.options.split(',').all(|option| address.satisfies(option.trim())).then_some(address)
    }

    /// Describes one address, or those of a list with IPv4 first.
    fn map(&self, value: &Value, describe: fn(Address) -> Result<Value>) -> Result<Value> {
        if !value.seq_kind().is_some_and(Kind::is_list_or_tuple)
            && !matches!(value.view(), View::Other(Object::Generator(_)))
        {
            return self.pick(value).filter(|_| value.text().is_ok()).map_or(Ok(().into()), describe);
        }
        let mut addresses = Vec::from_iter(value.items()?.iter().filter_map(|item| self.pick(item)));
        addresses.sort_by_key(Address::version);
        addresses.into_iter().map(describe).collect::<Result<_>>().map(list)
    }
}

/// A list with no address in it gives `None`.
fn describe(value: &Value, args: &Args, describe: fn(Address) -> Result<Value>) -> Result<Value> {
    let ([], [options, version]) = args.bind([], ["options", "version"])?;
    let described =
        Selection::new(version.given().map(Python::int).transpose()?, options)?.map(value, describe)?;
    Ok(if described.is_true() { described } else { ().into() })
}

fn hosts(address: Address) -> Result<Value> {
    limits::items(address.size().try_into().unwrap_or(usize::MAX))?;
    if address.size() == 1 {
        return Ok(list(vec![Address { has_prefix: false, ..address }.to_string().into()]));
    }
    // The first IPv6 address of a network stands for its routers.
    let skipped = usize::from(address.version() == 6 && address.size() > 2);
    Ok(list(address.network.hosts().skip(skipped).map(|host| host.to_string().into()).collect()))
}

fn filter_by_networks(values: &Value, args: &Args) -> Result<Value> {
    let networks = args.one("networks")?;
    if networks.is_none() {
        return Ok(values.clone());
    }
    let parse = |value: &Value| {
        Address::of(value).ok_or_else(|| error(format!("'{value}' is not an IP address or network")))
    };
    let networks =
        networks.items()?.iter().map(|network| Ok(parse(network)?.network)).collect::<Result<Vec<_>>>()?;
    let within = |addresses: &Value| {
        let mut found = Vec::new();
        for item in addresses.items()? {
            limits::grow(found.len(), networks.len())?;
            let address = parse(&item)?.network.addr();
            found.extend(networks.iter().filter(|network| network.contains(&address)).map(|_| item.clone()));
        }
        Ok(list(found))
    };
    let Ok(by_interface) = values.dict() else { return within(values) };
    let entries = by_interface.entries().into_iter().map(|(name, addresses)| Ok((name, within(&addresses)?)));
    Dict::from_entries(entries.collect::<Result<Vec<_>>>()?).map(Value::from)
}

fn bracket(value: &Value) -> Value {
    let address = Address::of(value).filter(|address| address.version() == 6 && !address.has_prefix);
    address.map_or_else(|| value.clone(), |address| format!("[{address}]").into())
}

fn mac_bytes(mac: &Value) -> Result<Value> {
    let text = mac.text()?;
    let separator = text.get(2..3).filter(|_| text.len() == 17);
    match hex::decode(separator.map_or_else(|| text.into(), |separator| text.replace(separator, ""))) {
        Ok(bytes) if bytes.len() == 6 => Ok(Value::from_bytes(bytes)),
        _ => fail!("'{text}' is not a MAC address"),
    }
}
