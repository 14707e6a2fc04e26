//! The state modules.

mod test;

use crate::StateEntry;
use crate::table::Table;

#[rustfmt::skip]
pub static STATES: Table<StateEntry> = Table(&[
    ("test", test::STATES),
]);
