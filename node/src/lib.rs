//! The master: sessions, dispatch, content and runners. It knows no terminals.

mod access;
mod agents;
mod api;
mod automation;
mod content;
mod daemon;
mod events;
mod hub;
mod jobs;
mod level;
mod masters;
mod mine;
mod monitoring;
mod node;
mod operator;
mod options;
mod peers;
mod pillar;
mod presence;
pub mod repair;
mod runners;
mod sites;
mod wheel;

// The `Arguments` derive, which runners share with modules, looks for these two here.
use brine_modules::{Result, arguments};
pub use daemon::run;

type Reply<T> = std::result::Result<tonic::Response<T>, tonic::Status>;
