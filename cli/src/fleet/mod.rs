//! The operator's commands, which work through a master.

pub mod agents;
pub mod cluster;
pub mod content;
pub mod copy;
pub mod exec;
mod job;
pub mod key;
mod listen;
pub mod login;
pub mod mesh;
pub mod migration;
pub mod repair;
pub mod runner;
mod target;
mod words;

use anyhow::Result;
use brine_proto::settings::Role;
use brine_proto::{Settings, Value};

use crate::flags::{Invocation, OutputFlags, SettingsFlags, Voice};
use crate::operator::Operator;
use crate::output::{Outputter, Printer};

/// The flags of every operator command.
#[derive(clap::Args)]
struct SessionFlags {
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    login: login::LoginFlags,
}

/// What a command works with.
struct Session {
    settings: Settings,
    operator: Operator,
    printer: Printer,
}

impl SessionFlags {
    fn load(&self, invocation: &Invocation) -> Result<Settings> {
        let overrides = self.login.overriding(self.output.overrides()?);
        self.settings.load(invocation, Role::Master, Voice::Operator, overrides)
    }

    fn open(&self, invocation: &Invocation) -> Result<Session> {
        let settings = self.load(invocation)?;
        Ok(Session { operator: self.login.operator(&settings)?, printer: Printer::new(&settings)?, settings })
    }
}

impl Session {
    /// Prints a report of Brine's own: as `data` if `--out` asks for that, and otherwise for people to read.
    fn report(
        &self,
        flags: &SessionFlags,
        data: impl Into<Value>,
        readable: impl FnOnce() -> String,
    ) -> Result<()> {
        match flags.output.output {
            Some(_) => self.printer.print(&data.into(), Outputter::Nested, false),
            None => self.printer.print_text(readable().trim_end()),
        }
    }
}

/// The connection gets a thread of its own, so that it stays alive while a prompt or a pager holds this one.
fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let exit = runtime.block_on(command);
    runtime.shutdown_background();
    exit
}
