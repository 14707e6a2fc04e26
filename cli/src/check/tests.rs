use std::fs;

use tempfile::TempDir;

use super::{check, explain};
use crate::exit::Exit;
use crate::flags::Invocation;

/// A folder with `salt/`, `pillar/` and `etc/`. `ROOT` stands for it in files, flags and output.
struct Repository(TempDir);

impl Repository {
    fn new(files: &[(&str, &str)]) -> Self {
        let repository = Self(TempDir::new().unwrap());
        let settings = ("etc/master", "root_dir: ROOT\npillar_roots: {base: [ROOT/pillar]}\n");
        for (path, text) in [settings].iter().chain(files) {
            let path = repository.0.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text.replace("ROOT", repository.root())).unwrap();
        }
        repository
    }

    fn root(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn invocation(&self, flags: &str) -> Invocation {
        let args = format!("-c ROOT/etc {flags}")
            .split(' ')
            .map(|arg| arg.replace("ROOT", self.root()).into())
            .collect();
        Invocation { name: "brine check".to_owned(), program: "check", args, wants_grammar: false }
    }

    /// Whether it passed, and all that it prints.
    fn check(&self, flags: &str) -> (bool, String) {
        let outcome = check(&self.invocation(flags)).unwrap();
        let last = outcome.graph.unwrap_or_else(|| outcome.report.summary());
        let printed: String = outcome.report.findings().chain([last]).collect();
        (outcome.exit == Exit::OK, printed.replace(self.root(), "ROOT"))
    }

    fn explain(&self, flags: &str) -> String {
        let explained = explain::explain(&self.invocation(&format!("--local web1 {flags}")));
        explained.unwrap_or_else(|error| error.to_string()).replace(self.root(), "ROOT")
    }
}

#[track_caller]
fn assert_prints(printed: &str, lines: &[&str]) {
    lines.iter().for_each(|line| assert!(printed.contains(line), "{line:?} is not in:\n{printed}"));
}

#[test]
fn a_sound_tree_passes_and_is_not_applied() {
    let repository = Repository::new(&[
        ("salt/top.sls", "base: {'*': [app]}"),
        (
            "salt/app.sls",
            "ROOT/made:\n  file.managed:\n    - contents: {{ salt['pillar.get']('port') + 1 }}\n",
        ),
        ("pillar/top.sls", "base: {'*': [app]}"),
        ("pillar/app.sls", "port: 80"),
    ]);
    assert_eq!(
        repository.check("ROOT"),
        (true, "Checked 1 state for 1 agent: 0 errors, 0 warnings.".to_owned())
    );
    assert!(!repository.0.path().join("made").exists());
}

#[test]
fn errors_of_every_stage_come_at_once() {
    let app = "a:\n  file.manged: []\n/b:\n  file.managed:\n    - mdoe: 600\n    - source: salt://nothing\n";
    let repository = Repository::new(&[
        ("salt/top.sls", "base:\n  '*': [app, broken]\n  db*: [database]\n"),
        ("salt/app.sls", app),
        ("salt/broken.sls", "{% for n in [1] %}\na{{ n }}: *x\n{% endfor %}\n"),
        ("salt/database.sls", "{% if grains.role %}\n"),
        ("pillar/unused.sls", "a: 1\na: 2\n"),
    ]);
    let (passed, printed) = repository.check("ROOT/salt --id web1");
    assert!(!passed);
    assert_prints(
        &printed,
        &[
            "error: ROOT/salt/broken.sls:2:",
            "error: ROOT/salt/app.sls:2:3",
            "file.managed`?",
            "error: ROOT/salt/app.sls:5:7",
            "`mode`?",
            "warning: ROOT/salt/app.sls:6:7: the source salt://nothing",
            "error: ROOT/salt/database.sls:",
            "error: ROOT/pillar/unused.sls:2:1",
            "only the syntax of 2 files that none of them gets: 5 errors, 1 warning.",
        ],
    );
}

#[test]
fn a_finding_names_the_agents_that_have_it() {
    let repository = Repository::new(&[
        ("salt/top.sls", "base: {'*': [app]}"),
        ("salt/app.sls", "{{ {'Debian': 'apache2'}[grains.os] }}: test.nop"),
        (
            "fleet.json",
            r#"{"a": {"id": "a", "os": "Debian"}, "b": {"id": "b", "os": "Arch"}, "c": {"id": "c", "os": "Arch"}}"#,
        ),
    ]);
    assert_prints(
        &repository.check("ROOT --grains ROOT/fleet.json").1,
        &["for: b, c\n", "3 agents: 1 error"],
    );
    assert!(repository.check("ROOT --grains ROOT/fleet.json --grain os=Debian").0);
}

