//! `dig` and `dnsutil`: looking names up, and numbering zones.

use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::ensure;
use brine_proto::Value;
use brine_sls::python;
use indexmap::IndexSet;

use crate::grains::file;
use crate::process::{Command, which};
use crate::{Arguments, Context, Function, Result, function};

pub const DIG: &[Function] = &[A, AAAA];
pub const DNSUTIL: &[Function] = &[DNSUTIL_A, DNSUTIL_AAAA, SERIAL];

const DIG_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Arguments)]
struct Query {
    host: String,
    /// The server to ask, which takes the `dig` program. The default is the system's resolver.
    nameserver: Option<String>,
}

impl Query {
    fn addresses(&self, record: &str, is_of: fn(&IpAddr) -> bool) -> Result<Value> {
        let found: IndexSet<IpAddr> = if which("dig").is_some() {
            let server = self.nameserver.iter().map(|server| format!("@{server}"));
            let dig = Command::new("dig").args(server).args(["+short", "-t", record, "-q", &self.host]);
            let answer = dig.timeout(Some(DIG_PATIENCE)).checked();
            let answer = answer.inspect_err(|error| tracing::warn!("cannot resolve {}: {error}", self.host));
            answer.unwrap_or_default().lines().filter_map(|line| line.parse().ok()).collect()
        } else {
            ensure!(self.nameserver.is_none(), "`nameserver` needs the dig program, which is not installed");
            let resolved = (self.host.as_str(), 0).to_socket_addrs();
            let resolved =
                resolved.inspect_err(|error| tracing::warn!("cannot resolve {}: {error}", self.host));
            resolved.into_iter().flatten().map(|socket| socket.ip()).collect()
        };
        Ok(found.into_iter().filter(is_of).map(|address| address.to_string()).collect())
    }

    fn addresses_or_complaint(&self, record: &str, is_of: fn(&IpAddr) -> bool) -> Result<Value> {
        let found = self.addresses(record, is_of)?;
        let complains = !found.is_truthy() && which("dig").is_none();
        Ok(if complains { format!("Unable to resolve {}", self.host).into() } else { found })
    }
}

/// The IPv4 addresses of a name.
#[function(read_only, name = "A", alias = "a")]
fn a(#[arg(flatten)] query: Query) -> Result<Value> {
    query.addresses("A", IpAddr::is_ipv4)
}

/// The IPv6 addresses of a name.
#[function(read_only, name = "AAAA", alias = "aaaa")]
fn aaaa(#[arg(flatten)] query: Query) -> Result<Value> {
    query.addresses("AAAA", IpAddr::is_ipv6)
}

/// Like `dig.A`, but without the dig program a name with no address gives `Unable to resolve NAME`.
#[function(read_only, name = "A")]
fn dnsutil_a(#[arg(flatten)] query: Query) -> Result<Value> {
    query.addresses_or_complaint("A", IpAddr::is_ipv4)
}

/// Like `dnsutil.A`, for IPv6 addresses.
#[function(read_only, name = "AAAA")]
fn dnsutil_aaaa(#[arg(flatten)] query: Query) -> Result<Value> {
    query.addresses_or_complaint("AAAA", IpAddr::is_ipv6)
}

/// A zone's serial number, `YYYYMMDDnn`, which is kept in a grain.
#[function]
fn serial(
    context: &Context,
    #[arg(default)] zone: String,
    /// Move it on, and keep the new one.
    #[arg(default)]
    update: bool,
) -> Result<String> {
    let grain = if zone.is_empty() { "dnsserial".to_owned() } else { format!("dnsserial_{zone}") };
    let kept = context.grains().get(grain.as_str()).and_then(|kept| python::str(kept).parse::<u64>().ok());
    let todays_first: u64 = chrono::Local::now().format("%Y%m%d01").to_string().parse()?;
    if !update {
        return Ok(kept.unwrap_or(todays_first).to_string());
    }
    let next = todays_first.max(kept.map_or(0, |kept| kept.saturating_add(1))).to_string();
    file::save(context, [(grain.into(), Some(next.as_str().into()))])?;
    Ok(next)
}
