//! `service`: asking after services, and starting, stopping and enabling them.

use brine_proto::{Map, Value};
use brine_sls::python;

use crate::system::services::{self, Boot, Service, Status};
use crate::{Arguments, Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    AVAILABLE, MISSING, ENABLED, DISABLED, STATUS, GET_ALL, GET_ENABLED, GET_DISABLED, GET_RUNNING, OFFLINE, SHOW,
    START, STOP, RESTART, RELOAD, FORCE_RELOAD, ENABLE, DISABLE, MASK, UNMASK, MASKED, SYSTEMCTL_RELOAD,
];

/// The arguments for systemd alone.
#[derive(Arguments)]
pub struct Manner {
    /// Does not wait until systemd has done it.
    #[arg(default)]
    pub no_block: bool,
    /// Unmasks the unit first.
    #[arg(default)]
    unmask: bool,
    /// The same, for a mask that lasts until the next boot.
    #[arg(default)]
    unmask_runtime: bool,
}

impl Manner {
    /// For each mask that is to go, whether it is the runtime one.
    pub fn masks(&self, name: &str) -> Vec<bool> {
        let masks = [(self.unmask, false), (self.unmask_runtime, true)].into_iter();
        masks
            .filter(|(lifted, runtime)| *lifted && services::is_masked(name, *runtime))
            .map(|(_, runtime)| runtime)
            .collect()
    }

    pub fn unmask(&self, name: &str) -> Result<()> {
        self.masks(name).into_iter().try_for_each(|runtime| services::set_masked(name, false, runtime))
    }

    fn control(&self, context: &Context, name: &str, verb: &str) -> Result<bool> {
        let service = Service::new(name, context)?;
        self.unmask(name)?;
        service.control(verb, self.no_block).map(|()| true)
    }
}

fn status_of(context: &Context, name: &str) -> Result<Status> {
    Service::new(name, context)?.status(None)
}

fn those(context: &Context, wanted: impl Fn(&Status) -> bool) -> Result<Vec<String>> {
    let mut names = services::names()?;
    // A template has no state of its own.
    names.retain(|name| !name.ends_with('@') && !name.contains("@."));
    Ok(names
        .into_iter()
        .filter(|name| status_of(context, name).is_ok_and(|status| wanted(&status)))
        .collect())
}

/// Whether there is such a service.
#[function(read_only)]
fn available(context: &Context, name: String) -> Result<bool> {
    Ok(status_of(context, &name)?.available)
}

/// Whether there is no such service.
#[function(read_only)]
fn missing(context: &Context, name: String) -> Result<bool> {
    Ok(!available(context, name)?)
}

/// Whether a service starts at boot.
#[function(read_only, lacks = "root")]
fn enabled(context: &Context, name: String) -> Result<bool> {
    Ok(status_of(context, &name)?.boots_as(true))
}

/// Whether a service does not start at boot.
#[function(read_only, lacks = "root")]
fn disabled(context: &Context, name: String) -> Result<bool> {
    let status = status_of(context, &name)?;
    Ok(!status.boots_as(true) && (status.available || services::systemd_runs()))
}

/// Whether a service is running. A glob gives a dictionary.
#[function(read_only)]
fn status(
    context: &Context,
    name: String,
    /// Without systemd: a pattern for the service's command line, to look for instead of asking its script.
    sig: Option<String>,
) -> Result<Value> {
    let runs = |name: &str| Ok(Service::new(name, context)?.status(sig.as_deref())?.running);
    if !name.contains(['*', '?', '[']) {
        return runs(&name).map(Into::into);
    }
    let matching =
        services::names()?.into_iter().filter(|known| python::fnmatch(&name, known) && !known.ends_with('@'));
    matching.map(|name| runs(&name).map(|running| (name, running))).collect::<Result<Map>>().map(Into::into)
}

/// The names of all services.
#[function(read_only, lacks = "root")]
fn get_all() -> Result<Value> {
    Ok(services::names()?.into_iter().collect())
}

/// The services that start at boot.
#[function(read_only, lacks = "root")]
fn get_enabled(context: &Context) -> Result<Vec<String>> {
    those(context, |status| status.boot == Boot::Enabled)
}

/// The services that could start at boot, and do not.
#[function(read_only, lacks = "root")]
fn get_disabled(context: &Context) -> Result<Vec<String>> {
    those(context, |status| status.boot == Boot::Disabled)
}

/// The services that are running.
#[function(read_only)]
fn get_running(context: &Context) -> Result<Vec<String>> {
    those(context, |status| status.running)
}

/// Whether systemd is installed but has not booted this system, as in a chroot.
#[function(quick)]
fn offline() -> bool {
    services::is_offline()
}

/// The properties of a systemd unit, as text.
#[function(read_only, lacks = "root")]
fn show(name: String) -> Result<Map> {
    services::properties(&name)
}

/// Starts a service.
#[function]
fn start(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<bool> {
    manner.control(context, &name, "start")
}

/// Stops a service.
#[function]
fn stop(context: &Context, name: String, #[arg(default)] no_block: bool) -> Result<bool> {
    Service::new(&name, context)?.control("stop", no_block).map(|()| true)
}

/// Stops a service and starts it again.
#[function]
fn restart(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<bool> {
    manner.control(context, &name, "restart")
}

/// Has a service read its settings again.
#[function]
fn reload(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<bool> {
    manner.control(context, &name, "reload")
}

/// Reloads a service if it can do that, or else restarts it.
#[function]
fn force_reload(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<bool> {
    manner.control(context, &name, "force-reload")
}

/// Has a service start at boot.
#[function(lacks = "root runlevels")]
fn enable(context: &Context, name: String, #[arg(flatten)] manner: Manner) -> Result<bool> {
    manner.unmask(&name)?;
    Service::new(&name, context)?.set_enabled(true).map(|()| true)
}

/// Keeps a service from starting at boot.
#[function(lacks = "root runlevels no_block")]
fn disable(context: &Context, name: String) -> Result<bool> {
    Service::new(&name, context)?.set_enabled(false).map(|()| true)
}

/// Keeps a systemd unit from starting at all. With `runtime`, that lasts until the next boot.
#[function(lacks = "root")]
fn mask(name: String, #[arg(default)] runtime: bool) -> Result<bool> {
    services::set_masked(&name, true, runtime).map(|()| true)
}

/// Lets a masked unit start again.
#[function(lacks = "root")]
fn unmask(name: String, #[arg(default)] runtime: bool) -> Result<bool> {
    services::set_masked(&name, false, runtime).map(|()| true)
}

/// Whether a systemd unit is masked.
#[function(quick, lacks = "root")]
fn masked(name: String, #[arg(default)] runtime: bool) -> bool {
    services::is_masked(&name, runtime)
}

/// Has systemd read its unit files again.
#[function]
fn systemctl_reload() -> Result<bool> {
    services::daemon_reload().map(|()| true)
}
