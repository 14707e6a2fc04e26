//! What strangers can make a master hold or do is bounded apart from what its minions need.

use std::io::Write;
use std::net::{SocketAddrV4, TcpStream};
use std::os::fd::AsRawFd;
use std::time::Instant;

use brine_compat::wire::framing::Transport;
use brine_proto::{Value, map};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn};

use super::puppet::{Puppet, Wire};
use super::{PUBLISH_PORT, serving};
use crate::support::{AGENT_PORT, eventually};

const MEBIBYTE: usize = 1 << 20;

fn dial(from: &str, to: &str) -> Wire {
    let address = |host: &str, port| SockaddrIn::from(SocketAddrV4::new(host.parse().unwrap(), port));
    let socket = socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).unwrap();
    socket::bind(socket.as_raw_fd(), &address(from, 0)).unwrap();
    socket::connect(socket.as_raw_fd(), &address(to, AGENT_PORT)).unwrap();
    Wire::over(TcpStream::from(socket), Transport::Zmq)
}

/// Leaves large messages unfinished, until the master has no room for one more from that address.
fn hoard(from: &str, to: &str) -> Vec<Wire> {
    let message = Transport::Zmq.reply(Value::Null, "x".repeat(MEBIBYTE).into());
    let mut hoarders = Vec::new();
    loop {
        let mut wire = dial(from, to);
        if wire.stream.write_all(&message).is_err() || wire.receive().is_none() {
            return hoarders;
        }
        _ = wire.stream.write_all(&message[..message.len() - 1]);
        hoarders.push(wire);
        assert!(hoarders.len() < 1000, "the master holds whatever it is sent");
    }
}

#[test]
fn strangers_that_fill_their_room_cost_no_minion_its_large_return() {
    let fleet = serving(1, "");
    let web1 = Puppet::accepted(&fleet, "web1");
    let large =
        || web1.sealed(map! { "cmd" => "_return", "jid" => "req", "return" => "x".repeat(8 * MEBIBYTE) });
    let (first, second) = (large(), large());
    // A minion's daemon keeps one connection, and `salt-call` opens one for its return.
    let mut kept = Wire::open(&web1.host, AGENT_PORT, Transport::Zmq);
    assert_eq!(web1.deliver_on(&mut kept, web1.sealed(map! { "cmd" => "_master_tops" })), map! {}.into());

    let _far = hoard(&fleet.host(100), &web1.host);
    assert_eq!(web1.deliver(first), true.into());
    // As behind a balancer, where all have one address.
    let _near = hoard(&kept.stream.local_addr().unwrap().ip().to_string(), &web1.host);
    assert_eq!(web1.deliver_on(&mut kept, second), true.into());
}

#[test]
fn a_subscriber_is_given_room_only_for_a_greeting() {
    let fleet = serving(1, "");
    let mut wire = Wire::open(&fleet.host(0), PUBLISH_PORT, Transport::Tcp);
    wire.send(map! { "load" => "x".repeat(5000) });
    assert_eq!(wire.receive(), None);
}

#[test]
fn sign_ins_are_taken_at_a_bounded_rate_and_strangers_use_none_of_the_fleets_turns() {
    let fleet = serving(1, "stock_sign_in_rate: 1\n");
    let (web1, stranger) = (Puppet::accepted(&fleet, "web1"), Puppet::new(&fleet, "stranger"));
    let began = Instant::now();
    let storm = Vec::from_iter((0..100).map(|_| stranger.try_sign_in()));
    eventually(
        "the excess is turned away",
        || fleet.master().log(),
        |log| log.contains("stock_sign_in_rate"),
    );
    let turns = [(); 3].map(|()| web1.try_sign_in());
    assert_eq!(turns.map(Wire::was_answered), [true; 3]);

    let answered = storm.into_iter().map(Wire::was_answered).filter(|answered| *answered).count() as u64;
    assert!((1..=began.elapsed().as_secs() + 1).contains(&answered), "{answered} in {:?}", began.elapsed());
}
