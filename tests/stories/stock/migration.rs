//! docs/migration.md from end to end, with the Salt that `BRINE_SALT_VENV` names.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, Uid, User};
use serde_json::{Value, json};

use super::{PUBLISH_PORT, serving};
use crate::support::{AGENT_PORT, Daemon, Fleet, Output, eventually};

/// One of Salt's daemons, with all its processes.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGKILL);
        _ = self.0.wait();
    }
}

fn salts(program: &str, machine: &Daemon) -> Command {
    let venv = std::env::var("BRINE_SALT_VENV").expect("`scripts/with-tools --tests` provides Salt");
    let mut command = Command::new(Path::new(&venv).join("bin").join(program));
    command.arg("-c").arg(machine.home.join("etc")).stdin(Stdio::null());
    command
}

fn start(program: &str, machine: &Daemon) -> Running {
    let log = File::options().create(true).append(true).open(machine.home.join("log")).unwrap();
    Running(salts(program, machine).stdout(Stdio::null()).stderr(log).process_group(0).spawn().unwrap())
}

/// Salt's own `salt`, until every one of `ids` has answered.
fn await_salt(salt: &Daemon, ids: &[&str]) {
    let ping = || {
        let mut command = salts("salt", salt);
        command.args(["--static", "--out=json", "-t", "5", "-L", &ids.join(","), "test.ping"]);
        Output::of(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).json()
    };
    eventually("the minions answer Salt", ping, |answers| ids.iter().all(|id| answers[id] == true));
}

fn await_log(daemon: &Daemon, words: &str, times: usize) {
    eventually(words, || daemon.log().matches(words).count(), |count| *count >= times);
}

/// Applies the highstate, and returns what it has written on each machine so far.
fn highstate(master: &Daemon, out: &Path) -> [String; 2] {
    let results = master.salt(&["*", "state.apply"]);
    ["web1", "web2"].map(|id| fs::read_to_string(out.join(id)).unwrap_or_else(|_| panic!("{results:#}")))
}

fn common_settings() -> String {
    let user = User::from_uid(Uid::effective()).unwrap().unwrap().name;
    format!("user: {user}\nenable_fqdns_grains: false\n")
}

fn plant_trees(master: &Daemon, out: &Path) {
    master.write("salt/top.sls", "base: {'*': [note]}");
    master.write("salt/note.sls", "note: {cmd.script: [source: salt://note.sh, template: jinja]}");
    master.write(
        "salt/note.sh",
        &format!("echo {{{{ pillar.word }}}} >> {}/{{{{ grains.id }}}}", out.display()),
    );
    master.write("pillar/top.sls", "base: {'*': [word]}");
    master.write("pillar/word.sls", "word: for-{{ grains.id }}");
}

