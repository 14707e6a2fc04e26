//! What an agent runs by itself, through restarts and outages.

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

/// The returns of web1's jobs with this function, oldest first.
fn returns(master: &Daemon, function: &str) -> Vec<Value> {
    let jobs = master.json(&["run", "jobs.list_jobs", &format!("search_function={function}")]);
    let jids = jobs.as_object().into_iter().flat_map(|jobs| jobs.keys());
    jids.map(|jid| job(master, jid)["Result"]["web1"]["return"].clone())
        .filter(|value| !value.is_null())
        .collect()
}

#[test]
fn a_scheduled_run_outlives_its_agent_and_its_result_waits_for_the_master() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let gate = Gate::closed(&fleet);
    let args = format!("job_args={}", json!([gate.command()]));
    let added = fleet.master().salt(&["web1", "schedule.add", "slow", "function=cmd.shell", &args, "days=1"]);
    assert_eq!(added["web1"]["changes"], json!({"slow": "added"}));
    gate.await_entry();

    // The saved job is due again at the start, and `maxrunning` counts the run that was adopted.
    fleet.agents[0].kill();
    fleet.agents[0].start();
    await_log(&fleet.agents[0], "`slow` is left out");
    fleet.masters[0].kill();
    gate.open();
    let journal = data_dir(&fleet.agents[0], "agent").join("scheduled");
    eventually("the result is on the disk", || files_in(&journal, "ending"), |files| files.len() == 1);
    fleet.agents[0].kill();
    fleet.agents[0].run(&["call", "--local", "schedule.delete", "slow"]).succeeded();

    fleet.agents[0].start();
    fleet.masters[0].start();
    eventually(
        "the job cache has the result",
        || returns(fleet.master(), "cmd.shell"),
        |seen| *seen == ["through"],
    );
    eventually("the journal is empty", || files_under(&journal), |files| files.is_empty());
    assert_eq!(gate.entered().len(), 1);
}

#[test]
fn a_schedule_follows_refreshes_of_pillar_but_not_into_errors() {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    let master = fleet.master();
    let listed_after = |pillar: &str| {
        master.write("pillar/all.sls", pillar);
        master.write("pillar/top.sls", "base: {'*': [all]}\n");
        master.salt(&["web1", "saltutil.refresh_pillar"]);
        let listed = master.salt(&["web1", "schedule.list", "return_yaml=False"]);
        Vec::from_iter(listed["web1"].as_object().unwrap().keys().cloned())
    };
    let pillar = "schedule:\n  quiet: {function: test.arg, days: 1, return_job: false}\n  \
                  echo: {function: test.echo, days: 1, job_args: [hello]}\n";
    assert_eq!(listed_after(pillar), ["quiet", "echo"]);
    eventually("it has run", || returns(master, "test.echo"), |seen| *seen == ["hello"]);
    assert!(fleet.agents[0].log().contains("running the scheduled job `quiet`"));
    assert_eq!(returns(master, "test.arg"), Vec::<Value>::new());

    assert_eq!(listed_after("{{ broken"), ["quiet", "echo"]);
    assert_eq!(listed_after("colour: green"), [""; 0]);
}

#[test]
fn startup_states_run_once_the_key_is_accepted_and_not_at_a_reconnection() {
    let mut fleet = Fleet::start(1, "");
    fleet.masters[0].write("salt/boot.sls", "booted: test.succeed_with_changes\n");
    fleet.add_agent("web1", 0, "startup_states: sls\nsls_list: [boot]\n");
    let runs = eventually("they have run", || returns(fleet.master(), "state.sls"), |runs| !runs.is_empty());
    assert_eq!(runs[0]["test_|-booted_|-booted_|-succeed_with_changes"]["result"], true);

    fleet.masters[0].kill();
    fleet.masters[0].start();
    fleet.await_agent("web1", "connected");
    fleet.master().salt(&["web1", "saltutil.refresh_pillar"]);
    assert_eq!(fleet.master().salt(&["web1", "schedule.list", "return_yaml=False"]), json!({"web1": {}}));
    assert_eq!(fleet.agents[0].log().matches("`__startup_states`").count(), 1);
}
