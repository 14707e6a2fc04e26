//! `key`: the fingerprints of this agent and of its cluster.

use std::path::Path;

use anyhow::{Context as _, ensure};
use brine_proto::hash::pem_fingerprint;

use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[FINGER, FINGER_MASTER];

/// A key that does not exist yet has an empty fingerprint, as in Salt.
fn fingerprint(context: &Context, file: &str, hash_type: &str) -> Result<String> {
    ensure!(hash_type == "sha256", "fingerprints are always sha256");
    let path = Path::new(context.text_setting("pki_dir").context("`pki_dir` is not set")?).join(file);
    let pem = brine_proto::disk::read_if_present(&path)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(pem.map(|pem| pem_fingerprint(&String::from_utf8_lossy(&pem))).unwrap_or_default())
}

/// The fingerprint of this agent's key.
#[function(quick)]
fn finger(context: &Context, #[arg(default = "sha256")] hash_type: String) -> Result<String> {
    fingerprint(context, "agent.pub", &hash_type)
}

/// The fingerprint of the cluster that this agent trusts.
#[function(quick)]
fn finger_master(context: &Context, #[arg(default = "sha256")] hash_type: String) -> Result<String> {
    fingerprint(context, "cluster.pub", &hash_type)
}
