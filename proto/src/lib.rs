//! What every other part of Brine shares: ids, the value type, settings, messages and TLS identities.

#[cfg(feature = "wire")]
pub mod acceptance;
#[cfg(feature = "wire")]
pub mod bodies;
pub mod call;
pub mod disk;
mod event;
#[cfg(feature = "wire")]
mod findings;
pub mod hash;
pub mod id;
#[cfg(feature = "wire")]
pub mod key_lists;
#[cfg(feature = "wire")]
pub mod level;
pub mod manifest;
pub mod names;
#[cfg(feature = "wire")]
pub mod net;
pub mod planted;
pub mod settings;
pub mod suggest;
pub mod value;
#[cfg(feature = "wire")]
pub mod wire;

pub use call::{Args, Return};
pub use event::Event;
pub use hash::Hash;
pub use id::{AgentId, Jid};
pub use settings::Settings;
pub use value::{Map, Value};

/// This program's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The Salt release whose behaviour Brine follows, as templates and `test.version` see it.
pub const SALT_VERSION: &str = "3008.4";
