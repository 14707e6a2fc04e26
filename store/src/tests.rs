mod automation;
mod sites;

use std::collections::BTreeMap;

use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::*;
use bytes::Bytes;
use prost::Message;
use tempfile::TempDir;

use crate::{Read, Store};

struct Replica {
    store: Store,
    folder: TempDir,
    now: u64,
    log: Vec<Proposal>,
}

fn key(id: &str, state: KeyState) -> Key {
    Key {
        id: id.to_owned(),
        state: state.into(),
        public_key: format!("key of {id}").into(),
        ..Key::default()
    }
}

fn report(jid: u64, status: TargetStatus) -> Action {
    Action::Report(Report { jid, ending: Some(Ending::without_return(status, "")) })
}

fn publish(jid: u64, targets: &[&str], deliver_within_us: u64) -> Action {
    let targets = targets.iter().map(|id| (*id).to_owned()).collect();
    Action::Publish(Publish {
        job: Some(Job { jid, ..Job::default() }),
        targets,
        deliver_within_us,
        ..Publish::default()
    })
}

fn from_agent(id: &str, claimant: u64, action: Action) -> Command {
    let speaker = Speaker { id: id.to_owned(), public_key: key(id, KeyState::Accepted).public_key, claimant };
    Command { speaker: Some(speaker), action: Some(action), ..Command::default() }
}

impl Replica {
    fn with_agents(ids: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut replica =
            Self { store: Store::open(folder.path(), |_| ()).unwrap(), folder, now: 1000, log: vec![] };
        for id in ids {
            replica.act(Action::Enrol(Enrol { key: Some(key(id, KeyState::Accepted)), max_pending: 0 }));
        }
        replica
    }

    fn apply(&mut self, command: &Command) -> Option<Answer> {
        self.log.push(Proposal { time: self.now, commands: vec![command.encode_to_vec().into()] });
        let outcomes = self.store.apply(&self.log[self.log.len() - 1..], &Position::default()).unwrap();
        Outcome::decode(outcomes[0].outcomes[0].clone()).unwrap().result
    }

    fn act(&mut self, action: Action) -> Option<Answer> {
        self.apply(&Command { action: Some(action), ..Command::default() })
    }

    fn claim(&mut self, id: &str, claimant: u64, jid: u64) -> Verdict {
        match self.apply(&from_agent(id, claimant, Action::Claim(JobRef { jid }))) {
            Some(Answer::Verdict(verdict)) => verdict.try_into().unwrap(),
            other => panic!("{other:?}"),
        }
    }

    fn status(&self, jid: u64, id: &str) -> Option<TargetStatus> {
        self.store.view().target(jid, id).unwrap().map(|target| target.status())
    }

    fn export(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.store.view().export(drop, |chunk| std::io::Write::write_all(&mut bytes, &chunk)).unwrap();
        bytes
    }
}

#[test]
fn a_job_is_granted_to_one_claimant_and_again_only_to_that_one_and_in_time() {
    let mut replica = Replica::with_agents(&["web1"]);
    assert_eq!(replica.claim("web1", 1, 7), Verdict::Closed);
    replica.act(publish(7, &["web1"], 10));
    assert_eq!(
        [1, 2, 1].map(|claimant| replica.claim("web1", claimant, 7)),
        [Verdict::Granted, Verdict::Taken, Verdict::Granted]
    );

    replica.now += 11;
    assert_eq!(replica.claim("web1", 1, 7), Verdict::Late);
    assert_eq!(replica.status(7, "web1"), Some(TargetStatus::Running));
    replica.apply(&from_agent("web1", 1, report(7, TargetStatus::Returned)));
    assert_eq!(replica.claim("web1", 1, 7), Verdict::Closed);
}

