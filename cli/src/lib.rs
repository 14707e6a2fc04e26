//! The commands of `brine` and `brine-agent`: their flags, settings and output.

mod account;
mod call;
mod check;
mod daemon;
mod demo;
mod doctor;
mod exit;
mod flags;
mod fleet;
mod links;
mod logging;
mod manuals;
mod master;
pub mod operator;
mod output;
mod programs;
mod settings;
mod version;

use std::process::ExitCode;

use brine_proto::settings::Role;

pub use master::Master;
use programs::{Command, command};

const DOCTOR_ABOUT: &str = "Find out why this machine's daemon does not work, and what to do";

/// The commands that both programs hold.
const AGENT_COMMANDS: &[Command] = &[
    command("call", "salt-call", "Run a function on this machine", &call::run),
    command("agent", "salt-minion", "Run the agent", &|invocation| {
        daemon::run(invocation, Role::Agent, brine_agent::run, brine_agent::check)
    }),
];

const AGENT_DOCTOR: Command =
    command("doctor", "", DOCTOR_ABOUT, &|invocation| doctor::run(invocation, None));

/// The commands that only `brine` holds, but for those that need the master's own code.
const COMMANDS: &[Command] = &[
    command("exec", "salt", "Run a function on agents", &fleet::exec::run),
    command("key", "salt-key", "List, accept, reject and delete agents' keys", &fleet::key::run),
    command("run", "salt-run", "Call a runner, such as jobs.lookup_jid", &fleet::runner::run),
    command("cp", "salt-cp", "Copy files to agents", &fleet::copy::run),
    command("agents", "", "List the agents, and why any cannot get in", &fleet::agents::run),
    command("audit", "", "Show who accepted, published or changed what", &fleet::repair::audit::run),
    command("mesh", "", "Show the sites above and below, and trace a ping", &fleet::mesh::run),
    command("content", "", "Show, publish, pull and roll back file and pillar roots", &fleet::content::run),
    command("import", "", "Take over the keys and caches of a Salt master", &fleet::migration::import::run),
    command(
        "export",
        "",
        "Write the keys for a Salt master, as the way back",
        &fleet::migration::export::run,
    ),
    command("check", "", "Find the errors in states and pillar, and change nothing", &check::run),
    command("explain", "", "Say which pillar file and line gave a value", &check::explain::run),
    command("login", "", "Log in, so that later commands need no password", &fleet::login::log_in),
    command("logout", "", "End that login, on every master", &fleet::login::log_out),
    command("api", "salt-api", "", &daemon::api),
    command("demo", "", "Show a throwaway fleet at work, through the loss of its leader", &demo::run),
    command("syndic", "salt-syndic", "", &daemon::syndic),
];

/// `brine`. The master and `chaos` are handed in, so that this crate and `brine-agent` link none of them.
pub fn brine<Chaos: clap::Parser>(master: &Master, chaos: fn(Chaos) -> u8) -> ! {
    let run_cluster = |invocation: &_| fleet::cluster::run(invocation, master);
    let run_master = |invocation: &_| daemon::run(invocation, Role::Master, master.run, master.check);
    let run_doctor = |invocation: &_| doctor::run(invocation, Some(master));
    let run_chaos =
        |invocation: &flags::Invocation| Ok(exit::Exit::from_retcode(chaos(invocation.parse(&[])?).into()));
    let own = [
        command("cluster", "", "Watch, upgrade, change, back up and repair the masters", &run_cluster),
        command("master", "salt-master", "Run the master", &run_master),
        command("doctor", "", DOCTOR_ABOUT, &run_doctor),
        command("chaos", "", "Break a throwaway fleet, and check that it kept its promises", &run_chaos),
    ];
    let commands = [COMMANDS, &own, AGENT_COMMANDS].concat();
    let write_manuals = |invocation: &_| {
        let agent_commands = [AGENT_COMMANDS, &[AGENT_DOCTOR]].concat();
        let programs = [
            ("brine", "Salt's masters and commands, as a cluster that survives any machine", &commands[..]),
            ("brine-agent", "Brine's program for managed machines", &agent_commands[..]),
        ];
        manuals::run(invocation, &programs)
    };
    programs::dispatch("brine", &[&commands[..], &[command("manuals", "", "", &write_manuals)]].concat())
        .at_once()
}

/// `brine-agent`.
pub fn brine_agent() -> ExitCode {
    programs::dispatch("brine-agent", &[AGENT_COMMANDS, &[AGENT_DOCTOR]].concat()).into()
}
