//! The event log is the same on every master, bounded, and holds from an agent only what is its own to say.

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, Output, eventually};

/// The tag and payload of each line that `state.event` printed.
fn parsed(output: Output) -> Vec<(String, Value)> {
    let event = |line: &str| {
        line.split_once('\t').map(|(tag, data)| (tag.to_owned(), serde_json::from_str(data).unwrap()))
    };
    output.succeeded().stdout.lines().filter_map(event).collect()
}

/// Waits for the first events that match, from the oldest that is kept.
fn first(master: &Daemon, tags: &str, count: usize) -> Vec<(String, Value)> {
    parsed(master.run(&["run", "state.event", tags, &format!("count={count}"), "cursor=0"]))
}

fn tags(events: &[(String, Value)]) -> Vec<&str> {
    events.iter().map(|(tag, _)| tag.as_str()).collect()
}

fn send(agent: &Daemon, args: &[&str]) -> Output {
    agent.run(&[&["call", "event.send"], args].concat())
}

#[test]
fn every_master_has_the_same_events_and_a_follower_of_them_misses_none_when_its_master_dies() {
    let mut fleet = Fleet::start(3, "presence_events: True\n");
    let leader = fleet.settle();
    fleet.add_agent("web1", leader, "");
    let wanted = "salt/(auth|key|minion/.*|job/.*)";
    let command = fleet.masters[leader].spawn(&["run", "state.event", wanted, "count=6", "cursor=0"]);
    assert_eq!(first(fleet.master(), "salt/presence/change", 1)[0].1["new"], json!(["web1"]));

    fleet.masters[leader].kill();
    fleet.settle();
    let jid = publish(fleet.master(), &["web1", "test.echo", "hello"]);
    let events = parsed(Output::of(command));
    let (new, returned) = (format!("salt/job/{jid}/new"), format!("salt/job/{jid}/ret/web1"));
    // The agent has changed masters, which is no second start.
    assert_eq!(
        tags(&events),
        ["salt/auth", "salt/key", "salt/auth", "salt/minion/web1/start", &new, &returned]
    );
    assert_eq!([0, 1, 2].map(|nth| &events[nth].1["act"]), ["pend", "accept", "accept"]);
    assert_eq!((&events[4].1["minions"], &events[5].1["return"]), (&json!(["web1"]), &json!("hello")));

    fleet.masters[leader].start();
    fleet.settle();
    fleet.masters.iter().for_each(|master| assert_eq!(first(master, wanted, 6), events));
    let after = format!("cursor={}", events[4].1["_cursor"]);
    assert_eq!(parsed(fleet.master().run(&["run", "state.event", wanted, "count=1", &after])), events[5..]);
}

#[test]
fn an_agent_cannot_speak_for_others_or_flood_and_the_log_keeps_to_its_size() {
    let mut fleet = Fleet::start(1, "agent_event_rate: 0.1\nmax_event_size: 10000\nevent_log_bytes: 30000\n");
    fleet.add_agent("web1", 0, "");
    let (master, agent) = (fleet.master(), &fleet.agents[0]);
    for tag in
        ["salt/auth", "salt/job/1/ret/web1", "salt/minion/db1/start", "salt/beacon/db1/load/", "syndic/x/y"]
    {
        assert_fails_saying(&send(agent, &[tag]), &["reserved"]);
    }
    assert_fails_saying(&send(agent, &["mine", "preload={id: db1}"]), &["under another id"]);
    assert_fails_saying(&send(agent, &["two\nlines"]), &["no control characters"]);
    let text = |bytes| format!("{{text: {}}}", "x".repeat(bytes));
    assert_fails_saying(&send(agent, &["large", &text(10_000)]), &["max_event_size"]);
    let flooding = || send(agent, &["flood", &text(4000)]);
    assert_fails_saying(
        &eventually("it is throttled", flooding, |it| it.code != Some(0)),
        &["agent_event_rate"],
    );

    let from_the_start = || {
        master.run(&["run", "event.send", "filler", &text(9000)]).succeeded();
        master.run(&["run", "state.event", "count=1", "cursor=1"])
    };
    let refused = eventually("the oldest events are gone", from_the_start, |it| it.code != Some(0));
    assert_fails_saying(&refused, &["no longer kept"]);
}

#[test]
fn an_agents_events_flow_up_once_and_an_orchestration_reaches_down() {
    let top = Fleet::site("top", 1, &[], "");
    let mut low = Fleet::site("low", 1, &top.hosts(), "syndic_forward_events: ['shop/*']\n");
    top.admit("low");
    low.add_agent("far", 0, "");
    top.await_agent("far", "connected");
    send(&low.agents[0], &["private"]).succeeded();
    send(&low.agents[0], &["shop/one"]).succeeded();
    let (_, event) = &first(top.master(), "shop/one", 1)[0];
    assert_eq!((&event["id"], &event["site"]), (&json!("far"), &json!("low")));

    // A master that starts again sends all that it has.
    low.masters[0].kill();
    low.masters[0].start();
    let step = "tell:\n  salt.function:\n    - {name: event.send}\n    - tgt: far\n    - timeout: 90\n    - arg: [shop/two]\n";
    top.master().write("salt/down.sls", step);
    eventually("the agent is back", || top.master().salt(&["far", "test.ping"]), |it| it["far"] == true);
    top.master().run(&["run", "state.orchestrate", "down"]).succeeded();
    assert_eq!(tags(&first(top.master(), "syndic/*", 2)), ["syndic/low/shop/one", "syndic/low/shop/two"]);
}
