//! `service.enabled`, `disabled`, `masked` and `unmasked`.

use anyhow::ensure;
use brine_proto::{Map, map};

use super::{boot_word, not_yet, unavailable};
use crate::system::old_new;
use crate::system::services::{self, Service, Status};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

fn plan_boot(name: &str, status: &Status, enable: bool) -> Plan<()> {
    let word = boot_word(enable);
    match status.available {
        false if enable => Plan::change((), not_yet(name, word), Map::new()),
        false => Plan::done(unavailable(name)),
        true if status.boots_as(enable) => {
            Plan::done(format!("Service {name} is already {word}, and is in the desired state"))
        }
        true => Plan::change((), format!("Service {name} set to be {word}"), Map::new()),
    }
}

fn set_boot(name: &str, enable: bool, context: &Context) -> Result<Outcome> {
    let service = Service::new(name, context)?;
    ensure!(service.status(None)?.available, unavailable(name));
    service.set_enabled(enable)?;
    let comment = format!("Service {name} has been {}, and is in the desired state", boot_word(enable));
    Ok(Outcome::ok(comment).with_changes(map! { name => true }))
}

/// Has a service start at boot, whether or not it runs now. Not tried with `chkconfig`.
#[derive(Arguments)]
#[arguments(lenient, lacks = "runlevels")]
pub struct Enabled {
    name: String,
}

impl State for Enabled {
    type Seen = Status;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<Status> {
        Service::new(&self.name, context)?.status(None)
    }

    fn plan(&self, status: Status) -> Result<Plan<()>> {
        Ok(plan_boot(&self.name, &status, true))
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        set_boot(&self.name, true, context)
    }
}

/// Keeps a service from starting at boot, whether or not it runs now.
#[derive(Arguments)]
#[arguments(lenient, lacks = "runlevels")]
pub struct Disabled {
    name: String,
}

impl State for Disabled {
    type Seen = Status;
    type Change = ();

    fn observe(&self, context: &Context) -> Result<Status> {
        Service::new(&self.name, context)?.status(None)
    }

    fn plan(&self, status: Status) -> Result<Plan<()>> {
        Ok(plan_boot(&self.name, &status, false))
    }

    fn apply(&self, (): (), context: &Context) -> Result<Outcome> {
        set_boot(&self.name, false, context)
    }
}

#[derive(Arguments)]
struct Mask {
    name: String,
    /// The mask that lasts until the next boot.
    #[arg(default)]
    runtime: bool,
}

impl Mask {
    fn word(&self, masked: bool) -> String {
        format!("{}{}masked", if self.runtime { "runtime " } else { "" }, if masked { "" } else { "un" })
    }

    fn changes(&self, masked: bool) -> Map {
        map! { self.word(true) => old_new(!masked, masked) }
    }

    fn plan(&self, is_masked: bool, masked: bool) -> Plan<()> {
        let (name, word) = (&self.name, self.word(masked));
        match is_masked == masked {
            true => {
                Plan::done(format!("Service {name} {} already {word}", if masked { "is" } else { "was" }))
            }
            false => Plan::change((), format!("Service {name} would be {word}"), self.changes(masked)),
        }
    }

    fn apply(&self, masked: bool) -> Result<Outcome> {
        services::set_masked(&self.name, masked, self.runtime)?;
        Ok(Outcome::ok(format!("Service {} was {}", self.name, self.word(masked)))
            .with_changes(self.changes(masked)))
    }
}

/// Keeps a systemd unit from starting at all.
#[derive(Arguments)]
pub struct Masked {
    #[arg(flatten)]
    mask: Mask,
}

impl State for Masked {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(services::is_masked(&self.mask.name, self.mask.runtime))
    }

    fn plan(&self, is_masked: bool) -> Result<Plan<()>> {
        Ok(self.mask.plan(is_masked, true))
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        self.mask.apply(true)
    }
}

/// Lets a masked systemd unit start again.
#[derive(Arguments)]
pub struct Unmasked {
    #[arg(flatten)]
    mask: Mask,
}

impl State for Unmasked {
    type Seen = bool;
    type Change = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(services::is_masked(&self.mask.name, self.mask.runtime))
    }

    fn plan(&self, is_masked: bool) -> Result<Plan<()>> {
        Ok(self.mask.plan(is_masked, false))
    }

    fn apply(&self, (): (), _: &Context) -> Result<Outcome> {
        self.mask.apply(false)
    }
}
