//! A Salt master's `pki_dir`.

use std::path::Path;
use std::{fs, io};

use brine_proto::net::{PublicKey, SaltKey};
use brine_proto::wire::{Key, KeyState, StockIdentity};
use brine_proto::{AgentId, disk};

use super::{at, entries};
use crate::keys::{self, Rsa};

const FOLDERS: [(KeyState, &str); 4] = [
    (KeyState::Accepted, "minions"),
    (KeyState::Pending, "minions_pre"),
    (KeyState::Rejected, "minions_rejected"),
    (KeyState::Denied, "minions_denied"),
];
const MASTER: &str = "master";

fn text(file: &Path) -> io::Result<String> {
    fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).map_err(at(file))
}

/// The key pair that minions have pinned: `master.pem`, or `cluster.pem` for a cluster of Salt's.
pub fn read_identity(folder: &Path, name: &str) -> io::Result<StockIdentity> {
    let [private, public] = ["pem", "pub"].map(|ending| folder.join(format!("{name}.{ending}")));
    let unfit =
        "it is not an RSA key of 2,048 bits or more; if it has a passphrase, import from a copy without";
    let key = SaltKey::from_pem(&text(&private)?).ok_or_else(|| at(&private)(io::Error::other(unfit)))?;
    let pinned = if public.exists() { text(&public)? } else { key.public().pem() };
    if PublicKey::from_salt(&pinned) != Some(key.public()) {
        return Err(at(&public)(io::Error::other(format!("it is not the public half of {name}.pem"))));
    }
    Ok(keys::identity(&key, &pinned))
}

/// The minions' keys. Files that are none are named in `left_out`.
pub fn read_keys(folder: &Path, left_out: &mut Vec<String>) -> io::Result<Vec<Key>> {
    let mut keys = Vec::new();
    for (state, name) in FOLDERS {
        for (id, file) in entries(&folder.join(name))? {
            match read_key(id, state, &file) {
                Ok(key) => keys.push(key),
                Err(error) => left_out.push(error.to_string()),
            }
        }
    }
    Ok(keys)
}

fn read_key(id: String, state: KeyState, file: &Path) -> io::Result<Key> {
    let unfit = |why: &dyn ToString| at(file)(io::Error::other(why.to_string()));
    // Salt does not follow links here either.
    if !fs::symlink_metadata(file).map_err(at(file))?.is_file() {
        return Err(unfit(&"it is not a plain file"));
    }
    let id = AgentId::try_from(id).map_err(|error| unfit(&error))?.to_string();
    let key = PublicKey::from_salt(&text(file)?).ok_or_else(|| unfit(&"it is not an RSA public key"))?;
    Rsa::public(&key).map_err(|refused| unfit(&refused))?;
    Ok(Key { id, state: state.into(), public_key: key.0, ..Key::default() })
}

/// Makes a new key folder, whole or not at all. Keys that Salt cannot use are left out.
pub fn write(folder: &Path, identity: &StockIdentity, keys: &[Key]) -> io::Result<()> {
    if !entries(folder)?.is_empty() {
        return Err(at(folder)(io::Error::other("it is not empty; name a new folder")));
    }
    let draft = folder.with_added_extension("partial");
    let fill = || {
        // Keys that an interrupted export left there may have been deleted since.
        if draft.exists() {
            return Err(io::Error::other("it is in the way; delete it"));
        }
        disk::create_private_dir(&draft)?;
        disk::write_durably(&draft.join(format!("{MASTER}.pem")), identity.private_key.as_bytes())?;
        fs::write(draft.join(format!("{MASTER}.pub")), &identity.public_key)?;
        for (state, name) in FOLDERS {
            fs::create_dir(draft.join(name))?;
            for key in keys.iter().filter(|key| key.state() == state) {
                let id = key.id.parse::<AgentId>().map_err(io::Error::other)?;
                key.rsa().map_or(Ok(()), |rsa| fs::write(draft.join(name).join(id.as_str()), rsa.pem()))?;
            }
        }
        Ok(())
    };
    fill().map_err(at(&draft))?;
    fs::rename(&draft, folder).map_err(at(folder))
}
