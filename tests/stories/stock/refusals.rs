//! What Salt's masters have been caught serving to minions and strangers.

use std::io::Write;

use brine_compat::wire::framing::Transport;
use brine_proto::{Map, Value, map};
use nix::sys::signal::Signal;
use serde_json::json;

use super::puppet::{Puppet, Wire, clear, with};
use super::{PUBLISH_PORT, serving};
use crate::support::{AGENT_PORT, Fleet, eventually};

fn envs() -> Map {
    map! { "cmd" => "_file_envs" }
}

fn bad_load() -> Value {
    "bad load".into()
}

fn served() -> Value {
    vec!["base"].into()
}

#[test]
fn only_the_listed_commands_are_served_and_none_of_an_operators() {
    let fleet = serving(1, "");
    let web1 = Puppet::accepted(&fleet, "web1");
    let operators = ["publish", "runner", "wheel", "mk_token", "get_token", "_prep_auth_info", "_send_pub"];
    for command in operators.into_iter().chain(["_file_recv", "revoke_auth", "__init__"]) {
        let load = map! { "cmd" => command, "fun" => "test.ping", "tgt" => "*", "user" => "root" };
        assert_eq!(web1.exchange(clear(load.clone())), bad_load(), "{command}");
        assert_eq!(web1.ask(load), false.into(), "{command}");
    }
    assert_eq!(web1.exchange(clear(envs())), bad_load());
    assert_eq!(web1.ask(envs()), served());
    assert_eq!(fleet.master().json(&["run", "jobs.list_jobs", "search_function=test.*"]), json!({}));
}

#[test]
fn no_id_job_id_environment_or_path_leaves_its_root() {
    let fleet = serving(1, "");
    let (master, web1) = (fleet.master(), Puppet::accepted(&fleet, "web1"));
    master.write("salt/motd", "hello");
    master.write("pillar/motd", "secret: 1");
    web1.ask(map! { "cmd" => "_pillar" });
    let read = |env: &str, path: &str| {
        web1.ask(map! { "cmd" => "_serve_file", "saltenv" => env, "path" => path, "loc" => 0 })
            .get("data")
            .cloned()
    };
    assert_eq!(read("base", "motd"), Some("hello".into()));
    let absolute = master.home.join("pillar/motd");
    for path in ["../pillar/motd", "|../pillar/motd", "motd?saltenv=../pillar", absolute.to_str().unwrap()] {
        assert_eq!(read("base", path), Some("".into()), "{path}");
    }
    assert_eq!(read("../pillar", "motd"), Some("".into()));
    for command in ["_return", "pub_ret"] {
        assert_eq!(web1.ask(map! { "cmd" => command, "jid" => "../../pki/cluster.key" }), false.into());
    }
    for id in ["../web2", "a/b", "..", "a\0b", ""] {
        assert_eq!(web1.exchange(clear(with(web1.knock(), map! { "id" => id }))), bad_load(), "{id:?}");
    }
    assert_eq!(master.json(&["key", "-l", "unaccepted"]), json!({"minions_pre": []}));
}

#[test]
fn malformed_and_oversized_input_costs_its_sender_the_connection_and_nobody_else_anything() {
    let fleet = serving(1, "");
    let web1 = Puppet::accepted(&fleet, "web1");
    let nested = [&b"\x82\xa4head\x80\xa4body"[..], &[0x91; 1000], b"\xc0"].concat();
    let inputs: [(Transport, &[u8]); 5] = [
        (Transport::Tcp, b"GET / HTTP/1.1\r\n\r\n"),
        (Transport::Tcp, b"\x82\xc1"),
        (Transport::Tcp, b"\x82\xa4head\xdd\xff\xff\xff\xff"),
        (Transport::Zmq, b"\x02\x7f\xff\xff\xff\xff\xff\xff\xff"),
        (Transport::Zmq, b"\x01\x03abc"),
    ];
    let on_both = [AGENT_PORT, PUBLISH_PORT].into_iter().flat_map(|port| inputs.map(|input| (port, input)));
    for (port, (transport, input)) in on_both.chain([(AGENT_PORT, (Transport::Tcp, &nested[..]))]) {
        let mut wire = Wire::open(&web1.host, port, transport);
        wire.stream.write_all(input).unwrap();
        assert_eq!(wire.receive(), None, "{port} {input:?}");
    }
    let events = vec![map! { "tag" => "shop" }];
    assert_eq!(
        web1.ask(map! { "cmd" => "_minion_event", "pretag" => "x".repeat(2000), "events" => events }),
        false.into()
    );
    for field in ["pub", "nonce", "enc_algo"] {
        assert_eq!(
            web1.exchange(clear(with(web1.knock(), map! { field => "nonsense" }))),
            bad_load(),
            "{field}"
        );
    }
    assert_eq!(web1.ask(envs()), served());
}

