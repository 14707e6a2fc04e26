//! A worker process, the messages to and from it, and the pool that lends workers to threads.

use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, ensure};
use brine_proto::{Map, Value, map};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::conversation::{self, Shown};
use super::{interpreter, sources};
use crate::{Context, Result, environment};

/// The largest message in either direction. `link.py` has the same limit.
const MESSAGE_BYTES_MAX: usize = 512 << 20;
/// How long Python may take to start.
const START_MAX: Duration = Duration::from_secs(60);
/// How long a worker has for its `atexit` hooks.
const FAREWELL_MAX: Duration = Duration::from_secs(2);
/// How often a silent worker is checked for life. A child that it forked may hold the socket open.
const PULSE: Duration = Duration::from_millis(500);

/// The time that one request has left, out of `limit`.
pub struct Allowance {
    limit: Duration,
    spent: Duration,
}

impl Allowance {
    pub fn new(limit: Duration) -> Self {
        Self { limit, spent: Duration::ZERO }
    }
}

pub struct Worker {
    socket: UnixStream,
    child: Mutex<Child>,
    /// Why it can no longer be used.
    ending: OnceLock<String>,
    pub has_salt: bool,
    pub shown: Mutex<Shown>,
}

impl Worker {
    fn start(context: &Context) -> Result<Self> {
        let python = interpreter::choose(context)?;
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PULSE))?;
        socket.set_write_timeout(Some(PULSE))?;
        // `-c` puts the current folder first on the path, where anyone may have left a `json.py`.
        let boot = format!(
            "import sys; sys.path = list(filter(None, sys.path)); exec(sys.stdin.buffer.read({}))  # brine",
            sources::BOOT.len()
        );
        let mut command = Command::new(&python);
        environment::apply_to(&mut command);
        command
            .args(["-c", &boot])
            .env_remove("NOTIFY_SOCKET")
            .process_group(0)
            .stdin(OwnedFd::from(far_end));
        let child = command.spawn().with_context(|| format!("cannot start {}", python.display()))?;
        drop(command);
        let (child, ending, shown) = (Mutex::new(child), OnceLock::new(), Mutex::default());
        let mut worker = Self { socket, child, ending, has_salt: false, shown };
        let hello = worker.greet(context).with_context(|| {
            format!("{} did not start as a worker; Brine needs Python 3.8 or later", python.display())
        })?;
        worker.has_salt = hello.get("has_salt").is_some_and(Value::is_truthy);
        Ok(worker)
    }

    fn greet(&self, context: &Context) -> Result<Map> {
        let mut order = conversation::introduction(context);
        order.extend(map! { "sources" => sources::MODULES.iter().copied().collect::<Map>() });
        let greeting = format!("{}{}\n", sources::BOOT, serde_json::to_string(&order)?);
        let mut allowance = Allowance::new(START_MAX);
        self.write(greeting.as_bytes(), &mut allowance)?;
        self.receive(&mut allowance)
    }

    pub fn send(&self, message: &Map, allowance: &mut Allowance) -> Result<()> {
        let bytes = message.encode();
        ensure!(bytes.len() <= MESSAGE_BYTES_MAX, "the data for Python exceeds {MESSAGE_BYTES_MAX} bytes");
        self.write(&(bytes.len() as u32).to_be_bytes(), allowance)?;
        self.write(&bytes, allowance)
    }

    pub fn receive(&self, allowance: &mut Allowance) -> Result<Map> {
        let mut length = [0; 4];
        self.read(&mut length, allowance)?;
        let length = u32::from_be_bytes(length) as usize;
        ensure!(length <= MESSAGE_BYTES_MAX, "the data from Python exceeds {MESSAGE_BYTES_MAX} bytes");
        let mut bytes = vec![0; length];
        self.read(&mut bytes, allowance)?;
        Ok(Map::decode(&bytes)?)
    }

    fn read(&self, buffer: &mut [u8], allowance: &mut Allowance) -> Result<()> {
        self.transfer(buffer.len(), allowance, |done| (&self.socket).read(&mut buffer[done..]))
    }

    fn write(&self, bytes: &[u8], allowance: &mut Allowance) -> Result<()> {
        self.transfer(bytes.len(), allowance, |done| (&self.socket).write(&bytes[done..]))
    }

    /// Repeats `step` until it has moved `total` bytes, the worker has died or the time is up.
    fn transfer(
        &self,
        total: usize,
        allowance: &mut Allowance,
        mut step: impl FnMut(usize) -> io::Result<usize>,
    ) -> Result<()> {
        let mut done = 0;
        while done < total {
            if let Some(ending) = self.ending.get() {
                return Err(anyhow!(ending.clone()));
            }
            let start = Instant::now();
            let moved = step(done);
            allowance.spent += start.elapsed();
            let is_pause = |error: &io::Error| {
                matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
            };
            match moved {
                Ok(count) if count > 0 => done += count,
                Err(error) if is_pause(&error) && self.is_alive() => {}
                _ => self.end(|status| format!("The Python worker crashed ({status}).")),
            }
            if allowance.spent > allowance.limit {
                let seconds = allowance.limit.as_secs_f64();
                self.end(|_| {
                    format!("Python was stopped after {seconds} s; `python_timeout` sets the limit.")
                });
            }
        }
        Ok(())
    }

    fn is_alive(&self) -> bool {
        self.ending.get().is_none() && matches!(self.child.lock().try_wait(), Ok(None))
    }

    /// Kills the worker and all that it started, and records why. `explain` is given how the process ended.
    pub fn end(&self, explain: impl FnOnce(String) -> String) {
        self.ending.get_or_init(|| {
            let mut child = self.child.lock();
            // Either may be gone already, and a module may have moved the worker to another group.
            _ = (killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL), child.kill());
            explain(child.wait().map_or_else(|error| error.to_string(), |status| status.to_string()))
        });
    }
}

