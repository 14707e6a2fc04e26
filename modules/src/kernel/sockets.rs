//! The TCP and UDP sockets of this network namespace.

use std::collections::HashMap;
use std::fs;
use std::net::{IpAddr, SocketAddr};

use super::processes;
use crate::Result;

/// By their numbers, from 1.
#[rustfmt::skip]
const TCP_STATES: [&str; 11] = [
    "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSE", "CLOSE_WAIT", "LAST_ACK",
    "LISTEN", "CLOSING",
];

pub struct Socket {
    pub protocol: &'static str,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub state: &'static str,
    pub unsent: u64,
    pub unread: u64,
    pub uid: String,
    pub inode: String,
}

/// A protocol that the kernel lacks has none.
pub fn all() -> Vec<Socket> {
    let of = |protocol: &'static str| {
        let rows = super::table(&format!("net/{protocol}")).unwrap_or_default();
        rows.into_iter().filter_map(move |row| socket(protocol, &row))
    };
    ["tcp", "tcp6", "udp", "udp6"].into_iter().flat_map(of).collect()
}

fn socket(protocol: &'static str, row: &[String]) -> Option<Socket> {
    let [_, local, remote, state, queues, _, _, uid, _, inode] = row.first_chunk()?;
    let (unsent, unread) = queues.split_once(':')?;
    Some(Socket {
        protocol,
        local: address(local)?,
        remote: address(remote)?,
        state: TCP_STATES.get(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?,
        unsent: u64::from_str_radix(unsent, 16).ok()?,
        unread: u64::from_str_radix(unread, 16).ok()?,
        uid: uid.clone(),
        inode: inode.clone(),
    })
}

/// The kernel prints an address as 32-bit numbers in its own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let printed = hex::decode(host).ok()?;
    let bytes: Vec<_> =
        printed.as_chunks().0.iter().flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()).collect();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let host = v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?))
}

/// `PID/NAME` of a process that holds each socket, by inode.
pub fn holders() -> Result<HashMap<String, String>> {
    let mut holders = HashMap::new();
    for process in processes::all()? {
        let descriptors = fs::read_dir(process.path("fd")).into_iter().flatten().flatten();
        for target in descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()) {
            if let Some(inode) =
                target.to_str().and_then(|text| text.strip_prefix("socket:[")?.strip_suffix(']'))
            {
                holders
                    .entry(inode.to_owned())
                    .or_insert_with(|| format!("{}/{}", process.pid, process.name()));
            }
        }
    }
    Ok(holders)
}
