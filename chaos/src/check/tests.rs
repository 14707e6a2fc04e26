//! Small histories that must pass and must fail. Each operation is given by its start and end.

use super::judge;
use crate::faults::Kind;
use crate::history::KeyState::{Absent, Accepted, Pending, Rejected};
use crate::history::*;

const AGENT: &str = "a1";

fn done(began: Micros, ended: Micros, action: Action) -> Operation {
    Operation { client: "c".into(), via: "m1".into(), site: "s".into(), began, ended, action, error: None }
}

fn failed(began: Micros, ended: Micros, action: Action) -> Operation {
    Operation { error: Some("no quorum".into()), ..done(began, ended, action) }
}

fn history(operations: impl Into<Vec<Operation>>) -> History {
    let recovery = Some(Recovery { began: 0, ended: 0, stuck: None });
    History { operations: operations.into(), recovery, ..History::default() }
}

/// The proof of the first violation of each promise that is broken.
fn broken(history: &History) -> Vec<(&'static str, Vec<usize>)> {
    let findings = judge(history);
    assert!(findings.iter().all(|finding| finding.undecided.is_none()));
    findings.iter().filter_map(|found| Some((found.name, found.violations.first()?.proof.clone()))).collect()
}

fn edit(version: u64) -> Action {
    Action::Edit { tree: Tree::Pillar, version }
}

fn read_with(version: u64, secret: &str) -> Action {
    let (agent, site, secrets) = (AGENT.into(), "s".into(), vec![secret.into()]);
    Action::Read { tree: Tree::Pillar, agent, site, version: Some(version), secrets }
}

fn read(version: u64) -> Action {
    read_with(version, AGENT)
}

fn list(state: KeyState) -> Action {
    Action::ListKeys { states: [("g1".into(), state)].into() }
}

fn change(result: Change, to: KeyState) -> Action {
    Action::ChangeKey { id: "g1".into(), to, result }
}

fn returned() -> Fate {
    Fate::Returned { line: "job-1 on a1".into(), padding: 0 }
}

fn job(fate: Fate) -> Action {
    let (targets, fates) = (vec![AGENT.into()], [(AGENT.into(), fate)].into());
    Action::Job { token: "job-1".into(), padding: 0, targets, jid: Some("1".into()), fates }
}

fn lookup(fate: Option<Fate>) -> Action {
    Action::Lookup { token: "job-1".into(), fates: fate.map(|fate| [(AGENT.into(), fate)].into()) }
}

fn ran(times: usize, operations: impl Into<Vec<Operation>>) -> History {
    let tokens = vec!["job-1".to_owned(); times];
    let ledger = Ledger { agent: AGENT.into(), started: tokens.clone(), finished: tokens };
    History { ledgers: vec![ledger], ..history(operations) }
}

fn fault(kind: Kind, began: Micros) -> Fault {
    Fault { kind, hosts: vec![AGENT.into()], began, ended: began + 1, note: String::new(), stuck: None }
}

#[test]
fn a_stale_read_is_proved_by_the_write_that_it_missed() {
    let start = [done(1, 2, edit(0)), done(3, 9, read(0)), done(4, 8, edit(1)), done(5, 20, read(1))];
    assert_eq!(broken(&history(start.clone())), []);
    let stale = history([&start[..], &[done(10, 11, read(0))]].concat());
    assert_eq!(broken(&stale), [("content-linearizable", vec![2, 4])]);
}

#[test]
fn a_failed_edit_may_be_committed_late_but_not_before_it_began() {
    let late = [done(1, 2, edit(0)), failed(3, 4, edit(1)), done(5, 6, edit(2)), done(90, 91, read(1))];
    assert_eq!(broken(&history(late)), []);
    let early = [done(1, 2, edit(0)), done(3, 4, read(1)), failed(5, 6, edit(1))];
    assert_eq!(broken(&history(early)), [("content-linearizable", vec![0, 1])]);
}

/// Operations of an honest register, each taking effect at a random moment of its span.
#[test]
fn an_honest_register_passes_and_one_old_answer_fails() {
    for seed in 0..5 {
        let (mut rng, mut version) = (fastrand::Rng::with_seed(seed), 0);
        let mut operations = vec![done(1, 2, edit(0))];
        for step in 1..100 {
            let moment = 100 + step * 10;
            let action = if rng.u8(..3) == 0 { edit(step) } else { read(version) };
            version = if matches!(action, Action::Edit { .. }) { step } else { version };
            operations.push(done(moment - rng.u64(..25), moment + rng.u64(..25), action));
        }
        operations.sort_by_key(|operation| operation.began);
        assert_eq!(broken(&history(operations.clone())), [], "seed {seed}");
        operations.push(done(9000, 9001, read(0)));
        let proof = &broken(&history(operations))[0].1;
        assert!(proof.contains(&100) && proof.len() <= 3, "seed {seed}: {proof:?}");
    }
}

#[test]
fn a_deleted_key_may_return_only_as_pending() {
    let deleted = done(1, 2, change(Change::Done { from: Accepted }, Absent));
    let then = |state| broken(&history([deleted.clone(), done(3, 4, list(Absent)), done(5, 6, list(state))]));
    assert_eq!(then(Pending), []);
    assert_eq!(then(Accepted), [("keys-linearizable", vec![1, 2])]);
}

