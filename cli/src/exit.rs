//! Exit codes, and the error that ends a command with a particular one.

use std::io::Write;
use std::process::ExitCode;

use crate::output::complain;

/// Salt's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exit(u8);

impl Exit {
    pub const OK: Self = Self(0);
    pub const FAILED: Self = Self(1);
    /// No agent matched, or none answered.
    pub const NO_RETURN: Self = Self(2);
    /// `salt-cp` cannot find a file.
    pub const NO_SOURCE: Self = Self(42);
    pub const USAGE: Self = Self(64);
    pub const NO_USER: Self = Self(67);
    pub const NO_FUNCTION: Self = Self(255);

    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::FAILED } else { Self::OK }
    }

    /// A job's own code, cut to a byte, but never a failure cut to 0.
    pub fn from_retcode(retcode: i32) -> Self {
        Self((retcode as u8).max((retcode != 0).into()))
    }

    /// Ends the process without C++'s static destructors. RocksDB aborts if they run while one of its
    /// databases is still in use on another thread.
    pub fn at_once(self) -> ! {
        _ = std::io::stdout().flush();
        #[expect(unsafe_code, reason = "`_exit` has no preconditions")]
        unsafe {
            nix::libc::_exit(self.0.into())
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// Ends a command with this code, and this text as it is on standard error.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Stop {
    exit: Exit,
    message: String,
}

impl Stop {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into() }
    }
}

pub fn conclude(outcome: anyhow::Result<Exit>) -> Exit {
    outcome.unwrap_or_else(|error| {
        let stop =
            error.downcast().unwrap_or_else(|error| Stop::new(Exit::FAILED, format!("error: {error:#}")));
        if !stop.message.is_empty() {
            complain(&stop.message);
        }
        stop.exit
    })
}
