//! `file`: looking at this machine's files, and changing them.

pub mod change;
pub mod find;
pub mod query;
pub mod text;
