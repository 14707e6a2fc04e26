//! Execution and state modules, grains, and the engine that runs states. It knows no masters.

pub mod upstream;

pub use upstream::{PillarQuery, Upstream};