#[test]
fn a_change_without_an_answer_may_happen_at_any_later_time_or_never() {
    let unsure = failed(3, 4, change(Change::Unsure { from: Pending }, Accepted));
    let then = |first, second| {
        let (first, second) = (done(5, 6, list(first)), done(7, 8, list(second)));
        broken(&history([done(1, 2, list(Pending)), unsure.clone(), first, second])).len()
    };
    assert_eq!([then(Pending, Pending), then(Pending, Accepted), then(Accepted, Accepted)], [0; 3]);
    assert_eq!([then(Accepted, Pending), then(Pending, Rejected)], [1; 2]);
}

#[test]
fn a_revoked_key_may_work_only_if_it_may_have_been_accepted_again() {
    let rejected = done(3, 4, change(Change::Done { from: Accepted }, Rejected));
    let used = done(5, 6, Action::UseKey { id: "g1".into(), worked: true });
    assert_eq!(broken(&history([rejected.clone(), used.clone()])), [("revoked-keys", vec![0, 1])]);
    let lost = failed(1, 2, change(Change::Unsure { from: Rejected }, Accepted));
    assert_eq!(broken(&history([lost, rejected, used])), []);
}

#[test]
fn pillar_must_be_the_agents_own() {
    assert_eq!(broken(&history([done(1, 2, read_with(0, "a2"))])), [("own-pillar", vec![0])]);
}

#[test]
fn a_job_and_its_return_stay_once_shown() {
    let after = |began, fate| broken(&ran(1, [done(1, 5, job(returned())), done(began, 9, lookup(fate))]));
    assert_eq!(after(6, Some(returned())), []);
    assert_eq!(after(4, Some(Fate::Running)), []);
    assert_eq!(after(6, Some(Fate::Running)), [("acknowledged-stays", vec![0, 1])]);
    assert_eq!(after(6, None), [("acknowledged-stays", vec![0, 1])]);
    assert_eq!(broken(&ran(1, [done(1, 5, job(returned())), failed(6, 9, lookup(None))])), []);
}

#[test]
fn the_ledger_has_the_last_word() {
    let judged = |times, fate| broken(&ran(times, [done(1, 2, job(fate))]));
    assert_eq!([judged(1, returned()), judged(0, Fate::Expired), judged(0, Fate::Interrupted)], [[], [], []]);
    assert_eq!(judged(2, returned()), [("at-most-once", vec![0])]);
    assert_eq!(judged(1, Fate::Expired), [("expired-never-ran", vec![0])]);
    assert_eq!(judged(0, returned()), [("results-arrive", vec![0])]);
    assert_eq!(judged(1, Fate::Interrupted), [("results-arrive", vec![0])]);
}

#[test]
fn only_a_power_cut_meanwhile_excuses_a_lost_result() {
    let with = |fault| {
        broken(&History { faults: vec![fault], ..ran(1, [done(1, 5, job(Fate::Interrupted))]) }).len()
    };
    assert_eq!(with(fault(Kind::PowerCut, 3)), 0);
    assert_eq!([with(fault(Kind::PowerCut, 7)), with(fault(Kind::Kill, 3))], [1, 1]);
}

#[test]
fn the_fleet_must_last_recover_and_agree() {
    let exit = |words: &str| Exit {
        host: AGENT.into(),
        at: 5,
        how: "exit status: 1".into(),
        last_words: words.into(),
    };
    let hashes = [("m1".into(), "aa".into()), ("m2".into(), "bb".into())].into();
    let mut history = History {
        faults: vec![fault(Kind::FullDisk, 3)],
        exits: vec![exit("the disk is full")],
        ..history([])
    };
    assert_eq!(broken(&history), []);
    history.exits.push(exit("index out of bounds"));
    history.replicas.push(Replicas { site: "s".into(), at: 9, hashes });
    history.recovery = Some(Recovery { began: 4, ended: 9, stuck: Some("no leader".into()) });
    assert_eq!(broken(&history), [("equal-replicas", vec![]), ("no-crash", vec![]), ("recovery", vec![])]);
}

#[test]
fn a_reaction_step_or_scheduled_run_must_happen_once() {
    let trigger = |kind| Action::Trigger { kind, token: "t".into() };
    let is_broken = |operation, jobs: &[(&str, usize)], due: &[&str]| {
        let jobs = jobs.iter().map(|(token, times)| (token.to_string(), *times)).collect();
        let tally =
            Automated { site: "s".into(), jobs, due: due.iter().map(|due| due.to_string()).collect() };
        !broken(&History { automated: vec![tally], ..history([operation]) }).is_empty()
    };
    let (reaction, steps) =
        (done(0, 1, trigger(Trigger::Reaction)), done(0, 1, trigger(Trigger::Orchestration)));
    assert!(!is_broken(reaction.clone(), &[("t", 1), ("scheduled", 2)], &["3", "6"]));
    assert!(is_broken(reaction.clone(), &[], &[]));
    assert!(is_broken(reaction.clone(), &[("t", 2)], &[]));
    assert!(!is_broken(failed(0, 1, trigger(Trigger::Reaction)), &[], &[]));
    assert!(!is_broken(steps.clone(), &[("t/1", 1), ("t/2", 1)], &[]));
    assert!(is_broken(steps, &[("t/1", 1)], &[]));
    assert!(is_broken(reaction.clone(), &[("t", 1)], &["3", "3"]));
    assert!(is_broken(reaction, &[("t", 1), ("scheduled", 2)], &["3"]));
}
