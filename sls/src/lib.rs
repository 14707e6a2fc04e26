//! Jinja, YAML, pillar, top files, matchers and the state compiler. It knows no hosts or networks.

pub mod arguments;
pub mod compile;
pub mod data;
pub mod error;
pub mod files;
pub mod functions;
pub mod jinja;
pub mod matcher;
pub mod pillar;
pub mod python;
pub mod remotes;
pub mod render;
pub mod revision;
pub mod roots;
pub mod source;
pub mod top;
pub mod tree;
pub mod yaml;

pub use error::{Error, Errors, Location};
pub use files::Files;
pub use functions::Functions;
