//! Who may join the tree, and what a parent may do.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::{Tiers, answering};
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
fn a_site_joins_by_fingerprint_and_key() {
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
    assert_eq!(top.master().salt(&["*", "test.ping"]), json!({"far": true}), "a site's key is no agent");
}

#[test]
fn an_existing_syndic_service_starts_and_does_no_harm() {
    let Tiers { top, mid, leaf, cable: _cable } = Tiers::small();
    let syndics = [&mid, &leaf].map(|site| {
        let syndic = site.master().spawn(&["syndic", "-l", "info"]);
        let pid_file = site.master().home.join("root/var/run/salt-syndic.pid");
        let pid = || std::fs::read_to_string(&pid_file).unwrap_or_default();
        eventually("salt-syndic has started", pid, |pid| !pid.is_empty());
        syndic
    });
    assert_eq!(answering(top.master(), &["*"]), ["a-leaf", "a-mid", "a-top"]);
    for syndic in syndics {
        kill(Pid::from_raw(syndic.id() as i32), Signal::SIGTERM).unwrap();
        Output::of(syndic).succeeded();
    }
    assert_eq!(answering(top.master(), &["*"]), ["a-leaf", "a-mid", "a-top"]);
}

#[test]
fn deleting_a_sites_key_cuts_off_it_and_all_below_it_until_it_is_accepted_again() {
    let Tiers { top, mid, leaf, cable: _cable } = Tiers::small();
    let gate = Gate::closed(&top);
    let jid = publish(top.master(), &["a-leaf", "cmd.run", &gate.command()]);
    gate.await_entry();
    top.master().run(&["key", "-y", "-d", "mid"]).succeeded();
    assert_eq!(answering(top.master(), &["*"]), ["a-top"]);
    gate.open();
    assert_eq!(await_return(mid.master(), &jid, "a-leaf"), "through");
    top.await_agent("mid", "pending");
    assert_eq!(top.master().json(&["run", "jobs.lookup_jid", &jid]), json!({}));

    top.admit("mid");
    assert_eq!(await_return(top.master(), &jid, "a-leaf"), "through");
    assert_eq!(answering(top.master(), &["-G", "tier:leaf"]), ["a-leaf"], "its grains came up again");
    assert_eq!(gate.entered().len(), 1);

    mid.master().run(&["key", "-y", "-d", "leaf"]).succeeded();
    let listed = || top.master().json(&["exec", "--preview-target", "*"]);
    eventually("the top has lost the leaf", listed, |ids| *ids == json!(["a-mid", "a-top"]));
    assert_eq!(answering(leaf.master(), &["*"]), ["a-leaf"], "it works by itself");
}

#[test]
fn a_relay_learns_no_arguments_or_results() {
    let Tiers { top, mid, leaf, cable: _cable } = Tiers::relayed();
    // So long that a copy would outlast the reuse of some buffers.
    let (word, secret) = ("for-the-leaf-alone", "for-the-leaf-alone ".repeat(5000) + ".");
    assert_eq!(mid.master().salt(&["far", "test.echo", &secret]), json!({"far": secret}));
    assert!(mid.master().remembers(word) && leaf.master().remembers(word));
    assert!(!top.master().remembers(word));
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
fn two_sites_that_accept_each_other_at_once_make_no_loop() {
    let [mut east, mut west] = [(); 2].map(|()| Fleet::plan(1, ""));
    east.make_site("east", &west.hosts(), "");
    west.make_site("west", &east.hosts(), "");
    for (site, id) in [(&mut east, "a-east"), (&mut west, "a-west")] {
        site.masters[0].start();
        site.settle();
        site.add_agent(id, 0, "");
    }
    let pairs = [(&east, "west"), (&west, "east")];
    pairs.iter().for_each(|(parent, child)| _ = parent.await_agent(child, "pending"));
    let commands = pairs.map(|(parent, child)| parent.master().spawn(&["key", "-y", "-a", child]));
    commands.into_iter().for_each(|command| _ = Output::of(command).succeeded());
    let logs = || east.master().log() + &west.master().log();
    eventually("one of them has seen the loop", logs, |logs| logs.contains("that would make a loop"));

    let gate = Gate::opened(&east);
    for (site, id) in [(&east, "a-east"), (&west, "a-west")] {
        assert_eq!(site.master().salt(&[id, "cmd.run", &gate.command()]), json!({id: "through"}));
    }
    assert_eq!(gate.entered().len(), 2);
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
