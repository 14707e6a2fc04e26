//! Salt's file server, on the current revision. Paths are only ever looked up in its manifest.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use brine_compat::wire::command::{Aspect, FileQuery, Listing};
use brine_proto::wire::Tree;
use brine_proto::{Map, Value, map};
use brine_sls::Files;
use brine_sls::files::Entry;
use tonic::Status;

use crate::content;
use crate::node::{Node, blocking};

const CHUNK_BYTES: u64 = 1 << 20;
const REGULAR_FILE: u32 = 0o100_000;

pub async fn answer(node: &Arc<Node>, query: FileQuery) -> Result<Value, Status> {
    // No answer is better than one that says a file is not there.
    let for_now =
        |status: Status| Status::unavailable(format!("cannot read the file roots: {}", status.message()));
    look_up(node, query).await.map_err(for_now)
}

async fn look_up(node: &Arc<Node>, query: FileQuery) -> Result<Value, Status> {
    let files = content::open(node, Tree::Files, &content::current_pins(node)?.files).await?;
    let answered = blocking(move || match query {
        FileQuery::Envs => Ok(files.envs()?.into()),
        FileQuery::List { env, prefix, listing } => Ok(list(&files.list(&env, &prefix)?, listing, &prefix)),
        FileQuery::About { env, path, aspect } => about(&*files, &env, &path, aspect),
    });
    Ok(answered.await?)
}

/// What shapes a minion's state runs. It learns the environments from the keys of `file_roots`.
pub async fn settings(node: &Arc<Node>) -> Result<Value, Status> {
    let (mut settings, envs) =
        (brine_modules::shared_settings(&node.settings), answer(node, FileQuery::Envs).await?);
    let roots = envs.as_list().unwrap_or_default().iter().map(|env| (env.clone(), Value::List(Vec::new())));
    settings.insert("file_roots", roots.collect::<Map>());
    settings.extend(map! { "state_events" => false, "state_aggregate" => false });
    Ok(settings.into())
}

fn list(entries: &[Entry], listing: Listing, prefix: &str) -> Value {
    let is_empty = |folder: &Entry| {
        let inside = format!("{}/", folder.path);
        let next = entries.get(entries.partition_point(|entry| entry.path < inside));
        next.is_none_or(|next| !next.path.starts_with(&inside))
    };
    let paths = |wanted: &dyn Fn(&Entry) -> bool| {
        Vec::from_iter(entries.iter().filter(|entry| wanted(entry)).map(|entry| entry.path.clone()))
    };
    match listing {
        Listing::Files => paths(&|entry| !entry.is_dir).into(),
        Listing::Folders => prefix
            .is_empty()
            .then(|| ".".to_owned())
            .into_iter()
            .chain(paths(&|entry| entry.is_dir))
            .collect(),
        Listing::EmptyFolders => paths(&|entry| entry.is_dir && is_empty(entry)).into(),
        Listing::Links => entries
            .iter()
            .filter_map(|entry| Some((&entry.path, entry.link.as_ref()?)))
            .collect::<Map>()
            .into(),
    }
}

fn about(files: &dyn Files, env: &str, path: &str, aspect: Aspect) -> io::Result<Value> {
    let (Some(entry), Some(hash)) = (files.stat(env, path)?, files.hash(env, path)?) else {
        return Ok(absent(aspect));
    };
    let hash = Value::from(map! { "hsum" => hash.to_string(), "hash_type" => "sha256" });
    // The fields of `stat`, of which a minion reads only the mode.
    let stat = Value::from_iter([u64::from(REGULAR_FILE | entry.mode), 0, 0, 1, 0, 0, entry.size, 0, 0, 0]);
    Ok(match aspect {
        Aspect::Hash => hash,
        Aspect::Place => map! { "path" => &entry.path, "rel" => &entry.path, "stat" => stat }.into(),
        Aspect::HashAndStat => vec![hash, stat].into(),
        Aspect::Chunk { offset } => {
            let (mut body, mut data) =
                (File::open(files.fetch(env, path)?.ok_or(io::ErrorKind::NotFound)?)?, Vec::new());
            body.seek(SeekFrom::Start(offset.min(entry.size)))?;
            body.take(CHUNK_BYTES).read_to_end(&mut data)?;
            map! { "data" => Value::Bytes(data), "dest" => &entry.path }.into()
        }
    })
}

fn absent(aspect: Aspect) -> Value {
    match aspect {
        Aspect::Hash => "".into(),
        Aspect::Place => map! { "path" => "", "rel" => "" }.into(),
        Aspect::HashAndStat => vec![Value::from(""), Value::Null].into(),
        Aspect::Chunk { .. } => map! { "data" => "", "dest" => "" }.into(),
    }
}
