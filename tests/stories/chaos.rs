//! `brine chaos`: short seeded runs pass, each planted bug is caught, and a run leaves nothing behind.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Output, eventually};

/// A folder to run `brine chaos` in, with a `tmp` of its own.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let bench = Self(TempDir::new().unwrap());
        fs::create_dir(bench.path("tmp")).unwrap();
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_brine"));
        command.arg("chaos").args(line.split(' ')).current_dir(&self.0).env("TMPDIR", self.path("tmp"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn chaos(&self, line: &str) -> Output {
        Output::of(self.command(line).spawn().unwrap())
    }

    /// Nothing if this machine lacks the privilege for it.
    fn run(&self, bug: &str, line: &str) -> Option<Output> {
        let mut command = self.command(&format!("run {line}"));
        let output = Output::of(command.env("BRINE_PLANTED_BUG", bug).spawn().unwrap());
        if output.stderr.contains("needs root") {
            eprintln!("skipped: {}", output.stderr);
            return None;
        }
        Some(output)
    }

    /// Whether a bug shows depends on timing, so a seed that misses it is followed by another.
    fn catch(&self, bug: &str, scenario: &str, promise: &str) -> Option<(PathBuf, Output)> {
        for seed in 1..=5 {
            let output = self.run(bug, &format!("{scenario} --seed {seed} --recover-within 5s"))?;
            let is_caught = |line: &str| line.contains("VIOLATED") && line.contains(promise);
            if output.stdout.lines().any(is_caught) {
                assert_eq!(output.code, Some(1));
                let name = scenario.split([' ', '.']).next().unwrap();
                return Some((self.path(&format!("brine-chaos/{name}-{seed}")), output));
            }
            eprintln!("{output:#?}");
        }
        panic!("five runs missed the bug {bug}");
    }

    /// The processes whose settings are in this bench's `tmp`.
    fn daemons(&self) -> usize {
        let mark = format!("SALT_CONFIG_DIR={}", self.path("tmp").display());
        let variables =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("environ")));
        variables.filter(|bytes| String::from_utf8_lossy(bytes).contains(&mark)).count()
    }

    fn is_clean(&self) -> bool {
        self.daemons() == 0 && fs::read_dir(self.path("tmp")).unwrap().next().is_none()
    }
}

fn promise<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["runs"][0]["promises"].as_array().unwrap().iter().find(|promise| promise["name"] == name).unwrap()
}

/// The page as Chromium has it once loaded.
fn in_chromium(bench: &Bench, page: &Path) -> String {
    let load = |browser: &str| {
        let mut command = Command::new(browser);
        command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
        command.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
        command.args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]);
        command.args(nix::unistd::Uid::effective().is_root().then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", bench.path("profile").display())).arg(page).output().ok()
    };
    String::from_utf8(["chromium", "chromium-browser"].into_iter().find_map(load).expect("Chromium").stdout)
        .unwrap()
}

#[test]
fn a_mixed_run_keeps_every_promise_and_leaves_nothing_behind() {
    let bench = Bench::new();
    let summary = bench
        .run("", "mixed --seed 1 --duration 15s --recover-within 5m --out json")
        .unwrap()
        .succeeded()
        .json();
    for name in ["keys-linearizable", "content-linearizable", "at-most-once", "automation-once", "recovery"] {
        assert_eq!(promise(&summary, name)["status"], "held", "{name}");
    }
    assert!(bench.is_clean());
    assert_eq!(bench.chaos("check brine-chaos --out json").succeeded().json(), summary);
}

#[test]
fn an_acknowledgement_before_the_sync_is_caught() {
    Bench::new().catch("ack-before-sync", "power-cut --duration 1s", "No acknowledged job or return is lost");
}

#[test]
fn a_skipped_claim_is_caught() {
    Bench::new().catch("skip-claim", "backlog --loopback", "No job reported as expired ever ran");
}

#[test]
fn stale_reads_are_caught() {
    Bench::new().catch("stale-reads", "partitions", "linearizable");
}

#[test]
fn a_dropped_outbox_is_caught() {
    Bench::new().catch(
        "drop-outbox",
        "agent-restarts --loopback",
        "A finished job's result reaches the cluster",
    );
}

