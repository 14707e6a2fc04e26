//! A `schedule` as Salt writes it, and when its tasks are due. It is told the time, and keeps no state.

mod entry;
#[cfg(test)]
mod tests;
mod times;

use brine_proto::{Args, Map, Value};
use brine_sls::python;
use chrono::{DateTime, NaiveDateTime, TimeDelta, TimeZone};

pub use entry::{SHARED_KEYS, TIME_FORMAT, normalized, parse_exactly};
use times::{Moment, Span, in_zone};

/// More tasks than this are refused.
pub const TASKS_MAX: usize = 1000;

/// One entry of a schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub name: String,
    pub function: String,
    pub args: Args,
    /// While this many of its runs are going, the next is left out.
    pub max_running: usize,
    pub return_job: bool,
    pub metadata: Map,
    pub enabled: bool,
    timing: Timing,
    limits: Limits,
}

/// When a task is due.
#[derive(Clone, Debug, PartialEq)]
struct Timing {
    rhythm: Rhythm,
    on_start: bool,
    /// The least and the most seconds that are added to each time of the rhythm.
    splay: (u32, u32),
    /// Further times, which `schedule.postpone_job` gives.
    extra: Vec<NaiveDateTime>,
}

#[derive(Clone, Debug, PartialEq)]
enum Rhythm {
    Every(TimeDelta),
    Cron(Box<croner::Cron>),
    When(Vec<Moment>),
    Once(NaiveDateTime),
}

/// When a task that is due does not run.
#[derive(Clone, Debug, PartialEq)]
struct Limits {
    after: Option<Moment>,
    until: Option<Moment>,
    range: Option<Span>,
    pause: Option<Span>,
    runs_after_pause: bool,
    skipped: Vec<NaiveDateTime>,
    /// What runs in its place outside the range, in the pause and at the skipped times.
    stand_in: Option<String>,
}

/// The sound tasks of a schedule, and what is wrong with each of the others. `whens` gives names to times.
pub fn parse(schedule: &Map, whens: &Map) -> (Vec<Task>, Vec<String>) {
    let (mut tasks, mut problems) = (Vec::new(), Vec::new());
    for (name, given) in schedule.iter().map(|(name, given)| (python::str(name), given)) {
        match entry::task(&name, given, schedule, whens) {
            _ if SHARED_KEYS.contains(&name.as_str()) => {}
            Ok(_) if tasks.len() == TASKS_MAX => {
                problems.push(format!("the scheduled job `{name}` is ignored: {TASKS_MAX} are the most"));
            }
            Ok(task) => tasks.push(task),
            Err(error) => problems.push(format!("the scheduled job `{name}` is ignored: {error:#}")),
        }
    }
    (tasks, problems)
}

/// Says what is wrong with one entry.
pub fn check(name: &str, entry: &Map, whens: &Map) -> crate::Result<()> {
    entry::task(name, &entry.clone().into(), &Map::new(), whens).map(drop)
}

/// The names that a machine has for times.
pub fn whens(grains: &Map, pillar: &Map) -> Map {
    let named = [grains, pillar].into_iter().filter_map(|source| source.get("whens").and_then(Value::as_map));
    named.flat_map(Map::clone).collect()
}

impl Task {
    /// Whether the two are due at the same times, so that a wait for one is a wait for the other.
    pub fn keeps_time_with(&self, other: &Self) -> bool {
        let (own, other) = (&self.timing, &other.timing);
        (&own.rhythm, own.splay) == (&other.rhythm, other.splay)
    }

    /// When it is first due, if it is taken up `now`.
    pub fn first<Tz: TimeZone>(&self, now: &DateTime<Tz>, seed: u64) -> Option<DateTime<Tz>> {
        if self.timing.on_start { Some(now.clone()) } else { self.next(now, seed) }
    }

    /// When it is next due, after it was last at `last`. `seed` chooses the splay.
    pub fn next<Tz: TimeZone>(&self, last: &DateTime<Tz>, seed: u64) -> Option<DateTime<Tz>> {
        let (least, most) = self.timing.splay;
        let splay = TimeDelta::seconds(fastrand::Rng::with_seed(seed).u32(least..=most).into());
        let regular = self.timing.rhythm.next(last).and_then(|due| due.checked_add_signed(splay));
        regular.into_iter().chain(self.next_irregular(last)).min()
    }

    /// The next time outside its rhythm: a postponed run, or the one after a pause.
    pub fn next_irregular<Tz: TimeZone>(&self, last: &DateTime<Tz>) -> Option<DateTime<Tz>> {
        let pause = self.limits.pause.as_ref().filter(|_| self.limits.runs_after_pause);
        let resumed = pause.and_then(|pause| pause.end.next(last));
        let extra = self.timing.extra.iter().filter_map(|time| in_zone(*time, &last.timezone()));
        extra.filter(|time| time > last).chain(resumed).min()
    }

    /// What to call for a run that is due at this time. `None` if it is left out.
    pub fn function_at<Tz: TimeZone>(&self, due: &DateTime<Tz>) -> Option<&str> {
        let Limits { after, until, range, pause, skipped, stand_in, .. } = &self.limits;
        let is_early = after.as_ref().is_some_and(|after| !after.has_come(due));
        if !self.enabled || is_early || until.as_ref().is_some_and(|until| until.has_come(due)) {
            return None;
        }
        let slack = TimeDelta::seconds(1 + i64::from(self.timing.splay.1));
        let is_skipped = range.as_ref().is_some_and(|range| !range.holds(due))
            || pause.as_ref().is_some_and(|pause| pause.holds(due))
            || skipped.iter().any(|time| (TimeDelta::zero()..slack).contains(&(due.naive_local() - *time)));
        if is_skipped { stand_in.as_deref() } else { Some(&self.function) }
    }
}

impl Rhythm {
    fn next<Tz: TimeZone>(&self, last: &DateTime<Tz>) -> Option<DateTime<Tz>> {
        match self {
            Self::Every(interval) => last.clone().checked_add_signed(*interval),
            Self::Cron(cron) => {
                cron.find_next_occurrence(&chrono::SubsecRound::trunc_subsecs(last.clone(), 0), false).ok()
            }
            Self::When(moments) => moments.iter().filter_map(|moment| moment.next(last)).min(),
            Self::Once(time) => in_zone(*time, &last.timezone()).filter(|time| time > last),
        }
    }
}
