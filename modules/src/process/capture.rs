//! Feeding a running command and collecting its output, without ever blocking on one pipe.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Command, Output};

/// The most that is kept of each of a command's two streams. The rest is dropped, and the cut is marked.
pub const OUTPUT_MAX: usize = 256 << 20;

/// How long output is still awaited after the command's exit, from a helper such as `tee`.
const LINGER: Duration = Duration::from_millis(250);

/// The capacity of a pipe.
const READ_SIZE: usize = 64 << 10;

/// One of the command's output pipes.
struct Stream {
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    kept: Vec<u8>,
    dropped: usize,
}

impl Stream {
    fn new(pipe: PipeReader) -> Self {
        Self { pipe: Some(pipe), kept: Vec::new(), dropped: 0 }
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        let count = pipe.read(buffer)?;
        if count == 0 {
            self.pipe = None;
        }
        let keep = count.min(OUTPUT_MAX - self.kept.len());
        self.kept.extend_from_slice(&buffer[..keep]);
        self.dropped += count - keep;
        Ok(())
    }

    fn finish(mut self) -> Vec<u8> {
        // A daemon holds the other end. With no reader, its next write would kill it by SIGPIPE.
        if let Some(pipe) = self.pipe
            && let Err(error) = Command::new("cat").cwd("/").detach_reading(pipe.into())
        {
            tracing::warn!("nothing reads the output of a process that the command left running: {error}");
        }
        if self.dropped > 0 {
            self.kept.extend(format!("\n[output cut: {} more bytes were dropped]", self.dropped).bytes());
        }
        self.kept
    }
}

/// Everything that is waited on at once.
struct Pipes<'a> {
    /// Standard output, standard error, and a pipe that closes when the command has exited.
    streams: [Stream; 3],
    stdin: Option<ChildStdin>,
    unsent: &'a [u8],
}

impl Pipes<'_> {
    /// Moves data until `done`, and says whether that came before the deadline.
    fn pump(&mut self, deadline: Option<Instant>, done: impl Fn(&[Stream; 3]) -> bool) -> io::Result<bool> {
        let mut buffer = vec![0; READ_SIZE];
        while !done(&self.streams) {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            for index in self.ready(left)? {
                match self.streams.get_mut(index) {
                    Some(stream) => stream.read(&mut buffer)?,
                    None => self.feed(),
                }
            }
            if left == Some(Duration::ZERO) {
                return Ok(done(&self.streams));
            }
        }
        Ok(true)
    }

    /// The places in `streams` that can be read. The place after them stands for standard input.
    fn ready(&self, wait: Option<Duration>) -> io::Result<Vec<usize>> {
        let readers = self.streams.iter().map(|stream| stream.pipe.as_ref().map(AsFd::as_fd));
        let readers = readers.map(|pipe| pipe.map(|pipe| PollFd::new(pipe, PollFlags::POLLIN)));
        let writer = self.stdin.as_ref().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
        let open = readers.chain([writer]).enumerate().filter_map(|(index, pipe)| Some((index, pipe?)));
        let (places, mut pipes): (Vec<_>, Vec<_>) = open.unzip();
        let wait = wait.map_or(PollTimeout::NONE, |wait| wait.try_into().unwrap_or(PollTimeout::MAX));
        match poll(&mut pipes, wait) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = places.into_iter().zip(pipes).filter(|(_, pipe)| pipe.any().unwrap_or(true));
        Ok(ready.map(|(place, _)| place).collect())
    }

    fn feed(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        match stdin.write(self.unsent) {
            Ok(count) => self.unsent = &self.unsent[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            // The command has closed its input, which is its right.
            Err(_) => self.unsent = &[],
        }
        if self.unsent.is_empty() {
            self.stdin = None;
        }
    }
}

/// Sees `child` to its end. With a timeout, it must lead its own process group.
pub fn collect(
    mut child: Child,
    input: &[u8],
    [stdout, stderr]: [PipeReader; 2],
    timeout: Option<Duration>,
) -> io::Result<Output> {
    let pid = child.id();
    let stdin = child.stdin.take();
    if let Some(stdin) = &stdin {
        fcntl(stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    let (exit, exit_end) = io::pipe()?;
    let waiter = std::thread::Builder::new().spawn(move || (child.wait(), drop(exit_end)).0)?;
    let mut pipes = Pipes { streams: [stdout, stderr, exit].map(Stream::new), stdin, unsent: input };

    let exited = |[.., exit]: &[Stream; 3]| exit.pipe.is_none();
    let timed_out = !pipes.pump(timeout.and_then(|timeout| Instant::now().checked_add(timeout)), exited)?;
    if timed_out {
        // Either may be gone by now, and the command may have moved to another group.
        let leader = Pid::from_raw(pid.cast_signed());
        _ = (killpg(leader, Signal::SIGKILL), kill(leader, Signal::SIGKILL));
        pipes.pump(None, exited)?;
    }
    pipes.stdin = None;
    pipes.pump(Some(Instant::now() + LINGER), |streams| streams.iter().all(|each| each.pipe.is_none()))?;

    let status = waiter.join().map_err(|_| io::Error::other("lost track of the command"))??;
    let retcode = status.code().or(status.signal().map(|signal| -signal)).unwrap_or(1);
    let [stdout, stderr, _] = pipes.streams.map(Stream::finish);
    Ok(Output { pid, retcode, stdout, stderr, timed_out })
}
