//! Salt's settings: the ones that Brine knows, and their values once loaded.

mod access;
mod automation;
mod cluster;
mod duties;
mod general;
mod git;
mod python;
mod rendering;
mod sites;
mod states;
mod stock;

use serde::Deserialize;

use crate::value::ShapeError;
use crate::{Map, Value};

pub use general::LOG_LEVELS;

/// Whose settings file a setting belongs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Master,
    Agent,
    Both,
}

/// What a setting's value must be. One whose default is `null` may also be `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// A whole number, zero or more.
    Count,
    /// A number, zero or more, that may have a fraction.
    Number,
    Port,
    /// Text. A number is taken as its digits.
    Text,
    /// Text that never reaches a log.
    Secret,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A path, which loading puts under `root_dir`.
    RootedPath,
    /// A list of text. Loading turns a lone text into a list of one.
    TextList,
    List,
    Map,
    /// Checked by the code that reads it.
    Any,
}

/// A setting that Brine acts on.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub name: &'static str,
    pub role: Role,
    pub kind: Kind,
    /// The default, as YAML.
    pub default: &'static str,
    /// One sentence for the settings reference.
    pub about: &'static str,
}

const fn setting(
    name: &'static str,
    role: Role,
    kind: Kind,
    default: &'static str,
    about: &'static str,
) -> Setting {
    Setting { name, role, kind, default, about }
}

/// Every known setting, by topic. A name appears twice where master and agent differ.
pub static TOPICS: &[(&str, &[Setting])] = &[
    ("General", general::SETTINGS),
    ("Cluster, agents and jobs", cluster::SETTINGS),
    ("Access and the HTTP API", access::SETTINGS),
    ("Events and automation", automation::SETTINGS),
    ("Files, pillar and rendering", rendering::SETTINGS),
    ("Git", git::SETTINGS),
    ("Schedules, beacons, mine and peers", duties::SETTINGS),
    ("Sites", sites::SETTINGS),
    ("States and modules", states::SETTINGS),
    ("Python", python::SETTINGS),
    ("Stock minions", stock::SETTINGS),
];

/// The settings that a program in this role acts on.
pub fn known_to(role: Role) -> impl Iterator<Item = &'static Setting> {
    let all = TOPICS.iter().flat_map(|(_, settings)| *settings);
    all.filter(move |setting| setting.role == role || setting.role == Role::Both)
}

/// A loaded settings file with every default filled in: Salt's `opts`.
#[derive(Clone, Default, PartialEq)]
pub struct Settings(pub Map);

impl Settings {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// The settings that `T` has fields for.
    pub fn view<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ShapeError> {
        self.0.parse()
    }
}