#[test]
fn a_request_needs_an_accepted_key_its_token_and_one_id() {
    let fleet = serving(1, "");
    let (web1, web2) = (Puppet::accepted(&fleet, "web1"), Puppet::accepted(&fleet, "web2"));
    for forged in [map! { "tok" => () }, map! { "tok" => web2.token() }, map! { "id" => "web2" }] {
        assert_eq!(web1.ask(with(envs(), forged)), bad_load());
    }
    let as_web2 = web1.sealed(map! { "cmd" => "_pillar", "id" => "web2", "tok" => web2.token() });
    assert_eq!(web1.deliver(with(as_web2, map! { "id" => "web2" })), bad_load());
    assert_eq!(Puppet::new(&fleet, "web1").sign_in(), Some(false.into()));

    fleet.master().run(&["key", "-y", "-d", "web1"]).succeeded();
    assert_eq!(web1.ask(envs()), bad_load());
    assert_eq!(web2.ask(envs()), served());
}

#[test]
fn older_versions_of_the_protocol_are_refused_whatever_the_settings_say() {
    let fleet = serving(1, "minimum_auth_version: 0\n");
    let web1 = Puppet::accepted(&fleet, "web1");
    for version in [Value::Null, 0.into(), 2.into(), "3".into()] {
        for request in [clear(web1.knock()), web1.sealed(envs())] {
            assert_eq!(web1.deliver(with(request, map! { "version" => version.clone() })), bad_load());
        }
    }
}

#[test]
fn a_replayed_or_stale_request_does_nothing() {
    let fleet = serving(1, "request_server_ttl: 600\n");
    let web1 = Puppet::accepted(&fleet, "web1");
    let set = |value| web1.sealed(map! { "cmd" => "_mine", "data" => map! { "weight" => value } });
    let captured = set(1);
    assert_eq!([web1.deliver(captured.clone()), web1.deliver(set(2))], [true.into(), true.into()]);
    assert_eq!(web1.deliver(captured), bad_load());
    assert_eq!(
        web1.ask(map! { "cmd" => "_mine_get", "tgt" => "*", "fun" => "weight" }),
        map! { "web1" => 2 }.into()
    );
    assert_eq!(web1.ask(with(envs(), map! { "ts" => 1_000_000 })), bad_load());
}

#[test]
fn events_with_reserved_tags_are_refused_in_either_form() {
    let fleet = serving(1, "");
    let web1 = Puppet::accepted(&fleet, "web1");
    let listed = |tag: &str| map! { "cmd" => "_minion_event", "events" => vec![map! { "tag" => tag, "data" => map! {} }] };
    let reserved = [
        "salt/job/1/new",
        "salt/job/1/ret/web2",
        "salt/key",
        "salt/auth",
        "salt/run/1/ret",
        "salt/minion/web2/start",
    ];
    for (tag, is_taken) in reserved.map(|tag| (tag, false)).into_iter().chain([("shop/open", true)]) {
        let (pretag, rest) = tag.split_once('/').unwrap();
        let forms = [
            map! { "cmd" => "_minion_event", "tag" => tag },
            listed(tag),
            with(listed(rest), map! { "pretag" => pretag }),
        ];
        assert_eq!(forms.map(|form| web1.ask(form)), [is_taken; 3].map(Value::from), "{tag}");
    }
}

#[test]
fn a_minion_cannot_name_a_git_repository_for_its_pillar() {
    let fleet = serving(1, "on_demand_ext_pillar: [git]\n");
    let web1 = Puppet::accepted(&fleet, "web1");
    let source = format!("main file://{}", fleet.folder.path().display());
    assert_eq!(web1.ask(map! { "cmd" => "_pillar", "ext" => map! { "git" => vec![source] } }), false.into());
    assert!(web1.ask(map! { "cmd" => "_pillar" }).get("pillar").is_some());
}

