//! `beacons`: listing and editing what this machine watches. Changes last until the agent stops, unless saved.

use brine_proto::{Map, Value, map};
use brine_sls::python;

use super::schedule::steering::switched;
use crate::beacons::{self, Watch};
use crate::duties::{Duty, Listing, verdict};
use crate::{Arguments, Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    LIST, LIST_AVAILABLE, ADD, MODIFY, DELETE, RESET, SAVE, ENABLE, DISABLE, ENABLE_BEACON, DISABLE_BEACON,
];

#[derive(Arguments)]
struct Manner {
    /// Only say what would be done.
    #[arg(default)]
    test: bool,
    /// Has no effect.
    _timeout: Option<f64>,
}

impl Manner {
    /// Makes the changes, or says why they cannot be made, or what they would be.
    fn change(
        &self,
        context: &Context,
        changes: Result<Map, String>,
        preview: String,
        done: String,
    ) -> Result<Map> {
        match changes {
            Err(reason) => Ok(verdict(false, reason)),
            Ok(_) if self.test => Ok(verdict(true, preview)),
            Ok(changes) => Duty::Beacons.change(context, changes, false).map(|()| verdict(true, done)),
        }
    }
}

/// Why this beacon cannot be changed, if it cannot.
pub fn check_own(listing: &Listing, name: &str, verb: &str) -> Result<(), String> {
    match listing.pillar.contains_key(name) && !listing.own.contains_key(name) {
        true => Err(format!("Cannot {verb} beacon item {name}, it is configured in pillar.")),
        false => Ok(()),
    }
}

pub fn check_options(name: &str, config: &Value, doing: &str) -> Result<(), String> {
    let refusal = |error| format!("Beacon {name} configuration invalid, not {doing}.\n{error:#}");
    Watch::new(name, config).map(drop).map_err(refusal)
}

pub fn differences(old: &Value, new: &Value) -> Map {
    let lines = |config| {
        let options = beacons::options(config).unwrap_or_default().into_iter();
        String::from_iter(
            options.map(|(key, value)| format!("{}:{}\n", python::str(&key), python::str(&value))),
        )
    };
    map! { "diff" => crate::edit::diff::unified(&lines(old), &lines(new)) }
}

/// A beacon's options, with `enabled` set.
pub fn with_switch(config: &Value, on: bool) -> Value {
    let mut options = beacons::options(config).unwrap_or_default();
    options.insert("enabled", on);
    as_listed(options)
}

/// Options in Salt's form, a list with a dictionary for each.
pub fn as_listed(options: Map) -> Value {
    options.into_iter().map(|(key, value)| map! { key => value }).collect()
}

/// The beacons with their options.
#[function(read_only)]
fn list(
    context: &Context,
    /// With `False` it is a dictionary instead of YAML text.
    #[arg(default = true)]
    return_yaml: bool,
    #[arg(default = true)] include_pillar: bool,
    #[arg(default = true)] include_opts: bool,
    /// Has no effect.
    _timeout: Option<f64>,
) -> Result<Value> {
    let mut listing = Duty::Beacons.list(context)?;
    listing.pillar.retain(|_, _| include_pillar);
    listing.own.retain(|_, _| include_opts);
    Ok(if return_yaml { Duty::Beacons.as_yaml(listing.merged()).into() } else { listing.merged().into() })
}

/// The kinds of beacon.
#[function(quick)]
fn list_available(#[arg(default = true)] return_yaml: bool) -> Value {
    let kinds = Value::from(beacons::kinds());
    let as_yaml = |kinds| brine_sls::yaml::dump(&map! { "beacons" => kinds }.into(), &Default::default());
    if return_yaml { as_yaml(kinds).into() } else { kinds }
}

