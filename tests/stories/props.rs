//! What several stories use.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use brine_proto::Hash;
use serde_json::Value;

use crate::support::{Daemon, Fleet, Output, Traffic, all_answer, eventually};

/// A shell command that counts its starts, and waits until the test lets it through.
pub struct Gate(PathBuf);

impl Gate {
    pub fn closed(fleet: &Fleet) -> Self {
        Self(tempfile::tempdir_in(&fleet.folder).unwrap().keep())
    }

    pub fn opened(fleet: &Fleet) -> Self {
        let gate = Self::closed(fleet);
        gate.open();
        gate
    }

    /// It also ends when the fleet's folder goes, so that a failed test leaves no process behind.
    pub fn command(&self) -> String {
        let gate = self.0.display();
        format!(
            "echo $PPID >> {gate}/entered; while [ -d {gate} -a ! -e {gate}/open ]; do sleep 0.05; done; echo through"
        )
    }

    pub fn open(&self) {
        fs::write(self.0.join("open"), "").unwrap();
    }

    /// The ids of the job processes that have come to the gate.
    pub fn entered(&self) -> Vec<i32> {
        fs::read_to_string(self.0.join("entered"))
            .unwrap_or_default()
            .lines()
            .map(|pid| pid.parse().unwrap())
            .collect()
    }

    pub fn await_entry(&self) -> i32 {
        eventually("the job has started", || self.entered(), |pids| !pids.is_empty())[0]
    }
}

/// Starts a job with `--async`, and returns its id.
pub fn publish(master: &Daemon, args: &[&str]) -> String {
    let output = master.run(&[&["exec", "--async"], args].concat()).succeeded();
    output.stdout.split_whitespace().last().unwrap().to_owned()
}

pub fn job(master: &Daemon, jid: &str) -> Value {
    master.json(&["run", "jobs.list_job", jid])
}

/// Waits until the job cache has the agent's return, and returns it.
#[track_caller]
pub fn await_return(master: &Daemon, jid: &str, agent: &str) -> Value {
    let job = eventually("the return is in", || job(master, jid), |job| job["Result"][agent].is_object());
    job["Result"][agent]["return"].clone()
}

/// Waits until a target that has not returned has this status, and returns the reason.
#[track_caller]
pub fn await_status(master: &Daemon, jid: &str, agent: &str, status: &str) -> String {
    let job = eventually(
        &format!("{agent} is {status}"),
        || job(master, jid),
        |job| job["Missing"][agent]["status"] == status,
    );
    job["Missing"][agent]["reason"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn await_log(daemon: &Daemon, text: &str) {
    eventually(&format!("{} logs {text:?}", daemon.name), || daemon.log(), |log| log.contains(text));
}

#[track_caller]
pub fn assert_fails_saying(output: &Output, texts: &[&str]) {
    assert!(output.code.is_some_and(|code| code != 0), "{output:#?}");
    for text in texts {
        assert!(output.stdout.contains(text) || output.stderr.contains(text), "no {text:?} in {output:#?}");
    }
}

pub fn accepted_keys(master: &Daemon) -> Value {
    master.json(&["key", "-l", "accepted"])["minions"].clone()
}

/// Gives every agent a pillar with one value.
pub fn write_pillar(master: &Daemon, colour: &str) {
    master.write("pillar/all.sls", &format!("colour: {colour}\n"));
    master.write("pillar/top.sls", "base:\n  '*': [all]\n");
}

pub fn colour(master: &Daemon, agent: &str) -> Value {
    master.salt(&[agent, "pillar.get", "colour", "unmask=True"])[agent].clone()
}

/// For stories in which no command may fail: a busy test machine is then not taken for an outage.
pub const PATIENT: &str = "cluster_heartbeat_interval: 0.6\ntimeout: 60\n";

/// Does `work` while every running master's machine sends jobs to all agents. No command may fail, and each job
/// must have run once on each agent and have every return in the job cache.
pub fn under_a_stream_of_jobs(fleet: &mut Fleet, work: impl FnOnce(&mut Fleet)) {
    let (agents, marks) = (fleet.agents.len(), fleet.folder.path().join("marks"));
    write_pillar(&fleet.masters[0], "green");
    fleet.masters[0].run(&["content", "publish"]).succeeded();
    let command = |console: &Daemon, number| {
        // The template makes each job fetch its pillar too.
        let line = format!("echo {number} >> {}; echo {{{{ pillar.colour }}}}", marks.display());
        all_answer(console, &["cmd.shell", &line, "template=jinja"], agents, "green")
    };
    let traffic = Traffic::during(fleet, command, work);
    let commands = traffic.times.len();
    eprintln!(
        "{commands} commands, {} failed; median {:.0?}, longest {:.0?}",
        traffic.failures.len(),
        traffic.median(),
        traffic.longest()
    );
    assert_eq!(traffic.failures, Vec::<String>::new());

    let mut marks: Vec<usize> =
        fs::read_to_string(marks).unwrap().lines().map(|mark| mark.parse().unwrap()).collect();
    marks.sort_unstable();
    assert_eq!(marks, (0..commands).flat_map(|number| vec![number; agents]).collect::<Vec<_>>());
    let cached = fleet.master().json(&["run", "jobs.list_jobs", "search_function=cmd.shell"]);
    assert_eq!(cached.as_object().unwrap().len(), commands);
    for jid in cached.as_object().unwrap().keys() {
        assert_eq!(job(fleet.master(), jid)["Result"].as_object().unwrap().len(), agents);
    }
}

pub fn wipe(master: &Daemon) {
    fs::remove_dir_all(master.home.join("root")).unwrap();
}

pub fn data_dir(daemon: &Daemon, role: &str) -> PathBuf {
    daemon.home.join("root/var/lib/brine").join(role)
}

pub fn key_dir(agent: &Daemon) -> PathBuf {
    agent.home.join("root/etc/salt/pki/minion")
}

pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// Every file in a folder and below it, with the hash of its content.
pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Hash> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = |path: PathBuf| match path.is_dir() {
        true => files_under(&path),
        false => fs::read(&path).ok().map(|bytes| (path, Hash::of(&bytes))).into_iter().collect(),
    };
    paths.flat_map(files).collect()
}

pub fn root(master: &Daemon) -> Value {
    master.json(&["cluster", "status"])["root_fingerprint"].clone()
}

pub fn root_key_file(master: &Daemon) -> PathBuf {
    master.home.join("root/etc/salt/pki/master/cluster.key")
}

/// Writes `cert.pem`, signed by itself for these addresses, and `key.pem`.
pub fn make_certificate(folder: &Path, hosts: &[String]) {
    let names = hosts.iter().map(|host| format!("IP:{host}")).collect::<Vec<_>>().join(",");
    let made = std::process::Command::new("openssl")
        .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test".split(' '))
        .args(["-keyout", "key.pem", "-out", "cert.pem", "-addext", &format!("subjectAltName={names}")])
        .current_dir(folder)
        .output();
    assert!(made.as_ref().is_ok_and(|made| made.status.success()), "{made:?}");
}
