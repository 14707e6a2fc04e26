//! Pre-seeded keys: as in Salt, a public key that is put in `pki_dir/minions` under an id is accepted.
//!
//! The file then leaves the folder. The cluster's list is the only one, and a deleted key must stay deleted.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use brine_proto::AgentId;
use brine_proto::net::PublicKey;
use brine_proto::wire::command::Action;
use brine_proto::wire::{ChangeKeys, Enrol, Key, KeyChange, KeyState};
use brine_store::Read;
use tokio::sync::Mutex;

use crate::node::{Node, blocking};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The RSA keys that Salt keeps in the same folder are larger, and are left alone.
const FILE_BYTES_MAX: u64 = 256;

/// What was last wrong with the files. It is locked while they are taken in.
static COMPLAINTS: Mutex<BTreeSet<String>> = Mutex::const_new(BTreeSet::new());

fn folder(node: &Node) -> PathBuf {
    node.options.pki_dir.join("minions")
}

fn may_be_seed(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|found| found.is_file() && (1..=FILE_BYTES_MAX).contains(&found.len()))
}

pub fn awaits(node: &Node, id: &AgentId) -> bool {
    may_be_seed(&folder(node).join(id.as_str()))
}

pub async fn take_in_forever(node: Arc<Node>) -> Result<()> {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        if node.cluster.has_quorum() {
            take_in(&node).await;
        }
    }
}

pub async fn take_in(node: &Node) {
    let (mut said, folder) = (COMPLAINTS.lock().await, folder(node));
    let list = move || {
        Ok(fs::read_dir(folder)?
            .flatten()
            .map(|entry| entry.path())
            .filter(|file| may_be_seed(file))
            .collect())
    };
    let (files, mut complaints): (Vec<_>, _) = (blocking(list).await.unwrap_or_default(), BTreeSet::new());
    for file in files {
        if let Err(error) = accept(node, &file).await {
            complaints.insert(format!("the pre-seeded key {} is not accepted: {error:#}", file.display()));
        }
    }
    complaints.difference(&said).for_each(|complaint| tracing::warn!("{complaint}"));
    *said = complaints;
}

async fn accept(node: &Node, file: &Path) -> Result<()> {
    let name = file.file_name().and_then(|name| name.to_str()).context("its name is not UTF-8")?;
    // Editors and copying tools draft under such names.
    if name.starts_with('.') {
        return Ok(());
    }
    for place in file.ancestors().take(2) {
        let is_guarded = fs::metadata(place)?.mode() & node.options.unsafe_mode_bits() == 0;
        ensure!(is_guarded, "others can write to {}; run `chmod go-w` on it", place.display());
    }
    let (id, Some(public)) = (name.parse::<AgentId>()?.to_string(), PublicKey::load(file)?) else {
        return Ok(());
    };
    let key = Key { id, state: KeyState::Accepted.into(), public_key: public.0, ..Key::default() };
    let (id, view) = (key.id.clone(), node.view());
    if let Some(rival) = view.key(KeyState::Pending, &id)?.filter(|rival| rival.public_key != key.public_key)
    {
        let changes = vec![KeyChange { key: Some(rival), to: None }];
        node.act(Action::ChangeKeys(ChangeKeys { changes, user: String::new() })).await.map_err(words)?;
        node.barrier().await.map_err(words)?;
    }
    match brine_store::enrolment(&view, &key)? {
        (KeyState::Accepted, false) => {}
        (KeyState::Accepted, true) => {
            let enrol = Enrol { key: Some(key.clone()), max_pending: node.options.max_pending_keys };
            node.act(Action::Enrol(enrol)).await.map_err(words)?;
            node.barrier().await.map_err(words)?;
            ensure!(node.view().is_accepted(&id, &key.public_key)?, "another key took its id just now");
            tracing::info!("accepted the pre-seeded key of {id}");
        }
        _ => bail!("a key is accepted or rejected under that id already; run `salt-key -d {id}` first"),
    }
    fs::remove_file(file).context("it cannot be removed")
}

fn words(status: tonic::Status) -> anyhow::Error {
    anyhow::anyhow!(brine_proto::net::describe(&status))
}
