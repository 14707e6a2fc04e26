//! Salt's wheel functions, which manage keys.

use std::sync::Arc;

use brine_proto::key_lists::{self, ROOT_NAME, STATES, every_state};
use brine_proto::net::{PrivateKey, PublicKey};
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{ChangeKeys, Command, Enrol, Key, KeyChange, KeyState, request_id};
use brine_proto::{AgentId, Args, Map, Value, map, suggest};
use brine_sls::python;
use brine_store::Read;
use bytes::Bytes;
use tonic::Status;

use crate::access::{Form, User, listed};
use crate::agents::preseed;
use crate::node::{Node, unexpected_outcome};

/// Each function, with the names of its arguments in order.
const FUNCTIONS: &[(&str, &[&str])] = &[
    ("key.accept", &["match", "include_rejected", "include_denied"]),
    ("key.accept_dict", &["match", "include_rejected", "include_denied"]),
    ("key.delete", &["match"]),
    ("key.delete_dict", &["match"]),
    ("key.finger", &["match", "hash_type"]),
    ("key.finger_master", &["hash_type"]),
    ("key.gen", &["id_", "keysize"]),
    ("key.gen_accept", &["id_", "keysize", "force"]),
    ("key.glob_match", &["match"]),
    ("key.list", &["match"]),
    ("key.list_all", &[]),
    ("key.master_key_str", &[]),
    ("key.name_match", &["match"]),
    ("key.print", &["match"]),
    ("key.reject", &["match", "include_accepted", "include_denied"]),
    ("key.reject_dict", &["match", "include_accepted", "include_denied"]),
    ("minions.connected", &[]),
];

pub async fn call(node: &Arc<Node>, user: &User, function: &str, args: Args) -> Result<Value, Status> {
    user.may_call(Form::Wheel, function, &args)?;
    let given = bind(function, args)?;
    node.barrier().await?;
    preseed::take_in(node).await;
    let mut keys = node.read(|view| view.all_keys()).await?;
    keys.sort_by_cached_key(|key| key.id.to_lowercase());
    Call { node, user, given, keys }.run(function).await
}

/// Every argument by its name.
fn bind(function: &str, args: Args) -> Result<Map, Status> {
    let Some((_, names)) = FUNCTIONS.iter().find(|(name, _)| *name == function) else {
        let meant = suggest::closest(function, FUNCTIONS.iter().map(|(name, _)| *name));
        let hint = meant.map(|meant| format!("\nhint: did you mean `{meant}`?")).unwrap_or_default();
        return Err(Status::unimplemented(format!("'{function}' is not available.{hint}")));
    };
    let (in_order, by_name) = names.split_at(args.positional.len().min(names.len()));
    let is_unknown = |name: &Value| !by_name.iter().any(|known| name.as_str() == Some(known));
    if args.positional.len() > names.len() || args.named.keys().any(is_unknown) {
        let names = if names.is_empty() { "no arguments".to_owned() } else { names.join(", ") };
        return Err(Status::invalid_argument(format!(
            "Passed invalid arguments to {function}: it takes {names}"
        )));
    }
    Ok(in_order.iter().map(|name| Value::from(*name)).zip(args.positional).chain(args.named).collect())
}

struct Call<'a> {
    node: &'a Node,
    user: &'a User,
    given: Map,
    keys: Vec<Key>,
}

