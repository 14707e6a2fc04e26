//! `test`: functions for trying out the connection, arguments and outputs.

use std::time::Duration;

use anyhow::bail;
use brine_proto::{Map, SALT_VERSION, Value, map};

use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] =
    &[PING, ECHO, ARG, SLEEP, VERSION, RETCODE, EXCEPTION, ALWAYS_TRUE, ALWAYS_FALSE];

/// Answers `True`, to show that the agent is there.
#[function(quick)]
fn ping() -> bool {
    true
}

/// Returns its argument.
#[function(quick, alias = "outputter")]
fn echo(text: Value) -> Value {
    text
}

/// Returns its arguments as they arrived.
#[function(quick, alias = "arg_clean")]
fn arg(#[arg(rest)] args: Vec<Value>, #[arg(extra)] kwargs: Map) -> Map {
    map! { "args" => args, "kwargs" => kwargs }
}

/// Waits, then answers `True`.
#[function(read_only)]
fn sleep(
    /// Seconds.
    length: Duration,
) -> bool {
    std::thread::sleep(length);
    true
}

/// The Salt release whose behaviour Brine follows.
#[function(quick)]
fn version() -> &'static str {
    SALT_VERSION
}

/// Ends the job with this retcode.
#[function(quick)]
fn retcode(context: &Context, #[arg(default = 42)] code: i32) -> bool {
    context.set_retcode(code);
    true
}

/// Fails with this message.
#[function(quick)]
fn exception(#[arg(default = "Test Exception")] message: String) -> Result<()> {
    bail!(message)
}

/// Answers `True`.
#[function(quick, name = "true")]
fn always_true() -> bool {
    true
}

/// Answers `False`.
#[function(quick, name = "false")]
fn always_false() -> bool {
    false
}
