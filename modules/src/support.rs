//! For `brine check`: who would provide each function and state of a tree.

use brine_sls::compile::Chunk;

use crate::Context;
use crate::bridge::{self, Kind, Origin};
use crate::dispatch::{self, Provider, Unavailable};
use crate::engine::Prepared;
use crate::functions::FUNCTIONS;
use crate::states::STATES;
use crate::table::{Entry, Table};

/// The later ones ask more of a machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    Native,
    /// By the tree's own Python.
    Tree,
    /// By the installed Salt, perhaps with a remark.
    Salt(String),
    /// With what would provide it, if that is known.
    Missing(String),
}

impl Support {
    pub fn of(context: &Context, kind: Kind, name: &str) -> Self {
        match kind {
            Kind::State => Self::within(context, kind, &STATES, name),
            _ => Self::within(context, kind, &FUNCTIONS, name),
        }
    }

    /// Like [`Support::of`], but it heeds the arguments.
    pub fn of_chunk(context: &Context, chunk: &Chunk) -> Self {
        let name = format!("{}.{}", chunk.state, chunk.function);
        let by_name = Self::of(context, Kind::State, &name);
        let lacking = STATES.get(&name).map(|entry| entry.signature.lacking()).unwrap_or_default();
        let lacked: Vec<_> =
            lacking.into_iter().filter(|argument| chunk.args.contains_key(*argument)).collect();
        let remark = format!("for `{}`", lacked.join("`, `"));
        match Prepared::new(context, chunk) {
            _ if by_name != Self::Native => by_name,
            Ok(prepared) if prepared.is_python() => {
                Self::Salt(if lacked.is_empty() { String::new() } else { remark })
            }
            Err(_) if !lacked.is_empty() => Self::Missing(format!("Brine's own is not enough {remark}")),
            _ => by_name,
        }
    }

    fn within<E: Entry>(context: &Context, kind: Kind, table: &Table<E>, name: &str) -> Self {
        if bridge::seems_defined(context, kind, name) {
            return Self::Tree;
        }
        match dispatch::choose(context, kind, table, name, |_| None).map_err(anyhow::Error::downcast) {
            Ok(Provider::Native(_)) => Self::Native,
            Ok(Provider::Python(found)) if found.origin == Origin::Tree => Self::Tree,
            Ok(Provider::Python(_)) => Self::Salt(String::new()),
            Err(Ok(Unavailable { is_salts: true, refusal, .. })) => {
                Self::Salt(format!("not usable on this machine: {}", refusal.unwrap_or_default()))
            }
            Err(Ok(Unavailable { hints, .. })) => Self::Missing(hints.trim().to_owned()),
            Err(Err(error)) => Self::Missing(format!("{error:#}")),
        }
    }
}
