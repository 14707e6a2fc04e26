//! HTTP over a Unix socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use ureq::config::Config;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};
use ureq::{Agent, Error};

/// Every request goes to the socket, whatever host it names.
pub fn agent(config: Config, path: String) -> Agent {
    Agent::with_parts(config, SocketPath(path), DefaultResolver::default())
}

#[derive(Debug)]
struct SocketPath(String);

#[derive(Debug)]
struct Connection {
    stream: UnixStream,
    buffers: LazyBuffers,
}

impl Connector for SocketPath {
    type Out = Connection;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Connection>, Error> {
        let buffers =
            LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Connection { stream: UnixStream::connect(&self.0)?, buffers }))
    }
}

fn timed_out(timeout: NextTimeout) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        if error.kind() == std::io::ErrorKind::WouldBlock {
            Error::Timeout(timeout.reason)
        } else {
            error.into()
        }
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let timeout = timeout.for_write();
        self.stream.set_write_timeout(timeout.not_zero().map(|left| *left))?;
        self.stream.write_all(&self.buffers.output()[..amount]).map_err(timed_out(timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let timeout = timeout.for_read();
        self.stream.set_read_timeout(timeout.not_zero().map(|left| *left))?;
        let amount = self.stream.read(self.buffers.input_append_buf()).map_err(timed_out(timeout))?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// A local connection costs too little to be worth keeping.
    fn is_open(&mut self) -> bool {
        false
    }
}