#[test]
fn an_ignored_deletion_is_caught_and_shown_in_every_report() {
    let bench = Bench::new();
    bench.write(
        "short.yaml",
        "about: <b>Bold</b> & bare\nduration: 1s\nworkload: {clients: 2, every: 20ms, minimum: 100, mix: {keys: 1}}\n\
        sites: [{masters: 1, agents: 1}]\nfaults: {script: [{at: 1s, fault: restart, on: agent}]}",
    );
    let (run, output) =
        bench.catch("ignore-deletion", "short.yaml --loopback", "No deleted or rejected key worked").unwrap();
    assert!(output.stdout.contains("Repeat:   brine chaos run short.yaml --seed "), "{output:#?}");

    let again = bench.chaos(&format!("check {} --out json", run.display()));
    assert_eq!(again.code, Some(1));
    let proof = promise(&again.json(), "revoked-keys")["violations"][0]["proof"].clone();
    assert_eq!([&proof[0]["asked"], &proof[1]["answered"]], ["delete main-g1", "it worked"]);

    let junit = in_chromium(&bench, &run.join("junit.xml"));
    assert!(
        junit.contains("<failure message=\"the key of main-g1 worked") && !junit.contains("parsererror"),
        "{junit}"
    );
    let page = in_chromium(&bench, &run.join("report.html"));
    for part in [
        "class=\"violated\">violated</span>",
        "&lt;b&gt;Bold&lt;/b&gt; &amp; bare",
        ">restart main-a1</div>",
        "main-m1 leads",
        "<circle class=\"proof\"",
        "href=\"#violation-1\"",
        "<td>delete main-g1</td>",
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}

#[test]
fn a_users_tree_changes_only_the_agents_copy_of_the_machine() {
    let bench = Bench::new();
    let mark = bench.path("outside/mark");
    let states = format!(
        "{}:\n  file.managed:\n    - contents_pillar: colour\n    - makedirs: true\n",
        mark.display()
    );
    bench.write("states/mark.sls", &states);
    bench.write("pillar/top.sls", "base: {'*': [all]}");
    bench.write("pillar/all.sls", "colour: green");
    bench.write(
        "own.yaml",
        "duration: 1s\nsites: [{masters: 1, agents: 1}]\n\
        workload: {clients: 1, mix: {tree: 1}, tree: {states: states, pillar: pillar, apply: [mark]}}",
    );
    let Some(output) = bench.run("", "own.yaml --out json") else { return };
    let applied = &output.succeeded().json()["runs"][0]["operations"]["state.apply"];
    assert!(applied["count"].as_u64() > Some(0) && applied["errors"] == 0, "{applied}");
    assert!(!mark.exists() && bench.is_clean());
}

#[test]
fn a_run_that_is_interrupted_or_killed_cleans_up() {
    for (line, signal, code) in
        [("run keys", Signal::SIGINT, Some(130)), ("run keys --loopback", Signal::SIGKILL, None)]
    {
        let bench = Bench::new();
        let run = bench.command(&format!("{line} --duration 1h")).spawn().unwrap();
        eventually("the daemons have started", || bench.daemons(), |count| *count >= 6);
        kill(Pid::from_raw(run.id() as i32), signal).unwrap();
        assert_eq!(Output::of(run).code, code);
        eventually("nothing is left", || bench.is_clean(), |is_clean| *is_clean);
        assert!(bench.chaos("check brine-chaos").stdout.contains("cut short"));
    }
}

#[test]
fn a_scenario_that_cannot_run_is_refused_before_anything_starts() {
    let bench = Bench::new();
    bench.write("typo.yaml", "duration: 5s\nfaluts: {}\n");
    for (line, said) in [
        ("run keys typo.yaml", "unknown field `faluts`"),
        ("run typo.yaml", "line 2"),
        ("run power-cut --loopback", "`power-cut` needs root"),
        ("run upgrade", "`upgrade` needs --old-bin"),
    ] {
        let output = bench.chaos(line);
        assert!(output.code == Some(2) && output.stderr.contains(said), "{output:#?}");
    }
    assert!(!bench.path("brine-chaos").exists());
}

#[test]
fn a_swarm_on_two_sites_goes_through_every_trial_and_leaves_nothing_behind() {
    let bench = Bench::new();
    let figures = bench.chaos("swarm --agents 25 --sites 2 --duration 1 --returns 500 --soak 1 --out json");
    let figures = figures.succeeded().json();
    assert!(figures["returns"].as_f64().unwrap() >= 500.0, "{figures}");
    assert!(figures["leader_killed_s"].is_number(), "{figures}");
    assert_eq!(figures["soak"].as_array().unwrap().len(), 20);
    // The master that has just accepted a key lets its agent in at once.
    let log = fs::read_to_string(bench.path("brine-chaos/swarm-25/logs/site1-a1.log")).unwrap();
    assert!(!log.contains("not accepted for this id"), "{log}");
    assert!(bench.is_clean());
}
