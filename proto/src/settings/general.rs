//! Folders, logging and output.

use super::Kind::{Any, Bool, Choice, Count, Number, RootedPath, Text, TextList};
use super::Role::{Agent, Both, Master};
use super::{Setting, setting};

/// Salt's log levels, from the most talkative to the least.
pub const LOG_LEVELS: &[&str] =
    &["all", "garbage", "trace", "debug", "profile", "info", "warning", "error", "critical", "quiet"];

#[rustfmt::skip]
const STATE_OUTPUTS: &[&str] = &[
    "full", "terse", "mixed", "changes", "filter", "full_id", "terse_id", "mixed_id", "changes_id", "filter_id",
];

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("default_include", Master, Text, "master.d/*.conf", "More settings files, which override the main one."),
    setting("default_include", Agent, Text, "minion.d/*.conf", "More settings files, which override the main one."),
    setting("include", Both, TextList, "[]", "Paths or globs of settings files to read last, relative to the file that names them."),
    setting("root_dir", Both, Text, "/", "A folder that is put in front of the paths marked as rooted."),
    setting("pki_dir", Master, RootedPath, "/etc/salt/pki/master", "Where keys are kept."),
    setting("pki_dir", Agent, RootedPath, "/etc/salt/pki/minion", "Where keys are kept."),
    setting("cachedir", Master, RootedPath, "/var/cache/salt/master", "Where files that can be made again are kept."),
    setting("cachedir", Agent, RootedPath, "/var/cache/salt/minion", "Where fetched files and what functions cache are kept."),
    setting("sock_dir", Master, RootedPath, "/var/run/salt/master", "Where the socket for local operators is."),
    setting("sock_dir", Agent, RootedPath, "/var/run/salt/minion", "Where local sockets are."),
    setting("pidfile", Master, RootedPath, "/var/run/salt-master.pid", "The file that holds the daemon's process id."),
    setting("pidfile", Agent, RootedPath, "/var/run/salt-minion.pid", "The file that holds the daemon's process id."),
    setting("user", Both, Text, "null", "The user that the daemon and `salt-call` run as. The default is whoever starts them."),
    setting("file_client", Agent, Choice(&["remote", "local"]), "remote", "`local` makes `salt-call` masterless, as `--local` does."),
    setting("auth_timeout", Agent, Number, "10", "Seconds for which `salt-call` tries to get in to a master."),
    setting("append_domain", Both, Text, "null", "A domain to add to an id that does not end in it."),
    setting("minion_id_caching", Agent, Bool, "true", "Keep the default id in `/etc/salt/minion_id` under `root_dir`, so that it outlasts a change of host name."),
    setting("minion_id_lowercase", Agent, Bool, "false", "Put the default id in lower case."),
    setting("minion_id_remove_domain", Agent, Any, "false", "A domain to take off the default id, or `true` for any."),
    setting("log_level", Both, Choice(LOG_LEVELS), "warning", "What is logged to standard error."),
    setting("log_level_logfile", Both, Choice(LOG_LEVELS), "null", "What is logged to the file. The default is `log_level`."),
    setting("log_format", Both, Choice(&["text", "json"]), "text", "`json` makes each line of a daemon's log one object, on standard error and in the file."),
    setting("log_file", Master, RootedPath, "/var/log/salt/master", "The log. It can be rotated without a signal."),
    setting("log_file", Agent, RootedPath, "/var/log/salt/minion", "The log. It can be rotated without a signal."),
    setting("output", Both, Text, "null", "The outputter. The default is the one that the function prefers, or `nested`."),
    setting("output_indent", Both, Any, "null", "The indentation of `json`, `yaml` and `pprint`. A negative one gives a single line, and `pretty` sorts JSON keys."),
    setting("output_file", Both, Text, "null", "A file that results are appended to instead of being printed."),
    setting("color", Both, Bool, "null", "Colour the output. The default is to do so on a terminal."),
    setting("strip_colors", Both, Bool, "true", "Show escape characters in results as `?`, and on a terminal all control characters."),
    setting("state_output", Both, Choice(STATE_OUTPUTS), "full", "Which states get a full block and which a single line. With `_id`, states go by id instead of name."),
    setting("state_output_exclude", Both, Any, "[]", "The results (`True`, `False`, `None`) that `state_output: filter` leaves out."),
    setting("state_output_terse", Both, Any, "[]", "The results that `state_output: filter` gives a single line."),
    setting("state_verbose", Both, Bool, "true", "Show states that succeeded without changes."),
    setting("state_output_diff", Both, Bool, "false", "Hide states that succeeded without changes."),
    setting("state_output_profile", Both, Bool, "true", "Show when each state started and how long it took."),
    setting("state_output_pct", Both, Bool, "false", "Add the shares of success and failure to the summary."),
    setting("state_tabular", Both, Bool, "false", "Line up single-line states in columns."),
    setting("state_compress_ids", Both, Bool, "false", "Show the `names` of one id that have the same result as one state."),
    setting("nested_indent", Both, Count, "0", "Spaces in front of every line of `nested` output."),
    setting("cli_summary", Master, Bool, "false", "Make `salt` act as with `--summary`."),
    setting("show_jid", Master, Bool, "false", "Make `salt` act as with `--show-jid`."),
    setting("show_timeout", Master, Bool, "true", "`false` makes `salt` act as with `--hide-timeout`."),
];
