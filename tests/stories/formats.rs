//! What an earlier release stored still opens.
//!
//! Each archive in tests/formats holds the `root_dir` of a master `m0` and of its agent `web1`, as the release
//! with that data format left them. tests/formats/README.md says what is in them.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::props::*;
use crate::support::Fleet;

#[test]
fn a_master_and_an_agent_carry_on_from_the_data_of_every_format() {
    let archives = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats"), "gz");
    assert!(!archives.is_empty());
    for archive in archives {
        let mut fleet = Fleet::plan(1, "keep_jobs_seconds: 0\nkeep_events_seconds: 3000000000\n");
        fleet.plan_agent("web1", 0, "");
        let unpacked = Command::new("tar")
            .args(["--no-same-owner", "-xzf"])
            .arg(&archive)
            .current_dir(&fleet.folder)
            .status();
        assert!(unpacked.unwrap().success());
        fleet.masters[0].start();
        fleet.agents[0].start();

        let master = fleet.master();
        fleet.await_agent("web1", "connected");
        fleet.await_agent("newcomer", "pending");
        let jobs = master.json(&["run", "jobs.list_jobs", "search_function=cmd.run"]);
        let returns = jobs.as_object().unwrap().keys().map(|jid| await_return(master, jid, "web1"));
        assert_eq!(returns.collect::<Vec<_>>(), ["in the job cache", "in the outbox"]);
        assert_eq!(colour(master, "web1"), "green");
        assert_eq!(master.salt(&["web1", "cp.get_file_str", "salt://motd"]), json!({"web1": "stored"}));
        if !archive.ends_with("1.tar.gz") {
            assert_eq!(master.json(&["run", "mine.get", "web1", "note"]), json!({"web1": "in the mine"}));
            let event = master.run(&["run", "state.event", "shop/*", "cursor=0", "count=1"]).succeeded();
            assert!(event.stdout.starts_with("shop/stored"), "{event:?}");
        }
    }
}
