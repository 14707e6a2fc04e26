//! Every key can be replaced while the fleet runs, and the old one then opens nothing.

use std::fs;

use brine_proto::net::{self, Address, Credential, EndorsedKey, Keepalive, PublicKey, Rank};
use brine_proto::wire::Empty;
use brine_proto::wire::consensus_client::ConsensusClient;
use brine_proto::wire::operations_client::OperationsClient;
use serde_json::{Value, json};

use crate::props::*;
use crate::support::{AGENT_PORT, Daemon, Fleet, PEER_PORT, eventually};

/// Otherwise a master may ask an agent to move, which looks like signing in again.
const AGENTS_STAY: &str = "cluster_rebalance_rate: 0\n";

fn rotate_root(master: &Daemon) -> Value {
    master.run(&["key", "rotate-root", "--out=json"]).succeeded().json()["root_fingerprint"].clone()
}

fn await_pin(agent: &Daemon, root: &Value) {
    let pinned = || PublicKey::load(&key_dir(agent).join("cluster.pub")).unwrap().unwrap().fingerprint();
    eventually("the agent pins the new root", pinned, |pin| root == pin);
}

fn finger(master: &Daemon, id: &str) -> Value {
    master.json(&["key", "-f", id])["minions"][id].clone()
}

#[test]
fn sessions_outlast_rotations_and_whoever_was_off_throughout_still_gets_in() {
    let mut fleet = Fleet::start(3, AGENTS_STAY);
    let old_finger = format!("master_finger: '{}'\n", root(fleet.master()).as_str().unwrap());
    let (on, off) = (fleet.add_agent("awake", 0, &old_finger), fleet.add_agent("asleep", 1, ""));
    fleet.agents[off].kill();
    fleet.masters[2].kill();
    fleet.settle();
    let sign_ins = |agent: &Daemon| agent.log().matches("connected to the master").count();
    let sign_ins_before = sign_ins(&fleet.agents[on]);

    rotate_root(&fleet.masters[0]);
    fleet.masters[1].configure("cluster_secret: the-second-secret\n");
    fleet.masters[1].run(&["key", "rotate-secret"]).succeeded();
    let newest = rotate_root(&fleet.masters[1]);
    await_pin(&fleet.agents[on], &newest);
    assert_eq!(fleet.masters[0].salt(&["awake", "test.ping"]), json!({"awake": true}));
    assert_eq!(sign_ins(&fleet.agents[on]), sign_ins_before);

    // With the old root and the old secret it is no different from a stolen disk, although m0 was never restarted.
    fleet.masters[2].start();
    await_log(&fleet.masters[2], "this master cannot get it");
    assert!(!fleet.masters[2].log().contains("root key is now"));
    fleet.masters[2].kill();
    fleet.masters[2].configure("cluster_secret: the-second-secret\n");
    fleet.masters[2].start();
    fleet.settle();
    assert_eq!(root(&fleet.masters[2]), newest);

    fleet.agents[off].start();
    fleet.add_agent("new", 2, &old_finger);
    fleet.masters[0].kill();
    assert_eq!(
        fleet.masters[2].salt(&["*", "test.ping"]),
        json!({"awake": true, "asleep": true, "new": true})
    );
    await_pin(&fleet.agents[off], &newest);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retired_root_commands_neither_masters_nor_agents() {
    let mut fleet = Fleet::start(1, "");
    let old_finger = format!("master_finger: '{}'\n", root(fleet.master()).as_str().unwrap());
    fleet.add_agent("web1", 0, &old_finger);
    let key_file = root_key_file(fleet.master());
    let (retired, host) = (EndorsedKey::load(&key_file).unwrap().unwrap(), fleet.host(0));
    let connect = async |port, root: &EndorsedKey, rank| {
        let (address, credential) =
            (Address { host: host.clone(), port }, Credential::descended(root, rank, 0));
        net::channel_over(net::dial(&address, &credential, net::GRPC).await?.0, Keepalive::PATIENT).await
    };
    let mut operator = OperationsClient::new(connect(AGENT_PORT, &retired, Rank::Operator).await.unwrap());
    let mut peer = ConsensusClient::new(connect(PEER_PORT, &retired, Rank::Master).await.unwrap());
    assert!(operator.list_keys(Empty {}).await.is_ok() && peer.identify(Empty {}).await.is_ok());

    await_pin(&fleet.agents[0], &rotate_root(fleet.master()));
    assert!(operator.list_keys(Empty {}).await.is_err() && peer.identify(Empty {}).await.is_err());
    let fork = retired.successor();
    for root in [&retired, &fork] {
        let mut operator = OperationsClient::new(connect(AGENT_PORT, root, Rank::Operator).await.unwrap());
        assert_eq!(operator.list_keys(Empty {}).await.unwrap_err().code(), tonic::Code::PermissionDenied);
        if let Ok(channel) = connect(PEER_PORT, root, Rank::Master).await {
            assert!(ConsensusClient::new(channel).identify(Empty {}).await.is_err());
        }
    }

    fleet.masters[0].configure("auto_accept: true\ncluster_secret: null\n");
    for (root, complaint) in [(retired, "that the cluster has retired"), (fork, "wrong cluster")] {
        fleet.masters[0].kill();
        fleet.agents[0].kill();
        wipe(&fleet.masters[0]);
        root.save(&key_file).unwrap();
        fleet.masters[0].start();
        fleet.agents[0].start();
        await_log(&fleet.agents[0], complaint);
        assert_eq!(accepted_keys(fleet.master()), json!([]));
    }
}

#[test]
fn an_agent_changes_its_key_in_the_middle_of_a_job_and_stays_accepted() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let (first, gate) = (finger(fleet.master(), "web1"), Gate::closed(&fleet));
    let old_key = fs::read_to_string(key_dir(&fleet.agents[0]).join("agent.key")).unwrap();
    let jid = publish(fleet.master(), &["web1", "cmd.run", &gate.command()]);
    gate.await_entry();

    assert_eq!(fleet.master().salt(&["web1", "saltutil.regen_keys"]), json!({"web1": null}));
    let second = finger(fleet.master(), "web1");
    let regenerated = fleet.master().run(&["run", "manage.key_regen", "--out=json"]).succeeded().json();
    assert_eq!(
        (&regenerated["rotated"], &regenerated["root_fingerprint"]),
        (&json!(["web1"]), &root(fleet.master()))
    );
    let third = finger(fleet.master(), "web1");
    assert!(first != second && second != third);
    assert_eq!(fleet.master().salt(&["web1", "key.finger"]), json!({"web1": third}));
    gate.open();
    assert_eq!(await_return(fleet.master(), &jid, "web1"), "through");
    assert_eq!(gate.entered().len(), 1);

    let copy = fleet.plan_agent("web1", 0, "");
    fleet.agents[copy].write("root/etc/salt/pki/minion/agent.key", &old_key);
    assert_fails_saying(&fleet.agents[copy].run(&["call", "saltutil.regen_keys"]), &["denied"]);
    assert_eq!(finger(fleet.master(), "web1"), third);
}

#[test]
fn nothing_is_rotated_that_an_older_master_or_agent_could_not_follow() {
    let mut fleet = Fleet::start(1, "feature_level_max: 1\n");
    fleet.add_agent("web1", 0, "");
    fleet.add_agent("old", 0, "feature_level_max: 1\n");
    let before = fleet.master().json(&["key", "-F"]);
    for command in [&["key", "rotate-root"][..], &["key", "token", "create"], &["audit"]] {
        assert_fails_saying(&fleet.master().run(command), &["brine cluster upgrade finalize"]);
    }
    assert_fails_saying(&fleet.agents[0].run(&["call", "saltutil.regen_keys"]), &["cannot rotate keys yet"]);
    assert_eq!(fleet.master().json(&["key", "-F"]), before);

    fleet.masters[0].kill();
    fleet.masters[0].configure("feature_level_max: 2\n");
    fleet.masters[0].start();
    fleet.await_agent("web1", "connected");
    fleet.master().run(&["cluster", "upgrade", "finalize"]).succeeded();
    assert_fails_saying(&fleet.master().run(&["key", "rotate-root"]), &["1 in all: old", "--force"]);
    fleet.master().run(&["key", "rotate-root", "--force"]).succeeded();
}
