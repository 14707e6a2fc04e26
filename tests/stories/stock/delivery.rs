//! Which of a stock minion's connections gets a job, and what becomes of one that it loses.

use brine_proto::{Value, map};
use serde_json::json;

use super::puppet::Puppet;
use super::{PUBLISH_PORT, serving};
use crate::support::{Fleet, Output, eventually};

#[test]
fn a_job_goes_once_and_only_to_the_subscriber_that_has_answered_as_its_target() {
    let fleet = serving(3, "");
    let (web1, web2) = (Puppet::accepted(&fleet, "web1"), Puppet::accepted(&fleet, "web2"));
    // As behind a balancer, its requests go to another master than its subscription. The idle one is `salt-call`.
    let (_idle, mut wire) = (web1.subscribe(&fleet.host(0)), web1.listen(&fleet, &fleet.host(1)));
    let mut other = web2.listen(&fleet, &fleet.host(1));
    for secret in ["first", "second", "third"] {
        let command =
            fleet.masters[2].spawn(&["exec", "--out=json", "-t", "60", "web1", "test.echo", secret]);
        let job = web1.next_job(&mut wire);
        assert_eq!(job.get("arg"), Some(&Value::from(vec![secret])));
        let large = secret.repeat(300_000);
        web1.answer(&job, &large);
        assert!(Output::of(command).json() == json!({"web1": large}));
    }
    fleet.master().run(&["exec", "--async", "web2", "test.ping"]).succeeded();
    assert_eq!(web2.next_job(&mut other).get("fun"), Some(&"test.ping".into()));
    let versions = json!({"web1": "salt-minion-3006.99", "web2": "salt-minion-3006.99"});
    assert_eq!(fleet.master().json(&["key", "--stock"]), versions);
    assert_eq!(fleet.master().json(&["run", "manage.versions"])["Stock minion"], versions);
}

#[test]
fn a_job_that_the_minion_has_lost_ends_as_interrupted() {
    let fleet = serving(1, "");
    let web1 = Puppet::accepted(&fleet, "web1");
    let mut wire = web1.listen(&fleet, &web1.host);
    let command = fleet.master().spawn(&["exec", "-t", "60", "web1", "cmd.run", "reboot"]);
    web1.next_job(&mut wire);
    for (question, nothing) in
        [("saltutil.running", Value::List(Vec::new())), ("saltutil.find_job", map! {}.into())]
    {
        let probe = web1.read(&mut wire);
        assert_eq!(probe.get("fun"), Some(&question.into()));
        web1.answer(&probe, nothing);
    }
    let output = Output::of(command);
    assert!(output.code == Some(1) && output.stdout.contains("is not running the job"), "{output:?}");
}

#[test]
fn a_stock_minion_of_a_lower_site_answers_the_top() {
    let top = Fleet::site("top", 1, &[], "");
    let low =
        Fleet::site("low", 1, &top.hosts(), &format!("stock_minions: True\npublish_port: {PUBLISH_PORT}\n"));
    top.admit("low");
    let web1 = Puppet::accepted(&low, "web1");
    let mut wire = web1.listen(&low, &web1.host);
    assert_eq!(top.await_agent("web1", "connected")["version"], "salt-minion-3006.99");
    let command = top.master().spawn(&["exec", "--out=json", "-t", "60", "low/web*", "test.ping"]);
    let job = web1.next_job(&mut wire);
    assert_eq!(job.get("tgt"), Some(&Value::from(vec!["web1"])));
    web1.answer(&job, true);
    assert_eq!(Output::of(command).json(), json!({"web1": true}));
}

#[test]
fn a_salt_key_outlasts_the_change_to_an_agent_until_that_rotates_its_own() {
    let mut fleet = serving(1, "");
    let mut web1 = Puppet::accepted(&fleet, "web1");
    web1.listen(&fleet, &web1.host);
    let spared = &fleet.master().json(&["run", "manage.key_regen"])["not_rotated"]["web1"];
    assert!(spared.to_string().contains("stock minion"), "{spared}");

    let finger = fleet.master().json(&["audit", "--event", "salt.generate"])[0]["detail"].clone();
    assert!(finger.is_string());
    let number = fleet.plan_agent("web1", 0, &format!("master_finger: {finger}\n"));
    let agent = &mut fleet.agents[number];
    agent.write("root/etc/salt/pki/minion/minion.pem", &web1.key.pem());
    agent.start();
    let answers = || fleet.master().salt(&["web1", "test.ping"]);
    eventually(
        "web1 is an agent",
        || fleet.await_agent("web1", "connected"),
        |row| row["version"] == brine_proto::VERSION,
    );
    assert_eq!((answers(), web1.sign_in()), (json!({"web1": true}), None));

    assert_eq!(fleet.master().json(&["run", "manage.key_regen"])["rotated"], json!(["web1"]));
    eventually("the Salt key is retired", || web1.sign_in(), |verdict| *verdict == Some(false.into()));
    eventually("the agent answers under both new keys", answers, |answers| answers["web1"] == true);
}

#[test]
fn the_return_of_a_job_that_the_cluster_never_started_is_kept_once() {
    let fleet = serving(1, "");
    let web1 = Puppet::accepted(&fleet, "web1");
    let returned = map! { "cmd" => "_return", "jid" => "20260131093000123456", "fun" => "state.apply", "return" => "late" };
    assert_eq!([web1.ask(returned.clone()), web1.ask(returned)], [true.into(), true.into()]);
    let jobs = fleet.master().json(&["run", "jobs.list_jobs", "search_function=state.apply"]);
    let [jid] = Vec::from_iter(jobs.as_object().unwrap().keys())[..] else { panic!("{jobs:#}") };
    assert_eq!(fleet.master().json(&["run", "jobs.lookup_jid", jid]), json!({"web1": "late"}));
}
