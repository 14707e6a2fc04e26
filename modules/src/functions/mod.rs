//! The execution modules.

mod test;

use crate::Function;
use crate::table::Table;

#[rustfmt::skip]
pub static FUNCTIONS: Table<Function> = Table(&[
    ("test", test::FUNCTIONS),
]);
