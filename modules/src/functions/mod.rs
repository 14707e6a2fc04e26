//! The execution modules.

mod config;
pub(crate) mod grains;
mod jobs;
pub(crate) mod matching;
pub(crate) mod pillar;
mod test;

use crate::Function;
use crate::table::Table;

#[rustfmt::skip]
pub static FUNCTIONS: Table<Function> = Table(&[
    ("config", config::FUNCTIONS),
    ("grains", grains::FUNCTIONS),
    ("match", matching::FUNCTIONS),
    ("pillar", pillar::FUNCTIONS),
    ("saltutil", jobs::FUNCTIONS),
    ("test", test::FUNCTIONS),
]);
