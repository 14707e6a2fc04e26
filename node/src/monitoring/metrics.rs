//! What `/metrics` shows. A new metric is one line here, and one in docs/monitoring.md.
//!
//! What happens is counted where it happens, as in `node.metrics.jobs_published.inc()`. How things stand is
//! read at each scrape, by a line in [`GAUGES`].

use std::io;

use brine_proto::VERSION;
use brine_store::{Read, ReadAutomation};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::masters::{other_states, own_state};
use crate::node::Node;
use crate::sites::{self, Reach};

macro_rules! metrics {
    ($($name:ident: $kind:ty = $new:expr, $help:literal;)*) => {
        pub struct Metrics {
            $(#[doc = $help] pub $name: $kind,)*
        }

        impl Default for Metrics {
            fn default() -> Self {
                Self { $($name: $new,)* }
            }
        }

        impl Metrics {
            fn register(&self, registry: &mut Registry) {
                $(registry.register(stringify!($name), $help, self.$name.clone());)*
            }
        }
    };
}

metrics! {
    jobs_published: Counter = Counter::default(), "Jobs published through this master";
    job_reports: Counter = Counter::default(), "Returns and other endings that agents handed to this master";
    events_refused: Counter = Counter::default(), "Times that this master refused an agent's events for their tag, size or rate";
    reactions: Counter = Counter::default(), "Jobs and runs that this master started as the reactor";
    reactions_failed: Counter = Counter::default(), "Reactions that this master could not render or start";
    runs_adopted: Counter = Counter::default(), "Orchestrations and other runs that this master took over from a lost one";
    agent_sessions: Counter = Counter::default(), "Sessions that agents opened with this master";
    agent_moves: Counter = Counter::default(), "Times that this master asked an agent to go to another";
    login_failures: Counter = Counter::default(), "Passwords that were refused";
    commit_failures: Counter = Counter::default(), "Writes that were given up for want of a quorum";
    git_fetch_failures: Counter = Counter::default(), "Fetches of a git remote by this master that failed";
    commit_seconds: Histogram = seconds(), "How long writes through this master took to commit";
}

/// From a millisecond to half a minute.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 16))
}

type Reading = fn(&Node) -> io::Result<u64>;

#[rustfmt::skip]
const GAUGES: &[(&str, &str, Reading)] = &[
    ("has_quorum", "1 if this master is in step with a majority", |node| Ok(node.cluster.has_quorum().into())),
    ("is_leader", "1 if this master leads a majority", |node| Ok((node.cluster.is_leader() && node.cluster.has_quorum()).into())),
    ("draining", "1 if this master is drained", |node| Ok(node.drain.is_on().into())),
    ("term", "The Raft term, which rises with each election", |node| Ok(node.cluster.roster().term)),
    ("masters", "Members of the cluster", |node| Ok(node.cluster.roster().members.len() as u64)),
    ("masters_reachable", "Members that this master hears from, itself included", |node| Ok(node.presence.reachable_masters().len() as u64)),
    ("voters", "Members that vote", |node| Ok(node.cluster.roster().voters().len() as u64)),
    ("failures_tolerated", "How many more masters can fail without stopping the cluster", |node| Ok(node.failures_tolerated().into())),
    ("cluster_level", "The cluster's feature level", |node| Ok(node.view().level()?.into())),
    ("master_level", "The highest feature level that this master speaks", |node| Ok(node.options.level().into())),
    ("applied_entries", "The last log entry that this master has applied", |node| Ok(node.cluster.applied_and_compacted().0)),
    ("lag_entries", "Log entries that another master has applied and this one has not", |node| Ok(lag(node))),
    ("agents_connected", "Agents connected to this master", |node| Ok(node.presence.own_sessions())),
    ("keys_unaccepted", "Keys that are pending, denied or rejected", |node| Ok(node.view().totals()?.unaccepted_keys)),
    ("jobs_open", "Jobs with a queued or running target", |node| Ok(node.view().open_jobs()?.len() as u64)),
    ("runs_open", "Orchestrations and other runs that have not ended", |node| node.view().open_run_count()),
    ("event_log_bytes", "The size of the event log", |node| Ok(node.view().event_log()?.bytes)),
    ("job_cache_bytes", "The size of the job cache", |node| Ok(node.view().totals()?.job_cache_bytes)),
    ("sites_below", "Sites below this one, at any depth", |node| Ok(sites::atlas(node)?.below.len() as u64)),
    ("sites_unreachable", "Those of them that are out of contact", unreachable_sites),
    ("mesh_dropped", "Messages and connections from other sites that this master has turned away", |node| Ok(node.sites.dropped().values().sum())),
    ("disk_free_bytes", "Free space under data_dir", |node| Ok(own_state(node).free_disk_bytes)),
];

fn unreachable_sites(node: &Node) -> io::Result<u64> {
    Ok(sites::atlas(node)?.below.keys().filter(|site| sites::reach(node, site) != Some(Reach::Up)).count()
        as u64)
}

fn lag(node: &Node) -> u64 {
    let furthest = other_states(node).iter().map(|(_, state)| state.applied).max().unwrap_or(0);
    furthest.saturating_sub(node.cluster.applied_and_compacted().0)
}

/// A master that has no cluster yet shows only its version, and that it is not ready.
pub fn render(node: Option<&Node>) -> io::Result<String> {
    let mut registry = Registry::with_prefix("brine");
    registry.register("build", "This program", Info::new([("version", VERSION)]));
    let is_ready = node.is_some_and(|node| super::objection(node).is_none());
    registry.register("ready", "1 if /readyz answers 200", ConstGauge::new(i64::from(is_ready)));
    if let Some(node) = node {
        node.metrics.register(&mut registry);
        for (name, help, read) in GAUGES {
            registry.register(*name, *help, ConstGauge::new(read(node)? as i64));
        }
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(io::Error::other)?;
    Ok(text)
}
