//! Jinja, YAML, pillar, top files, matchers and the state compiler. It knows no hosts or networks.

pub mod data;
pub mod error;
pub mod files;
pub mod functions;
pub mod jinja;
pub mod matcher;
pub mod python;
pub mod roots;
pub mod source;
pub mod tree;
pub mod yaml;

pub use error::{Error, Errors, Location};
pub use files::Files;
pub use functions::Functions;
