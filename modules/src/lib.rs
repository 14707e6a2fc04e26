//! Execution and state modules, grains, and the engine that runs states. It knows no masters.

pub mod accounts;
pub mod arguments;
pub mod context;
pub mod disk;
pub mod edit;
mod engine;
pub mod environment;
pub mod functions;
pub mod grains;
mod interfaces;
pub mod job;
mod local;
pub mod process;
mod reference;
mod registry;
pub mod serializers;
pub mod source;
pub mod state;
pub mod states;
mod system;
pub mod table;
pub mod unpack;
pub mod upstream;

pub use anyhow::Result;
pub use arguments::{Arguments, FromValue};
pub use brine_macros::{Arguments, function};
pub use context::{Caller, Context, template_functions};
pub use engine::{check_chunk, has_watch};
pub use job::{Job, Machine, exists, is_quick, is_read_only, reads_content, run};
pub use local::{LocalUpstream, compile_pillar, shared_settings};
pub use state::{Outcome, Plan, State, StateEntry, state};
pub use table::{Effect, Function};
pub use upstream::{PillarQuery, Upstream};
