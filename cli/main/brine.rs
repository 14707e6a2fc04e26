//! The program that holds everything.

fn main() -> std::process::ExitCode {
    brine_cli::brine(|_| Err(std::io::Error::other("this build has no master").into()))
}
