//! A job's way through a master: targeting, publishing, watching, and leaving the cache.

pub mod outage;
mod patience;
mod publish;
mod standing;
mod sweep;
mod targeting;
pub mod turns;
mod watch;

pub use publish::{publish, publish_as, published};
pub use standing::{may_answer, report, reports, shown};
pub use sweep::sweep_forever;
pub use targeting::{Finding, Found, find, matches_for_parent, resolve};
pub use watch::{endings_from, watch};
