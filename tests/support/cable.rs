//! The way from one site to another's masters, which a test can cut, slow down and measure.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::sites::MESH_PORT;
use super::{AGENT_PORT, Fleet};

/// Past the addresses of a fleet's masters.
const FIRST_HOST: usize = 20;
static HOSTS: AtomicU8 = AtomicU8::new(0);

#[derive(Default)]
struct Shared {
    is_cut: AtomicBool,
    open: Mutex<Vec<TcpStream>>,
    bytes: AtomicU64,
}

pub struct Cable {
    /// What the lower site names in `syndic_master`.
    pub hosts: Vec<String>,
    shared: Arc<Shared>,
}

impl Cable {
    /// Each direction takes half of `round_trip`.
    pub fn to(parent: &Fleet, round_trip: Duration) -> Self {
        let (shared, mut hosts) = (Arc::<Shared>::default(), Vec::new());
        for master in 0..parent.masters.len() {
            let host = parent.host(FIRST_HOST + usize::from(HOSTS.fetch_add(1, Ordering::Relaxed)) % 200);
            for port in [AGENT_PORT, MESH_PORT] {
                let (listener, far) =
                    (TcpListener::bind((host.as_str(), port)).unwrap(), (parent.host(master), port));
                let shared = shared.clone();
                thread::spawn(move || {
                    listener.incoming().flatten().for_each(|near| join(near, &far, &shared, round_trip / 2))
                });
            }
            hosts.push(host);
        }
        Self { hosts, shared }
    }

    pub fn cut(&self) {
        let mut open = self.shared.open.lock().unwrap();
        self.shared.is_cut.store(true, Ordering::Relaxed);
        open.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub fn heal(&self) {
        self.shared.is_cut.store(false, Ordering::Relaxed);
    }

    /// In both directions.
    pub fn bytes(&self) -> u64 {
        self.shared.bytes.load(Ordering::Relaxed)
    }
}

fn join(near: TcpStream, far: &(String, u16), shared: &Arc<Shared>, delay: Duration) {
    let mut open = shared.open.lock().unwrap();
    if !shared.is_cut.load(Ordering::Relaxed)
        && let Ok(far) = TcpStream::connect(far)
    {
        for (from, to) in [(&near, &far), (&far, &near)] {
            to.set_nodelay(true).unwrap();
            carry(from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone(), delay);
        }
        open.retain(|stream| stream.peer_addr().is_ok());
        open.extend([near, far]);
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, shared: Arc<Shared>, delay: Duration) {
    let (sender, in_flight) = mpsc::sync_channel::<(Instant, Vec<u8>)>(1024);
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_ok()
        {
            shared.bytes.fetch_add(length as u64, Ordering::Relaxed);
        }
    });
    thread::spawn(move || {
        _ = in_flight.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        _ = to.shutdown(Shutdown::Both);
    });
}
