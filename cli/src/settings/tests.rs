//! Loading settings from real folders.

use std::fs;

use tempfile::TempDir;

use super::*;

/// A settings folder, which is also `root_dir`.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            let path = folder.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    fn load(&self, role: Role) -> anyhow::Result<Loaded> {
        let overrides = map! { "root_dir" => path_value(self.0.path()) };
        load(Request { role, folder: self.0.path(), program: "salt-call", overrides })
    }

    fn error(&self, role: Role) -> String {
        format!("{:#}", self.load(role).err().expect("the settings should be refused"))
    }
}

fn value(text: &str) -> Value {
    yaml::load(text, "test").unwrap()
}

#[test]
fn every_default_is_of_its_kind_and_every_name_has_one_entry() {
    for role in [Role::Master, Role::Agent] {
        let defaults = defaults(role).unwrap();
        assert_eq!(defaults.0.len(), known_to(role).count(), "a name is in the table twice");
        for setting in known_to(role).filter(|setting| setting.default != "null") {
            let value = defaults.0[setting.name].clone();
            assert_eq!(kinds::conform(setting, Given { value: value.clone(), at: None }), Ok(value));
        }
    }
}

#[test]
fn data_follows_keys_that_were_moved() {
    for (settings, expected) in [
        ("pki_dir: /etc/salt/pki/master/", "var/lib/brine/master"),
        ("pki_dir: /second/pki", "second/pki/data"),
        ("pki_dir: /second/pki\ndata_dir: /big", "big"),
    ] {
        let folder = Folder::with(&[("master", settings)]);
        assert_eq!(
            path(&folder.load(Role::Master).unwrap().settings, "data_dir"),
            folder.0.path().join(expected)
        );
    }
}

#[test]
fn included_files_merge_with_each_other_and_override_the_main_file() {
    let folder = Folder::with(&[
        ("minion", "master: main\nshop: {from: main}\ninclude: extra/*\nlog_level: info\n"),
        ("minion.d/a.conf", "master: [a]\nshop: {a: 1}\nlog_level: debug\n"),
        ("minion.d/b.conf", "master: [a, b]\nshop: {b: 2}\n"),
        ("minion.d/.#b.conf", "not: [yaml"),
        ("extra/last", "log_level: ERROR\n"),
    ]);
    let settings = folder.load(Role::Agent).unwrap().settings.0;
    assert_eq!(settings["master"], value("[a, b]"));
    assert_eq!(settings["shop"], value("{a: 1, b: 2}"));
    assert_eq!(settings["log_level"], value("error"));
}

#[test]
fn a_file_that_includes_itself_is_refused() {
    assert!(Folder::with(&[("minion", "include: minion")]).error(Role::Agent).contains("include itself"));
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let loaded = Folder::with(&[("minion", "\u{feff}id: 42\r\nmaster_port: '4000'\r\nmastr: x")])
        .load(Role::Agent)
        .unwrap();
    assert_eq!(loaded.settings.0["id"], Value::from("42"));
    assert_eq!(loaded.settings.0["master_port"], Value::from(4000));
    assert!(loaded.warnings[0].ends_with("minion:3: `mastr` is not a setting; did you mean `master`?"));
}

#[test]
fn folders_are_under_root_dir_once() {
    let folder = Folder::with(&[]);
    let root = folder.0.path();
    fs::write(root.join("master"), format!("cachedir: {}/data\nsock_dir: /run/x\n", root.display())).unwrap();
    let settings = folder.load(Role::Master).unwrap().settings;
    assert_eq!(path(&settings, "pki_dir"), root.join("etc/salt/pki/master"));
    assert_eq!(path(&settings, "cachedir"), root.join("data"));
    assert_eq!(path(&settings, "sock_dir"), root.join("run/x"));
}

#[test]
fn the_default_id_is_remembered() {
    let folder = Folder::with(&[]);
    let first = folder.load(Role::Agent).unwrap();
    assert!(first.id_is_new);
    remember_id(&first.settings);
    assert!(!folder.load(Role::Agent).unwrap().id_is_new);
    fs::write(folder.0.path().join("etc/salt/minion_id"), "old-name\n").unwrap();
    assert_eq!(text(&folder.load(Role::Agent).unwrap().settings, "id"), "old-name");
    assert_eq!(text(&folder.load(Role::Master).unwrap().settings, "id"), "old-name_master");
}

#[test]
fn all_bad_values_are_reported_with_their_lines_but_no_secret() {
    let text = "# ports\nret_port: 70000\nlog_level: warn1ng\ncluster_secret: [hunter2]\n";
    let error = Folder::with(&[("master", text)]).error(Role::Master);
    for expected in
        ["master:2:1: `ret_port` must be a port", "did you mean `warning`?", "master:4:1: `cluster_secret`"]
    {
        assert!(error.contains(expected), "{error}");
    }
    assert!(!error.contains("hunter2"), "{error}");
    assert!(
        !Folder::with(&[("master", "cluster_secret: @hunter2\n")]).error(Role::Master).contains("hunter2")
    );
}

#[test]
fn a_protection_that_brine_lacks_is_an_error_only_when_asked_for() {
    let error = Folder::with(&[("minion", "disable_modules: [cmd]\n")]).error(Role::Agent);
    assert!(error.contains("minion:1: `disable_modules` is not supported"), "{error}");
    let loaded =
        Folder::with(&[("minion", "disable_modules: []\nopen_mode: false\n")]).load(Role::Agent).unwrap();
    assert!(loaded.warnings.is_empty());
}

#[test]
fn settings_without_effect_are_named_with_the_reason() {
    let text = "master_type: failover\nsvnfs_remotes: [x]\nauto_accept: true\nengines: []\n";
    let loaded = Folder::with(&[("minion", text)]).load(Role::Agent).unwrap();
    assert!(loaded.needless[0].contains("`master_type` is not needed: agents watch their connection"));
    assert!(loaded.warnings[0].contains("`svnfs_remotes` is a setting of Salt's that has no effect"));
    assert!(loaded.warnings[1].contains("`auto_accept` has no effect in this file; it belongs in `master`"));
    assert_eq!(loaded.warnings.len(), 2);
}
