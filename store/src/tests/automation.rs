//! Events, and the marks that keep a run or a scheduled time from counting twice.

use brine_proto::wire::automation::Change;

use super::*;
use crate::ReadAutomation;

const SUPERSEDED: Option<Answer> = Some(Answer::Refused(Refusal::Superseded as i32));

impl Replica {
    fn with_events() -> Self {
        let mut replica = Self::with_agents(&[]);
        replica.act(Action::RaiseLevel(FeatureLevel { level: 2 }));
        replica
    }

    fn automate(&mut self, change: Change) -> Option<Answer> {
        self.act(Action::Automation(Automation { change: Some(change) }))
    }
}

fn start(tick: Option<Tick>) -> Change {
    let job = Job { jid: 7, targeting: Some(Targeting::new("list", &"m1".into())), ..Job::default() };
    Change::StartRun(StartRun { run: Some(OpenRun { job: Some(job), ..OpenRun::default() }), tick })
}

#[test]
fn old_commands_write_no_event_at_the_first_level() {
    for (mut replica, events) in [(Replica::with_agents(&[]), 0), (Replica::with_events(), 1)] {
        replica.act(Action::Enrol(Enrol { key: Some(key("web1", KeyState::Pending)), max_pending: 1 }));
        assert_eq!(replica.store.view().event_log().unwrap().last, events);
    }
}

#[test]
fn a_master_whose_run_was_taken_over_can_write_nothing_more() {
    let mut replica = Replica::with_events();
    let note = |turn, key: &str, piece, is_last, data: &'static str| {
        Change::Note(RunNote { jid: 7, turn, key: key.into(), piece, is_last, data: data.into() })
    };
    let end =
        |turn| Change::EndRun(EndRun { jid: 7, turn, ending: Some(Ending::returned(&Default::default())) });
    let take = Change::TakeRun(TakeRun { jid: 7, turn: 0, owner: None });
    replica.automate(start(None));
    replica.automate(note(0, "half", 0, false, "old "));
    assert_eq!([replica.automate(take.clone()), replica.automate(take)], [None, SUPERSEDED]);
    assert_eq!(
        [replica.automate(note(0, "half", 1, true, "end")), replica.automate(end(0))],
        [SUPERSEDED; 2]
    );

    replica.automate(note(1, "half", 0, false, "new "));
    replica.automate(note(1, "half", 1, true, "end"));
    assert_eq!(replica.store.view().noted(7, "half").unwrap().unwrap(), b"new end");
    // It ends in the job cache even if it has left that meanwhile.
    replica.act(Action::Evict(Evict { jids: vec![7] }));
    assert_eq!(replica.automate(end(1)), None);
    let view = replica.store.view();
    assert!(view.ending(7, "m1").unwrap().is_some());
    assert_eq!((view.open_run_count().unwrap(), view.noted(7, "half").unwrap()), (0, None));
}

#[test]
fn two_masters_cannot_both_start_the_run_for_one_time() {
    let mut replica = Replica::with_events();
    let tick = |due| Some(Tick { name: "nightly".into(), previous: 0, due });
    assert_eq!(
        [replica.automate(start(tick(5))), replica.automate(start(tick(6)))],
        [Some(Answer::Jid(7)), SUPERSEDED]
    );
}
