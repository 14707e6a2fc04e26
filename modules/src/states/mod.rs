//! The state modules.

mod alias;
mod alternatives;
mod archive;
mod beacon;
mod cmd;
mod cron;
mod debconf;
mod docker_container;
mod docker_image;
mod duty;
mod editor;
mod environ;
mod event;
mod file;
mod git;
mod grains;
mod group;
mod host;
mod ini;
mod kmod;
mod locale;
pub(crate) mod module;
mod mount;
mod password;
mod pip;
mod pkg;
mod pkgrepo;
mod salt;
mod schedule;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod sysctl;
mod test;
mod timezone;
mod user;
mod virtualenv;

use crate::StateEntry;
use crate::table::Table;

#[rustfmt::skip]
pub static STATES: Table<StateEntry> = Table(&[
    ("alias", alias::STATES),
    ("alternatives", alternatives::STATES),
    ("archive", archive::STATES),
    ("beacon", beacon::STATES),
    ("cmd", cmd::STATES),
    ("cron", cron::STATES),
    ("debconf", debconf::STATES),
    ("docker_container", docker_container::STATES),
    ("docker_image", docker_image::STATES),
    ("environ", environ::STATES),
    ("event", event::STATES),
    ("file", file::STATES),
    ("git", git::STATES),
    ("grains", grains::STATES),
    ("group", group::STATES),
    ("host", host::STATES),
    ("ini", ini::STATES),
    ("kmod", kmod::STATES),
    ("locale", locale::STATES),
    ("module", module::STATES),
    ("mount", mount::STATES),
    ("pip", pip::STATES),
    ("pkg", pkg::STATES),
    ("pkgrepo", pkgrepo::STATES),
    ("salt", salt::STATES),
    ("schedule", schedule::STATES),
    ("service", service::STATES),
    ("ssh_auth", ssh_auth::STATES),
    ("ssh_known_hosts", ssh_known_hosts::STATES),
    ("saltutil", crate::functions::sync::STATES),
    ("stateconf", test::STATECONF),
    ("sysctl", sysctl::STATES),
    ("test", test::STATES),
    ("timezone", timezone::STATES),
    ("user", user::STATES),
    ("virtualenv", virtualenv::STATES),
]);
