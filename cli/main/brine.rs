//! The program that holds everything.

fn main() -> std::process::ExitCode {
    brine_cli::brine(brine_node::run)
}
