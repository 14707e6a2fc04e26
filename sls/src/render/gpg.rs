//! Decrypts ASCII-armoured messages with the `gpg` program.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use brine_proto::{Settings, Value};
use serde::Deserialize;

use crate::Error;

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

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

/// Replaces every message in `value`, at any depth, with what it says.
pub fn decrypt(value: &mut Value, settings: &Settings) -> Result<(), Error> {
    match value {
        Value::Str(text) if text.contains(BEGIN) => {
            let clear = String::from_utf8(decrypt_text(text, settings)?);
            *value = clear.map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str);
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
    let output = run_gpg(&keyring, &message.replace("\\n", "\n")).map_err(|error| {
        Error::new(format!("cannot run gpg: {error}")).hint("install GnuPG where the pillar is compiled")
    })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    // The exit code also reports a signature from an unknown key, which does not spoil the decryption.
    if complaint.contains("[GNUPG:] DECRYPTION_OKAY") {
        return Ok(output.stdout);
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

fn run_gpg(keyring: &Path, message: &str) -> io::Result<Output> {
    let mut gpg = Command::new("gpg")
        .arg("--homedir")
        .arg(keyring)
        .args(["--batch", "--no-tty", "--status-fd", "2", "--decrypt"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let input = gpg.stdin.take();
    std::thread::scope(|threads| {
        // A long message fills both pipes. If gpg stops reading, its own complaint says why.
        threads.spawn(|| input.map(|mut input| input.write_all(message.as_bytes())));
        gpg.wait_with_output()
    })
}
