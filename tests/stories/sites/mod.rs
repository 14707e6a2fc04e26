//! Sites in tiers.

mod authority;
mod content;
mod faults;
mod hostile;
mod targets;

use std::time::Duration;

use crate::support::{Cable, Fleet, HIDDEN};

/// `top`, `mid` and `leaf`, each with one agent: `a-top`, `a-mid` and `a-leaf`.
struct Tiers {
    top: Fleet,
    mid: Fleet,
    leaf: Fleet,
    /// From `leaf` to `mid`. There is no way round it.
    cable: Cable,
}

impl Tiers {
    fn start(masters: [usize; 3], settings: [&str; 3]) -> Self {
        let mut top = Fleet::site("top", masters[0], &[], &format!("{HIDDEN}{}", settings[0]));
        let mut mid = Fleet::site("mid", masters[1], &top.hosts(), &format!("{HIDDEN}{}", settings[1]));
        let cable = Cable::to(&mid, Duration::ZERO);
        let mut leaf = Fleet::site("leaf", masters[2], &cable.hosts, &format!("{HIDDEN}{}", settings[2]));
        top.admit("mid");
        mid.admit("leaf");
        for (fleet, name) in [(&mut top, "top"), (&mut mid, "mid"), (&mut leaf, "leaf")] {
            fleet.add_agent(&format!("a-{name}"), 0, &format!("grains: {{tier: {name}}}\n"));
        }
        top.await_agent("a-mid", "connected");
        top.await_agent("a-leaf", "connected");
        Self { top, mid, leaf, cable }
    }

    fn small() -> Self {
        Self::start([1; 3], [""; 3])
    }
}
