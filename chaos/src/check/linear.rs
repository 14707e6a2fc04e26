//! Linearizability of one register. The search is `todc-utils`'s; this cuts the history into pieces that it can
//! search quickly, and shrinks a piece that fails to the few operations that prove it.

use std::fmt::Debug;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Range;
use std::time::{Duration, Instant};

use todc_utils::linearizability::WGLChecker;
use todc_utils::linearizability::history::{Action, History as Actions};
use todc_utils::specifications::Specification;

use super::Finding;
use crate::history::{History, Micros};

/// The end of an operation that may take effect at any later time.
pub const NEVER: Micros = Micros::MAX;
/// The search is exponential at worst. Past this, a piece is undecided.
const SEARCH_TIME_MAX: Duration = Duration::from_secs(60);

/// An operation with its outcome, in the model of a register.
pub trait Step: Clone + Debug {
    type State: Copy + Eq + Hash + Debug;

    /// The state after it, or nothing if it cannot have had this outcome. `None` is a state that is not known,
    /// in which any outcome is possible.
    fn after(&self, state: Option<Self::State>) -> Option<Option<Self::State>>;

    /// Whether its outcome may be possible only thanks to the other.
    fn may_rest_on(&self, other: &Self) -> bool;
}

#[derive(Clone)]
pub struct Event<S> {
    pub number: usize,
    pub began: Micros,
    pub ended: Micros,
    pub step: S,
    /// How often it takes effect.
    pub times: usize,
}

struct Model<S>(PhantomData<S>);

impl<S: Step> Specification for Model<S> {
    type State = Option<S::State>;
    /// With the time at which the search gives up, which it does by finding every step impossible.
    type Operation = (S, Instant);

    fn init() -> Self::State {
        None
    }

    fn apply((step, deadline): &Self::Operation, state: &Self::State) -> (bool, Self::State) {
        step.after(*state)
            .filter(|_| Instant::now() < *deadline)
            .map_or((false, *state), |after| (true, after))
    }
}

/// Nothing if the search ran out of time.
fn search<S: Step>(events: &[Event<S>], deadline: Instant) -> Option<bool> {
    let mut actions = Vec::new();
    for (process, event) in events.iter().flat_map(|event| vec![event; event.times]).enumerate() {
        // On a tie calls come first, so that the two operations count as concurrent.
        actions.push(((event.began, 0), process, Action::Call((event.step.clone(), deadline))));
        actions.push(((event.ended, 1), process, Action::Response((event.step.clone(), deadline))));
    }
    actions.sort_by_key(|(time, ..)| *time);
    let actions: Vec<_> = actions.into_iter().map(|(_, process, action)| (process, action)).collect();
    let is_legal =
        actions.is_empty() || WGLChecker::<Model<S>>::is_linearizable(Actions::from_actions(actions));
    (is_legal || Instant::now() < deadline).then_some(is_legal)
}

/// An operation that overlaps no other and leaves a known state ends one piece and starts the next. Those that
/// never end are in every piece after their start, which can only make a piece more lenient.
fn pieces<S: Step>(events: &[Event<S>]) -> Vec<Vec<Event<S>>> {
    let (endless, events): (Vec<_>, Vec<_>) = events.iter().partition(|event| event.ended == NEVER);
    let (mut cuts, mut busy_until) = (vec![0], 0);
    for (place, event) in events.iter().enumerate() {
        let is_alone =
            busy_until < event.began && events.get(place + 1).is_none_or(|next| event.ended < next.began);
        if is_alone && event.step.after(None).flatten().is_some() {
            cuts.push(place);
        }
        busy_until = busy_until.max(event.ended);
    }
    cuts.push(events.len());
    let piece = |cut: &[usize]| {
        let own = &events[cut[0]..events.len().min(cut[1] + 1)];
        let end = own.iter().map(|event| event.ended).max().unwrap_or(0);
        own.iter()
            .chain(endless.iter().filter(|event| event.began <= end))
            .map(|event| (*event).clone())
            .collect()
    };
    cuts.windows(2).map(piece).collect()
}

/// Drops what the failure does not need, in ever smaller stretches.
fn shrink<S: Step>(mut events: Vec<Event<S>>, deadline: Instant) -> Vec<Event<S>> {
    let mut stretch = events.len();
    while Instant::now() < deadline {
        let before = events.len();
        for start in (0..before).step_by(stretch).rev() {
            let rest = without(&events, start..events.len().min(start + stretch));
            if rest.len() < events.len() && search(&rest, deadline) == Some(false) {
                events = rest;
            }
        }
        if stretch == 1 && events.len() == before {
            break;
        }
        stretch = stretch.div_ceil(2);
    }
    events
}

/// Leaves out only what makes a history more lenient by its absence, so that a failure of the rest is still a
/// proof: an operation that no other rests on, or one that is wholly before or after the others.
fn without<S: Step>(events: &[Event<S>], places: Range<usize>) -> Vec<Event<S>> {
    let mut rest = events.to_vec();
    for place in places.rev() {
        let event = rest.remove(place);
        let can_go = rest.iter().all(|other| !other.step.may_rest_on(&event.step))
            || rest.iter().all(|other| event.ended < other.began)
            || rest.iter().all(|other| other.ended < event.began || other.ended == NEVER);
        if !can_go {
            rest.insert(place, event);
        }
    }
    rest
}

/// `events` are in the order in which they began.
pub fn check<S: Step>(register: &str, events: &[Event<S>], history: &History, finding: &mut Finding) {
    finding.checked += events.len();
    for piece in pieces(events) {
        let deadline = Instant::now() + SEARCH_TIME_MAX;
        match search(&piece, deadline) {
            Some(true) => {}
            Some(false) => {
                let message =
                    format!("no order of these operations on {register} gives the answers that they got");
                finding.prove(history, message, shrink(piece, deadline).iter().map(|event| event.number));
            }
            None => finding.undecided = Some(format!("{register}: the search took over {SEARCH_TIME_MAX:?}")),
        }
    }
}
