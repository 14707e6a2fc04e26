//! Decrypts ASCII-armoured messages with the `gpg` program.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use brine_proto::{Settings, Value};
use serde::Deserialize;

use crate::Error;
use crate::data::text_or_bytes;

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

/// For one message. gpg can wait for ever on a lock, its agent or a card.
const TIME_MAX: Duration = Duration::from_secs(30);

/// Bytes in one decrypted message, which may have been compressed.
const CLEAR_MAX: u64 = 64 << 20;

/// Set by programs that must run without gpg and its keys. Messages then stay as they are.
pub const KEEP_ENCRYPTED: &str = "__keep_encrypted";

#[derive(Deserialize)]
struct Options {
    gpg_keydir: Option<PathBuf>,
    config_dir: Option<PathBuf>,
    gpg_decrypt_must_succeed: bool,
    #[serde(default, rename = "__keep_encrypted")]
    keep_encrypted: bool,
}

pub(crate) fn holds_message(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.contains(BEGIN),
        Value::List(items) => items.iter().any(holds_message),
        Value::Map(map) => map.values().any(holds_message),
        _ => false,
    }
}

/// Replaces every message in `value`, at any depth, with what it says.
pub fn decrypt(value: &mut Value, settings: &Settings) -> Result<(), Error> {
    match value {
        Value::Str(text) if text.contains(BEGIN) => {
            *value = text_or_bytes(decrypt_text(text, settings)?);
            Ok(())
        }
        Value::List(items) => items.iter_mut().try_for_each(|item| decrypt(item, settings)),
        Value::Map(map) => map.values_mut().try_for_each(|item| decrypt(item, settings)),
        _ => Ok(()),
    }
}

pub(super) fn decrypt_text(text: &str, settings: &Settings) -> Result<Vec<u8>, Error> {
    let options: Options = settings.view()?;
    let (mut clear, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(BEGIN)
        && let Some(length) = rest[start..].find(END)
    {
        let end = start + length + END.len();
        clear.extend(rest[..start].bytes());
        clear.extend(decrypt_message(&rest[start..end], &options)?);
        rest = &rest[end..];
    }
    clear.extend(rest.bytes());
    // Salt drops the newlines that `echo` and YAML's block scalars leave after a secret.
    while rest.len() < text.len() && clear.pop_if(|last| *last == b'\n').is_some() {}
    Ok(clear)
}

fn decrypt_message(message: &str, options: &Options) -> Result<Vec<u8>, Error> {
    if options.keep_encrypted {
        return Ok(message.into());
    }
    let beside_settings = || options.config_dir.as_deref().unwrap_or(Path::new("/etc/salt")).join("gpgkeys");
    let keyring = options.gpg_keydir.clone().unwrap_or_else(beside_settings);
    let [clear, complaint] = run_gpg(&keyring, message.replace("\\n", "\n")).map_err(|error| {
        Error::new(format!("cannot run gpg: {error}")).hint(match error.kind() {
            io::ErrorKind::NotFound => "install GnuPG where the pillar is compiled".to_owned(),
            _ => format!("try the message with `gpg --homedir {} --decrypt`", keyring.display()),
        })
    })?;
    let complaint = String::from_utf8_lossy(&complaint);
    // The exit code also reports a signature from an unknown key, which does not spoil the decryption.
    if complaint.contains("[GNUPG:] DECRYPTION_OKAY") {
        return Ok(clear);
    }
    let reasons: Vec<_> = complaint.lines().filter_map(|line| line.strip_prefix("gpg: ")).collect();
    let error = Error::new(format!("Could not decrypt a message: {}", reasons.join("; ")))
        .hint(format!("its secret key must be in {}, without a passphrase", keyring.display()));
    if options.gpg_decrypt_must_succeed {
        return Err(error);
    }
    tracing::warn!("{error}");
    Ok(message.into())
}

fn run_gpg(keyring: &Path, message: String) -> io::Result<[Vec<u8>; 2]> {
    let mut gpg = Command::new("gpg");
    gpg.arg("--homedir").arg(keyring).args(["--batch", "--no-tty", "--status-fd", "2", "--decrypt"]);
    converse(&mut gpg, message, TIME_MAX)
}

/// The command's standard output and standard error. It is killed if they have not ended within `time`.
fn converse(command: &mut Command, input: String, time: Duration) -> io::Result<[Vec<u8>; 2]> {
    let deadline = Instant::now() + time;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    // A long message fills both pipes. If gpg stops reading, its own complaint says why.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    let [stdout, stderr] = [collect(child.stdout.take()), collect(child.stderr.take())].map(|stream| {
        let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("it did not finish in {time:?}"));
        stream.recv_timeout(deadline.saturating_duration_since(Instant::now())).map_err(late)?
    });
    child.kill().and_then(|()| child.wait())?;
    Ok([stdout?, stderr?])
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> Receiver<io::Result<Vec<u8>>> {
    let (done, collected) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map_or(Ok(0), |pipe| pipe.take(CLEAR_MAX + 1).read_to_end(&mut bytes));
        done.send(read.and_then(|length| match length as u64 {
            ..=CLEAR_MAX => Ok(bytes),
            _ => Err(io::Error::other(format!("the message holds more than {} MiB", CLEAR_MAX >> 20))),
        }))
    });
    collected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_killed() {
        let hung = converse(Command::new("sleep").arg("3600"), String::new(), Duration::from_millis(50));
        assert_eq!(hung.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn endless_output_is_refused() {
        let endless = converse(Command::new("cat").arg("/dev/zero"), String::new(), TIME_MAX);
        assert!(endless.unwrap_err().to_string().contains("more than 64 MiB"));
    }
}
