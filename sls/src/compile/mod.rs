//! The state compiler: SLS files become high data, and high data becomes chunks in the order of their run.

mod chunk;
mod extend;
mod gather;
mod graph;
mod high;
mod index;
mod inverse;
mod keywords;
mod lower;
mod order;
mod plan;
mod resolve;
mod verify;

pub use chunk::{Chunk, Requisite};
pub use high::High;
pub use keywords::{KEYWORDS, Kind};
pub use plan::{Listener, Plan, Step, Unheard};

pub use crate::tree::available;
