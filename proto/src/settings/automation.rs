//! Events, the reactor and the masters' schedule.

use super::Kind::{Any, Bool, Count, Map, Number, TextList};
use super::Role::{Both, Master};
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("keep_events_seconds", Master, Count, "3600", "How long events stay in the event log."),
    setting("event_log_bytes", Master, Count, "67108864", "The size past which the oldest events leave the event log."),
    setting("max_event_size", Master, Count, "1048576", "The most bytes that one event's payload may take. It cannot be raised above 4 MiB. A job's events have no such limit."),
    setting("agent_event_rate", Master, Number, "50", "How many events a second one agent may send, after a burst of forty seconds' worth. Each 4 KiB counts as one."),
    setting("presence_events", Master, Bool, "false", "Fire `salt/presence/change` as agents come and go, and `salt/presence/present` every minute."),
    setting("state_events", Both, Bool, "false", "Fire an event for each state that has run."),
    setting("syndic_forward_events", Master, TextList, "['*']", "Globs for the tags of the agents' events that go up to this site's parents."),
    setting("reactor", Master, Any, "[]", "Globs for tags, each with the files that say how to react; or the path of a YAML file with that list."),
    setting("reactor_worker_threads", Master, Count, "16", "How many runner, wheel and caller reactions run at once. Further ones wait."),
    setting("schedule", Master, Map, "{}", "Runners to call at set times, once per cluster."),
];
