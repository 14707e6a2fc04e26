//! The stock salt-minion's protocol, and a Salt master's files. It knows no sockets, clocks, Raft or mesh.

#[cfg(feature = "keys")]
pub mod import;
#[cfg(feature = "keys")]
pub mod keys;
pub mod wire;

use brine_proto::Map;

/// What the version of a stock minion starts with, where an agent has that of its Brine.
pub const STOCK_MARK: &str = "salt-minion";

/// Why a peer's message is turned down. It never quotes the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub &'static str);

/// The version under which a stock minion with these grains is listed.
pub fn stock_version(grains: &Map) -> String {
    match grains.get("saltversion").and_then(|version| version.as_str()) {
        Some(version) => format!("{STOCK_MARK}-{version}"),
        None => STOCK_MARK.to_owned(),
    }
}
