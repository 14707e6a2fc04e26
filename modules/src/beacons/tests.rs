//! Beacons on real files, looked at by hand.

use std::fs;
use std::io::Write;
use std::path::Path;

use brine_proto::map;
use brine_sls::yaml;

use super::*;

struct Lookout {
    watch: Watch,
    context: Context,
    last_run: Option<SystemTime>,
}

impl Lookout {
    /// `@` in the options stands for the folder.
    fn new(folder: &Path, kind: &str, options: &str) -> Self {
        let folder = folder.to_str().unwrap();
        let job = crate::Job {
            jid: brine_proto::Jid(1),
            function: "state.apply".to_owned(),
            args: Args::default(),
            target: Value::Null,
            target_type: String::new(),
            user: String::new(),
        };
        let machine = Machine {
            settings: Arc::new(Settings(map! { "cachedir" => format!("{folder}/cache") })),
            grains: Arc::default(),
            upstream: Arc::new(Confined { who: "a test", file_roots: None, pillar_roots: None, fleet: None }),
        };
        let watch = Watch::new(kind, &yaml::load(&options.replace('@', folder), "test").unwrap()).unwrap();
        Self { watch, context: Context::new(&machine, Some(&job)), last_run: None }
    }

    fn sees(&mut self, key: &str) -> Vec<String> {
        let sightings = self.watch.look(&self.context, &mut self.last_run).unwrap();
        sightings.iter().map(|(_, data)| python::str(data.get(key).unwrap())).collect()
    }
}

fn append(path: &Path, text: &str) {
    fs::File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_log_is_followed_by_whole_lines_through_rotation_and_truncation() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("app.log");
    append(&log, "FATAL before\n");
    let mut lookout = Lookout::new(folder.path(), "log", "[file: @/app.log, tags: {crash: {regex: FATAL}}]");
    assert_eq!(lookout.sees("raw"), [""; 0]);

    append(&log, "fine\nFATAL один\r\nFATAL ha");
    assert_eq!(lookout.sees("raw"), ["FATAL один"]);
    append(&log, "lf\nFATAL last");
    fs::rename(&log, folder.path().join("app.log.1")).unwrap();
    append(&log, "\u{feff}FATAL in the new file\n");
    assert_eq!(lookout.sees("raw"), ["FATAL half", "FATAL last", "FATAL in the new file"]);
    fs::write(&log, "FATAL cut\n").unwrap();
    assert_eq!(lookout.sees("raw"), ["FATAL cut"]);
}

#[test]
fn inotify_follows_new_folders_and_spares_what_is_excluded() {
    let folder = tempfile::tempdir().unwrap();
    let options = "[files: {@: {mask: [create], recurse: true, auto_add: true, exclude: ['*.swp']}}]";
    fs::create_dir(folder.path().join("old")).unwrap();
    let mut lookout = Lookout::new(folder.path(), "inotify", options);
    assert_eq!(lookout.sees("change"), [""; 0]);

    fs::create_dir(folder.path().join("new")).unwrap();
    assert_eq!(lookout.sees("change"), ["IN_CREATE|IN_ISDIR"]);
    let paths = ["old/a", "new/b", "new/b.swp"].map(|path| folder.path().join(path));
    paths.iter().for_each(|path| append(path, "x"));
    assert_eq!(lookout.sees("path"), [paths[0].to_str().unwrap(), paths[1].to_str().unwrap()]);
}

#[test]
fn a_state_run_between_two_looks_hides_its_changes_and_no_later_ones() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("motd");
    append(&file, "x");
    let options = "[files: {@/motd: {mask: [modify]}}, disable_during_state_run: true]";
    let mut lookout = Lookout::new(folder.path(), "inotify", options);
    assert_eq!(lookout.sees("change"), [""; 0]);

    let turn = lock::take_turn(&lookout.context, 0).unwrap();
    append(&file, "by a state");
    drop(turn);
    assert_eq!(lookout.sees("change"), [""; 0]);
    append(&file, "by hand");
    assert_eq!(lookout.sees("change"), ["IN_MODIFY"]);
}

#[test]
fn gauges_tell_only_past_their_limits() {
    let sees = |kind, options, key| Lookout::new(Path::new("/"), kind, options).sees(key).len();
    assert_eq!(
        [sees("memusage", "[percent: 0%]", "memusage"), sees("memusage", "[percent: 101]", "")],
        [1, 0]
    );
    assert_eq!([sees("diskusage", "[/: 0%]", "mount"), sees("diskusage", "[/: 101%]", "")], [1, 0]);
    assert_eq!(sees("load", "[averages: {1m: [0, 100000]}]", ""), 0);

    let mut lookout = Lookout::new(Path::new("/"), "load", "[averages: {5m: [-2, -1]}, onchangeonly: true]");
    assert_eq!([lookout.sees("15m").len(), lookout.sees("15m").len()], [1, 0]);
}

#[test]
fn wrong_options_are_named() {
    let cases = [
        ("pigeon", "[]", "not available"),
        ("log", "[fiel: x]", "did you mean `file`"),
        ("log", "[file: x, tags: {a: {regex: '('}}]", "("),
        ("inotify", "[files: {/x: {mask: [modfy]}}]", "`modfy`"),
        ("load", "[averages: {1m: [1]}]", "two numbers"),
        ("service", "[services: {a: {delay: soon}}]", "`delay`"),
    ];
    for (kind, options, fault) in cases {
        let error = Watch::new(kind, &yaml::load(options, "test").unwrap()).err().unwrap();
        assert!(format!("{error:#}").contains(fault), "{error:#}");
    }
}
