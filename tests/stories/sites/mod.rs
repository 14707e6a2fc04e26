//! Sites in tiers.

mod authority;
mod content;
mod faults;
mod hostile;
mod targets;

use std::time::Duration;

use crate::support::{Cable, Daemon, Fleet, HIDDEN};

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

    /// With the cable cut, and `top` as the relay between the other two. The only agent is `far`, in `leaf`.
    fn relayed() -> Self {
        let top = Fleet::site("top", 1, &[], "");
        let mid = Fleet::site("mid", 1, &top.hosts(), HIDDEN);
        let cable = Cable::to(&mid, Duration::ZERO);
        let mut leaf = Fleet::site("leaf", 1, &cable.hosts, HIDDEN);
        top.admit("mid");
        mid.admit("leaf");
        leaf.add_agent("far", 0, "");
        top.await_agent("far", "connected");

        cable.cut();
        assert_eq!(top.await_link("leaf", "relayed")["links"][0]["relay"], "top/m0");
        Self { top, mid, leaf, cable }
    }

    fn small() -> Self {
        Self::start([1; 3], [""; 3])
    }
}

fn answering(master: &Daemon, target: &[&str]) -> Vec<String> {
    let answers = master.salt(&[target, &["test.ping"]].concat());
    answers
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, value)| **value == true)
        .map(|(id, _)| id.clone())
        .collect()
}
