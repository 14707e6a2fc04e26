//! The program for managed machines: the agent and `call`.

// With the unwinder linked in, the program needs no library but C's.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
#[expect(unsafe_code, reason = "it declares nothing")]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    brine_cli::brine_agent()
}
