//! gitfs and git_pillar in a cluster, against `git daemon` on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Daemon, Fleet, eventually};

const PORT: u16 = 19418;

/// One repository, whose work tree the test edits.
struct Server {
    folder: PathBuf,
    host: String,
    daemon: Option<Child>,
}

impl Server {
    fn start(fleet: &Fleet) -> Self {
        let folder = fleet.folder.path().join("git/site");
        fs::create_dir_all(&folder).unwrap();
        let mut server = Self { folder, host: fleet.host(9), daemon: None };
        server.git(&["init", "--quiet", "--initial-branch=master"]);
        // The `git` command would run it as a child, which a kill would miss.
        let programs =
            String::from_utf8(Command::new("git").arg("--exec-path").output().unwrap().stdout).unwrap();
        let daemon = Command::new(format!("{}/git-daemon", programs.trim()))
            .args([
                "--export-all",
                "--reuseaddr",
                &format!("--listen={}", server.host),
                &format!("--port={PORT}"),
            ])
            .arg(format!("--base-path={}", server.folder.parent().unwrap().display()))
            .stderr(Stdio::null())
            .spawn();
        server.daemon = Some(daemon.unwrap());
        eventually(
            "git listens",
            || std::net::TcpStream::connect((server.host.as_str(), PORT)),
            Result::is_ok,
        )
        .unwrap();
        server
    }

    fn url(&self) -> String {
        format!("git://{}:{PORT}/site", self.host)
    }

    fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        git.current_dir(&self.folder).args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        assert!(git.args(args).status().unwrap().success(), "git {args:?}");
    }

    fn commit(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            fs::create_dir_all(self.folder.join(path).parent().unwrap()).unwrap();
            fs::write(self.folder.join(path), text).unwrap();
        }
        self.git(&["add", "."]);
        self.git(&["commit", "--quiet", "--message=Change"]);
    }

    fn stop(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            daemon.kill().unwrap();
            daemon.wait().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn start_masters(fleet: &mut Fleet, settings: &str) {
    for master in &mut fleet.masters {
        master.configure(settings);
        master.start();
    }
    fleet.settle();
    fleet.add_agent("web1", 0, "");
}

fn served(master: &Daemon, path: &str) -> Value {
    master.salt(&["web1", "cp.get_file_str", &format!("salt://{path}")])["web1"].clone()
}

#[test]
fn a_dead_remote_and_a_new_leader_with_no_clone_leave_the_last_good_files_and_pillar() {
    let mut fleet = Fleet::plan(3, PATIENT);
    let mut server = Server::start(&fleet);
    server.commit(&[
        ("states/motd", "one"),
        ("pillar/top.sls", "base: {'*': [all]}"),
        ("pillar/all.sls", "colour: green"),
    ]);
    let settings = format!(
        "fileserver_backend: [roots, gitfs]\ngitfs_root: states\ngitfs_remotes: ['{url}']\ngitfs_update_interval: 1\n\
         ext_pillar: [git: ['master {url}': [root: pillar]]]\ngit_pillar_update_interval: 1\n",
        url = server.url()
    );
    start_masters(&mut fleet, &settings);
    server.commit(&[("states/motd", "two"), ("pillar/all.sls", "colour: blue")]);
    let both = |master: &Daemon| json!([served(master, "motd"), colour(master, "web1")]);
    eventually(
        "the commit is served unasked",
        || both(&fleet.masters[1]),
        |seen| *seen == json!(["two", "blue"]),
    );

    server.stop();
    let leader = fleet.settle();
    fleet.masters[leader].kill();
    for master in fleet.masters.iter().filter(|master| master.is_running()) {
        master.run(&["run", "fileserver.clear_cache"]).succeeded();
    }
    let new_leader = &fleet.masters[fleet.settle()];
    assert_fails_saying(
        &new_leader.run(&["run", "fileserver.update"]),
        &[&server.url(), "what it last held is served"],
    );
    assert_fails_saying(&new_leader.run(&["run", "git_pillar.update"]), &["what it last held is served"]);
    assert_eq!(both(new_leader), json!(["two", "blue"]));

    new_leader.write("salt/local", "edited meanwhile");
    assert_eq!(served(new_leader, "local"), "edited meanwhile");
    assert_eq!(served(new_leader, "motd"), "two");
}

#[test]
fn a_rollback_holds_until_the_remote_changes_and_a_backup_keeps_both_layers() {
    let mut fleet = Fleet::plan(1, "");
    let server = Server::start(&fleet);
    server.commit(&[("motd", "one")]);
    fleet.masters[0].write("salt/motd", "hidden by git");
    start_masters(
        &mut fleet,
        &format!("fileserver_backend: [git, roots]\ngitfs_remotes: ['{}']\n", server.url()),
    );
    let update = |master: &Daemon| {
        master.run(&["run", "fileserver.update"]).succeeded();
        served(master, "motd")
    };
    let master = fleet.masters[0].console();
    assert_eq!(served(&master, "motd"), "one");
    server.commit(&[("motd", "two")]);
    assert_eq!(update(&master), "two");
    master.run(&["content", "rollback"]).succeeded();
    assert_eq!(update(&master), "one");

    let backup = fleet.folder.path().join("backup");
    master.run(&["cluster", "backup", backup.to_str().unwrap()]).succeeded();
    fleet.masters[0].kill();
    wipe(&master);
    master.run(&["cluster", "restore", backup.to_str().unwrap()]).succeeded();
    fleet.masters[0].start();
    fleet.await_agent("web1", "connected");
    server.git(&["mv", "motd", "moved"]);
    server.commit(&[]);
    assert_eq!(update(&master), "hidden by git");
}
