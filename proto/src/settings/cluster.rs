//! The cluster, its agents, keys and jobs.

use super::Kind::{Any, Bool, Count, Number, Port, RootedPath, Secret, Text, TextList};
use super::Role::{Agent, Both, Master};
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("interface", Master, Text, "0.0.0.0", "The address to listen on."),
    setting("ret_port", Master, Port, "4506", "The port for agents."),
    setting("data_dir", Master, RootedPath, "/var/lib/brine/master", "The Raft log, keys, job cache and content. Unlike `cachedir`, it is not safe to delete. Where `pki_dir` is moved, the default is `data` in it."),
    setting("data_dir", Agent, RootedPath, "/var/lib/brine/agent", "The journal of running jobs, results that await a master, and learned masters. Where `pki_dir` is moved, the default is `data` in it."),
    setting("cluster_id", Master, Text, "null", "The cluster's name, the same on all its masters."),
    setting("cluster_peers", Master, TextList, "[]", "The other masters, as `HOST` or `HOST:PORT`."),
    setting("cluster_secret", Master, Secret, "null", "What a master must know to join. Required with `cluster_peers`."),
    setting("cluster_pool_port", Master, Port, "4520", "The port for the other masters."),
    setting("cluster_heartbeat_interval", Master, Number, "0.25", "Seconds between the leader's heartbeats. Elections and time-outs scale with it; raise it above the round trip between distant masters."),
    setting("cluster_log_bytes", Master, Count, "268435456", "How much Raft log to keep for masters that are away. One that missed more gets a snapshot."),
    setting("cluster_voter", Master, Bool, "true", "`false` makes a master that holds everything and serves agents and commands, but never votes or leads."),
    setting("cluster_rebalance_rate", Master, Number, "20", "How many agents a second a master with more than its share passes on to others. 0 leaves agents where they are."),
    setting("feature_level_max", Both, Count, "null", "The highest feature level to speak. It keeps a new cluster open to an older release. The default is this release's level."),
    setting("metrics_port", Master, Port, "null", "The port for `/metrics`, `/healthz` and `/readyz` over HTTP. Unset, none is opened."),
    setting("metrics_interface", Master, Text, "127.0.0.1", "The address that `metrics_port` is opened on."),
    setting("auto_accept", Master, Bool, "false", "Accept every new key."),
    setting("autosign_file", Master, RootedPath, "null", "A file of ids, globs or patterns whose new keys are accepted."),
    setting("autoreject_file", Master, RootedPath, "null", "A file of ids, globs or patterns whose new keys are rejected."),
    setting("autosign_grains_dir", Master, RootedPath, "null", "A folder of files, each named after a grain and listing the values whose new keys are accepted."),
    setting("autosign_timeout", Master, Count, "120", "Minutes for which a file in `pki_dir/minions_autosign` accepts the agent that it is named after."),
    setting("permissive_pki_access", Master, Bool, "false", "Trust autosign files that their group can write."),
    setting("max_pending_keys", Master, Count, "10000", "How many keys may be waiting, denied or rejected automatically before new ones are turned away."),
    setting("keep_jobs_seconds", Master, Count, "86400", "How long finished jobs stay in the job cache. 0 sets no age limit."),
    setting("job_cache_bytes", Master, Count, "4294967296", "The size past which the oldest jobs leave the job cache."),
    setting("min_free_disk_bytes", Master, Count, "67108864", "The free space under `data_dir` below which a master refuses new jobs and content."),
    setting("max_return_bytes", Agent, Count, "67108864", "The size past which a job's return is cut and marked. It cannot be raised above the default."),
    setting("content_revisions", Master, Count, "20", "How many revisions of the file roots and of the pillar roots stay available for rollback."),
    setting("timeout", Master, Number, "5", "Seconds that `salt` waits for an agent to start a job."),
    setting("gather_job_timeout", Master, Number, "10", "Seconds that `salt` waits for an agent that has started a job and gone out of contact."),
    setting("master", Agent, TextList, "[salt]", "One or more masters, as `HOST` or `HOST:PORT`. The rest are learned."),
    setting("master_port", Agent, Port, "4506", "The port of masters that are listed without one."),
    setting("master_finger", Agent, Text, "null", "The fingerprint of the cluster's root key, from `salt-key -F master`. Unset, the first cluster reached is trusted."),
    setting("join_token", Agent, Secret, "null", "A token from `brine key token create`, by which the agent's key is accepted unattended."),
    setting("autosign_grains", Agent, TextList, "[]", "The grains to send along when asking for acceptance."),
    setting("acceptance_wait_time", Agent, Number, "10", "The longest pause, in seconds, between requests for acceptance."),
    setting("process_count_max", Agent, Any, "-1", "How many jobs run at once; further ones wait unclaimed. -1 means the limit of 256."),
    setting("swarm_size", Agent, Count, "0", "Run this many simulated agents, named `ID-1` and so on, in place of the agent. They answer pings and questions about grains and pillar, and change nothing."),
    setting("id", Both, Text, "null", "This machine's name in the fleet. The default is its fully qualified host name."),
];
