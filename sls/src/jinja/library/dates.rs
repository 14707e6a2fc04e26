//! `strftime`.

use chrono::{DateTime, Local, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use minijinja::Value;

use crate::jinja::args::Builtin::Plain;
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, carry};
use crate::jinja::values::{Python, View};
use crate::python::strftime;

const DATES: [&str; 9] = [
    "%Y-%m-%d",
    "%m/%d/%Y",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%Y%m%d",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%a, %d %b %Y",
];
const TIMES: [&str; 2] = ["%H:%M:%S%.f", "%H:%M"];

pub const FILTERS: Table = &[("strftime date_format", Plain(format))];

fn format(date: &Value, args: &Args) -> Result<Value> {
    let ([], [format]) = args.bind([], ["format"])?;
    let moment = match date.view() {
        View::None => Some(Local::now().naive_local()),
        View::Str(text) => parse(text.trim()),
        _ => from_timestamp(date.float()?),
    };
    let hint =
        "give seconds since 1970, a date such as `2002-12-25 10:30`, or `now`, `tomorrow` or `+2 days`";
    let moment = moment
        .ok_or_else(|| carry(crate::Error::new(format!("cannot read the date '{date}'")).hint(hint)))?;
    Ok(strftime(moment, format.text("%Y-%m-%d")?).map_err(carry)?.into())
}

fn from_timestamp(seconds: f64) -> Option<NaiveDateTime> {
    let moment =
        DateTime::from_timestamp_micros((seconds * 1e6).round() as i64).filter(|_| seconds.abs() < 1e12)?;
    Some(moment.with_timezone(&Local).naive_local())
}

/// Salt reads words such as `now` in UTC.
fn parse(text: &str) -> Option<NaiveDateTime> {
    let now = Utc::now().naive_utc();
    let midnight = |days| now.date().and_time(NaiveTime::MIN).checked_add_signed(TimeDelta::days(days));
    match text.to_lowercase().as_str() {
        "now" | "" => Some(now),
        "today" | "midnight" => midnight(0),
        "tomorrow" => midnight(1),
        "yesterday" => midnight(-1),
        _ if let Some(seconds) = text.strip_prefix('@') => {
            Some(DateTime::from_timestamp(seconds.parse().ok()?, 0)?.naive_utc())
        }
        words => {
            absolute(text).or_else(|| relative(words, now)).or_else(|| from_timestamp(text.parse().ok()?))
        }
    }
}

/// A time zone after the time is dropped, as in Salt.
fn absolute(text: &str) -> Option<NaiveDateTime> {
    DATES.iter().find_map(|format| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let time =
            |format| Some(NaiveTime::parse_and_remainder(rest.strip_prefix([' ', 'T'])?, format).ok()?.0);
        let is_likely = chrono::Datelike::year(&date) >= 1000;
        Some(date.and_time(if rest.is_empty() {
            NaiveTime::MIN
        } else {
            TIMES.into_iter().find_map(time)?
        }))
        .filter(|_| is_likely)
    })
}

/// Such as `+2 days` or `1 week ago`.
fn relative(words: &str, now: NaiveDateTime) -> Option<NaiveDateTime> {
    let (words, sign) = words.strip_suffix(" ago").map_or((words, 1), |words| (words, -1));
    let (count, unit) = words.trim_start_matches("now ").split_once(' ')?;
    let count = sign
        * match count {
            "next" => 1,
            "last" => -1,
            _ => i64::from(count.parse::<i32>().ok()?),
        };
    let seconds = match unit.trim_end_matches('s') {
        unit @ ("month" | "year") => {
            let months = Months::new((count.abs() * if unit == "year" { 12 } else { 1 }).try_into().ok()?);
            return if count < 0 { now.checked_sub_months(months) } else { now.checked_add_months(months) };
        }
        "second" | "sec" => 1,
        "minute" | "min" => 60,
        "hour" => 3600,
        "day" => 24 * 3600,
        "week" => 7 * 24 * 3600,
        _ => return None,
    };
    now.checked_add_signed(TimeDelta::try_seconds(count * seconds)?)
}
