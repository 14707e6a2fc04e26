//! The state modules.

mod archive;
mod cmd;
mod editor;
mod environ;
mod file;
mod grains;
mod group;
mod ini;
pub(crate) mod module;
mod test;
mod user;

use crate::StateEntry;
use crate::table::Table;

#[rustfmt::skip]
pub static STATES: Table<StateEntry> = Table(&[
    ("archive", archive::STATES),
    ("cmd", cmd::STATES),
    ("environ", environ::STATES),
    ("file", file::STATES),
    ("grains", grains::STATES),
    ("group", group::STATES),
    ("ini", ini::STATES),
    ("module", module::STATES),
    ("stateconf", test::STATECONF),
    ("test", test::STATES),
    ("user", user::STATES),
]);
