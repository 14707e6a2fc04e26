//! `network`: sockets, neighbours, and reaching other hosts.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};

use crate::kernel;
use crate::kernel::sockets::{self, Socket};
use crate::process::Command;
use crate::{Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[NETSTAT, ACTIVE_TCP, ARP, IP_NEIGHS, IP_NEIGHS6, GET_ROUTE, CONNECT, DIG, WOL];

/// The TCP and UDP sockets, with the programs that hold them.
#[function(read_only)]
fn netstat() -> Result<Value> {
    let holders = sockets::holders()?;
    let shown = |address: SocketAddr| match address.port() {
        0 => format!("{}:*", address.ip()),
        port => format!("{}:{port}", address.ip()),
    };
    let describe = |socket: Socket| {
        let mut described = map! {
            "proto" => socket.protocol,
            "recv-q" => socket.unread.to_string(),
            "send-q" => socket.unsent.to_string(),
            "local-address" => shown(socket.local),
            "remote-address" => shown(socket.remote),
            "user" => socket.uid,
            "program" => holders.get(&socket.inode).map_or("-", String::as_str),
            "inode" => socket.inode,
        };
        described.extend(socket.protocol.starts_with("tcp").then(|| ("state".into(), socket.state.into())));
        described
    };
    Ok(sockets::all().into_iter().map(describe).collect())
}

/// The established TCP connections, numbered from 0.
#[function(quick)]
fn active_tcp() -> Map {
    let is_active = |socket: &Socket| socket.protocol.starts_with("tcp") && socket.state == "ESTABLISHED";
    let describe = |Socket { local, remote, .. }| {
        map! {
            "local_addr" => local.ip().to_canonical().to_string(),
            "local_port" => u32::from(local.port()),
            "remote_addr" => remote.ip().to_canonical().to_string(),
            "remote_port" => u32::from(remote.port()),
        }
    };
    sockets::all().into_iter().filter(is_active).map(describe).enumerate().collect()
}

/// The IPv4 neighbours' addresses, by hardware address.
#[function(quick)]
fn arp() -> Result<Map> {
    let neighbour = |row: Vec<String>| {
        let [address, _, flags, hardware] = row.first_chunk()?.clone();
        (flags != "0x0").then_some((hardware, address))
    };
    Ok(kernel::table("net/arp")?.into_iter().skip(1).filter_map(neighbour).collect())
}

/// Like `network.arp`.
#[function(quick)]
fn ip_neighs() -> Result<Map> {
    arp()
}

/// The word that follows `label` in a line of `ip`'s.
fn after<'a>(words: &'a [String], label: &str) -> Option<&'a String> {
    words.iter().skip_while(|word| *word != label).nth(1)
}

/// The IPv6 neighbours' addresses, by hardware address.
#[function(read_only)]
fn ip_neighs6() -> Result<Map> {
    let rows = kernel::words(&Command::new("ip").args(["-6", "neigh", "show"]).checked()?);
    Ok(rows.iter().filter_map(|row| Some((after(row, "lladdr")?, &row[0]))).collect())
}

/// The gateway, interface and source address that a packet to this address would take.
#[function(read_only)]
fn get_route(ip: IpAddr) -> Result<Map> {
    let route =
        kernel::words(&Command::new("ip").args(["route", "get", &ip.to_string()]).checked()?).concat();
    let [gateway, interface, source] = ["via", "dev", "src"].map(|label| after(&route, label));
    Ok(
        map! { "destination" => ip.to_string(), "gateway" => gateway, "interface" => interface, "source" => source },
    )
}

fn udp_socket_for(peer: SocketAddr) -> io::Result<UdpSocket> {
    UdpSocket::bind((
        if peer.is_ipv4() { IpAddr::V4(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() },
        0,
    ))
}

fn answers_udp(peer: SocketAddr, timeout: Duration) -> io::Result<()> {
    let socket = udp_socket_for(peer)?;
    socket.connect(peer)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.send(b"\n")?;
    socket.recv(&mut [0]).map(drop)
}

/// Whether a port accepts a TCP connection, or answers a UDP packet.
#[function(read_only)]
fn connect(
    host: String,
    port: Option<u32>,
    #[arg(default = "tcp")] proto: String,
    #[arg(default = "5")] timeout: Duration,
    /// `ipv4` or `ipv6`.
    family: Option<String>,
) -> Result<Map> {
    let verdict = |result: bool, comment: String| Ok(map! { "result" => result, "comment" => comment });
    let Some(port) = port else { return verdict(false, "Required argument, port, is missing.".to_owned()) };
    ensure!(proto == "tcp" || proto == "udp", "`proto` is `tcp` or `udp`");
    let is_of_family =
        |peer: &SocketAddr| family.as_ref().is_none_or(|family| (family == "ipv6") == peer.is_ipv6());
    let resolved = (host.as_str(), u16::try_from(port).context("`port` is too high")?).to_socket_addrs();
    let Some(peer) = resolved.into_iter().flatten().find(is_of_family) else {
        return verdict(false, format!("Unable to resolve host {host} on {proto} port {port}"));
    };
    let reached = if proto == "udp" {
        answers_udp(peer, timeout)
    } else {
        TcpStream::connect_timeout(&peer, timeout).map(drop)
    };
    let start = if reached.is_ok() { "Successfully connected" } else { "Unable to connect" };
    verdict(reached.is_ok(), format!("{start} to {host} ({}) on {proto} port {port}", peer.ip()))
}

/// What the `dig` program prints for a host.
#[function(read_only)]
fn dig(host: String) -> Result<String> {
    Ok(Command::new("dig").args(["-q", &host]).merge_stderr(true).run()?.stdout_text())
}

/// Sends the packet that wakes the machine with this hardware address.
#[function]
fn wol(
    mac: String,
    #[arg(default = "255.255.255.255")] bcast: IpAddr,
    #[arg(default = 9)] destport: u32,
) -> Result<bool> {
    let address = hex::decode(mac.replace([':', '-'], "")).ok().filter(|bytes| bytes.len() == 6);
    let packet = [vec![0xff; 6], address.context("`mac` is not a hardware address")?.repeat(16)].concat();
    let peer = SocketAddr::new(bcast, u16::try_from(destport).context("`destport` is too high")?);
    let socket = udp_socket_for(peer)?;
    socket.set_broadcast(true)?;
    Ok(socket.send_to(&packet, peer)? == packet.len())
}
