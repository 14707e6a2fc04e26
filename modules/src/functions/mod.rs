//! The execution modules.

pub mod archive;
pub mod cmd;
mod config;
mod cp;
pub(crate) mod environ;
mod file;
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
    ("archive", archive::FUNCTIONS),
    ("cmd", cmd::FUNCTIONS),
    ("config", config::FUNCTIONS),
    ("cp", cp::FUNCTIONS),
    ("environ", environ::FUNCTIONS),
    ("file", file::change::FUNCTIONS),
    ("file", file::find::FUNCTIONS),
    ("file", file::query::FUNCTIONS),
    ("file", file::text::FUNCTIONS),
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
