//! Machines are admitted with no operator there, and the audit trail says who allowed it.

use std::fs;

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

fn create_token(master: &Daemon, flags: &[&str]) -> String {
    master.run(&[&["key", "token", "create"], flags].concat()).succeeded().stdout.trim().to_owned()
}

fn start_with_token(fleet: &mut Fleet, id: &str, master: usize, token: &str) -> usize {
    let number = fleet.plan_agent(id, master, &format!("join_token: {token}\n"));
    fleet.agents[number].start();
    number
}

/// Each record as `EVENT SUBJECT`.
fn trail(master: &Daemon, flags: &[&str]) -> Vec<String> {
    let line = |record: &Value| {
        format!("{} {}", record["event"].as_str().unwrap(), record["subject"].as_str().unwrap())
    };
    master.json(&[&["audit"], flags].concat()).as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_token_admits_as_many_as_it_says_even_through_different_masters_at_once() {
    let mut fleet = Fleet::start(3, "");
    let token = create_token(fleet.master(), &["--uses", "2", "--id", "web*"]);
    let stranger = start_with_token(&mut fleet, "db1", 0, &token);
    await_log(&fleet.agents[stranger], "is for ids that match `web*`");
    let ids = ["web0", "web1", "web2"];
    let agents = [0, 1, 2].map(|master| start_with_token(&mut fleet, ids[master], master, &token));

    let is_told = |agent: &usize| fleet.agents[*agent].log().contains("is used up");
    eventually(
        "one of the three is turned away",
        || agents.iter().filter(|agent| is_told(agent)).count(),
        |told| *told > 0,
    );
    let keys = eventually(
        "all have asked",
        || fleet.master().json(&["key", "-L"]),
        |keys| keys["minions_pre"][1].is_string(),
    );
    assert_eq!(keys["minions"].as_array().unwrap().len(), 2, "{keys}");
    let listed = fleet.masters[2].run(&["key", "token", "list", "--out=json"]);
    assert_eq!((&listed.json()[0]["used"], &listed.json()[0]["status"]), (&json!(2), &json!("used up")));
    let secret = token.trim_start_matches("brine-join-");
    assert!(!listed.stdout.contains(secret) && !fleet.agents[stranger].log().contains(secret));
}

#[test]
fn a_token_that_is_expired_revoked_or_mistyped_admits_nobody() {
    let mut fleet = Fleet::start(1, "");
    let (expired, revoked) =
        (create_token(fleet.master(), &["--ttl", "0"]), create_token(fleet.master(), &[]));
    fleet.master().run(&["key", "token", "revoke", &revoked]).succeeded();
    assert_fails_saying(&fleet.master().run(&["key", "token", "revoke", &revoked]), &["no such token"]);
    for (id, token, complaint) in
        [("late", &expired, "is expired"), ("barred", &revoked, "may have been revoked")]
    {
        let agent = start_with_token(&mut fleet, id, 0, token);
        await_log(&fleet.agents[agent], complaint);
        fleet.await_agent(id, "pending");
    }
    let typo = fleet.plan_agent("typo", 0, &format!("join_token: {}\n", &expired[1..]));
    assert_fails_saying(&fleet.agents[typo].run(&["agent"]), &["`join_token` is wrong"]);
}

#[test]
fn a_key_that_is_pre_seeded_as_in_salt_is_accepted_once() {
    let mut fleet = Fleet::start(1, "");
    let folder = fleet.folder.path().join("made/here");
    let generate = ["key", "--gen-keys=web1", "--keysize=4096", "--gen-keys-dir", folder.to_str().unwrap()];
    let finger = fleet.master().run(&generate).succeeded().stdout;
    assert_eq!(fleet.master().run(&generate).succeeded().stdout, finger, "a key that is there is kept");
    let resaved = |name| {
        format!("\u{feff}{}", fs::read_to_string(folder.join(name)).unwrap().trim_end().replace('\n', "\r\n"))
    };

    fleet.master().write("root/etc/salt/pki/master/minions/web1", &resaved("web1.pub"));
    fleet.master().write("root/etc/salt/pki/master/minions/cut", &resaved("web1.pub")[..60]);
    assert_eq!(accepted_keys(fleet.master()), json!(["web1"]));
    await_log(fleet.master(), "minions/cut is damaged");
    let agent = fleet.plan_agent("web1", 0, "");
    fleet.agents[agent].write("root/etc/salt/pki/minion/minion.pem", &resaved("web1.pem"));
    fleet.agents[agent].start();
    assert_eq!(fleet.master().salt(&["web1", "key.finger"]), json!({"web1": finger.trim()}));

    fleet.master().run(&["key", "-y", "-d", "web1"]).succeeded();
    fleet.await_agent("web1", "pending");
}

#[test]
fn every_master_tells_who_accepted_published_and_changed_what() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    fleet.masters[0].write("salt/motd", "hello");
    fleet.masters[0].run(&["content", "publish"]).succeeded();
    fleet.masters[1].salt(&["web*", "test.echo", "hunter2"]);
    fleet.masters[2].run(&["key", "-y", "-d", "web1"]).succeeded();
    fleet.masters[0].kill();

    let expected = ["key.accept web1", "content.commit files", "job.publish test.echo", "key.delete web1"];
    for master in &fleet.masters[1..] {
        assert_eq!(trail(master, &[]), expected);
    }
    assert_eq!(trail(fleet.master(), &["--event", "key", "-n", "1"]), ["key.delete web1"]);
    assert_eq!(trail(fleet.master(), &["--user", "nobody-at-all"]), [""; 0]);
    let job = &fleet.master().json(&["audit", "--subject", "test.*"])[0];
    assert!(
        job["user"].is_string() && job["detail"].as_str().unwrap().ends_with("1 targeted by glob web*"),
        "{job}"
    );
    assert!(!fleet.master().run(&["audit"]).succeeded().stdout.contains("hunter2"));
}
