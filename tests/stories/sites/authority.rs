//! Who may join the tree, and what a parent may do.

use nix::sys::signal::Signal;
use serde_json::json;

use super::Tiers;
use crate::props::{Gate, accepted_keys, assert_fails_saying, await_log, await_return, publish};
use crate::support::{Fleet, Output, eventually};

fn restart(site: &mut Fleet) {
    site.masters[0].stop(Signal::SIGTERM);
    site.masters[0].start();
}

fn fingerprint(site: &Fleet) -> String {
    site.master().json(&["key", "-F", "master"])["local"]["master.pub"].as_str().unwrap().to_owned()
}

#[test]
fn a_site_joins_by_fingerprint_and_key_and_is_cut_off_when_its_key_is_deleted() {
    let top = Fleet::site("top", 1, &[], "");
    let mut site = Fleet::site("dc2", 1, &top.hosts(), "syndic_finger: 'aa:bb'\norder_masters: true\n");
    await_log(site.master(), "wrong cluster");
    assert_eq!(top.master().json(&["key", "-l", "unaccepted"])["minions_pre"], json!([]));

    site.make_site("dc2", &top.hosts(), &format!("syndic_finger: '{}'\n", fingerprint(&top)));
    restart(&mut site);
    top.await_agent("dc2", "pending");
    assert_eq!(top.master().json(&["key", "-f", "dc2"])["minions_pre"]["dc2"], fingerprint(&site));
    let problem = || site.mesh()["parents"][0]["problem"].clone();
    eventually("the site says why it is not in", problem, |why| {
        why.as_str().is_some_and(|why| why.contains("salt-key -a dc2"))
    });
    top.admit("dc2");
    assert_eq!(accepted_keys(top.master()), json!(["dc2"]));
    site.add_agent("far", 0, "");
    top.await_agent("far", "connected");

    let syndic = site.master().spawn(&["syndic", "-l", "info"]);
    assert_eq!(top.master().salt(&["*", "test.ping"]), json!({"far": true}), "a site's key is no agent");
    let pid_file = site.master().home.join("root/var/run/salt-syndic.pid");
    eventually(
        "salt-syndic has started",
        || std::fs::read_to_string(&pid_file).unwrap_or_default(),
        |pid| !pid.is_empty(),
    );
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(syndic.id() as i32), Signal::SIGTERM).unwrap();
    Output::of(syndic).succeeded();

    let gate = Gate::closed(&top);
    let jid = publish(top.master(), &["far", "cmd.run", &gate.command()]);
    gate.await_entry();
    top.master().run(&["key", "-y", "-d", "dc2"]).succeeded();
    assert_fails_saying(&top.master().run(&["exec", "*", "test.ping"]), &["No minions matched"]);
    gate.open();
    assert_eq!(await_return(site.master(), &jid, "far"), "through");
    top.await_agent("dc2", "pending");
    assert_eq!(top.master().json(&["run", "jobs.lookup_jid", &jid]), json!({}));

    top.admit("dc2");
    assert_eq!(await_return(top.master(), &jid, "far"), "through");
    assert_eq!(
        top.master().salt(&["-G", "id:far", "test.ping"]),
        json!({"far": true}),
        "its grains came up again"
    );
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_loop_is_refused() {
    let Tiers { mut top, mid: _mid, leaf, cable: _cable } = Tiers::small();
    top.make_site("top", &leaf.hosts(), "");
    restart(&mut top);
    await_log(top.master(), "that would make a loop");
    assert_eq!(leaf.master().json(&["key", "-l", "unaccepted"])["minions_pre"], json!([]));
    assert_eq!(top.master().salt(&["a-leaf", "test.ping"]), json!({"a-leaf": true}));
}

#[test]
fn a_site_limits_what_its_parents_may_run_in_it_and_below_it() {
    let Tiers { top, mid, leaf: _leaf, cable: _cable } =
        Tiers::start([1; 3], ["", "syndic_functions: [test.*]\n", ""]);
    let (master, gate) = (top.master(), Gate::opened(&top));
    assert_eq!(master.salt(&["a-leaf", "test.ping"]), json!({"a-leaf": true}));
    for agent in ["a-mid", "a-leaf"] {
        let output = master.run(&["exec", "-t", "60", agent, "cmd.run", &gate.command()]);
        assert_fails_saying(&output, &["Status: expired", "site mid does not let its parents run cmd.run"]);
    }
    assert!(gate.entered().is_empty());
    assert!(master.run(&["exec", "-I", "secret:a*", "test.ping"]).stderr.contains("match.pillar"));
    assert_eq!(mid.master().salt(&["a-leaf", "cmd.run", "echo own"]), json!({"a-leaf": "own"}));
}

#[test]
fn sites_follow_each_others_new_root_keys() {
    let Tiers { top, mid, leaf, cable: _cable } = Tiers::small();
    for site in [&mid, &top, &leaf] {
        site.master().run(&["key", "rotate-root"]).succeeded();
    }
    let listed = || top.master().json(&["key", "-f", "mid"])["minions"]["mid"].clone();
    eventually("the parent lists the new key", listed, |listed| *listed == fingerprint(&mid));
    assert_eq!(top.master().salt(&["a-leaf", "test.ping"]), json!({"a-leaf": true}));
}
