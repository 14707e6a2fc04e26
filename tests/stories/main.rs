//! End-to-end stories on real processes. They show the promises in docs/architecture.md.

mod api;
mod authority;
mod automation;
mod bad_input;
mod chaos;
mod checks;
mod content;
mod damage;
mod draining;
mod durability;
mod enrolment;
mod events;
mod formats;
mod git;
mod job_cache;
mod jobs;
mod logins;
mod membership;
mod messages;
mod mine;
mod monitoring;
mod outage;
mod props;
mod provisioning;
mod recovery;
mod resizing;
mod rotation;
mod scheduling;
mod sites;
mod stock;
#[path = "../support/mod.rs"]
mod support;
mod swarm;
mod upgrades;
