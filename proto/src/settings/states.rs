//! State runs, grains and execution modules.

use super::Kind::{Any, Bool, Choice, Count, Map, Secret, Text, TextList};
use super::Role::{Agent, Both};
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("grains", Agent, Map, "{}", "Grains of your own. They win over the `grains` file and the gathered ones."),
    setting("grains_deep_merge", Agent, Bool, "false", "Whether your own grains merge into gathered dictionaries, rather than replacing them."),
    setting("test", Agent, Bool, "false", "Make every state run a dry run, unless it says `test=False`."),
    setting("failhard", Both, Bool, "false", "End a state run at the first state that fails."),
    setting("state_queue", Agent, Any, "false", "Make a state run wait for earlier ones instead of being refused. A number limits how many it will wait for."),
    setting("state_max_parallel", Agent, Count, "0", "The most `parallel` states that run at once. 0 means 256."),
    setting("state_data", Agent, Choice(&["full", "terse"]), "full", "With `terse`, states that succeeded without changes are left out of returns."),
    setting("global_state_conditions", Agent, Map, "{}", "For `*`, a state module or a state function: compound targets, one of which this machine must match for such states to run."),
    setting("lock_saltenv", Agent, Bool, "false", "Refuse a `saltenv` other than the one in the settings."),
    setting("pillar_raise_on_missing", Both, Bool, "false", "Make `pillar.get` fail for a missing key that has no default."),
    setting("pillar_mask_output", Agent, Bool, "true", "Whether `pillar.items` hides values unless told `unmask=True`."),
    setting("backup_mode", Agent, Text, "''", "With `minion`, the old version of each file that a state replaces is kept under `file_backup` in the cache."),
    setting("obfuscate_templates", Agent, Bool, "false", "Report no diffs of managed files."),
    setting("hash_type", Both, Choice(&["md5", "sha1", "sha224", "sha256", "sha384", "sha512"]), "sha256", "The hash that `cp.hash_file` reports. Brine itself always compares files by SHA-256."),
    setting("cmd_whitelist_glob", Agent, TextList, "[]", "If set, a job's `cmd` function runs only a command that matches one of these globs."),
    setting("cmd_blacklist_glob", Agent, TextList, "[]", "A job's `cmd` function refuses a command that matches one of these globs."),
    setting("hosts.file", Agent, Text, "/etc/hosts", "The file that the `host` states and `hosts` functions edit."),
    setting("aliases.file", Agent, Text, "/etc/aliases", "The file that the `alias` states and `aliases` functions edit."),
    setting("proxy_host", Agent, Text, "''", "The HTTP proxy for downloads."),
    setting("proxy_port", Agent, Count, "0", "The port of `proxy_host`."),
    setting("proxy_username", Agent, Text, "''", "The user for `proxy_host`."),
    setting("proxy_password", Agent, Secret, "''", "The password for `proxy_host`."),
    setting("no_proxy", Agent, TextList, "[]", "Hosts that are reached without the proxy."),
];
