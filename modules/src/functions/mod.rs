//! The execution modules.

pub mod archive;
pub mod cmd;
mod config;
mod cp;
mod defaults;
mod dns;
pub(crate) mod environ;
mod file;
pub(crate) mod grains;
mod hashutil;
mod http;
mod ini;
mod jobs;
mod log;
pub(crate) mod matching;
mod mine;
mod network;
pub(crate) mod pillar;
mod pkg;
mod queries;
mod random;
mod refresh;
mod runner;
mod service;
mod slsutil;
mod ssh;
mod state;
mod sys;
pub(crate) mod test;
pub(crate) mod users;

use crate::Function;
use crate::table::Table;

#[rustfmt::skip]
pub static FUNCTIONS: Table<Function> = Table(&[
    ("alternatives", queries::ALTERNATIVES),
    ("archive", archive::FUNCTIONS),
    ("cmd", cmd::FUNCTIONS),
    ("config", config::FUNCTIONS),
    ("cp", cp::FUNCTIONS),
    ("defaults", defaults::FUNCTIONS),
    ("dig", dns::DIG),
    ("dnsutil", dns::DNSUTIL),
    ("environ", environ::FUNCTIONS),
    ("file", file::change::FUNCTIONS),
    ("file", file::find::FUNCTIONS),
    ("file", file::query::FUNCTIONS),
    ("file", file::text::FUNCTIONS),
    ("git", queries::GIT),
    ("grains", grains::FUNCTIONS),
    ("group", users::GROUP),
    ("hashutil", hashutil::FUNCTIONS),
    ("http", http::FUNCTIONS),
    ("ini", ini::FUNCTIONS),
    ("key", queries::KEY),
    ("log", log::FUNCTIONS),
    ("match", matching::FUNCTIONS),
    ("mine", mine::FUNCTIONS),
    ("netaddress", network::RANGES),
    ("network", network::FUNCTIONS),
    ("pillar", pillar::FUNCTIONS),
    ("pkg", pkg::FUNCTIONS),
    ("random", random::FUNCTIONS),
    ("saltutil", jobs::FUNCTIONS),
    ("saltutil", refresh::FUNCTIONS),
    ("saltutil", runner::FUNCTIONS),
    ("service", service::FUNCTIONS),
    ("slsutil", slsutil::FUNCTIONS),
    ("ssh", ssh::FUNCTIONS),
    ("state", state::FUNCTIONS),
    ("state", state::control::FUNCTIONS),
    ("state", state::show::FUNCTIONS),
    ("status", queries::STATUS),
    ("sys", sys::FUNCTIONS),
    ("sysctl", queries::SYSCTL),
    ("test", test::FUNCTIONS),
    ("user", users::USER),
]);
