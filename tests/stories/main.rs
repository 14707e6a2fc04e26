//! End-to-end stories on real processes. They show the promises in docs/architecture.md.

mod authority;
mod bad_input;
mod checks;
mod content;
mod damage;
mod durability;
mod enrolment;
mod formats;
mod job_cache;
mod jobs;
mod membership;
mod props;
mod provisioning;
mod recovery;
mod rotation;
mod sites;
#[path = "../support/mod.rs"]
mod support;