impl Call<'_> {
    async fn run(&self, function: &str) -> Result<Value, Status> {
        if self.given.get("hash_type").is_some_and(|hash| !hash.is_null() && hash.as_str() != Some("sha256"))
        {
            return Err(Status::invalid_argument("`hash_type` can only be sha256"));
        }
        let root = self.node.cluster.root();
        let local = |text: String| map! { "local" => map! { ROOT_NAME => text } };
        Ok(Value::Map(match function.trim_end_matches("_dict") {
            "key.accept" => self.change(Some(KeyState::Accepted)).await?,
            "key.reject" => self.change(Some(KeyState::Rejected)).await?,
            "key.delete" => self.change(None).await?,
            "key.finger" => {
                let mut fingers = key_lists::details(&self.matching()?, PublicKey::fingerprint);
                if is_named(self.required("match")?, ROOT_NAME) {
                    fingers.extend(local(root.fingerprint()));
                }
                fingers
            }
            "key.finger_master" => local(root.fingerprint()),
            "key.master_key_str" => local(root.pem()),
            "key.print" => key_lists::details(&self.matching()?, PublicKey::pem),
            "key.gen" => pair(&PrivateKey::generate()),
            "key.gen_accept" => self.generate_accepted().await?,
            "key.list" => self.in_state(&python::str(self.required("match")?)),
            "key.list_all" => self.in_state("all"),
            "minions.connected" => {
                let accepted = self.keys.iter().filter(|key| key.state() == KeyState::Accepted);
                return Ok(accepted
                    .map(|key| &key.id)
                    .filter(|id| self.node.presence.is_connected(id))
                    .collect());
            }
            _ => filled_lists(&self.matching()?),
        }))
    }

    fn required(&self, name: &str) -> Result<&Value, Status> {
        self.given
            .get(name)
            .ok_or_else(|| Status::invalid_argument(format!("the argument `{name}` is missing")))
    }

    fn is_set(&self, flag: &str) -> bool {
        let is_denial = |word: &str| word.eq_ignore_ascii_case("false");
        self.given.get(flag).is_some_and(|value| value.is_truthy() && !value.as_str().is_some_and(is_denial))
    }

    fn in_state(&self, word: &str) -> Map {
        let mut lists = key_lists::names(&self.keys, &key_lists::states_named(word).unwrap_or_default());
        if word.starts_with("all") {
            lists.insert("local", vec![ROOT_NAME]);
        }
        lists
    }

    /// `match` is globs, or a dictionary of the ids in each state.
    fn matching(&self) -> Result<Vec<Key>, Status> {
        let wanted = self.required("match")?;
        let is_wanted = |key: &&Key| match wanted {
            Value::Map(lists) => {
                let ids = STATES
                    .iter()
                    .find(|(state, _)| *state == key.state())
                    .and_then(|(_, name)| lists.get(*name));
                ids.into_iter().flat_map(listed).any(|id| python::str(id) == key.id)
            }
            globs => is_named(globs, &key.id),
        };
        Ok(self.keys.iter().filter(is_wanted).cloned().collect())
    }

    /// As in Salt, it lists the matches that are left afterwards, moved or not.
    async fn change(&self, to: Option<KeyState>) -> Result<Map, Status> {
        let (keys, mut left): (Vec<_>, Vec<_>) = self.matching()?.into_iter().partition(|key| {
            to.is_none()
                || key.state() == KeyState::Pending
                || self.is_set(&format!("include_{}", key.state()))
        });
        let done = self.commit(&keys, to).await?;
        let moved = |(key, is_done): (Key, bool)| Some(Key { state: to.filter(|_| is_done)?.into(), ..key });
        left.extend(keys.into_iter().zip(done).filter_map(moved));
        Ok(filled_lists(&left))
    }

    async fn commit(&self, keys: &[Key], to: Option<KeyState>) -> Result<Vec<bool>, Status> {
        let changes = keys.iter().map(|key| KeyChange { key: Some(key.clone()), to: to.map(Into::into) });
        change_keys(self.node, self.user, request_id(), changes.collect()).await
    }

    /// Gives nothing if the id has a key already, unless it is forced.
    async fn generate_accepted(&self) -> Result<Map, Status> {
        let id = python::str(self.required("id_")?).parse::<AgentId>();
        let id = id.map_err(|error| Status::invalid_argument(error.to_string()))?.to_string();
        let held = Vec::from_iter(
            self.keys.iter().filter(|key| key.id == id && key.state() != KeyState::Denied).cloned(),
        );
        if !held.is_empty() && !self.is_set("force") {
            return Ok(Map::new());
        }
        self.commit(&held, None).await?;
        // By way of pending, so that the audit trail names the user who accepted it.
        let private = PrivateKey::generate();
        let key =
            Key { id, state: KeyState::Pending.into(), public_key: private.public().0, ..Key::default() };
        self.node.act(Action::Enrol(Enrol { key: Some(key.clone()), max_pending: u64::MAX })).await?;
        match self.commit(&[key], Some(KeyState::Accepted)).await?[..] {
            [true] => Ok(pair(&private)),
            _ => Err(Status::aborted("another key took the id just now")),
        }
    }
}

fn is_named(globs: &Value, id: &str) -> bool {
    listed(globs).iter().any(|globs| python::str(globs).split(',').any(|glob| python::fnmatch(glob, id)))
}

fn filled_lists(keys: &[Key]) -> Map {
    let mut lists = key_lists::names(keys, &every_state());
    lists.retain(|_, ids| ids.is_truthy());
    lists
}

fn pair(key: &PrivateKey) -> Map {
    map! { "priv" => key.pem(), "pub" => key.public().pem() }
}

/// Holds changes that name their keys exactly to the rules for the functions that would make them.
pub fn check_changes(user: &User, changes: &[KeyChange]) -> Result<(), Status> {
    for change in changes {
        let function = match change.to.map(|_| change.to()) {
            Some(KeyState::Accepted) => "key.accept",
            Some(KeyState::Rejected) => "key.reject",
            None => "key.delete",
            Some(_) => return user.must_be_trusted("make a key pending or denied"),
        };
        let id = change.key.as_ref().map(|key| &key.id);
        let args = Args { positional: vec![id.into()], named: map! { "match" => id } };
        user.may_call(Form::Wheel, function, &args)?;
    }
    Ok(())
}

/// Says of each change whether the key was still as listed.
pub async fn change_keys(
    node: &Node,
    user: &User,
    request_id: Bytes,
    changes: Vec<KeyChange>,
) -> Result<Vec<bool>, Status> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let action = Some(Action::ChangeKeys(ChangeKeys { changes, user: user.name.clone() }));
    let request_id = user.own_request_id(request_id);
    match node.commit(&Command { request_id, speaker: None, action }).await? {
        Some(Answer::Keys(outcome)) => Ok(outcome.done),
        _ => Err(unexpected_outcome()),
    }
}
