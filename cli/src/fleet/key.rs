//! `salt-key`: list, accept, reject and delete agents' keys.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use brine_proto::key_lists::{ROOT_NAME, STATES, details, every_state, names, states_named};
use brine_proto::net::PublicKey;
use brine_proto::wire::{self, ChangeKeysRequest, Empty, Key, KeyChange, KeyList, KeyState};
use brine_proto::{AgentId, Map, map};
use brine_sls::python;

use super::{Session, SessionFlags, block_on, repair};
use crate::exit::Exit;
use crate::flags::{self, Foreign, Invocation, needless, refused};
use crate::output::{Outputter, complain, say};

/// List, accept, reject and delete agents' keys. GLOB may be several, with commas between them.
#[derive(clap::Parser)]
#[command(mut_arg("log_level", |level| level.short(None)), mut_arg("eauth", |system| system.short(None)))]
struct Flags {
    /// List the keys in one state: accepted, unaccepted, rejected, denied or all
    #[arg(short, long, value_name = "STATE", group = "action", value_parser = states_named)]
    list: Option<std::vec::Vec<KeyState>>,
    /// List all keys, which is the default
    #[arg(short = 'L', long, group = "action")]
    list_all: bool,
    /// List the stock minions, each with its version
    #[arg(long, group = "action")]
    stock: bool,
    /// Accept these pending keys
    #[arg(short, long, value_name = "GLOB", group = "action")]
    accept: Option<String>,
    /// Accept all pending keys
    #[arg(short = 'A', long, group = "action")]
    accept_all: bool,
    /// Reject these pending keys
    #[arg(short, long, value_name = "GLOB", group = "action")]
    reject: Option<String>,
    /// Reject all pending keys
    #[arg(short = 'R', long, group = "action")]
    reject_all: bool,
    /// Delete these keys, whatever their state
    #[arg(short, long, value_name = "GLOB", group = "action")]
    delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long, group = "action")]
    delete_all: bool,
    /// Print these public keys
    #[arg(short, long, value_name = "GLOB", group = "action")]
    print: Option<String>,
    /// Print all public keys
    #[arg(short = 'P', long, group = "action")]
    print_all: bool,
    /// Print these keys' fingerprints
    #[arg(short, long, value_name = "GLOB", group = "action")]
    finger: Option<String>,
    /// Print all fingerprints; that of master.pub is the one for `master_finger`
    #[arg(short = 'F', long, group = "action")]
    finger_all: bool,
    /// Salt's documentation writes `salt-key -F master`, and ignores the word.
    #[arg(hide = true)]
    extra_word: Option<String>,
    /// Also accept rejected keys, or reject accepted ones
    #[arg(long)]
    include_all: bool,
    /// Also reject accepted keys
    #[arg(long)]
    include_accepted: bool,
    /// Also accept rejected keys
    #[arg(long)]
    include_rejected: bool,
    /// Also accept or reject denied keys, in place of the key that has their id
    #[arg(long)]
    include_denied: bool,
    /// Make NAME.pem and NAME.pub, for an agent that is to be accepted before it first starts
    #[arg(long, value_name = "NAME", group = "action")]
    gen_keys: Option<AgentId>,
    /// Where --gen-keys puts them
    #[arg(long, value_name = "DIR", default_value = ".")]
    gen_keys_dir: PathBuf,
    /// Do not ask
    #[arg(short, long, global = true)]
    yes: bool,
    #[command(subcommand)]
    task: Option<repair::keys::Task>,
    #[command(flatten)]
    session: SessionFlags,
}

const FOREIGN: &[Foreign] = {
    const NO_SIGNING: &str = "agents pin the cluster's root key through `master_finger`";
    &[
        flags::HARD_CRASH,
        needless("--quiet -q", "as in Salt, it hides nothing"),
        needless("--rotate-aes-key=", "there is no shared key; a deleted one stops working at once"),
        needless("--user -u=", "the master keeps the accepted keys"),
        refused("--preserve-minions=", "an agent's grains go with its key"),
        needless("--keysize=", "keys are Ed25519, which has one size"),
        refused("--gen-signature", NO_SIGNING),
        refused("--signature-path=", NO_SIGNING),
        refused("--priv=", NO_SIGNING),
        refused("--pub=", NO_SIGNING),
        refused("--auto-create", NO_SIGNING),
    ]
};

/// A change to keys.
struct Change<'a> {
    globs: &'a str,
    from: Vec<KeyState>,
    /// Nothing deletes them.
    to: Option<KeyState>,
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let mut flags: Flags = invocation.parse(FOREIGN)?;
    if let Some(word) = flags.extra_word.as_ref().filter(|_| !flags.finger_all) {
        return Err(invocation.misuse(&format!(
            "unexpected argument '{word}'; put commas between globs, and quotes around them"
        )));
    }
    if flags.task.is_some() && (flags.change().is_some() || flags.gen_keys.is_some()) {
        return Err(invocation.misuse("a subcommand cannot be combined with another action"));
    }
    if let Some(name) = &flags.gen_keys {
        return repair::keys::generate(name, &flags.gen_keys_dir);
    }
    let session = flags.session.open(invocation)?;
    if let Some(task) = flags.task.take() {
        return block_on(task.run(&session, &flags.session));
    }
    if flags.stock {
        return block_on(super::migration::list_stock(&session));
    }
    block_on(async {
        let mut list =
            session.operator.call(|mut client| async move { client.list_keys(Empty {}).await }).await?;
        list.keys.sort_by_cached_key(|key| key.id.to_lowercase());
        match flags.change() {
            Some(change) => change.make(list.keys, flags.yes, &session).await,
            None => {
                session.printer.print(&flags.listing(&list).into(), Outputter::Key, false).map(|()| Exit::OK)
            }
        }
    })
}

