//! The mine in a cluster.

use serde_json::json;

use crate::props::*;
use crate::support::{Fleet, eventually};

#[test]
fn the_mine_fills_unasked_outlives_a_master_and_goes_with_its_key() {
    let mut fleet = Fleet::start(3, PATIENT);
    fleet.masters[0].write("pillar/all.sls", "peers: {{ salt['mine.get']('*', 'address') | json }}\n");
    fleet.masters[0].write("pillar/top.sls", "base: {lb1: [all]}\n");
    fleet.masters[0].run(&["content", "publish"]).succeeded();
    fleet.add_agent("web1", 0, "mine_functions: {address: [mine_function: test.echo, 192.0.2.1]}\n");
    fleet.add_agent("lb1", 1, "");
    let mined = json!({"web1": "192.0.2.1"});
    eventually(
        "it is mined",
        || fleet.masters[1].json(&["run", "mine.get", "*", "address"]),
        |seen| *seen == mined,
    );

    fleet.agents[0].kill();
    fleet.masters[0].kill();
    fleet.settle();
    let master = &fleet.masters[2];
    assert_eq!(master.salt(&["lb1", "mine.get", "web*", "address"]), json!({"lb1": mined}));
    assert_eq!(master.salt(&["lb1", "pillar.get", "peers", "unmask=True"]), json!({"lb1": mined}));

    master.run(&["key", "-y", "-d", "web1"]).succeeded();
    assert_eq!(fleet.masters[1].salt(&["lb1", "mine.get", "*", "address"]), json!({"lb1": {}}));
}