#[test]
fn templates_change_nothing_unless_allowed() {
    let touch = "{% do salt['cmd.run']('touch ROOT/touched') %}\n";
    let repository = Repository::new(&[
        ("salt/top.sls", "base: {'*': [direct, nested]}"),
        ("salt/direct.sls", touch),
        (
            "salt/nested.sls",
            "{% do salt['pillar.items']() %}{% do salt['slsutil.renderer']('salt://direct.sls') %}",
        ),
        ("pillar/top.sls", "base: {'*': [direct]}"),
        ("pillar/direct.sls", touch),
        ("etc/master.d/ext.conf", "ext_pillar: [cmd_yaml: touch ROOT/touched]"),
    ]);
    let (passed, printed) = repository.check("ROOT");
    assert_prints(
        &printed,
        &["warning: ROOT/salt/direct.sls:1:", "`--allow cmd.run`", "ext_pillar cmd_yaml"],
    );
    assert!(passed && !repository.check("ROOT --strict").0);
    assert!(!repository.0.path().join("touched").exists());

    repository.check("ROOT --allow cmd.*");
    assert!(repository.0.path().join("touched").exists());
}

#[test]
fn an_incomplete_pillar_excuses_only_what_may_follow_from_it() {
    let repository = Repository::new(&[
        ("salt/top.sls", "base: {'*': [needy, broken, misspelt]}"),
        ("salt/needy.sls", "{{ pillar.port }}"),
        ("salt/broken.sls", "a: [\n"),
        ("salt/misspelt.sls", "b: test.npo"),
        ("etc/master.d/ext.conf", "ext_pillar: [cmd_yaml: lookup]"),
    ]);
    let lines =
        ["warning: ROOT/salt/needy.sls", "error: ROOT/salt/broken.sls", "error: ROOT/salt/misspelt.sls"];
    assert_prints(&repository.check("ROOT").1, &lines);
}

#[test]
fn a_formula_without_a_top_file_is_checked_file_by_file() {
    let repository = Repository::new(&[
        ("formula/app/init.sls", "app: test.nop"),
        ("formula/test/pillar/sample.sls", "app: {port: 80}"),
        ("formula/app/clean.sls", "app: test.nop\nb: {test.nop: [require: [ap]]}"),
    ]);
    assert_prints(&repository.check("ROOT/formula").1, &["clean.sls:2:26", "did you mean `app`?", "1 error"]);
}

#[test]
fn the_graph_shows_states_by_file_and_requisites_by_kind() {
    let app = "include: [lib]\n'say \"hi\"':\n  test.nop: [onchanges: [a], prereq: [b], listen: [a]]\nb: test.nop\n";
    let repository = Repository::new(&[("salt/app.sls", app), ("salt/lib.sls", "a: {test.nop: [name: x]}")]);
    let expected = r#"flowchart LR
  subgraph sls0["app"]
    s0["say #34;hi#34;<br/>test.nop"]
    s1["b<br/>test.nop"]
  end
  subgraph sls1["lib"]
    s2["a<br/>test.nop<br/>x"]
  end
  s2 -->|onchanges| s0
  s0 -->|prereq| s1
  s2 -.->|listen| s0"#;
    assert_eq!(repository.check("ROOT/salt --sls app --graph"), (true, expected.to_owned()));
}

#[test]
fn explain_names_the_winner_and_what_it_overrides() {
    let repository = Repository::new(&[
        ("pillar/top.sls", "base:\n  '*': [common]\n  web*: [web]\n"),
        ("pillar/common.sls", "db:\n  host: a\n  port: 1\n"),
        ("pillar/web.sls", "{% set port = 2 %}\ndb:\n{% if true %}\n  port: {{ port }}\n{% endif %}\n"),
    ]);
    let expected =
        "db:port = 2\n  set by      ROOT/pillar/web.sls:4: 2\n  overrides   ROOT/pillar/common.sls:3: 1";
    assert_eq!(repository.explain("db:port"), expected);
    assert_prints(
        &repository.explain("db"),
        &["merged from ROOT/pillar/web.sls:2", "merged from ROOT/pillar/common.sls:1"],
    );
    assert_prints(&repository.explain("db:prot"), &["has no key `db:prot`", "did you mean `db:port`?"]);
    assert_prints(
        &repository.explain("db:port --pillar {db:\t1}"),
        &["web.sls:4 sets it, but a later source"],
    );
}
