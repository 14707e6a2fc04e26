//! The state modules.

mod environ;
mod grains;
pub(crate) mod module;
mod test;

use crate::StateEntry;
use crate::table::Table;

#[rustfmt::skip]
pub static STATES: Table<StateEntry> = Table(&[
    ("environ", environ::STATES),
    ("grains", grains::STATES),
    ("module", module::STATES),
    ("test", test::STATES),
]);
