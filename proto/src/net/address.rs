//! Where a master is.

use std::fmt;
use std::net::Ipv6Addr;

/// A host name or IP address, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an address: write HOST, HOST:PORT or [IPV6]:PORT")]
pub struct BadAddress(String);

impl Address {
    pub fn parse(text: &str, default_port: u16) -> Result<Self, BadAddress> {
        let bad = || BadAddress(text.to_owned());
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if text.parse::<Ipv6Addr>().is_err() && !text.ends_with(']') => {
                (host, port.parse().map_err(|_| bad())?)
            }
            _ => (text, default_port),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let fits = if host.contains(':') {
            host.parse::<Ipv6Addr>().is_ok()
        } else {
            !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c))
        };
        if fits && port != 0 { Ok(Self { host: host.to_owned(), port }) } else { Err(bad()) }
    }

    /// The well-formed lines of a list that Brine wrote.
    pub fn parse_lines(text: &str) -> Vec<Self> {
        text.lines().filter_map(|line| Self::parse(line, 0).ok()).collect()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(formatter, "[{host}]:{port}")
        } else {
            write!(formatter, "{host}:{port}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_take_an_optional_port() {
        for (text, shown) in [
            ("salt", "salt:7"),
            ("10.0.0.1:9", "10.0.0.1:9"),
            ("::1", "[::1]:7"),
            ("[::1]", "[::1]:7"),
            ("[::1]:9", "[::1]:9"),
        ] {
            assert_eq!(Address::parse(text, 7).unwrap().to_string(), shown);
        }
        for text in ["", ":9", "a:b", "a:70000", "a b", "tcp://a:1", "a,b"] {
            assert!(Address::parse(text, 7).is_err(), "{text}");
        }
    }
}