/// Adds a beacon.
#[function]
fn add(context: &Context, name: String, beacon_data: Value, #[arg(flatten)] manner: Manner) -> Result<Map> {
    if Duty::Beacons.list(context)?.merged().contains_key(name.as_str()) {
        return Ok(verdict(true, format!("Beacon {name} is already configured.")));
    }
    let changes = check_options(&name, &beacon_data, "adding").map(|()| map! { &name => beacon_data });
    manner.change(
        context,
        changes,
        format!("Beacon: {name} would be added."),
        format!("Added beacon: {name}."),
    )
}

/// Replaces a beacon's options.
#[function]
fn modify(
    context: &Context,
    name: String,
    beacon_data: Value,
    #[arg(flatten)] manner: Manner,
) -> Result<Map> {
    let listing = Duty::Beacons.list(context)?;
    let differences = match listing.merged().get(name.as_str()) {
        None => return Ok(verdict(true, format!("Beacon {name} is not configured."))),
        Some(old) if *old == beacon_data => return Ok(verdict(true, format!("Job {name} in correct state"))),
        Some(old) => differences(old, &beacon_data),
    };
    let checked =
        check_own(&listing, &name, "modify").and_then(|()| check_options(&name, &beacon_data, "modifying"));
    let (preview, done) = (format!("Beacon: {name} would be modified."), format!("Modified beacon: {name}."));
    let mut outcome =
        manner.change(context, checked.clone().map(|()| map! { name => beacon_data }), preview, done)?;
    outcome.extend(checked.ok().map(|()| ("changes".into(), differences.into())));
    Ok(outcome)
}

/// Removes a beacon.
#[function]
fn delete(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<Map> {
    let changes = check_own(&Duty::Beacons.list(context)?, &name, "delete").map(|()| map! { &name => () });
    manner.change(
        context,
        changes,
        format!("Beacon: {name} would be deleted."),
        format!("Deleted beacon: {name}."),
    )
}

/// Removes every beacon but those in pillar.
#[function]
fn reset(context: &Context, #[arg(flatten)] manner: Manner) -> Result<Map> {
    let changes = Duty::Beacons.list(context)?.own.into_iter().map(|(name, _)| (name, ())).collect();
    manner.change(
        context,
        Ok(changes),
        "Beacons would be reset.".into(),
        "Beacon configuration reset.".into(),
    )
}

/// Saves the beacons that are not in pillar to `minion.d/beacons.conf`.
#[function]
fn save(context: &Context) -> Result<Map> {
    Duty::Beacons.change(context, Map::new(), true)?;
    Ok(verdict(true, format!("Beacons saved to {}.", Duty::Beacons.file(context.settings()).display())))
}

fn switch_all(context: &Context, on: bool, manner: &Manner) -> Result<Map> {
    let (done, verb) = switched(on);
    let (preview, done) = (format!("Beacons would be {verb}."), format!("{done} beacons on minion."));
    manner.change(context, Ok(map! { "enabled" => on }), preview, done)
}

/// Lets the beacons run again.
#[function]
fn enable(context: &Context, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_all(context, true, &manner)
}

/// Stops every beacon.
#[function]
fn disable(context: &Context, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_all(context, false, &manner)
}

fn switch_one(context: &Context, name: &str, on: bool, manner: &Manner) -> Result<Map> {
    let (listing, (done, verb)) = (Duty::Beacons.list(context)?, switched(on));
    let changes = check_own(&listing, name, verb.trim_end_matches('d')).and_then(|()| {
        let config =
            listing.own.get(name).ok_or_else(|| format!("Beacon {name} is not currently configured."))?;
        Ok(map! { name => with_switch(config, on) })
    });
    manner.change(
        context,
        changes,
        format!("Beacon {name} would be {verb}."),
        format!("{done} beacon {name} on minion."),
    )
}

/// Lets a beacon run again.
#[function]
fn enable_beacon(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_one(context, &name, true, &manner)
}

/// Stops a beacon.
#[function]
fn disable_beacon(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<Map> {
    switch_one(context, &name, false, &manner)
}
