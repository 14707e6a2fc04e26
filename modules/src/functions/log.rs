//! `log`: writing to the log, mostly from templates.

use brine_proto::Value;
use brine_sls::python;

use crate::{Function, function};

pub const FUNCTIONS: &[Function] = &[DEBUG, INFO, WARNING, ERROR];

/// Logs a message at the `debug` level.
#[function(quick)]
fn debug(message: Value) -> bool {
    tracing::debug!("{}", python::str(&message));
    true
}

/// Logs a message at the `info` level.
#[function(quick)]
fn info(message: Value) -> bool {
    tracing::info!("{}", python::str(&message));
    true
}

/// Logs a message at the `warning` level.
#[function(quick)]
fn warning(message: Value) -> bool {
    tracing::warn!("{}", python::str(&message));
    true
}

/// Logs a message at the `error` level.
#[function(quick, alias = "critical", alias = "exception")]
fn error(message: Value) -> bool {
    tracing::error!("{}", python::str(&message));
    true
}
