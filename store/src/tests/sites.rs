//! Jobs that pass between sites.

use brine_proto::wire::site_command::Change;

use super::*;
use crate::ReadSites;
use crate::apply::sites::downward::ORDERS_MAX;

fn site(change: Change) -> Action {
    Action::Site(SiteCommand { change: Some(change) })
}

fn addressee(name: &str, withdrawn: &str) -> Addressee {
    Addressee { name: name.to_owned(), withdrawn: withdrawn.to_owned(), shown_with_site: false }
}

#[test]
fn however_a_job_comes_again_it_is_granted_once_and_then_never_called_expired() {
    const JID: u64 = 7;
    for seed in 0..40 {
        let (mut random, mut replica, mut grants) =
            (fastrand::Rng::with_seed(seed), Replica::with_agents(&["web1"]), 0);
        for claimant in 1..40 {
            replica.now += 1;
            match random.u8(..5) {
                0 | 1 => {
                    let delivery = Delivery {
                        passage: Bytes::from_static(b"passage"),
                        job: Some(Job { jid: JID, ..Job::default() }),
                        remaining_us: random.choice([0, 5, 1000, 1000]).unwrap(),
                        targets: vec![addressee("web1", random.choice(["", "", "", "given up"]).unwrap())],
                        ..Delivery::default()
                    };
                    replica.act(site(Change::Receive(Receive {
                        parent: random.u64(1..3),
                        deliveries: vec![delivery],
                    })));
                }
                2 => grants += u32::from(replica.claim("web1", claimant, JID) == Verdict::Granted),
                3 => _ = replica.apply(&from_agent("web1", 0, report(JID, TargetStatus::Returned))),
                _ => _ = replica.act(Action::Evict(Evict { jids: vec![JID] })),
            }
            assert!(grants <= 1, "seed {seed}");
            assert!(grants == 0 || replica.status(JID, "web1") != Some(TargetStatus::Expired), "seed {seed}");
        }
    }
}

#[test]
fn a_full_outbox_expires_new_jobs_for_that_site_and_no_other() {
    let mut replica = Replica::with_agents(&[]);
    for (tag, name) in [(1, "dead"), (2, "well")] {
        let key = Key { site: true, ..key(name, KeyState::Accepted) };
        let own = Route {
            site: name.into(),
            child: name.into(),
            tag,
            root: key.public_key.clone(),
            ..Route::default()
        };
        replica.act(Action::Enrol(Enrol { key: Some(key.clone()), max_pending: 0 }));
        replica.act(site(Change::Absorb(Absorb { key: Some(key), routes: vec![own], ..Absorb::default() })));
    }
    let publish = |jid: u64, names: &[&str]| {
        let (job, below) =
            (Some(Job { jid, ..Job::default() }), names.iter().map(|name| addressee(name, "")).collect());
        Action::Publish(Publish { job, below, passage: jid.to_string().into(), ..Publish::default() })
    };
    (0..ORDERS_MAX).for_each(|jid| _ = replica.act(publish(jid, &["dead/a"])));
    replica.act(publish(ORDERS_MAX, &["dead/a", "well/b"]));

    let statuses = ["dead/a", "well/b"].map(|name| replica.status(ORDERS_MAX, name));
    assert_eq!(statuses, [Some(TargetStatus::Expired), Some(TargetStatus::Running)]);
    assert_eq!(
        ["dead", "well"].map(|name| replica.store.view().child(name).unwrap().orders),
        [ORDERS_MAX, 1]
    );
}
