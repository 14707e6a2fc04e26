//! One address in front of several masters, as a load balancer gives.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

/// Each connection goes to the first of `hosts` that takes it. The address lasts as long as the tests do.
pub fn balance(hosts: Vec<String>, port: u16) -> SocketAddr {
    let listener = TcpListener::bind((hosts[0].as_str(), 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Some(master) = hosts.iter().find_map(|host| TcpStream::connect((host.as_str(), port)).ok())
            else {
                continue;
            };
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), master.try_clone().unwrap()), (master, client)]
            {
                thread::spawn(move || {
                    _ = io::copy(&mut from, &mut to);
                    _ = to.shutdown(Shutdown::Both);
                });
            }
        }
    });
    address
}
