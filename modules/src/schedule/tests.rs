//! Schedules against a clock that the tests move.

use brine_sls::yaml;
use chrono::{DateTime, Utc};

use super::*;

/// A Monday.
const NOON: &str = "2030-01-07T12:00:00";

fn at(time: &str) -> DateTime<Utc> {
    parse_exactly(time, None).unwrap().and_utc()
}

fn parsed(entry: &str) -> (Vec<Task>, Vec<String>) {
    let schedule = yaml::load(&format!("job: {{function: test.ping, {entry}}}"), "test").unwrap();
    parse(schedule.as_map().unwrap(), &brine_proto::map! { "tea" => "4pm" })
}

fn task(entry: &str) -> Task {
    let (mut tasks, problems) = parsed(entry);
    tasks.pop().unwrap_or_else(|| panic!("{problems:?}"))
}

/// The first three runs from `NOON` on.
fn runs(entry: &str) -> Vec<String> {
    let task = task(entry);
    let due = std::iter::successors(task.first(&at(NOON), 0), |last| task.next(last, 0)).take(100);
    let runs = due.filter(|due| task.function_at(due).is_some());
    runs.take(3).map(|due| due.format("%m-%d %T").to_string()).collect()
}

#[test]
fn each_rhythm_gives_its_times() {
    let cases: [(&str, &[&str]); 10] = [
        ("minutes: 1, seconds: 30", &["01-07 12:00:00", "01-07 12:01:30", "01-07 12:03:00"]),
        ("days: 1, run_on_start: false", &["01-08 12:00:00", "01-09 12:00:00", "01-10 12:00:00"]),
        ("cron: '30 3 * * sun'", &["01-13 03:30:00", "01-20 03:30:00", "01-27 03:30:00"]),
        ("cron: '* * * * * */20'", &["01-07 12:00:20", "01-07 12:00:40", "01-07 12:01:00"]),
        ("cron: '@daily', run_on_start: true", &["01-07 12:00:00", "01-08 00:00:00", "01-09 00:00:00"]),
        ("when: ['9:00am', tea]", &["01-07 16:00:00", "01-08 09:00:00", "01-08 16:00:00"]),
        ("when: 'Monday 11:00'", &["01-14 11:00:00", "01-21 11:00:00", "01-28 11:00:00"]),
        ("when: '2030-02-01 10:00 +0200'", &["02-01 08:00:00"]),
        ("once: '08.01.2030', once_fmt: '%d.%m.%Y'", &["01-08 00:00:00"]),
        ("once: '2030-01-07T11:59:00'", &[]),
    ];
    for (entry, expected) in cases {
        assert_eq!(runs(entry), expected, "{entry}");
    }
}

#[test]
fn limits_leave_runs_out() {
    let cases: [(&str, &[&str]); 7] = [
        ("range: {start: 3pm, end: 5pm}", &["01-07 15:00:00", "01-07 16:00:00", "01-08 15:00:00"]),
        (
            "range: {start: 1am, end: 11pm, invert: true}",
            &["01-07 23:00:00", "01-08 00:00:00", "01-08 23:00:00"],
        ),
        ("range: {start: 11pm, end: 1am}", &["01-07 23:00:00", "01-08 00:00:00", "01-08 23:00:00"]),
        (
            "skip_during_range: {start: 1pm, end: '2:30pm'}, run_after_skip_range: true",
            &["01-07 12:00:00", "01-07 14:30:00", "01-07 15:30:00"],
        ),
        ("after: '2030-01-07 13:30', until: '2030-01-07 15:30'", &["01-07 14:00:00", "01-07 15:00:00"]),
        (
            "skip_explicit: [{time: '2030-01-07T13:00:00'}], run_explicit: [{time: '2030-01-07T13:10:00'}]",
            &["01-07 12:00:00", "01-07 13:10:00", "01-07 14:10:00"],
        ),
        ("enabled: false", &[]),
    ];
    for (entry, expected) in cases {
        assert_eq!(runs(&format!("hours: 1, {entry}")), expected, "{entry}");
    }
}

#[test]
fn a_splay_covers_its_bounds_and_no_more() {
    let task = task("seconds: 60, splay: {start: 10, end: 12}");
    let waits = (0..100).map(|seed| (task.next(&at(NOON), seed).unwrap() - at(NOON)).num_seconds());
    assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(waits)), [70, 71, 72]);
}

#[test]
fn job_args_are_args() {
    let task = task("seconds: 1, job_args: [a], job_kwargs: {b: c}");
    assert_eq!(task.args, Args { positional: vec!["a".into()], named: brine_proto::map! { "b" => "c" } });
}

#[test]
fn a_wrong_entry_is_named_with_its_fault() {
    let cases = [
        ("minuts: 5", "minutes"),
        ("seconds: 0", "longer than zero"),
        ("days: 1e300", "too long"),
        ("seconds: 5, cron: '* * * * *'", "exactly one"),
        ("cron: '61 * * * *'", "`cron` is wrong"),
        ("when: teatime", "`when` is wrong"),
        ("when: '99999999999999999999999999999999999999'", "`when` is wrong"),
        ("once: tomorrow", "does not have the format"),
        ("seconds: 5, splay: {start: 9, end: 1}", "splay"),
        ("seconds: 5, range: {start: 9am}", "end"),
    ];
    for (entry, fault) in cases {
        let (tasks, problems) = parsed(entry);
        assert!(
            tasks.is_empty() && problems[0].contains("`job`") && problems[0].contains(fault),
            "{problems:?}"
        );
    }
}
