//! Reading one entry of a schedule.

use anyhow::{Context as _, anyhow, bail, ensure};
use brine_proto::{Args, Map, Value};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use croner::parser::CronParser;

use super::times::{Moment, Span};
use super::{Limits, Rhythm, Task, Timing};
use crate::{Arguments, FromValue, Result};

/// The keys of a schedule that are no tasks, and hold for all of them.
pub const SHARED_KEYS: [&str; 4] = ["enabled", "skip_function", "skip_during_range", "splay"];
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

#[derive(Arguments)]
struct Entry {
    function: String,
    /// The function's arguments.
    #[arg(default)]
    args: Vec<Value>,
    /// Its named arguments.
    kwargs: Option<Map>,
    /// Run at this interval, to which `minutes`, `hours` and `days` add.
    seconds: Option<f64>,
    minutes: Option<f64>,
    hours: Option<f64>,
    days: Option<f64>,
    /// Run as this crontab line says. A sixth field gives seconds.
    cron: Option<String>,
    /// Run at these times, such as `5:00pm` or `Monday 17:00`.
    #[arg(default)]
    when: Vec<Value>,
    /// Run at this one time, which has the format `once_fmt`.
    once: Option<String>,
    once_fmt: Option<String>,
    /// Run when the job is taken up too. That is the default for an interval.
    run_on_start: Option<bool>,
    /// Wait up to this many seconds longer, or from `start` to `end` seconds.
    splay: Option<Splay>,
    /// Run only from `start` to `end`, or with `invert` only at other times.
    range: Option<Span>,
    /// Do not run from `start` to `end`.
    skip_during_range: Option<Span>,
    /// Run when that range ends.
    #[arg(default)]
    run_after_skip_range: bool,
    after: Option<Moment>,
    until: Option<Moment>,
    /// Times that `schedule.postpone_job` has added.
    #[arg(default)]
    run_explicit: Vec<Explicit>,
    /// Times that `schedule.skip_job` has taken out.
    #[arg(default)]
    skip_explicit: Vec<Explicit>,
    /// While this many runs are going, the next is left out.
    #[arg(default = 1_usize)]
    maxrunning: usize,
    /// With `False`, `maxrunning` does not hold.
    #[arg(default = true)]
    jid_include: bool,
    /// With `False`, results stay out of the job cache.
    return_job: Option<Value>,
    /// Data that is kept with the job.
    metadata: Option<Map>,
    #[arg(default = true)]
    enabled: bool,
}

/// Salt's names for one thing, and the one that is kept.
const SYNONYMS: [(&str, &str); 4] =
    [("job_args", "args"), ("job_kwargs", "kwargs"), ("func", "function"), ("fun", "function")];
/// What Salt notes in the entries that it saves and lists.
const NOTES: [&str; 3] = ["name", "run", "saved"];
/// A job goes on without them, as its result is in the job cache.
const RETURNER_KEYS: [&str; 3] = ["returner", "return_config", "return_kwargs"];

/// An entry with one name for each thing, and nothing that is unset.
pub fn normalized(entry: Map) -> Map {
    let usual = |key: Value| {
        SYNONYMS.iter().find(|(other, _)| key.as_str() == Some(other)).map_or(key, |pair| pair.1.into())
    };
    entry.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (usual(key), value)).collect()
}

