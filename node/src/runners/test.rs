//! The `test` runners, for trying out reactions, schedules and orchestrations.

use std::time::Duration;

use brine_modules::Arguments;
use brine_proto::{Map, Return, Value, map};
use tonic::Status;

use super::{Context, Entry, Runner, runner};

pub const RUNNERS: &[Entry] = &[runner::<Echo>(&["test.arg"]), runner::<Sleep>(&["test.sleep"])];

/// Returns its arguments.
#[derive(Arguments)]
struct Echo {
    /// Any arguments.
    #[arg(rest)]
    args: Vec<Value>,
    /// Any named arguments.
    #[arg(extra)]
    kwargs: Map,
}

impl Runner for Echo {
    async fn run(self, _: Context) -> Result<Return, Status> {
        Ok(Return::ok(map! { "args" => self.args, "kwargs" => self.kwargs }))
    }
}

/// Waits, and returns `True`.
#[derive(Arguments)]
struct Sleep {
    /// Seconds.
    #[arg(default = "10")]
    s_time: Duration,
}

impl Runner for Sleep {
    async fn run(self, _: Context) -> Result<Return, Status> {
        tokio::time::sleep(self.s_time).await;
        Ok(Return::ok(true))
    }
}
