//! A reaction, an orchestration's step and a scheduled run each happen once, whichever master dies.

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, Output, eventually};

/// Three masters with the same files, an agent `web1` on a follower, and the leader's place.
fn cluster(settings: &str, files: impl Fn(&Fleet) -> Vec<(&'static str, String)>) -> (Fleet, usize) {
    let mut fleet = Fleet::plan(3, settings);
    for (name, text) in files(&fleet) {
        fleet.masters.iter().for_each(|master| master.write(&format!("salt/{name}"), &text));
    }
    fleet.masters.iter_mut().for_each(Daemon::start);
    fleet.add_agent("web1", (fleet.settle() + 1) % 3, "");
    let leader = fleet.settle();
    (fleet, leader)
}

fn jobs_of(master: &Daemon, function: &str) -> Vec<Value> {
    let jobs = master.json(&["run", "jobs.list_jobs", &format!("search_function={function}")]);
    jobs.as_object().into_iter().flatten().map(|(_, job)| job.clone()).collect()
}

/// The first argument of each `test.echo` job, oldest first.
fn echoes(master: &Daemon) -> Vec<Value> {
    jobs_of(master, "test.echo").iter().map(|job| job["Arguments"][0].clone()).collect()
}

fn step(id: &str, function: &str, argument: &str) -> String {
    format!(
        "{id}:\n  salt.function:\n    - name: {function}\n    - tgt: web1\n    - timeout: 60\n    - arg: [{argument:?}]\n"
    )
}

/// Each step's id and result, in order.
fn results(run: &Value) -> Value {
    let steps = run["data"].as_object().unwrap().values().next().unwrap().as_object().unwrap();
    steps.values().map(|step| json!([step["__id__"], step["result"]])).collect()
}

#[test]
fn a_reaction_happens_once_when_the_leader_dies_in_the_middle_of_it() {
    let settings = "reactor: [{'shop/*': [salt://first.sls, salt://second.sls]}]\n";
    let echo =
        |word| format!("echo:\n  local.test.echo:\n    - tgt: web1\n    - arg: ['{word} {{{{ tag }}}}']\n");
    let (mut fleet, leader) = cluster(settings, |_| {
        let held = "{% do salt.cmd.run(data.data.hold, python_shell=True) %}\n";
        vec![("first.sls", echo("first")), ("second.sls", held.to_owned() + &echo("second"))]
    });
    let gate = Gate::closed(&fleet);
    let send = |fleet: &Fleet, tag, hold: &str| {
        fleet.agents[0].run(&["call", "event.send", tag, &json!({"hold": hold}).to_string()]).succeeded();
    };
    send(&fleet, "shop/a", &gate.command());
    gate.await_entry();
    assert_eq!(echoes(fleet.master()), ["first shop/a"]);

    fleet.masters[leader].kill();
    gate.open();
    fleet.settle();
    send(&fleet, "shop/b", "true");
    let echoed = eventually(
        "both have reacted",
        || echoes(fleet.master()),
        |all| all.contains(&json!("second shop/b")),
    );
    assert_eq!(echoed, ["first shop/a", "second shop/a", "first shop/b", "second shop/b"]);
}

#[test]
fn an_orchestration_goes_on_at_another_master_and_its_command_gets_the_result() {
    let (mut fleet, leader) = cluster("", |_| vec![("top.sls", "base: {}".to_owned())]);
    let (remote, local) = (Gate::closed(&fleet), Gate::closed(&fleet));
    let lost = fleet.folder.path().join("lost");
    let steps = [
        step("before", "test.echo", "before"),
        format!("local:\n  cmd.run:\n    - name: {:?}\n    - parallel: True\n", local.command()),
        step("during", "cmd.run", &remote.command()) + &format!("    - unless: test -e {}\n", lost.display()),
        "signal:\n  salt.wait_for_event:\n    - name: go\n    - id_list: [web1]\n".to_owned(),
        step("after", "test.echo", "after") + "    - require: [during]\n",
    ];
    fleet.masters[leader].write("salt/release.sls", &steps.concat());
    let command = fleet.masters[leader].spawn(&["run", "state.orchestrate", "release", "--out=json"]);
    local.await_entry();
    remote.await_entry();

    // A step that has begun is seen to its end, whatever its conditions say by now.
    std::fs::write(lost, "").unwrap();
    fleet.masters[leader].kill();
    remote.open();
    fleet.settle();
    // Whether or not the wait has begun yet, it hears this.
    fleet.agents[0].run(&["call", "event.send", "go"]).succeeded();
    let output = Output::of(command);
    let expected =
        json!([["before", true], ["local", false], ["during", true], ["signal", true], ["after", true]]);
    assert_eq!(results(&output.json()), expected, "{output:#?}");
    assert_fails_saying(&output, &["It is not repeated", "through"]);
    assert_eq!((remote.entered().len(), local.entered().len()), (1, 1));
    assert_eq!(echoes(fleet.master()), ["before", "after"]);
}

#[test]
fn a_scheduled_run_happens_once_when_the_leader_dies_in_the_middle_of_it() {
    let (mut fleet, _) = cluster("", |_| vec![("top.sls", "base: {}".to_owned())]);
    let gate = Gate::closed(&fleet);
    let steps = step("during", "cmd.run", &gate.command()) + &step("after", "test.echo", "after");
    fleet.masters.iter().for_each(|master| master.write("salt/nightly.sls", &steps));
    fleet.master().run(&["content", "publish", "--files", "--force"]).succeeded();
    // One master's settings are enough, and it need not lead.
    let follower = (fleet.settle() + 2) % 3;
    fleet.masters[follower].configure(
        "schedule:\n  nightly: {function: state.orchestrate, args: [nightly], days: 1, run_on_start: True}\n  \
         often: {function: test.arg, seconds: 1}\n",
    );
    fleet.masters[follower].kill();
    fleet.masters[follower].start();
    gate.await_entry();

    let leader = fleet.settle();
    fleet.masters[leader].kill();
    gate.open();
    fleet.settle();
    let before = jobs_of(fleet.master(), "runner.test.arg").len();
    let often = eventually(
        "the schedule goes on",
        || jobs_of(fleet.master(), "runner.test.arg"),
        |all| all.len() > before,
    );
    let due = std::collections::BTreeSet::from_iter(
        often.iter().map(|job| job["Metadata"]["due"].as_str().unwrap()),
    );
    assert_eq!(due.len(), often.len());
    eventually("the run has gone on", || echoes(fleet.master()), |all| *all == ["after"]);
    assert_eq!(jobs_of(fleet.master(), "runner.state.orchestrate").len(), 1);
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_rollout_stops_at_its_threshold_and_is_resumed_through_another_master() {
    let (mut fleet, leader) = cluster("", |_| Vec::new());
    for id in ["web2", "web3"] {
        fleet.add_agent(id, (leader + 1) % 3, "");
    }
    let folder = fleet.folder.path().display().to_string();
    let deploy = format!("echo {{{{ grains.id }}}} >> {folder}/deployed; test -e {folder}/mended");
    let deployed = || std::fs::read_to_string(format!("{folder}/deployed")).unwrap();
    let flags = ["exec", "-t", "60", "--batch=1", "--max-failures=1"];
    let stopped =
        fleet.masters[leader].run(&[&flags[..], &["web*", "cmd.run", &deploy, "template=jinja"]].concat());
    assert_fails_saying(&stopped, &["too many failures. Not started: web3", "salt --resume"]);
    assert_eq!(deployed(), "web1\nweb2\n");

    fleet.masters[leader].kill();
    fleet.settle();
    let listed = fleet.master().json(&["run", "rollout.list"]);
    let id = listed.as_object().unwrap().keys().next().unwrap();
    let resume = |more: &[&str]| fleet.master().run(&[&["exec", "-t", "60", "--resume", id], more].concat());
    assert_fails_saying(
        &resume(&["--retry-failed", "--canary=1"]),
        &["a failed canary. Not started: web2,web3"],
    );
    std::fs::write(format!("{folder}/mended"), "").unwrap();
    resume(&[]).succeeded();
    assert_eq!(deployed(), "web1\nweb2\nweb1\nweb3\n");
    resume(&["--retry-failed"]).succeeded();
    assert_fails_saying(&resume(&[]), &["there is no rollout"]);
}
