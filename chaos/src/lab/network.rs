//! The lab's network: a namespace with a TUN device for each machine, and a switch that can lose and delay
//! packets between them. Nothing else is attached, so no packet can leave.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Read, Write};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use parking_lot::Mutex;

use crate::sandbox::{finish, tool};

const DEVICE: &str = "lab";
/// Large packets keep the switch's share of the CPU small.
const PACKET_BYTES: usize = 32_000;
/// Past this, delayed packets are lost, as in a real queue.
const DELAYED_MAX: usize = 10_000;

/// What happens to packets from any of some machines to any of some others.
pub struct Rule {
    pub from: Vec<Ipv4Addr>,
    pub to: Vec<Ipv4Addr>,
    /// Without one, they are lost.
    pub delay: Option<Duration>,
}

type Rules = Arc<Mutex<Vec<Arc<Rule>>>>;

#[derive(Default)]
pub struct Network {
    rules: Rules,
}

/// Rules are in force until this is dropped.
pub struct InForce {
    all: Rules,
    own: Vec<Arc<Rule>>,
}

pub struct Port {
    address: Ipv4Addr,
    device: File,
}

/// Makes a machine's network namespace, and returns it with its port for the switch.
pub fn plug(address: Ipv4Addr) -> Result<(File, Port)> {
    // Only this thread, and the tools that it starts, move into the namespace.
    let inside = move || {
        unshare(CloneFlags::CLONE_NEWNET)?;
        let device = open_tun().context("cannot make a TUN device")?;
        let ip = |args: &[&str]| finish(tool("ip").args(args));
        ip(&["link", "set", "lo", "up"])?;
        ip(&["address", "add", &format!("{address}/24"), "dev", DEVICE])?;
        ip(&["link", "set", DEVICE, "mtu", &PACKET_BYTES.to_string(), "up"])?;
        Ok((File::open("/proc/thread-self/ns/net")?, Port { address, device }))
    };
    std::thread::spawn(inside).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn open_tun() -> Result<File> {
    let device =
        File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun")?;
    let mut request = [0; size_of::<libc::ifreq>()];
    request[..DEVICE.len()].copy_from_slice(DEVICE.as_bytes());
    request[libc::IFNAMSIZ..][..2].copy_from_slice(&((libc::IFF_TUN | libc::IFF_NO_PI) as u16).to_ne_bytes());
    #[expect(unsafe_code, reason = "TUNSETIFF reads and writes one `ifreq`, which `request` has room for")]
    Errno::result(unsafe { libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, request.as_mut_ptr()) })?;
    Ok(device)
}

impl Network {
    /// The switch runs for as long as the process.
    pub fn connect(ports: Vec<Port>) -> Self {
        let network = Self::default();
        let devices = ports.into_iter().map(|port| (port.address, port.device)).collect();
        let switch = Switch { devices, rules: network.rules.clone() };
        std::thread::spawn(move || switch.run());
        network
    }

    pub fn impose(&self, rules: impl IntoIterator<Item = Rule>) -> InForce {
        let own: Vec<_> = rules.into_iter().map(Arc::new).collect();
        self.rules.lock().extend(own.iter().cloned());
        InForce { all: self.rules.clone(), own }
    }
}

impl Drop for InForce {
    fn drop(&mut self) {
        self.all.lock().retain(|rule| !self.own.iter().any(|own| Arc::ptr_eq(own, rule)));
    }
}

struct Switch {
    devices: HashMap<Ipv4Addr, File>,
    rules: Rules,
}

impl Switch {
    fn run(&self) {
        let mut delayed = BTreeMap::<Instant, (Ipv4Addr, Vec<u8>)>::new();
        let mut buffer = vec![0; PACKET_BYTES];
        loop {
            for (from, mut device) in self.readable(delayed.keys().next().copied()) {
                let Ok(length) = device.read(&mut buffer) else { continue };
                let packet = &buffer[..length];
                let Some(to) = destination(packet) else { continue };
                match self.delay(from, to) {
                    Some(Duration::ZERO) => self.deliver(to, packet),
                    Some(delay) if delayed.len() < DELAYED_MAX => {
                        delayed.insert(Instant::now() + delay, (to, packet.to_vec()));
                    }
                    _ => {}
                }
            }
            while let Some(due) = delayed.first_entry().filter(|next| *next.key() <= Instant::now()) {
                let (to, packet) = due.remove();
                self.deliver(to, &packet);
            }
        }
    }

    fn readable(&self, until: Option<Instant>) -> Vec<(Ipv4Addr, &File)> {
        let mut polls: Vec<_> =
            self.devices.values().map(|device| PollFd::new(device.as_fd(), PollFlags::POLLIN)).collect();
        let wait = until.map(|until| until.saturating_duration_since(Instant::now()).as_millis() as u16 + 1);
        _ = poll(&mut polls, PollTimeout::from(wait));
        let ready = self.devices.iter().zip(polls).filter(|(_, poll)| poll.any() == Some(true));
        ready.map(|((address, device), _)| (*address, device)).collect()
    }

    /// Nothing if the packet is lost. Jitter puts delayed packets out of order.
    fn delay(&self, from: Ipv4Addr, to: Ipv4Addr) -> Option<Duration> {
        let rules = self.rules.lock();
        let met = rules.iter().filter(|rule| rule.from.contains(&from) && rule.to.contains(&to));
        Some(met.map(|rule| rule.delay).sum::<Option<Duration>>()?.mul_f64(0.8 + 0.4 * fastrand::f64()))
    }

    fn deliver(&self, to: Ipv4Addr, packet: &[u8]) {
        if let Some(mut device) = self.devices.get(&to) {
            _ = device.write(packet);
        }
    }
}

fn destination(packet: &[u8]) -> Option<Ipv4Addr> {
    let header = packet.first_chunk::<20>().filter(|header| header[0] >> 4 == 4)?;
    header.last_chunk::<4>().copied().map(Ipv4Addr::from)
}
