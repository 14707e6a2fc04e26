//! What agents do unasked, and what they may ask of each other: schedules, beacons, the mine and peers.

use super::Kind::{Bool, Choice, Map, Number, Text, TextList};
use super::Role::{Agent, Master};
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("schedule", Agent, Map, "{}", "Functions to run at set times, by name. They win over those of the same name in pillar."),
    setting("beacons", Agent, Map, "{}", "What to watch and send events about, by name. They win over those of the same name in pillar."),
    setting("startup_states", Agent, Choice(&["", "highstate", "sls", "top"]), "''", "The states that run when the agent has started and got in."),
    setting("sls_list", Agent, TextList, "[]", "The SLS files of `startup_states: sls`."),
    setting("top_file", Agent, Text, "''", "The top file of `startup_states: top`."),
    setting("mine_functions", Agent, Map, "{}", "The functions whose results go to the mine, beside those in pillar."),
    setting("mine_enabled", Agent, Bool, "true", "Whether the agent runs `mine.update` by itself."),
    setting("mine_interval", Agent, Number, "60", "Minutes between those runs."),
    setting("mine_return_job", Agent, Bool, "false", "Whether those runs enter the job cache."),
    setting("mine_get", Master, Map, "null", "For a regular expression of ids, those of the mine functions that such agents may read. The default is all."),
    setting("peer", Master, Map, "{}", "For a regular expression of ids, the functions that such agents may run on others."),
    setting("peer_run", Master, Map, "{}", "For a regular expression of ids, the runners that such agents may call."),
];
