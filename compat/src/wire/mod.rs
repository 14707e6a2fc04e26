//! Bytes to messages and back. Everything here reads what strangers may have sent.

pub mod command;
pub mod envelope;
mod fields;
pub mod framing;
pub mod pack;

pub use fields::Fields;
