//! `service.running` and `service.dead`.

use std::time::Duration;

use anyhow::ensure;
use brine_proto::{Map, map};

use super::{boot_word, not_yet, unavailable};
use crate::functions::service::Manner;
use crate::system::Switch;
use crate::system::services::{self, Service, Status};
use crate::{Arguments, Context, Outcome, Plan, Result, State};

/// How long a service must stay up to count as started. One with bad settings dies within this.
const SETTLING_TIME: Duration = Duration::from_millis(300);

const OFFLINE: &str = "Running in OFFLINE mode. Nothing to do";

#[derive(Arguments)]
struct Common {
    name: String,
    /// Whether it starts at boot. By default that stays as it is.
    enable: Option<Switch>,
    /// Without systemd: a pattern for the service's command line, to look for instead of asking its script.
    sig: Option<String>,
    /// Seconds to wait after starting or stopping it, before looking whether that worked.
    init_delay: Option<Duration>,
    #[arg(flatten)]
    manner: Manner,
}

pub enum Change {
    /// The service is not there. A dry run hopes that it will be.
    Missing,
    /// A verb of the init system, and the boot setting, if either is needed.
    Converge(Option<&'static str>, Option<bool>),
    /// What a watched state's change asks for.
    React(&'static str),
}

impl Common {
    /// `None` on a system that is offline.
    fn observe(&self, context: &Context) -> Result<Option<Status>> {
        let service = Service::new(&self.name, context)?;
        (!services::is_offline()).then(|| service.status(self.sig.as_deref())).transpose()
    }

    fn plan(&self, status: &Status, verb: Option<&'static str>, settled: &str) -> Plan<Change> {
        let name = &self.name;
        let enable = self.enable.map(|enable| enable.0).filter(|enable| !status.boots_as(*enable));
        let comment = match (verb, enable) {
            (Some("stop"), _) => format!("Service {name} is set to be killed"),
            (Some(verb), _) => format!("Service {name} is set to {verb}"),
            (None, Some(enable)) => format!("Service {name} set to be {}", boot_word(enable)),
            (None, None) if !self.manner.masks(name).is_empty() => {
                format!("Service {name} would be unmasked")
            }
            (None, None) => return Plan::done(format!("The service {name} is already {settled}")),
        };
        Plan::change(Change::Converge(verb, enable), comment, Map::new())
    }

    /// Gives the verb, and makes sure that the service then runs, or for `stop` that it does not.
    fn control(&self, service: &Service, verb: &str) -> Result<()> {
        service.control(verb, self.manner.no_block)?;
        std::thread::sleep(self.init_delay.unwrap_or_default());
        if self.manner.no_block {
            return Ok(());
        }
        let first = service.fresh_status(self.sig.as_deref())?;
        if verb == "stop" {
            ensure!(!first.running, "it is still running");
            return Ok(());
        }
        std::thread::sleep(SETTLING_TIME);
        let later = service.fresh_status(self.sig.as_deref())?;
        ensure!(later.running, "it is not running");
        ensure!(first.instance == later.instance, "it died, and systemd started it again");
        Ok(())
    }

    fn apply(&self, change: Change, context: &Context) -> Result<Outcome> {
        let (name, service) = (&self.name, Service::new(&self.name, context)?);
        let failure = |summary: String, error: anyhow::Error| {
            let log = service.last_words().map(|words| format!("\n{words}")).unwrap_or_default();
            Outcome::failed(format!("{summary}: {error:#}{log}"))
        };
        let (verb, enable) = match change {
            Change::Missing => return Ok(Outcome::failed(unavailable(name))),
            Change::Converge(verb, enable) => (verb, enable),
            Change::React(verb) => {
                let outcome = match self.control(&service, verb) {
                    Ok(()) => Outcome::ok(format!("Service {}", past(verb))),
                    Err(error) => failure(format!("Failed to {verb} the service"), error),
                };
                let changes = map! { name => outcome.result };
                return Ok(outcome.with_changes(changes));
            }
        };
        self.manner.unmask(name)?;
        let ending = verb.map_or(Ok(()), |verb| self.control(&service, verb));
        enable.map(|enable| service.set_enabled(enable)).transpose()?;
        let is_stop = verb == Some("stop");
        if let Err(error) = ending {
            let changes = enable.map(|_| map! { name => true }).unwrap_or_default();
            let outcome =
                failure(format!("Service {name} failed to {}", if is_stop { "die" } else { "start" }), error);
            // Whatever a watched state changed, a second try would fail the same way.
            return Ok(Outcome { changes, extra: map! { "skip_watch" => true }, ..outcome });
        }
        let comment = match (verb, enable) {
            (None, Some(enable)) => {
                format!("Service {name} has been {}, and is in the desired state", boot_word(enable))
            }
            (_, Some(enable)) => {
                format!(
                    "Service {name} has been {}, and is {}",
                    boot_word(enable),
                    if is_stop { "dead" } else { "running" }
                )
            }
            (None, None) => format!("Service {name} was unmasked"),
            (Some("stop"), None) => format!("Service {name} was killed"),
            (Some(_), None) => format!("Started service {name}"),
        };
        // Salt reports a new boot setting as `True`, and otherwise whether the service now runs.
        Ok(Outcome::ok(comment).with_changes(map! { name => enable.is_some() || !is_stop }))
    }
}

fn past(verb: &str) -> String {
    if verb == "stop" { "stopped".into() } else { format!("{verb}ed") }
}

fn reaction(verb: &'static str) -> Plan<Change> {
    Plan::change(Change::React(verb), format!("Service is set to be {}", past(verb)), Map::new())
}

/// Keeps a service running, and restarts it when a watched state changes. It fails unless the service stays up.
#[derive(Arguments)]
#[arguments(lenient, lacks = "beacon beacon_data runlevels")]
pub struct Running {
    #[arg(flatten)]
    common: Common,
    /// Reloads instead of restarting.
    #[arg(default)]
    reload: bool,
    /// With `reload`, restarts a service that cannot reload.
    #[arg(default)]
    force: bool,
    /// Not needed: every restart stops the service and starts it.
    _full_restart: Option<bool>,
}

impl Running {
    fn renewal(&self) -> &'static str {
        match (self.reload, self.force) {
            (true, true) => "force-reload",
            (true, false) => "reload",
            (false, _) => "restart",
        }
    }
}

impl State for Running {
    type Seen = Option<Status>;
    type Change = Change;

