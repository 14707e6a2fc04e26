//! Execution and state modules, grains, and the engine that runs states. It knows no masters.

pub mod accounts;
pub mod process;
pub mod upstream;

pub use upstream::{PillarQuery, Upstream};