#[test]
fn a_repeated_request_gets_its_first_outcome_and_equal_job_ids_are_told_apart() {
    let mut replica = Replica::with_agents(&["web1"]);
    let request = |id: &'static str| Command {
        request_id: id.into(),
        speaker: None,
        action: Some(publish(7, &["web1"], 10)),
    };
    let jids = ["a", "b", "a"].map(|id| replica.apply(&request(id)));
    assert_eq!(jids, [7, 8, 7].map(|jid| Some(Answer::Jid(jid))));
    assert_eq!(replica.store.view().open_jobs().unwrap(), [7, 8]);
}

#[test]
fn deleting_a_key_silences_it_and_expires_its_queued_jobs() {
    let mut replica = Replica::with_agents(&["web1"]);
    replica.act(publish(7, &["web1"], 10));
    let deletion = |key| {
        Action::ChangeKeys(ChangeKeys {
            changes: vec![KeyChange { key: Some(key), to: None }],
            user: "root".into(),
        })
    };
    let another = Key { public_key: "another".into(), ..key("web1", KeyState::Accepted) };
    assert_eq!(replica.act(deletion(another)), Some(Answer::Keys(KeysOutcome { done: vec![false] })));
    replica.act(deletion(key("web1", KeyState::Accepted)));

    assert_eq!(replica.status(7, "web1"), Some(TargetStatus::Expired));
    let refusal = replica.apply(&from_agent("web1", 1, Action::Claim(JobRef { jid: 7 })));
    assert_eq!(refusal, Some(Answer::Refused(Refusal::KeyNotAccepted.into())));
}

#[test]
fn a_command_from_a_newer_release_stops_the_replica_and_changes_nothing() {
    let replica = Replica::with_agents(&["web1"]);
    let before = replica.export();
    let known = Command { action: Some(publish(7, &["web1"], 10)), ..Command::default() }.encode_to_vec();
    let unknown = Bytes::from_static(&[0xfa, 0x07, 0]);
    let error = replica
        .store
        .apply(&[Proposal { time: 1, commands: vec![known.into(), unknown] }], &Position::default());
    assert!(error.unwrap_err().to_string().contains("newer release"));
    assert_eq!(replica.export(), before);
}

/// Claims, reports and expiries in any order, with old commands arriving again.
fn random_history(seed: u64) -> Replica {
    const AGENTS: [&str; 3] = ["a", "b", "c"];
    let (mut replica, mut random) = (Replica::with_agents(&AGENTS), fastrand::Rng::with_seed(seed));
    let (mut granted, mut sent) = (BTreeMap::new(), Vec::new());
    for jid in 0..12 {
        replica.act(publish(jid, &AGENTS, 150));
    }
    for _ in 0..200 {
        let (jid, id, claimant) = (random.u64(..12), AGENTS[random.usize(..3)], random.u64(1..3));
        let command = match random.u8(..12) {
            0 => Command {
                action: Some(Action::Expire(Expire { jid, ..Expire::default() })),
                ..Command::default()
            },
            1 => from_agent(id, claimant, report(jid, TargetStatus::Interrupted)),
            2 | 3 => from_agent(id, claimant, report(jid, TargetStatus::Returned)),
            4 => from_agent(
                id,
                claimant,
                Action::StorePart(ReturnPart { jid, number: random.u32(..2), data: "part".into() }),
            ),
            5 | 6 if !sent.is_empty() => Command::clone(&sent[random.usize(..sent.len())]),
            _ => from_agent(id, claimant, Action::Claim(JobRef { jid })),
        };
        replica.now += 1;
        let answer = replica.apply(&command);
        if let (Some(Answer::Verdict(1)), Some(agent), Some(Action::Claim(job))) =
            (answer, &command.speaker, &command.action)
        {
            let first = *granted.entry((job.jid, agent.id.clone())).or_insert(agent.claimant);
            assert_eq!(first, agent.claimant, "seed {seed}: granted twice");
        }
        sent.push(command);
    }
    for (jid, id) in granted.keys() {
        assert_ne!(
            replica.status(*jid, id),
            Some(TargetStatus::Expired),
            "seed {seed}: expired, yet granted"
        );
    }
    replica
}

