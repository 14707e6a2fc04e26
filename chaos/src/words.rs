//! How the things in a history read to people.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::faults::{Kind, Target};
use crate::history::{Action, Change, Fate, Fates, KeyState, Operation, Tree, Trigger};

/// A variant's name as files spell it.
fn spell(word: &impl Serialize, formatter: &mut Formatter) -> fmt::Result {
    formatter.pad(serde_json::to_value(word).unwrap_or_default().as_str().unwrap_or_default())
}

macro_rules! spelled_as_in_files {
    ($($name:ty),*) => {$(
        impl Display for $name {
            fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
                spell(self, formatter)
            }
        }
    )*};
}

spelled_as_in_files!(Kind, Target, KeyState, Tree, Trigger);

impl Display for Fate {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Self::Returned { .. } => formatter.write_str("returned"),
            Self::Failed(why) => write!(formatter, "failed with {why}"),
            _ => spell(self, formatter),
        }
    }
}

/// `1 fault`, `2 faults`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn list<T: Display>(entries: impl IntoIterator<Item = (impl Display, T)>) -> String {
    entries.into_iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
}

impl Operation {
    /// What it is counted under.
    pub fn kind(&self) -> String {
        match &self.action {
            Action::Job { .. } => "job".to_owned(),
            Action::Lookup { .. } => "job look-up".to_owned(),
            Action::ListKeys { .. } => "key list".to_owned(),
            Action::ChangeKey { .. } => "key change".to_owned(),
            Action::UseKey { .. } => "key use".to_owned(),
            Action::Edit { tree, .. } => format!("{tree} edit"),
            Action::Read { tree, .. } => format!("{tree} read"),
            Action::Trigger { kind, .. } => kind.to_string(),
            Action::Apply { .. } => "state.apply".to_owned(),
        }
    }

    pub fn asked(&self) -> String {
        match &self.action {
            Action::Job { token, targets, .. } => format!("run {token} on {}", targets.join(", ")),
            Action::Lookup { token, .. } => format!("look up {token}"),
            Action::ListKeys { .. } => "list the keys".to_owned(),
            Action::ChangeKey { id, to: KeyState::Accepted, .. } => format!("accept {id}"),
            Action::ChangeKey { id, to: KeyState::Rejected, .. } => format!("reject {id}"),
            Action::ChangeKey { id, .. } => format!("delete {id}"),
            Action::UseKey { id, .. } => format!("use the key of {id}"),
            Action::Edit { tree, version } => format!("publish version {version} of the {tree}"),
            Action::Read { tree, agent, .. } => format!("read the {tree} on {agent}"),
            Action::Trigger { kind, token } => format!("set off the {kind} {token}"),
            Action::Apply { agent } => format!("apply the tree on {agent}"),
        }
    }

    pub fn answered(&self) -> String {
        let fates = |fates: &Fates| if fates.is_empty() { "published".to_owned() } else { list(fates) };
        match (&self.action, &self.error) {
            (Action::Job { jid: Some(_), fates: told, .. } | Action::Lookup { fates: Some(told), .. }, _) => {
                fates(told)
            }
            (_, Some(error)) => error.clone(),
            (Action::Lookup { .. }, _) => "no such job".to_owned(),
            (Action::ListKeys { states }, _) => list(states),
            (Action::ChangeKey { result: Change::Done { from }, .. }, _) => format!("done; it was {from}"),
            (Action::ChangeKey { .. }, _) => "no key matches".to_owned(),
            (Action::UseKey { worked, .. }, _) => {
                if *worked { "it worked" } else { "it did not work" }.to_owned()
            }
            (Action::Read { version: Some(version), .. }, _) => format!("version {version}"),
            _ => "done".to_owned(),
        }
    }
}
