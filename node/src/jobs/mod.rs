//! A job's way through a master: targeting, publishing, watching, and leaving the cache.

pub mod outage;
mod patience;
mod publish;
mod sweep;
mod targeting;
mod watch;

pub use publish::publish;
pub use sweep::sweep_forever;
pub use targeting::resolve;
pub use watch::{may_answer, reports, watch};