#[test]
fn any_history_keeps_the_counts_right_and_eviction_leaves_nothing_behind() {
    for seed in 0..15 {
        let mut replica = random_history(seed);
        let view = replica.store.view();
        for jid in 0..12 {
            let (targets, progress) = (view.targets(jid).unwrap(), view.progress(jid).unwrap().unwrap());
            let count =
                |status| targets.iter().filter(|(_, target)| target.status() == status).count() as u64;
            assert_eq!(
                (progress.queued, progress.running),
                (count(TargetStatus::Queued), count(TargetStatus::Running))
            );
        }
        replica.act(Action::Evict(Evict { jids: (0..12).collect() }));
        assert_eq!(replica.export(), Replica::with_agents(&["a", "b", "c"]).export(), "seed {seed}");
    }
}

#[test]
fn replicas_agree_however_the_log_is_batched_and_a_snapshot_carries_everything() {
    let one_by_one = random_history(1);
    let at_once = Replica::with_agents(&[]);
    at_once.store.apply(&one_by_one.log, &Position::default()).unwrap();
    assert_eq!(at_once.export(), one_by_one.export());

    let Replica { store, folder, .. } = Replica::with_agents(&["replaced"]);
    store.install(store.stage([Ok(one_by_one.export().into())].into_iter()).unwrap()).unwrap();
    drop(store);
    let reopened =
        Replica { store: Store::open(folder.path(), |_| ()).unwrap(), folder, now: 0, log: vec![] };
    assert_eq!(reopened.export(), one_by_one.export());
}

#[test]
fn a_moment_keeps_its_hash_while_the_state_moves_on_and_one_changed_record_shows() {
    let (mut replica, twin) = (random_history(2), random_history(2));
    let moment = replica.store.view().moment().unwrap();
    replica.act(Action::Evict(Evict { jids: vec![0] }));
    assert_eq!(moment.digest().unwrap().unwrap(), twin.store.view().digest().unwrap());

    twin.store.view().0.put(crate::slots::job(0).key, "changed").unwrap();
    assert_ne!(moment.digest().unwrap().unwrap().0, twin.store.view().digest().unwrap().0);
}

#[test]
fn the_audit_trail_starts_at_the_second_level_and_jobs_cannot_flush_the_rest() {
    let mut replica = Replica::with_agents(&["at the first level"]);
    replica.act(Action::RaiseLevel(FeatureLevel { level: 2 }));
    replica.act(Action::Enrol(Enrol { key: Some(key("web1", KeyState::Accepted)), max_pending: 0 }));
    let kept = crate::apply::audit::RECORDS_KEPT;
    for jid in 0..2 * kept {
        let job = Job { jid, pins: Some(Pins::default()), ..Job::default() };
        replica.act(Action::Publish(Publish { job: Some(job), ..Publish::default() }));
    }
    let trail = replica.store.view().audit(usize::MAX, |_| true).unwrap();
    assert_eq!((trail[0].event.as_str(), trail[0].subject.as_str()), ("key.accept", "web1"));
    assert_eq!((trail.len() as u64, trail[trail.len() - 1].number), (1 + kept, 1 + 2 * kept));
}

#[test]
fn of_two_successors_of_one_root_only_the_first_counts() {
    let (mut replica, root) = (Replica::with_agents(&[]), brine_proto::net::EndorsedKey::generate());
    let mut change =
        |change| replica.act(Action::Custody(Custody { user: String::new(), change: Some(change) }));
    let (first, moved) = (root.successor(), Some(Answer::Refused(Refusal::RootMoved.into())));
    assert_eq!(change(custody::Change::RotateRoot(first.pem())), None);
    assert_eq!(
        change(custody::Change::RotateRoot(first.successor().pem())),
        moved,
        "the changeover is not done"
    );
    change(custody::Change::RetireRoot(Empty {}));
    assert_eq!(change(custody::Change::RotateRoot(root.successor().pem())), moved);
    assert_eq!(change(custody::Change::RotateRoot(first.successor().pem())), None);
}
