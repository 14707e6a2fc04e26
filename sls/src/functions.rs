//! The execution functions that templates reach through `salt`.

use brine_proto::{Args, Value};

pub trait Functions: Send + Sync {
    fn exists(&self, name: &str) -> bool;

    /// Every function's name, for hints and for `salt.module is defined`.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Calls a function. The error is a message for the user.
    fn call(&self, name: &str, args: Args) -> Result<Value, String>;
}
