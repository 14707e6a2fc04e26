//! `service`: whether services run, and whether they start at boot.

mod boot;
mod running;

use crate::{StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<running::Running>("running"),
    state::<running::Dead>("dead"),
    state::<boot::Enabled>("enabled"),
    state::<boot::Disabled>("disabled"),
    state::<boot::Masked>("masked"),
    state::<boot::Unmasked>("unmasked"),
];

fn boot_word(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}

fn unavailable(name: &str) -> String {
    format!("The named service {name} is not available")
}

/// What a dry run says of a service that an earlier state may be going to install.
fn not_yet(name: &str, done: &str) -> String {
    format!("Service {name} not present; if created in this state run, it would have been {done}")
}