pub fn task(name: &str, given: &Value, schedule: &Map, whens: &Map) -> Result<Task> {
    let mut given = normalized(Map::from_value(given.clone())?);
    given.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with('_') || NOTES.contains(&key)));
    for key in RETURNER_KEYS.into_iter().filter(|key| given.remove(*key).is_some()) {
        tracing::warn!("`{key}` of the scheduled job `{name}` has no effect: Brine has no returners");
    }
    for key in ["splay", "skip_during_range"] {
        if let Some(shared) = schedule.get(key) {
            given.entry(key.into()).or_insert_with(|| shared.clone());
        }
    }
    let entry = Entry::from_named(given)?;
    let rhythm = entry.rhythm(whens)?;
    let times = |listed: Vec<Explicit>| listed.into_iter().map(|time| time.0).collect();
    let mut args = Args::from_list(entry.args);
    args.named.extend(entry.kwargs.unwrap_or_default());
    Ok(Task {
        name: name.to_owned(),
        function: entry.function,
        args,
        max_running: if entry.jid_include { entry.maxrunning.max(1) } else { usize::MAX },
        return_job: entry.return_job.is_none_or(|wish| wish.is_truthy() && wish.as_str() != Some("nocache")),
        metadata: entry.metadata.unwrap_or_default(),
        enabled: entry.enabled && schedule.get("enabled").is_none_or(Value::is_truthy),
        timing: Timing {
            on_start: entry.run_on_start.unwrap_or(matches!(rhythm, Rhythm::Every(_))),
            rhythm,
            splay: entry.splay.map_or((0, 0), |splay| (splay.start, splay.end)),
            extra: times(entry.run_explicit),
        },
        limits: Limits {
            after: entry.after,
            until: entry.until,
            range: entry.range,
            pause: entry.skip_during_range,
            runs_after_pause: entry.run_after_skip_range,
            skipped: times(entry.skip_explicit),
            stand_in: schedule.get("skip_function").and_then(Value::as_str).map(str::to_owned),
        },
    })
}

impl Entry {
    fn rhythm(&self, whens: &Map) -> Result<Rhythm> {
        let units = [(self.seconds, 1.0), (self.minutes, 60.0), (self.hours, 3600.0), (self.days, 86_400.0)];
        let seconds = units.into_iter().filter_map(|(count, unit)| Some(count? * unit)).reduce(|a, b| a + b);
        match (seconds, &self.cron, self.when.as_slice(), &self.once) {
            (Some(seconds), None, [], None) => {
                ensure!(seconds > 0.0, "its interval must be longer than zero");
                Ok(Rhythm::Every(
                    TimeDelta::try_seconds(seconds.ceil() as i64).context("its interval is too long")?,
                ))
            }
            (None, Some(line), [], None) => cron(line).context("`cron` is wrong"),
            (None, None, times @ [_, ..], None) => {
                let moment = |time: &Value| Moment::from_value(whens.get(time).unwrap_or(time).clone());
                times.iter().map(moment).collect::<Result<_>>().map(Rhythm::When).context("`when` is wrong")
            }
            (None, None, [], Some(time)) => {
                parse_exactly(time, self.once_fmt.as_deref()).map(Rhythm::Once).context("`once` is wrong")
            }
            _ => bail!("it needs exactly one of `cron`, `when`, `once` and an interval, such as `minutes`"),
        }
    }
}

/// Salt has seconds in a sixth field, and the parser has them first.
fn cron(line: &str) -> Result<Rhythm> {
    let mut fields: Vec<_> = line.split_whitespace().collect();
    if let Some(six) = fields.get_mut(..6) {
        six.rotate_right(1);
    }
    let parsed = CronParser::builder().sloppy_ranges(true).build().parse(&fields.join(" "));
    Ok(Rhythm::Cron(Box::new(parsed?)))
}

/// Python's `strptime`. The default format is [`TIME_FORMAT`].
pub fn parse_exactly(time: &str, format: Option<&str>) -> Result<NaiveDateTime> {
    let format = format.unwrap_or(TIME_FORMAT);
    let whole_day = |_| NaiveDate::parse_from_str(time, format).map(|day| day.and_time(NaiveTime::MIN));
    let parsed = NaiveDateTime::parse_from_str(time, format).or_else(whole_day);
    parsed.map_err(|_| anyhow!("`{time}` does not have the format `{format}`"))
}

#[derive(Arguments)]
struct Splay {
    start: u32,
    end: u32,
}

impl FromValue for Splay {
    fn from_value(value: Value) -> Result<Self> {
        let splay = match value {
            Value::Map(bounds) => Self::from_named(bounds)?,
            most => u32::from_value(most).map(|end| Self { start: end.min(1), end })?,
        };
        ensure!(splay.start <= splay.end, "expected an `end` that is not less than `start`");
        Ok(splay)
    }
}

struct Explicit(NaiveDateTime);

impl FromValue for Explicit {
    fn from_value(value: Value) -> Result<Self> {
        let text = |key| value.get(key).and_then(Value::as_str);
        parse_exactly(text("time").context("expected a `time`")?, text("time_fmt")).map(Self)
    }
}