#[test]
fn a_minion_returns_only_for_itself() {
    let fleet = serving(1, "");
    let (web1, web2) = (Puppet::accepted(&fleet, "web1"), Puppet::accepted(&fleet, "web2"));
    let mut wire = web2.listen(&fleet, &web2.host);
    fleet.master().run(&["exec", "--async", "web2", "test.echo", "mine"]).succeeded();
    let job = web2.next_job(&mut wire);
    let jid = job.get("jid").and_then(Value::as_str).unwrap();
    let forged = map! { "cmd" => "_return", "jid" => jid, "return" => "forged" };
    web1.ask(forged.clone());
    assert_eq!(web1.ask(with(forged.clone(), map! { "id" => "web2" })), bad_load());
    assert_eq!(web1.ask(with(forged.clone(), map! { "resource_id" => "web2" })), false.into());
    assert_eq!(web1.ask(with(forged, map! { "cmd" => "_syndic_return" })), false.into());
    web2.answer(&job, "mine");
    assert_eq!(fleet.master().json(&["run", "jobs.lookup_jid", jid]), json!({"web2": "mine"}));
}

#[test]
fn without_a_quorum_not_even_a_rejected_minion_is_told_to_exit() {
    let mut fleet = serving(3, "");
    let mut web1 = Puppet::new(&fleet, "web1");
    web1.sign_in();
    fleet.master().run(&["key", "-y", "-r", "web1"]).succeeded();
    assert_eq!(web1.sign_in(), Some(false.into()));
    fleet.masters[1..].iter_mut().for_each(|master| master.kill());

    assert!(!web1.try_sign_in().was_answered());
    eventually("the log says why", || fleet.masters[0].log(), |log| log.contains("unanswered"));
}

#[test]
fn a_master_that_is_behind_does_not_repeat_a_rejection_that_has_been_lifted() {
    let mut fleet = serving(3, "");
    let mut web1 = Puppet::new(&fleet, "web1");
    web1.sign_in();
    fleet.master().run(&["key", "-y", "-r", "web1"]).succeeded();
    assert_eq!(web1.sign_in(), Some(false.into()));
    fleet.masters[0].kill();
    fleet.settle();
    fleet.master().run(&["key", "-y", "--include-rejected", "-a", "web1"]).succeeded();

    // It comes back with the rejection as its last word, and nobody to correct it yet.
    fleet.masters[1..].iter().for_each(|master| master.signal(Signal::SIGSTOP));
    fleet.masters[0].start();
    Wire::open(&web1.host, PUBLISH_PORT, Transport::Tcp);
    assert!(!web1.try_sign_in().was_answered());
    fleet.masters[1..].iter().for_each(|master| master.signal(Signal::SIGCONT));
    fleet.settle();
    assert_eq!(web1.sign_in(), None);
}

#[test]
fn a_file_is_served_only_from_the_environment_that_is_asked_for() {
    let mut fleet = Fleet::plan(1, &format!("stock_minions: True\npublish_port: {PUBLISH_PORT}\n"));
    let master = &mut fleet.masters[0];
    let [base, dev] = ["base", "dev"].map(|env| master.home.join(env));
    master.configure(&format!("file_roots: {{base: [{base:?}], dev: [{dev:?}]}}"));
    ["base/motd", "dev/motd", "dev/draft"].iter().for_each(|path| master.write(path, path));
    master.start();
    fleet.settle();
    let web1 = Puppet::accepted(&fleet, "web1");
    web1.ask(map! { "cmd" => "_pillar" });
    let asked = [("dev", "motd"), ("base", "motd"), ("dev", "draft"), ("base", "draft")];
    let read = |(env, path): (&str, &str)| {
        let reply = web1.ask(map! { "cmd" => "_serve_file", "saltenv" => env, "path" => path, "loc" => 0 });
        reply.get("data").unwrap().clone()
    };
    assert_eq!(asked.map(read), ["dev/motd", "base/motd", "dev/draft", ""].map(Value::from));
}
