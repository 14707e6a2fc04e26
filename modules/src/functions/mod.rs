//! The execution modules.

pub(crate) mod aliases;
pub(crate) mod alternatives;
pub mod archive;
pub(crate) mod beacons;
pub mod cmd;
mod commanding;
mod config;
mod connections;
mod cp;
pub(crate) mod cron;
pub(crate) mod debconf;
mod defaults;
mod disk;
mod dns;
pub(crate) mod docker;
pub(crate) mod environ;
pub(crate) mod event;
mod file;
mod git;
mod grains;
mod hashutil;
mod hosts;
mod http;
mod ini;
mod jobs;
mod key;
pub(crate) mod kmod;
pub(crate) mod locale;
mod log;
pub(crate) mod matching;
pub(crate) mod mine;
pub(crate) mod mount;
mod network;
pub(crate) mod pillar;
pub(crate) mod pip;
pub(crate) mod pkg;
mod ps;
mod publish;
mod random;
mod refresh;
mod runner;
pub(crate) mod schedule;
pub(crate) mod service;
mod slsutil;
pub(crate) mod ssh;
pub(crate) mod state;
mod status;
pub(crate) mod sync;
mod sys;
pub(crate) mod sysctl;
mod system;
pub(crate) mod test;
pub(crate) mod timezone;
pub(crate) mod users;

use crate::Function;
use crate::table::Table;

#[rustfmt::skip]
pub static FUNCTIONS: Table<Function> = Table(&[
    ("aliases", aliases::FUNCTIONS),
    ("alternatives", alternatives::FUNCTIONS),
    ("archive", archive::FUNCTIONS),
    ("beacons", beacons::FUNCTIONS),
    ("cmd", cmd::FUNCTIONS),
    ("config", config::FUNCTIONS),
    ("cp", cp::FUNCTIONS),
    ("cron", cron::FUNCTIONS),
    ("debconf", debconf::FUNCTIONS),
    ("defaults", defaults::FUNCTIONS),
    ("dig", dns::DIG),
    ("disk", disk::FUNCTIONS),
    ("dnsutil", dns::DNSUTIL),
    ("docker", docker::FUNCTIONS),
    ("environ", environ::FUNCTIONS),
    ("event", event::FUNCTIONS),
    ("file", file::change::FUNCTIONS),
    ("file", file::find::FUNCTIONS),
    ("file", file::query::FUNCTIONS),
    ("file", file::text::FUNCTIONS),
    ("git", git::FUNCTIONS),
    ("grains", grains::FUNCTIONS),
    ("group", users::GROUP),
    ("group", users::change::GROUP),
    ("hashutil", hashutil::FUNCTIONS),
    ("hosts", hosts::FUNCTIONS),
    ("http", http::FUNCTIONS),
    ("ini", ini::FUNCTIONS),
    ("key", key::FUNCTIONS),
    ("kmod", kmod::FUNCTIONS),
    ("locale", locale::FUNCTIONS),
    ("log", log::FUNCTIONS),
    ("match", matching::FUNCTIONS),
    ("mine", mine::FUNCTIONS),
    ("mount", mount::FUNCTIONS),
    ("netaddress", network::RANGES),
    ("network", connections::FUNCTIONS),
    ("network", network::FUNCTIONS),
    ("pillar", pillar::FUNCTIONS),
    ("pip", pip::FUNCTIONS),
    ("pkg", pkg::FUNCTIONS),
    ("pkg", pkg::change::FUNCTIONS),
    ("pkg", pkg::repos::FUNCTIONS),
    ("ps", ps::FUNCTIONS),
    ("ps", ps::resources::FUNCTIONS),
    ("publish", publish::FUNCTIONS),
    ("random", random::FUNCTIONS),
    ("saltutil", commanding::FUNCTIONS),
    ("saltutil", jobs::FUNCTIONS),
    ("saltutil", refresh::FUNCTIONS),
    ("saltutil", runner::FUNCTIONS),
    ("saltutil", sync::FUNCTIONS),
    ("schedule", schedule::FUNCTIONS),
    ("schedule", schedule::steering::FUNCTIONS),
    ("service", service::FUNCTIONS),
    ("shadow", users::shadow::FUNCTIONS),
    ("slsutil", slsutil::FUNCTIONS),
    ("ssh", ssh::FUNCTIONS),
    ("state", state::FUNCTIONS),
    ("state", state::control::FUNCTIONS),
    ("state", state::show::FUNCTIONS),
    ("state", state::steering::FUNCTIONS),
    ("status", status::FUNCTIONS),
    ("sys", sys::FUNCTIONS),
    ("sysctl", sysctl::FUNCTIONS),
    ("system", system::FUNCTIONS),
    ("test", test::FUNCTIONS),
    ("timezone", timezone::FUNCTIONS),
    ("user", users::USER),
    ("user", users::change::USER),
    ("virtualenv", pip::VIRTUALENV),
]);
