//! Merges the top files of several environments into one.

use brine_proto::Value;
use serde::Deserialize;

use super::file::{Top, Tops};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Strategy {
    /// `base` speaks for every environment; the others only for themselves, and only where it is silent.
    Merge,
    /// Each environment speaks for itself, and the default one for those that have no top file.
    Same,
    /// Every file speaks for every environment.
    MergeAll,
}

impl Strategy {
    pub fn apply(self, tops: Tops, default_env: &str) -> Top {
        match self {
            Self::Merge => base_first(tops),
            Self::Same => each_its_own(&tops, default_env),
            Self::MergeAll => join_all(tops),
        }
    }
}

/// A target in a later file replaces the same target in an earlier one.
pub(super) fn later_wins(files: impl IntoIterator<Item = Top>) -> Top {
    let mut top = Top::new();
    for (env, section) in files.into_iter().flatten().filter(|(_, section)| !section.is_empty()) {
        top.entry(env).or_default().extend(section);
    }
    top
}

fn base_first(mut tops: Tops) -> Top {
    let mut top = later_wins(tops.shift_remove("base").unwrap_or_default());
    for (env, files) in tops {
        if let Some(own) = files.into_iter().find_map(|mut file| file.shift_remove(&env)) {
            top.entry(env).or_insert(own);
        }
    }
    top
}

fn each_its_own(tops: &Tops, default_env: &str) -> Top {
    later_wins(tops.iter().flat_map(|(env, own)| {
        let files = if own.iter().all(Top::is_empty) { tops.get(default_env).unwrap_or(own) } else { own };
        files.iter().filter_map(|file| Some(Top::from([(env.clone(), file.get(env)?.clone())])))
    }))
}

fn join_all(tops: Tops) -> Top {
    let mut top = Top::new();
    for (env, section) in tops.into_values().flatten().flatten() {
        let merged = top.entry(env).or_default();
        for (target, entry) in section {
            match (merged.get_mut(&target), entry) {
                (Some((Value::List(items), _)), (Value::List(more), _)) => join_items(items, more),
                (_, entry) => _ = merged.insert(target, entry),
            }
        }
    }
    top
}

/// New names are added, and a later `match` replaces an earlier one.
fn join_items(items: &mut Vec<Value>, more: Vec<Value>) {
    for item in more {
        if item.get("match").is_some() {
            items.retain(|earlier| earlier.get("match").is_none());
        }
        if !items.contains(&item) {
            items.push(item);
        }
    }
}
