//! End-to-end stories on real processes. They show the promises in docs/architecture.md.

mod authority;
mod bad_input;
mod content;
mod durability;
mod enrolment;
mod formats;
mod job_cache;
mod jobs;
mod membership;
mod props;
mod sites;
#[path = "../support/mod.rs"]
mod support;
