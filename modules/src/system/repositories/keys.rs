//! The keys that apt trusts.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use brine_proto::Hash;

use crate::disk::{self, Access, Draft, Mode};
use crate::process::which;
use crate::source::Source;
use crate::system::{one_word, tool};
use crate::{Arguments, Context, Result, edit};

/// apt trusts the keys here for every repository that names none.
const TRUSTED: &str = "/etc/apt/trusted.gpg.d";

const ARMOUR_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Arguments)]
pub struct Keys {
    /// For apt: the address of the repository's key. It is saved where `signed-by` says, or else in `trusted.gpg.d`.
    key_url: Option<String>,
    /// For apt: the key itself.
    key_text: Option<String>,
    /// For apt: the ids of keys that `gpg` fetches from `keyserver`.
    #[arg(default)]
    keyid: Vec<String>,
    keyserver: Option<String>,
    /// With `False`, a key is refused unless `signed-by` limits it to this repository.
    #[arg(default = true)]
    aptkey: bool,
    /// With `False`, a `key_url` over plain HTTP is refused.
    #[arg(default = true)]
    allow_insecure_key: bool,
}

impl Keys {
    pub fn are_named(&self) -> Result<bool> {
        let ways = [self.key_url.is_some(), self.key_text.is_some(), !self.keyid.is_empty()];
        let count = ways.into_iter().filter(|given| *given).count();
        ensure!(count <= 1, "only one of `key_url`, `key_text` and `keyid` may be given");
        Ok(count == 1)
    }

    /// Fetches the keys, and saves them in `keyring` or where apt trusts them for everything.
    pub fn install(&self, context: &Context, keyring: Option<&Path>) -> Result<()> {
        if !self.are_named()? {
            return Ok(());
        }
        ensure!(
            self.aptkey || keyring.is_some(),
            "with `aptkey: False`, the repository needs a `signed-by` option"
        );
        let key = self.fetch(context)?;
        let binary = without_armour(&key)?;
        let label = self.keyid.first().cloned().unwrap_or_else(|| format!("{:.16}", Hash::of(&binary)));
        let keyring = keyring.map_or_else(|| trusted_file(&label), Into::into);
        let keeps_armour = keyring.extension().is_some_and(|ending| ending == "asc");
        ensure!(!keeps_armour || key != binary, "the key is binary, so `signed-by` must not end in .asc");
        // apt reads keys as an unprivileged user.
        disk::make_dirs(disk::parent(&keyring), &Access::default().with_mode(Some(Mode(0o755))))?;
        let access = Access::default().with_mode(Some(Mode(0o644)));
        Draft::filled(&keyring, &access, &(if keeps_armour { key } else { binary })[..])?.commit()
    }

    fn fetch(&self, context: &Context) -> Result<Vec<u8>> {
        if let Some(address) = &self.key_url {
            let is_allowed = self.allow_insecure_key || !address.starts_with("http:");
            ensure!(is_allowed, "`key_url` is plain HTTP, which `allow_insecure_key: False` forbids");
            return edit::read_whole(&Source::parse(address, context.saltenv())?.fetch(context)?);
        }
        if let Some(text) = &self.key_text {
            return Ok(text.clone().into());
        }
        let server = self.keyserver.as_ref().context("`keyid` needs `keyserver`")?;
        self.keyid.iter().try_for_each(|id| one_word("key id", id))?;
        let home = tempfile::tempdir()?;
        let gpg = tool("gpg")?.arg("--batch").arg("--homedir").arg(home.path());
        gpg.clone().args(["--keyserver", server, "--recv-keys"]).args(&self.keyid).checked()?;
        Ok(gpg.args(["--armor", "--export"]).args(&self.keyid).checked()?.into())
    }

    /// Removes the keys that `keyid` names.
    pub fn remove(&self) -> Result<()> {
        for id in &self.keyid {
            one_word("key id", id)?;
            if !disk::remove(&trusted_file(id))? && which("apt-key").is_some() {
                tool("apt-key")?.args(["del", id]).checked()?;
            }
        }
        Ok(())
    }
}

fn trusted_file(label: &str) -> PathBuf {
    disk::path::confined(Path::new(TRUSTED), format!("brine-{label}.gpg"))
}

/// The OpenPGP packets of a key, which may be in ASCII armour.
fn without_armour(key: &[u8]) -> Result<Vec<u8>> {
    // Every packet starts with a byte whose top bit is set.
    let text = String::from_utf8_lossy(key);
    if !text.contains(ARMOUR_START) && key.first().is_some_and(|tag| *tag >= 0x80) {
        return Ok(key.into());
    }
    let mut packets = Vec::new();
    for block in text.split(ARMOUR_START).skip(1) {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with(['=', '-']));
        let body: String = lines.filter(|line| !line.contains(':')).collect();
        packets.extend(BASE64_STANDARD.decode(body).context("the key's ASCII armour is damaged")?);
    }
    ensure!(!packets.is_empty(), "what was given as the repository's key is not an OpenPGP key");
    Ok(packets)
}
