//! `diskusage`, `memusage` and `load`: numbers that are told of when they pass a limit.

use anyhow::{Context as _, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::python::{self, Regex};

use super::{Beacon, Sighting, call};
use crate::{Arguments, Context, FromValue, Result, kernel};

/// `63%`, or just the number.
struct Percent(f64);

impl FromValue for Percent {
    fn from_value(value: Value) -> Result<Self> {
        f64::from_value(python::str(&value).replace('%', "").into())
            .map(Self)
            .context("expected a percentage")
    }
}

impl Percent {
    /// The `percent` of a `ps` function's result, if it has reached this.
    fn reached_by(&self, usage: &Value) -> Option<f64> {
        usage.get("percent")?.as_f64().filter(|used| *used >= self.0)
    }
}

/// A limit for the mount points that each expression matches.
struct DiskUsage(Vec<(Regex, Percent)>);

pub fn disk_usage(options: Map) -> Result<Box<dyn Beacon>> {
    let limit = |(mounts, most): (Value, Value)| {
        let mounts = python::str(&mounts);
        Ok((Regex::new(&format!("{mounts}$"))?, Percent::from_value(most).context(mounts)?))
    };
    Ok(Box::new(DiskUsage(options.into_iter().map(limit).collect::<Result<_>>()?)))
}

impl Beacon for DiskUsage {
    fn look(&mut self, context: &Context) -> Result<Vec<Sighting>> {
        // One folder can be mounted on several times.
        let points =
            indexmap::IndexSet::<_>::from_iter(kernel::mounts()?.into_iter().map(|mount| mount.point));
        let mut sightings = Vec::new();
        for (mounts, limit) in &self.0 {
            for point in points.iter().filter(|point| matches!(mounts.matches(point), Ok(Some(_)))) {
                let usage = call(context, "ps.disk_usage", vec![point.into()]).unwrap_or_default();
                let used = limit.reached_by(&usage);
                sightings
                    .extend(used.map(|used| (String::new(), map! { "diskusage" => used, "mount" => point })));
            }
        }
        Ok(sightings)
    }
}

#[derive(Arguments)]
struct MemoryUsage {
    percent: Percent,
}

pub fn memory_usage(options: Map) -> Result<Box<dyn Beacon>> {
    Ok(Box::new(MemoryUsage::from_named(options)?))
}

impl Beacon for MemoryUsage {
    fn look(&mut self, context: &Context) -> Result<Vec<Sighting>> {
        let used = self.percent.reached_by(&call(context, "ps.virtual_memory", Vec::new())?);
        Ok(Vec::from_iter(used.map(|used| (String::new(), map! { "memusage" => used }))))
    }
}

const PERIODS: [&str; 3] = ["1m", "5m", "15m"];

#[derive(Arguments)]
struct LoadOptions {
    averages: Map,
    #[arg(default)]
    onchangeonly: bool,
    #[arg(default = true)]
    emitatstartup: bool,
}

struct Load {
    /// For a place in `PERIODS`, the least and the most that is usual.
    bounds: Vec<(usize, f64, f64)>,
    only_changes: bool,
    tells_at_start: bool,
    /// For each of `bounds`, whether the load was outside it at the last look.
    was_outside: Option<Vec<bool>>,
}

pub fn load(options: Map) -> Result<Box<dyn Beacon>> {
    let LoadOptions { averages, onchangeonly, emitatstartup } = LoadOptions::from_named(options)?;
    ensure!(!averages.is_empty(), "`averages` needs one of `1m`, `5m` and `15m`");
    let bound = |(period, limits): (Value, Value)| {
        let place = PERIODS.iter().position(|known| period.as_str() == Some(known))?;
        let [least, most] = Vec::<f64>::from_value(limits).ok()?.try_into().ok()?;
        Some((place, least, most))
    };
    let bounds = averages.into_iter().map(bound).collect::<Option<_>>();
    let bounds = bounds.context("`averages` takes a list of two numbers for each of `1m`, `5m` and `15m`")?;
    Ok(Box::new(Load {
        bounds,
        only_changes: onchangeonly,
        tells_at_start: emitatstartup,
        was_outside: None,
    }))
}

impl Beacon for Load {
    fn look(&mut self, _: &Context) -> Result<Vec<Sighting>> {
        let text = kernel::text("loadavg")?;
        let averages = Vec::from_iter(text.split_whitespace().map_while(|word| word.parse::<f64>().ok()));
        ensure!(averages.len() >= PERIODS.len(), "/proc/loadavg does not give the load");
        let is_outside =
            |&(place, least, most): &(usize, f64, f64)| !(least..=most).contains(&averages[place]);
        let outside = Vec::from_iter(self.bounds.iter().map(is_outside));
        let is_news = match self.was_outside.replace(outside.clone()).filter(|_| self.only_changes) {
            Some(before) => outside.iter().zip(before).any(|(now, before)| *now && !before),
            None => outside.contains(&true) && (self.tells_at_start || !self.only_changes),
        };
        Ok(Vec::from_iter(is_news.then(|| (String::new(), kernel::labelled(&PERIODS, averages)))))
    }
}
