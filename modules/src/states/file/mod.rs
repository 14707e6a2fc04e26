//! `file`: states for files, folders and links.

mod accumulated;
mod additions;
mod contents;
mod directory;
mod edits;
mod links;
mod managed;
mod node;
mod presence;
mod recurse;
mod serialize;
mod tidied;
mod transfer;
pub mod tree;
mod update;

use super::editor::Editing;
use crate::{StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<presence::Absent>("absent"),
    state::<accumulated::Accumulated>("accumulated"),
    state::<Editing<additions::Append>>("append"),
    state::<Editing<edits::BlockReplace>>("blockreplace"),
    state::<Editing<edits::Comment>>("comment"),
    state::<transfer::Copy>("copy"),
    state::<directory::Directory>("directory"),
    state::<presence::Exists>("exists"),
    state::<links::Hardlink>("hardlink"),
    state::<Editing<edits::KeyValue>>("keyvalue"),
    state::<edits::Line>("line"),
    state::<managed::Managed>("managed"),
    state::<presence::Missing>("missing"),
    state::<node::Mknod>("mknod"),
    state::<Editing<additions::Prepend>>("prepend"),
    state::<recurse::Recurse>("recurse"),
    state::<transfer::Rename>("rename"),
    state::<Editing<edits::Replace>>("replace"),
    state::<serialize::Serialize>("serialize"),
    state::<links::Symlink>("symlink"),
    state::<tidied::Tidied>("tidied"),
    state::<presence::Touch>("touch"),
    state::<Editing<edits::Uncomment>>("uncomment"),
];