impl Drop for Worker {
    /// What the worker's modules have started in the background is left running, as Salt leaves it.
    fn drop(&mut self) {
        _ = self.socket.shutdown(std::net::Shutdown::Write);
        let start = Instant::now();
        while self.is_alive() && start.elapsed() < FAREWELL_MAX {
            if matches!((&self.socket).read(&mut [0; 1024]), Ok(0)) {
                break;
            }
        }
        let child = self.child.get_mut();
        _ = (child.kill(), child.wait());
    }
}

/// Each worker with the thread that is talking to it.
#[derive(Default)]
pub struct Pool(Mutex<Vec<(Option<ThreadId>, Arc<Worker>)>>);

pub struct Lease<'a> {
    worker: Arc<Worker>,
    /// `None` within another lease of this thread, as when Python calls Brine and that calls Python.
    returns_to: Option<&'a Pool>,
}

impl Pool {
    pub fn lease(&self, context: &Context) -> Result<Lease<'_>> {
        let this_thread = Some(thread::current().id());
        let mut workers = self.0.lock();
        if let Some((_, worker)) = workers.iter().find(|(user, _)| *user == this_thread) {
            return Ok(Lease { worker: worker.clone(), returns_to: None });
        }
        workers.retain(|(user, worker)| user.is_some() || worker.is_alive());
        if let Some((user, worker)) = workers.iter_mut().find(|(user, _)| user.is_none()) {
            *user = this_thread;
            return Ok(Lease { worker: worker.clone(), returns_to: Some(self) });
        }
        drop(workers);
        let worker = Arc::new(Worker::start(context)?);
        self.0.lock().push((this_thread, worker.clone()));
        Ok(Lease { worker, returns_to: Some(self) })
    }
}

impl Deref for Lease<'_> {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        &self.worker
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(pool) = self.returns_to {
            let mut workers = pool.0.lock();
            let own = workers.iter_mut().filter(|(_, worker)| Arc::ptr_eq(worker, &self.worker));
            own.for_each(|(user, _)| *user = None);
        }
    }
}
