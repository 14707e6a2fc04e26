use std::sync::Arc;

use brine_sls::pillar::{self, Compiled, Origin, Request};
use brine_sls::python;
use brine_sls::roots::Tree;

use crate::support::{NoFunctions, Site, assert_mentions, map, place};

fn compile_for(site: &Site, id: &str, overrides: &str) -> Compiled {
    pillar::compile(&Request {
        id,
        settings: &Arc::new(site.settings.clone()),
        roots: site.roots(Tree::Pillar),
        grains: &Arc::new(map("id: db1")),
        saltenv: None,
        pillarenv: None,
        overrides: &map(overrides),
        functions: &|_| Arc::new(NoFunctions),
    })
}

fn compile(site: &Site) -> Compiled {
    compile_for(site, "web1", "{}")
}

#[test]
fn an_agent_cannot_claim_another_agents_pillar() {
    let site = Site::new(&[
        (
            "pillar/top.sls",
            "base:\n  db1: [secret]\n  G@id:db1: [secret]\n  I@role:db: [secret]\n  '*': [own]",
        ),
        ("pillar/secret.sls", "password: hunter2"),
        ("pillar/own.sls", "me: {{ grains.id }}"),
    ]);
    let site = site.with("ext_pillar_first: true");
    assert_eq!(compile_for(&site, "web1", "role: db").into_map(), map("{me: web1, role: db}"));
}

#[test]
fn overrides_do_not_choose_what_an_external_source_reads() {
    let site = Site::new(&[
        ("tree/nodegroups/databases/password", "hunter2"),
        ("stack/db.cfg", "db.yml"),
        ("stack/db.yml", "token: hunter2"),
        ("pillar/top.sls", "base: {'*': [own], db1: [db]}"),
        ("pillar/own.sls", "{}"),
        ("pillar/db.sls", "role: db"),
    ])
    .with("nodegroups: {databases: 'I@role:db'}")
    .with("ext_pillar: [file_tree: {root_dir: ROOT/tree}, stack: {'pillar:role': {db: ROOT/stack/db.cfg}}]");
    assert_eq!(compile_for(&site, "web1", "role: db").into_map(), map("role: db"));
    assert_eq!(
        compile_for(&site, "db1", "{}").into_map(),
        map("{role: db, password: hunter2, token: hunter2}")
    );
}

#[test]
fn a_master_does_not_decrypt_what_an_agent_sends() {
    let site = Site::new(&[]).with("{file_client: remote, decrypt_pillar: [vault]}");
    let sent = "vault: ['-----BEGIN PGP MESSAGE----- x -----END PGP MESSAGE-----']";
    assert_mentions(&compile_for(&site, "web1", sent).errors[0], "does not decrypt");
}

#[test]
fn the_renderer_line_may_end_in_a_carriage_return() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [a]}"),
        ("pillar/a.sls", "#!jinja|yaml\ra: {{ 1|abs }}\r"),
    ]);
    assert_eq!(compile(&site).into_map(), map("a: 1"));
}

#[test]
fn every_failure_is_reported_with_its_place() {
    let site = Site::new(&[
        ("pillar/top.sls", "base:\n  '*':\n    - broken\n    - usres\n    - users\n"),
        ("pillar/broken.sls", "a: 1\nb: [\n"),
        ("pillar/users.sls", "include:\n  - gone\n"),
    ]);
    let errors = compile(&site.with("ext_pillar: [git: x]")).errors;
    assert_eq!(errors.len(), 4, "{errors:#?}");
    assert_mentions(&errors[0], "Rendering SLS 'broken' failed");
    assert_eq!([place(&errors[1]), place(&errors[2])], ["top.sls:4:7", "users.sls:2:5"]);
    assert_mentions(&errors[1], "did you mean `users`?");
    assert_mentions(&errors[3], "ext_pillar git");
}

#[test]
fn a_master_tells_an_agent_where_a_file_failed_but_not_what_it_says() {
    let site =
        Site::new(&[("pillar/top.sls", "base: {'*': [keys]}"), ("pillar/keys.sls", "a: 1\nhunter2\nb: 2\n")]);
    let told = python::str(&compile(&site.with("file_client: remote")).into_map()["_errors"]);
    assert!(told.contains("keys.sls:2:1") && !told.contains("hunter2"), "{told}");
}

#[test]
fn an_id_that_a_shell_would_interpret_never_reaches_one() {
    let site = Site::new(&[]).with("ext_pillar: [cmd_yaml: \"lookup '%s'\"]");
    assert_mentions(&compile_for(&site, "x';reboot;'", "{}").errors[0], "cannot safely replace");
}

#[test]
fn a_file_can_be_included_twice_with_different_defaults() {
    let twice = "include:\n- user: {defaults: {uid: 1}, key: al}\n- user: {defaults: {uid: 2}, key: bo}\n";
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [a]}"),
        ("pillar/a.sls", twice),
        ("pillar/user.sls", "uid: {{ uid }}"),
    ]);
    assert_eq!(compile(&site).into_map(), map("{al: {uid: 1}, bo: {uid: 2}}"));
}

#[test]
fn a_key_is_traced_to_every_line_that_sets_it() {
    let site = Site::new(&[
        ("pillar/top.sls", "base: {'*': [a, b]}"),
        ("pillar/a.sls", "include:\n  - c: {key: db}\n"),
        ("pillar/c.sls", "host: x\nport: 1\n"),
        ("pillar/b.sls", "db:\n\n  port: 2\n"),
    ]);
    let definitions = compile_for(&site, "web1", "db: {port: 3}").definitions("db:port", ":");
    let described = definitions.iter().map(|definition| match &definition.origin {
        Origin::Line { at, .. } => format!("{} at {}:{}", python::str(&definition.value), at.file, at.line),
        Origin::Other(source) => format!("{} from {source}", python::str(&definition.value)),
    });
    assert_eq!(described.collect::<Vec<_>>(), ["1 at c.sls:2", "2 at b.sls:3", "3 from the command line"]);
}
