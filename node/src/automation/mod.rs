//! What is done once per cluster.

pub mod rollouts;
pub mod runs;
