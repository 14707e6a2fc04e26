//! Jinja, YAML, pillar, top files, matchers and the state compiler. It knows no hosts or networks.

pub mod error;
pub mod files;
pub mod functions;
pub mod jinja;
pub mod python;

pub use error::{Error, Location};
pub use files::Files;
pub use functions::Functions;
