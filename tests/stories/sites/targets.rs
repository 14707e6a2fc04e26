//! Naming agents across tiers.

use serde_json::{Value, json};

use super::{Tiers, answering};
use crate::props::{Gate, assert_fails_saying, await_return, await_status, job, publish, write_pillar};
use crate::support::{Fleet, eventually};

#[test]
fn every_kind_of_target_reaches_the_right_agents_in_three_tiers() {
    let Tiers { top, mid, leaf, cable: _cable } =
        Tiers::start([1; 3], ["nodegroups: {lower: 'not G@tier:top'}\n", "", ""]);
    let master = top.master();
    assert_eq!(answering(master, &["*"]), ["a-leaf", "a-mid", "a-top"]);
    assert_eq!(answering(master, &["-G", "tier:leaf"]), ["a-leaf"]);
    assert_eq!(answering(master, &["-L", "a-top,leaf/a-leaf"]), ["a-leaf", "a-top"]);
    assert_eq!(answering(master, &["-N", "lower"]), ["a-leaf", "a-mid"]);
    assert_eq!(answering(master, &["--site", "mid", "*"]), ["a-mid"]);
    assert_eq!(answering(master, &["-C", "a-* and not site@mid"]), ["a-leaf", "a-top"]);
    assert_eq!(answering(master, &["--subset", "2", "*"]).len(), 2);
    assert_eq!(answering(master, &["--batch", "1", "*"]), ["a-leaf", "a-mid", "a-top"]);
    assert_eq!(
        master.json(&["exec", "--preview-target", "-C", "G@tier:*f or site@mid"]),
        json!(["a-leaf", "a-mid"])
    );
    assert_fails_saying(
        &master.run(&["exec", "--site", "nowhere", "*", "test.ping"]),
        &["nowhere", "leaf, mid, top"],
    );

    // Each agent's pillar is its own site's.
    write_pillar(master, "red");
    write_pillar(leaf.master(), "red");
    write_pillar(mid.master(), "blue");
    assert_eq!(answering(master, &["-I", "colour:red"]), ["a-leaf", "a-top"]);
    assert_eq!(answering(master, &["-C", "not I@colour:red"]), ["a-mid"]);

    // A site commands only what is below it.
    assert_eq!(answering(mid.master(), &["*"]), ["a-leaf", "a-mid"]);
    assert_eq!(answering(leaf.master(), &["*"]), ["a-leaf"]);

    master.salt(&["a-leaf", "grains.setval", "role", "db"]);
    assert_eq!(answering(master, &["-G", "role:db"]), ["a-leaf"], "grains arrive no later than the result");

    let trace = master.json(&["mesh", "trace", "a-leaf"]);
    let stops = Vec::from_iter(trace["hops"].as_array().unwrap().iter().map(|hop| hop["to"].clone()));
    assert_eq!(
        (&trace["answered"], Value::from(stops)),
        (&json!(true), json!(["mid/m0", "leaf/m0", "a-leaf"]))
    );
    let tree = master.run(&["mesh", "status"]).succeeded().stdout;
    assert!(tree.contains("└─ mid") && tree.contains("   └─ leaf"), "{tree}");
}

#[test]
fn runners_and_job_control_work_across_tiers() {
    let Tiers { top, mid, mut leaf, cable: _cable } = Tiers::small();
    let (master, gate) = (top.master(), Gate::closed(&top));
    let jid = publish(master, &["a-leaf", "cmd.run", &gate.command()]);
    gate.await_entry();
    await_status(master, &jid, "a-leaf", "running");
    let active = master.json(&["run", "jobs.active"]);
    assert!(active[&jid]["Running"][0]["a-leaf"].is_number(), "{active:#}");
    assert_eq!(job(leaf.master(), &jid)["Function"], "cmd.run", "the job has one id in every site");
    master.salt(&["a-leaf", "saltutil.kill_job", &jid]);
    await_status(master, &jid, "a-leaf", "interrupted");

    let large = publish(master, &["a-leaf", "cmd.run", "head -c 3000000 /dev/zero | tr '\\0' x"]);
    assert_eq!(await_return(master, &large, "a-leaf").as_str().unwrap().len(), 3_000_000);

    leaf.agents[0].kill();
    top.await_agent("a-leaf", "disconnected");
    assert_eq!(master.json(&["run", "manage.status"]), json!({"up": ["a-mid", "a-top"], "down": ["a-leaf"]}));
    assert_eq!(master.json(&["run", "manage.present"]), json!(["a-mid", "a-top"]));
    assert_eq!(master.json(&["run", "manage.versions"])["Minion offline"], json!({"a-leaf": false}));

    // Its own site expires the job, and only then does the top say so.
    let missed = Gate::opened(&top);
    let output = master.run(&["exec", "-t", "1", "a-leaf", "cmd.run", &missed.command()]);
    assert_fails_saying(&output, &["Status: expired"]);
    let waiting = publish(master, &["--deliver-within", "1h", "a-leaf", "test.ping"]);
    await_status(master, &waiting, "a-leaf", "queued");
    leaf.agents[0].start();
    assert_eq!(await_return(master, &waiting, "a-leaf"), true);
    assert!(missed.entered().is_empty());

    leaf.master().run(&["key", "-y", "-d", "a-leaf"]).succeeded();
    let listed = || mid.master().json(&["exec", "--preview-target", "*"]);
    eventually("the deleted agent has left the inventory", listed, |ids| *ids == json!(["a-mid"]));
}

#[test]
fn an_id_that_two_sites_claim_must_be_named_with_its_site() {
    let top = Fleet::site("top", 1, &[], "");
    let mut east = Fleet::site("east", 1, &top.hosts(), "");
    let mut west = Fleet::site("west", 1, &east.hosts(), "");
    top.admit("east");
    east.admit("west");
    east.add_agent("web", 0, "grains: {home: east}\n");
    west.add_agent("web", 0, "grains: {home: west}\n");
    top.await_agent("east/web", "connected");
    top.await_agent("west/web", "connected");

    let (master, gate) = (top.master(), Gate::opened(&top));
    let output = master.run(&["exec", "web", "cmd.run", &gate.command()]);
    assert_fails_saying(&output, &["east/web", "west/web", "--site"]);
    assert!(gate.entered().is_empty());
    assert!(top.mesh()["warnings"][0].as_str().unwrap().contains("east and west"));

    assert_eq!(master.salt(&["--site", "west", "web", "grains.get", "home"]), json!({"web": "west"}));
    assert_eq!(master.salt(&["east/web", "grains.get", "home"]), json!({"east/web": "east"}));
    let both = json!({"east/web": "east", "west/web": "west"});
    assert_eq!(master.salt(&["--site", "*", "--batch", "1", "web", "grains.get", "home"]), both);
    assert_eq!(
        west.master().salt(&["web", "grains.get", "home"]),
        json!({"web": "west"}),
        "it is alone there"
    );
}
