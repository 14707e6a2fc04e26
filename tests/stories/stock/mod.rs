//! Stock salt-minions, and the way from a Salt master and back.

mod crowding;
mod delivery;
mod import;
mod migration;
mod puppet;
mod refusals;

use crate::support::Fleet;

/// Not the default, which a real master on this machine may hold on every address.
const PUBLISH_PORT: u16 = 14505;

fn serving(masters: usize, settings: &str) -> Fleet {
    Fleet::start(masters, &format!("stock_minions: True\npublish_port: {PUBLISH_PORT}\n{settings}"))
}
