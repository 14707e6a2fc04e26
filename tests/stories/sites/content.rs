//! Whose files a job sees.

use serde_json::{Value, json};

use super::Tiers;
use crate::props::{colour, write_pillar};
use crate::support::{Daemon, eventually};

const INHERITS: &str = "syndic_inherit_file_roots: true\n";

fn motd(master: &Daemon, target: &str) -> Value {
    master.salt(&[target, "cp.get_file_str", "salt://motd"])
}

#[test]
fn each_site_serves_its_own_files_and_pillar_as_they_are_when_the_job_arrives() {
    let Tiers { top, mid, leaf, cable: _cable } = Tiers::small();
    for (site, name) in [(&top, "top"), (&mid, "mid"), (&leaf, "leaf")] {
        write_pillar(site.master(), name);
        site.master().write("salt/motd", name);
    }
    assert_eq!(motd(top.master(), "*"), json!({"a-top": "top", "a-mid": "mid", "a-leaf": "leaf"}));
    assert_eq!(colour(top.master(), "a-leaf"), "leaf");
}

#[test]
fn inherited_files_cross_the_link_once_and_serve_while_it_is_down() {
    const SIZE: u64 = 5 << 20;
    let Tiers { top, mid: _mid, mut leaf, cable } = Tiers::start([1, 1, 3], ["", INHERITS, INHERITS]);
    for master in [1, 2] {
        leaf.add_agent(&format!("b-{master}"), master, "");
        top.await_agent(&format!("b-{master}"), "connected");
    }
    let (master, before) = (top.master(), cable.bytes());
    master.write(
        "salt/large",
        &Vec::from_iter((0..SIZE).map(|_| fastrand::alphabetic())).into_iter().collect::<String>(),
    );
    master.write("salt/motd", "first");
    write_pillar(master, "secret");
    let cached = master.salt(&["--site", "leaf", "*", "cp.cache_file", "salt://large"]);
    let sizes = cached
        .as_object()
        .unwrap()
        .values()
        .map(|path| std::fs::metadata(path.as_str().unwrap()).unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [SIZE; 3]);

    master.write("salt/motd", "second");
    assert_eq!(motd(master, "a-leaf"), json!({"a-leaf": "second"}), "an edit counts from the next job on");
    assert_ne!(colour(master, "a-leaf"), "secret", "pillar is never inherited");
    eventually(
        "the leaf has the revision as its own",
        || motd(leaf.master(), "b-1"),
        |seen| seen["b-1"] == "second",
    );
    let crossed = cable.bytes() - before;
    assert!((SIZE..SIZE * 2).contains(&crossed), "{crossed} bytes");

    cable.cut();
    assert_eq!(motd(leaf.master(), "b-2"), json!({"b-2": "second"}));
}
