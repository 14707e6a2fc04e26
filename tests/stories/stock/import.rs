//! `brine import salt` on key folders as Salt's releases and their users have left them.

use std::net::TcpStream;
use std::process::Command;

use brine_compat::wire::framing::Transport;
use brine_proto::net::SaltKey;
use serde_json::{Value, json};

use super::PUBLISH_PORT;
use super::puppet::{Puppet, Wire};
use crate::support::{AGENT_PORT, Daemon, Fleet, eventually};

const PKI: &str = "root/etc/salt/pki/master";

fn salt_master(fleet: &Fleet, name: &str, key: &SaltKey, settings: &str) -> Daemon {
    let salt = Daemon::new("master", name, fleet.folder.path().join(name), settings);
    salt.write(&format!("{PKI}/master.pem"), &key.pem());
    salt
}

fn import(fleet: &Fleet, salts: &[&Daemon], flags: &[&str]) -> (Option<i32>, Value) {
    let folders = Vec::from_iter(salts.iter().map(|salt| salt.home.join("etc").display().to_string()));
    let folders = Vec::from_iter(folders.iter().map(String::as_str));
    let output = fleet.master().run(&[&["import", "salt", "--out=json"], flags, &folders].concat());
    (output.code, output.json())
}

/// Every name under a master's folder, with its size, mode and time of change.
fn files_of(salt: &Daemon) -> String {
    let listed = Command::new("find").arg(&salt.home).args(["-printf", "%p %s %m %C@\n"]).output().unwrap();
    assert!(listed.status.success());
    String::from_utf8(listed.stdout).unwrap()
}

/// A key in the PKCS #1 form that `option` names, by a tool that is not Brine.
fn as_pkcs1(salt: &Daemon, key: &SaltKey, option: &str) -> String {
    salt.write("key.pem", &key.pem());
    let output =
        Command::new("openssl").args(["rsa", option, "-in", "key.pem"]).current_dir(&salt.home).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn two_masters_are_merged_whatever_form_their_keys_have_and_conflicts_are_left_alone() {
    let fleet = Fleet::start(1, &format!("publish_port: {PUBLISH_PORT}\n"));
    let (key, mut web1, mut web2) =
        (SaltKey::generate(), Puppet::new(&fleet, "web1"), Puppet::new(&fleet, "web2"));
    let first =
        salt_master(&fleet, "first", &key, "open_mode: True\nminimum_auth_version: 2\nmax_minions: 5\n");
    let second = salt_master(&fleet, "second", &key, "");
    let old = as_pkcs1(&first, &key, "-traditional");
    assert!(old.contains("BEGIN RSA PRIVATE KEY"));
    first.write(&format!("{PKI}/master.pem"), &old);
    let [one, two] = [&web1, &web2].map(|puppet| puppet.key.public().pem());
    let files = [
        (&first, "minions/web1", as_pkcs1(&first, &web1.key, "-RSAPublicKey_out")),
        (&second, "minions_pre/web1", format!("\u{feff}{}", one.trim_end().replace('\n', "\r\n"))),
        (&second, "minions_rejected/web2", two.replace('\n', "\n\n")),
        (&second, "minions_denied/web1", two.clone()),
        (&second, "minions_pre/web3", two.clone()),
        (&first, "minions/twin", one),
        (&second, "minions/twin", two),
        (&first, "minions/notes.txt", "ask Operations".to_owned()),
    ];
    files.iter().for_each(|(salt, name, text)| salt.write(&format!("{PKI}/{name}"), text));

    first.configure(&format!("file_roots: {{base: [{:?}]}}", first.home.join("salt")));
    first.write("salt/top.sls", "base: {'*': [queue]}");
    first.write("salt/queue.sls", "orders:\n  rabbitmq_vhost.present");
    let untouched = [&first, &second].map(files_of);

    let (code, dry) = import(&fleet, &[&first, &second], &["--dry-run"]);
    assert_eq!(
        (code, &dry["new keys"]),
        (Some(1), &json!({"accepted": 1, "pending": 1, "rejected": 1, "denied": 1}))
    );
    let foreign = ("functions that are not built in", "rabbitmq_vhost.present");
    let lists = [("conflicts", "twin"), ("left out", "notes.txt"), foreign].into_iter();
    let lost = ["open_mode", "minimum_auth_version", "max_minions"]
        .map(|name| ("settings that do not carry over", name));
    for (list, word) in lists.chain(lost) {
        assert!(dry[list].to_string().contains(word), "{word} in {dry:#}");
    }
    assert_eq!(fleet.master().json(&["key", "-l", "accepted"]), json!({"minions": []}));
    assert!(TcpStream::connect((fleet.host(0), PUBLISH_PORT)).is_err(), "it serves stock minions unasked");

    assert_eq!(import(&fleet, &[&first, &second], &[]).1["new keys"], dry["new keys"]);
    let listed = json!({"minions": ["web1"], "minions_pre": ["web3"], "minions_rejected": ["web2"], "minions_denied": ["web1"]});
    assert_eq!(fleet.master().json(&["key", "-L"]), listed);
    assert_eq!((web1.sign_in(), web2.sign_in()), (None, Some(false.into())));
    let (_, again) = import(&fleet, &[&first, &second], &[]);
    assert_eq!((&again["known keys"], &again["master key"]["new"]), (&json!(4), &json!(false)));
    assert_eq!([&first, &second].map(files_of), untouched);

    let other = salt_master(&fleet, "other", &SaltKey::generate(), "");
    let (code, refused) = import(&fleet, &[&other], &[]);
    assert_eq!((code, &refused["master key"]), (Some(1), &again["master key"]));
    let (code, replaced) = import(&fleet, &[&other], &["--replace-master-key"]);
    assert_eq!((code, &replaced["master key"]["new"]), (Some(0), &json!(true)));
}

#[test]
fn a_master_that_is_turned_off_serves_no_stock_minion_even_after_an_import() {
    let fleet = Fleet::start(1, &format!("stock_minions: False\npublish_port: {PUBLISH_PORT}\n"));
    let salt = salt_master(&fleet, "salt", &SaltKey::generate(), "");
    assert_eq!(import(&fleet, &[&salt], &[]).0, Some(0));
    assert_eq!(Wire::open(&fleet.host(0), AGENT_PORT, Transport::Zmq).receive(), None);
    eventually("the log says why", || fleet.master().log(), |log| log.contains("are not served"));
    assert!(TcpStream::connect((fleet.host(0), PUBLISH_PORT)).is_err());
}

#[test]
fn an_old_master_finger_verifies_only_the_cluster_that_holds_that_key() {
    let mut fleet = Fleet::start(1, &format!("auto_accept: True\npublish_port: {PUBLISH_PORT}\n"));
    let keys = [SaltKey::generate(), SaltKey::generate()];
    assert_eq!(import(&fleet, &[&salt_master(&fleet, "salt", &keys[0], "")], &[]).0, Some(0));
    for (id, key) in ["right", "wrong"].into_iter().zip(&keys) {
        let number = fleet.plan_agent(id, 0, &format!("master_finger: '{}'", key.public().fingerprint()));
        fleet.agents[number].start();
    }
    fleet.await_agent("right", "connected");
    eventually("the other says why not", || fleet.agents[1].log(), |log| log.contains("`master_finger` is"));
    assert_eq!(fleet.master().json(&["key", "-l", "accepted"]), json!({"minions": ["right"]}));
}
