//! The execution modules.

pub mod cmd;
mod config;
mod cp;
pub(crate) mod environ;
pub(crate) mod grains;
mod ini;
mod jobs;
pub(crate) mod matching;
pub(crate) mod pillar;
mod state;
pub(crate) mod test;

use crate::Function;
use crate::table::Table;

#[rustfmt::skip]
pub static FUNCTIONS: Table<Function> = Table(&[
    ("cmd", cmd::FUNCTIONS),
    ("config", config::FUNCTIONS),
    ("cp", cp::FUNCTIONS),
    ("environ", environ::FUNCTIONS),
    ("grains", grains::FUNCTIONS),
    ("ini", ini::FUNCTIONS),
    ("match", matching::FUNCTIONS),
    ("pillar", pillar::FUNCTIONS),
    ("saltutil", jobs::FUNCTIONS),
    ("state", state::FUNCTIONS),
    ("state", state::control::FUNCTIONS),
    ("state", state::show::FUNCTIONS),
    ("test", test::FUNCTIONS),
]);
