//! The agent: connection, failover, job runner and outbox.
