//! Real commands, run to their end.

use std::time::Instant;

use super::*;

fn sh(line: &str) -> Command {
    Command::shell("/bin/sh", line)
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn input_larger_than_a_pipe_flows_while_output_is_read() {
    let input = b"0123456789".repeat(200_000);
    assert_eq!(Command::new("cat").stdin(input.clone()).run().unwrap().stdout, input);
    assert!(Command::new("true").stdin(input).run().unwrap().succeeded());
}

#[test]
fn streams_are_kept_apart_or_merged_in_order() {
    let command = sh("echo a; echo b >&2; echo c; exit 3");
    let apart = command.run().unwrap();
    assert_eq!((apart.retcode, &*apart.stdout_text(), &*apart.stderr_text()), (3, "a\nc", "b"));
    assert_eq!(command.merge_stderr(true).run().unwrap().stdout_text(), "a\nb\nc");
}

#[test]
fn a_signal_gives_a_negative_status() {
    assert_eq!(sh("kill -TERM $$").run().unwrap().retcode, -15);
}

#[test]
fn a_timeout_ends_the_children_too() {
    let output = sh("sleep 600 & echo $!; wait").timeout(Some(Duration::from_secs(1))).run().unwrap();
    assert!(output.timed_out);
    let status = format!("/proc/{}/status", output.stdout_text());
    eventually("the child ends", || {
        std::fs::read_to_string(&status).map_or(true, |text| text.contains("zombie"))
    });
}

#[test]
fn a_daemon_can_still_write_after_the_command_has_returned() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = "(until [ -e go ]; do sleep 0.02; done; seq 100000 && touch survived) & echo started";
    assert_eq!(sh(daemon).cwd(folder.path()).checked().unwrap(), "started");
    std::fs::write(folder.path().join("go"), "").unwrap();
    eventually("the daemon writes", || folder.path().join("survived").exists());
}

#[test]
fn endless_output_is_cut_and_marked() {
    let output = Command::new("head").args(["-c", &(OUTPUT_MAX + 5).to_string(), "/dev/zero"]).run().unwrap();
    assert_eq!(&output.stdout[OUTPUT_MAX..], b"\n[output cut: 5 more bytes were dropped]");
}

#[test]
fn failures_name_their_cause() {
    let error = |command: Command| command.checked().unwrap_err().to_string();
    assert!(error(Command::new("no-such-program")).contains("no-such-program"));
    assert_eq!(error(sh("true").runas(Some("no-such-user"))), "User 'no-such-user' is not available");
    assert_eq!(error(sh("echo why >&2; exit 2")), "/bin/sh exited with status 2: why");
}