/// The globs of an action that has one flag for some keys and another for all.
fn globs(some: &Option<String>, all: bool) -> Option<&str> {
    some.as_deref().or(all.then_some("*"))
}

fn matches(globs: &str, id: &str) -> bool {
    globs.split(',').any(|glob| python::fnmatch(glob, id))
}

impl Flags {
    fn change(&self) -> Option<Change<'_>> {
        let moving = |globs, to, opposite, with_opposite| {
            let from = [
                (KeyState::Pending, true),
                (opposite, with_opposite || self.include_all),
                (KeyState::Denied, self.include_denied),
            ];
            Change {
                globs,
                from: from.into_iter().filter_map(|(state, is_in)| is_in.then_some(state)).collect(),
                to: Some(to),
            }
        };
        if let Some(globs) = globs(&self.accept, self.accept_all) {
            Some(moving(globs, KeyState::Accepted, KeyState::Rejected, self.include_rejected))
        } else if let Some(globs) = globs(&self.reject, self.reject_all) {
            Some(moving(globs, KeyState::Rejected, KeyState::Accepted, self.include_accepted))
        } else {
            globs(&self.delete, self.delete_all).map(|globs| Change { globs, from: every_state(), to: None })
        }
    }

    fn listing(&self, list: &KeyList) -> Map {
        let matching =
            |globs| Vec::from_iter(list.keys.iter().filter(|key| matches(globs, &key.id)).cloned());
        if let Some(globs) = globs(&self.print, self.print_all) {
            details(&matching(globs), PublicKey::pem)
        } else if let Some(globs) = globs(&self.finger, self.finger_all) {
            let mut listing = details(&matching(globs), PublicKey::fingerprint);
            if matches(globs, ROOT_NAME) {
                listing.insert("local", map! { ROOT_NAME => PublicKey(list.root.clone()).fingerprint() });
            }
            listing
        } else {
            names(&list.keys, &self.list.clone().unwrap_or_else(every_state))
        }
    }
}

impl Change<'_> {
    async fn make(&self, mut keys: Vec<Key>, is_confirmed: bool, session: &Session) -> Result<Exit> {
        keys.retain(|key| self.from.contains(&key.state()) && matches(self.globs, &key.id));
        keys.sort_by_key(|key| STATES.iter().position(|(state, _)| *state == key.state()));
        if keys.is_empty() {
            return say(&self.no_match()).map(|()| Exit::OK);
        }
        let done = self.to.map_or("deleted".to_owned(), |state| state.to_string());
        say(&format!("The following keys are going to be {done}:"))?;
        let mut listing = names(&keys, &self.from);
        listing.retain(|_, ids| ids.is_truthy());
        session.printer.print(&listing.into(), Outputter::Key, false)?;
        if !is_confirmed && !confirm(self.to.is_some())? {
            return Ok(Exit::OK);
        }
        let changes =
            keys.iter().map(|key| KeyChange { key: Some(key.clone()), to: self.to.map(Into::into) });
        let request = &ChangeKeysRequest { request_id: wire::request_id(), changes: changes.collect() };
        let reply = session
            .operator
            .call(|mut client| async move { client.change_keys(request.clone()).await })
            .await?;
        for (Key { id, .. }, is_done) in keys.iter().zip(&reply.done) {
            if *is_done {
                say(&format!("Key for minion {id} {done}."))?;
            } else {
                complain(&format!(
                    "error: the key for {id} was not {done}: it has changed since it was listed"
                ));
            }
        }
        Ok(Exit::failed_if(reply.done.contains(&false)))
    }

    /// Salt's words, which speak of unaccepted keys even when deleting.
    fn no_match(&self) -> String {
        let others = self.from.iter().filter(|state| self.to.is_some() && **state != KeyState::Pending);
        let mut states: Vec<_> =
            ["unaccepted".to_owned()].into_iter().chain(others.map(KeyState::to_string)).collect();
        let last = states.pop().unwrap_or_default();
        let states = if states.is_empty() { last } else { format!("{} or {last}", states.join(", ")) };
        format!("The key glob '{}' does not match any {states} keys.", self.globs)
    }
}

pub(super) fn confirm(by_default: bool) -> Result<bool> {
    let prompt = if by_default { "Proceed? [n/Y] " } else { "Proceed? [N/y] " };
    io::stdout().write_all(prompt.as_bytes()).and_then(|()| io::stdout().flush()).context("cannot ask")?;
    let mut answer = String::new();
    let length = io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    ensure!(length > 0, "no answer came, so nothing was changed\nhint: -y answers yes");
    Ok(answer.trim().chars().next().map_or(by_default, |first| first.eq_ignore_ascii_case(&'y')))
}
