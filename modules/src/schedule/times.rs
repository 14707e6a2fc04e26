//! Times as people write them. What the words leave out is today's, so `5:00pm` comes every day.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context as _, ensure};
use brine_proto::Value;
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};

use crate::job::without_panic;
use crate::{Arguments, FromValue, Result};

const WORDS_BYTES_MAX: usize = 64;

static PARSER: LazyLock<dtparse::Parser> = LazyLock::new(dtparse::Parser::default);

/// Such as `5:00pm`, `Monday 17:00` or `2030-01-31 09:30`.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment(String);

impl FromValue for Moment {
    fn from_value(value: Value) -> Result<Self> {
        let Value::Str(words) = value else { anyhow::bail!("expected a time in quotes, such as '17:00'") };
        let moment = Self(words);
        // The parser panics on some numbers that are no dates.
        let is_sound = || without_panic(|| Ok(moment.on(NaiveDate::default(), &chrono::Utc).is_some()));
        ensure!(
            moment.0.len() <= WORDS_BYTES_MAX && is_sound().unwrap_or(false),
            "expected a time such as `5:00pm`, `Monday 17:00` or `2030-01-31 09:30`"
        );
        Ok(moment)
    }
}

impl Moment {
    /// What the words mean on this day.
    fn on<Tz: TimeZone>(&self, day: NaiveDate, zone: &Tz) -> Option<DateTime<Tz>> {
        let midnight = day.and_time(NaiveTime::MIN);
        match PARSER.parse(&self.0, None, None, false, false, Some(&midnight), false, &HashMap::new()).ok()? {
            (time, Some(offset), _) => Some(in_zone(time, &offset)?.with_timezone(zone)),
            (time, None, _) => in_zone(time, zone),
        }
    }

    fn today<Tz: TimeZone>(&self, now: &DateTime<Tz>) -> Option<DateTime<Tz>> {
        self.on(now.date_naive(), &now.timezone())
    }

    pub fn has_come<Tz: TimeZone>(&self, now: &DateTime<Tz>) -> bool {
        self.today(now).is_some_and(|time| time <= *now)
    }

    /// The first time after `last` that the words mean: today, or once the day, month or year has changed.
    pub fn next<Tz: TimeZone>(&self, last: &DateTime<Tz>) -> Option<DateTime<Tz>> {
        let today = last.date_naive();
        let next_month = today.with_day(1).and_then(|first| first.checked_add_months(Months::new(1)));
        let days =
            [Some(today), today.succ_opt(), next_month, NaiveDate::from_ymd_opt(today.year() + 1, 1, 1)];
        let meant = days.into_iter().flatten().filter_map(|day| self.on(day, &last.timezone()));
        meant.filter(|time| time > last).min()
    }
}

/// A time that the clocks show twice is the first. One that they jump over comes an hour later.
pub fn in_zone<Tz: TimeZone>(time: NaiveDateTime, zone: &Tz) -> Option<DateTime<Tz>> {
    let shown = |time| zone.from_local_datetime(&time).earliest();
    shown(time).or_else(|| shown(time.checked_add_signed(TimeDelta::hours(1))?))
}

/// From `start` until just before `end`.
#[derive(Arguments, Clone, Debug, PartialEq)]
pub struct Span {
    start: Moment,
    pub end: Moment,
    #[arg(default)]
    invert: bool,
}

impl FromValue for Span {
    fn from_value(value: Value) -> Result<Self> {
        Self::from_named(value.into_map().context("expected a dictionary with `start` and `end`")?)
    }
}

impl Span {
    /// One that ends before it starts, such as from `10pm` to `6am`, goes over midnight.
    pub fn holds<Tz: TimeZone>(&self, now: &DateTime<Tz>) -> bool {
        let (has_started, has_ended) = (self.start.has_come(now), self.end.has_come(now));
        let wraps = self.end.today(now) < self.start.today(now);
        self.invert != if wraps { has_started || !has_ended } else { has_started && !has_ended }
    }
}
