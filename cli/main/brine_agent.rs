//! The program for managed machines: the agent and `call`.

fn main() -> std::process::ExitCode {
    brine_cli::brine_agent()
}