    fn observe(&self, context: &Context) -> Result<Option<Status>> {
        self.common.observe(context)
    }

    fn plan(&self, status: Option<Status>) -> Result<Plan<Change>> {
        Ok(match status {
            None => Plan::done(OFFLINE),
            Some(status) if status.available => {
                self.common.plan(&status, (!status.running).then_some("start"), "running")
            }
            Some(_) => Plan::change(Change::Missing, not_yet(&self.common.name, "started"), Map::new()),
        })
    }

    fn apply(&self, change: Change, context: &Context) -> Result<Outcome> {
        // The engine takes any change for the answer to `watch`, but enabling a service does not renew it.
        let is_triggered =
            context.state().is_some_and(|state| state.requires.iter().any(|other| other.triggered));
        let change = match change {
            Change::Converge(None, enable) if is_triggered => Change::Converge(Some(self.renewal()), enable),
            change => change,
        };
        self.common.apply(change, context)
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Change>>> {
        Ok(Some(match self.observe(context)? {
            Some(status) if status.available => {
                reaction(if status.running { self.renewal() } else { "start" })
            }
            missing => self.plan(missing)?,
        }))
    }
}

/// Keeps a service stopped. One that is not installed counts as stopped.
#[derive(Arguments)]
#[arguments(lenient, lacks = "beacon beacon_data runlevels")]
pub struct Dead {
    #[arg(flatten)]
    common: Common,
}

impl State for Dead {
    type Seen = Option<Status>;
    type Change = Change;

    fn observe(&self, context: &Context) -> Result<Option<Status>> {
        self.common.observe(context)
    }

    fn plan(&self, status: Option<Status>) -> Result<Plan<Change>> {
        Ok(match status {
            None => Plan::done(OFFLINE),
            Some(status) if !status.available && !status.running => {
                Plan::done(unavailable(&self.common.name))
            }
            Some(status) => self.common.plan(&status, status.running.then_some("stop"), "dead"),
        })
    }

    fn apply(&self, change: Change, context: &Context) -> Result<Outcome> {
        self.common.apply(change, context)
    }

    fn react(&self, context: &Context) -> Result<Option<Plan<Change>>> {
        let runs = self.observe(context)?.is_some_and(|status| status.running);
        Ok(Some(if runs { reaction("stop") } else { Plan::done("Service is already stopped") }))
    }
}
