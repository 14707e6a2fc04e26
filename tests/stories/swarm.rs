//! Simulated agents are whole agents to a master, and harmless to their machine.

use serde_json::json;

use crate::support::Fleet;

#[test]
fn simulated_agents_have_their_own_keys_and_pillar_and_change_nothing() {
    let mut fleet = Fleet::start(1, "auto_accept: true");
    fleet.master().write("pillar/top.sls", "base: {'*': [own]}");
    fleet.master().write("pillar/own.sls", "name: {{ grains.id }}");
    let swarm = fleet.plan_agent("sim", 0, "swarm_size: 2");
    fleet.agents[swarm].start();
    ["sim-1", "sim-2"].into_iter().for_each(|id| _ = fleet.await_agent(id, "connected"));

    let master = fleet.master();
    assert_eq!(
        master.salt(&["*", "pillar.get", "name", "unmask=True"]),
        json!({"sim-1": "sim-1", "sim-2": "sim-2"})
    );
    let keys = master.json(&["key", "-F"]);
    assert_ne!(keys["minions"]["sim-1"], keys["minions"]["sim-2"]);

    let trace = fleet.folder.path().join("trace");
    let refusal = master.salt(&["sim-1", "file.touch", trace.to_str().unwrap()]);
    assert!(refusal["sim-1"].as_str().unwrap().contains("does not run file.touch"), "{refusal}");
    assert!(!trace.exists());
}
