//! Mistakes and misbehaviour get a clear message, and the master goes on serving everyone else.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::props::*;
use crate::support::{AGENT_PORT, Daemon, Fleet, PEER_PORT};

#[test]
fn broken_settings_stop_the_master_and_name_the_fault() {
    let fleet = Fleet::plan(1, "");
    let master = &fleet.masters[0];
    for (settings, said) in [
        ("ret_port: many", &["more.conf:1", "ret_port"][..]),
        ("file_roots:\n  base: [/srv\n", &["more.conf:"]),
        ("cluster_peers: [other]\ncluster_secret: null", &["cluster_secret"]),
        ("cluster_peers: ['tcp://other']", &["cluster_peers", "tcp://other"]),
        ("open_mode: true", &["open_mode"]),
    ] {
        master.configure(settings);
        assert_fails_saying(&master.run(&["master"]), said);
    }
}

#[test]
fn a_taken_port_is_named() {
    let fleet = Fleet::plan(1, "");
    for (port, setting) in [(AGENT_PORT, "ret_port"), (PEER_PORT, "cluster_pool_port")] {
        let _taken = TcpListener::bind((fleet.host(0), port)).unwrap();
        assert_fails_saying(&fleet.masters[0].run(&["master"]), &[&port.to_string(), setting, "in use"]);
    }
}

#[test]
fn a_data_folder_that_is_in_use_or_from_a_newer_release_is_refused() {
    let mut fleet = Fleet::start(1, "");
    assert_fails_saying(&fleet.master().run(&["master"]), &["another daemon"]);
    fleet.masters[0].kill();
    std::fs::write(data_dir(&fleet.masters[0], "master").join("format"), "99\n").unwrap();
    assert_fails_saying(&fleet.masters[0].run(&["master"]), &["format 99", "upgrade"]);
}

#[test]
fn a_master_with_the_wrong_secret_is_kept_out_and_told_why() {
    let mut fleet = Fleet::start(3, "");
    fleet.add_agent("web1", 0, "");
    fleet.masters[2].kill();
    wipe(&fleet.masters[2]);
    fleet.masters[2].configure("cluster_secret: a-guess");
    fleet.masters[2].start();

    fleet.masters.iter().for_each(|master| await_log(master, "`cluster_secret` differs"));
    assert_fails_saying(&fleet.masters[2].run(&["key", "-L"]), &["cluster_secret"]);
    assert_eq!(fleet.masters[0].salt(&["web1", "test.ping"]), json!({"web1": true}));
    let logs: String = fleet.masters.iter().map(Daemon::log).collect();
    assert!(!logs.contains("a-guess") && !logs.contains("brine-test-secret"));
}

#[test]
fn garbage_and_silence_on_its_ports_are_dropped_while_the_master_serves_others() {
    let mut fleet = Fleet::start(1, "");
    let connect = |port| TcpStream::connect((fleet.host(0), port)).unwrap();
    let ports = || [AGENT_PORT, PEER_PORT].into_iter().cycle();
    let mut silent: Vec<_> = ports().take(400).map(connect).collect();
    let mut random = fastrand::Rng::with_seed(2);
    for port in ports().take(100) {
        let garbage: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(5000).collect();
        // The start of a TLS handshake record, of the greatest length that one can claim.
        _ = connect(port).write_all(&[&[22, 3, 1, 255, 255][..random.usize(..6)], &garbage].concat());
    }

    fleet.add_agent("web1", 0, "");
    assert_eq!(fleet.master().salt(&["web1", "test.ping"]), json!({"web1": true}));
    silent[0].set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0, "the master hangs up on a silent peer");
    assert!(fleet.master().log().contains("dropped a connection"));
}

#[test]
fn an_agent_gets_past_a_listed_master_that_never_answers() {
    let mut fleet = Fleet::start(1, "auto_accept: true\n");
    let _mute = TcpListener::bind((fleet.host(7), AGENT_PORT)).unwrap();
    fleet.plan_agent("web1", 7, "");
    fleet.agents[0].start();
    await_log(&fleet.agents[0], "no answer");

    fleet.agents[0].kill();
    fleet.agents[0].configure(&format!(
        "master: [{}, {}]\nmaster_port: {AGENT_PORT}",
        fleet.host(7),
        fleet.host(0)
    ));
    fleet.agents[0].start();
    fleet.await_agent("web1", "connected");
}