#[test]
fn a_salt_fleet_moves_to_brine_loses_a_master_changes_a_minion_over_and_moves_back() {
    let mut fleet = Fleet::plan(3, &format!("publish_port: {PUBLISH_PORT}\n"));
    let (out, common) = (fleet.folder.path().to_owned(), common_settings());
    let settings = format!(
        "{common}interface: {}\nret_port: {AGENT_PORT}\npublish_port: {PUBLISH_PORT}\nauto_accept: true\n\
         worker_pools: {{default: {{worker_count: 1, commands: ['*']}}}}\ngather_job_timeout: 3\n",
        fleet.host(0)
    );
    let salt = Daemon::new("master", "salt", out.join("salt"), &settings);
    let mut minions = ["web1", "web2"].map(|id| {
        let masters = [fleet.host(0), fleet.host(1)];
        let settings = format!(
            "{common}id: {id}\nmaster: {masters:?}\nmaster_port: {AGENT_PORT}\nacceptance_wait_time: 1\n\
             recon_default: 100\nrecon_max: 500\nauth_safemode: true\nauth_tries: 1\n"
        );
        Daemon::new("agent", id, out.join(format!("{id}.home")), &settings)
    });
    let salt_master = start("salt-master", &salt);
    let [_web1, web2] = minions.each_ref().map(|minion| start("salt-minion", minion));
    await_log(&salt, "Authentication accepted", 2);
    await_salt(&salt, &["web1", "web2"]);

    let folder = salt.home.join("etc").display().to_string();
    let import = ["import", "salt", &folder, "--grains", "--jobs"];
    let planned = fleet.masters[0].json(&[&import[..], &["--dry-run"]].concat());
    assert_eq!((&planned["new keys"]["accepted"], &planned["grains"]), (&json!(2), &json!(2)), "{planned:#}");
    drop(salt_master);
    fleet.masters.iter().for_each(|master| plant_trees(master, &out));
    fleet.masters.iter_mut().for_each(Daemon::start);
    fleet.settle();
    fleet.master().run(&import).succeeded();
    let jobs = fleet.master().json(&["run", "jobs.list_jobs", "search_function=test.ping"]);
    let last = jobs.as_object().unwrap().keys().max().unwrap();
    assert_eq!(fleet.master().json(&["run", "jobs.lookup_jid", last]), json!({"web1": true, "web2": true}));

    // Each minion is now connected to two masters, and runs a job once.
    fleet.masters[..2].iter().for_each(|master| await_log(master, "is connected as a stock minion", 2));
    assert_eq!(highstate(&fleet.masters[2], &out), ["for-web1\n", "for-web2\n"]);
    fleet.masters[0].kill();
    fleet.settle();
    assert_eq!(highstate(fleet.master(), &out), ["for-web1\n".repeat(2), "for-web2\n".repeat(2)]);

    let finger = fleet.master().salt(&["web2", "key.finger_master"]);
    assert_eq!(finger["web2"], planned["master key"]["fingerprint"]);
    drop(web2);
    minions[1].configure(&format!("master_finger: {}", finger["web2"]));
    minions[1].start();
    let version = || fleet.await_agent("web2", "connected")["version"].clone();
    eventually("web2 is an agent", version, |version: &Value| version == brine_proto::VERSION);
    assert_eq!(fleet.master().json(&["key", "--stock"]), json!({"web1": "salt-minion-3008.4"}));
    assert_eq!(highstate(fleet.master(), &out), ["for-web1\n".repeat(3), "for-web2\n".repeat(3)]);

    let keys = salt.home.join("root/exported").display().to_string();
    assert_eq!(fleet.master().json(&["export", "salt", &keys])["keys"], 2);
    fleet.masters[1..].iter_mut().for_each(Daemon::kill);
    salt.configure(&format!("pki_dir: {keys}\nauto_accept: false\n"));
    let _salt_master = start("salt-master", &salt);
    await_salt(&salt, &["web1"]);
}

#[test]
fn a_minion_in_failover_mode_moves_to_another_master_and_runs_each_job_once() {
    let mut fleet = serving(3, "auto_accept: True\n");
    let (masters, runs) = ([fleet.host(0), fleet.host(1)], fleet.folder.path().join("runs"));
    let settings = format!(
        "{}id: web1\nmaster: {masters:?}\nmaster_port: {AGENT_PORT}\nmaster_type: failover\n\
         publish_port: {PUBLISH_PORT}\n\
         master_alive_interval: 3\nretry_dns: 0\nacceptance_wait_time: 1\nauth_tries: 1\n",
        common_settings()
    );
    let minion = Daemon::new("agent", "web1", fleet.folder.path().join("web1"), &settings);
    let _running = start("salt-minion", &minion);
    let run = |fleet: &Fleet, word: &str| {
        fleet.masters[2].salt(&["web1", "cmd.run", &format!("echo {word} >> {0}; cat {0}", runs.display())])
    };
    await_log(&fleet.masters[0], "is connected as a stock minion", 1);
    assert_eq!(run(&fleet, "before"), json!({"web1": "before"}));
    fleet.masters[0].kill();
    await_log(&fleet.masters[1], "is connected as a stock minion", 1);
    assert_eq!(run(&fleet, "after"), json!({"web1": "before\nafter"}));
}
