//! Python's rules for values: how they print, and its JSON, globs and regular expressions.

pub(crate) mod address;
mod fnmatch;
pub mod json;
pub(crate) mod pretty;
pub(crate) mod printing;
mod random;
pub mod regex;
pub mod text;
mod time;
pub mod wrap;

pub use address::is_private;
pub use fnmatch::fnmatch;
pub use json::JsonStyle;
pub use pretty::{pformat, pformat_indented};
pub use printing::{float_repr, repr, str, type_name};
pub use random::Random;
pub use regex::{Flags, Match, Regex};
pub use time::strftime;
