//! `brine chaos`: break real clusters, record what their users saw, and judge that history.
//!
//! It knows Brine only by its commands and settings. `campaign` starts each run in a process of its own, where
//! `conduct` builds a `lab` and sets the `workload` and the `faults` on it. What they write to the `history` is
//! all that `check` and `report` read. A `swarm` uses the same lab to measure a large fleet.

mod campaign;
mod check;
mod cli;
mod conduct;
mod faults;
mod history;
mod lab;
mod plan;
mod recovery;
mod report;
mod sandbox;
mod scenario;
mod swarm;
mod words;
mod workload;

pub use cli::main;
