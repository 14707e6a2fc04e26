//! Salt's ways to look into nested data, to match it and to merge it.

mod aggregate;
mod lookup;
mod matching;
mod merge;
mod shapes;

pub(crate) use aggregate::{Marks, aggregate};
pub use lookup::{Data, path_to, traverse};
pub use matching::{Comparison, subdict_match};
pub use merge::{Strategy, merge, update};
pub use shapes::{listed, one_or_many, text_or_bytes};

/// What separates the parts of a key such as `users:al:shell`, unless the caller names another.
pub const DELIMITER: &str = ":";
