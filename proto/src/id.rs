//! Ids, checked once at the boundary.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDateTime, Utc};
use serde::{Deserialize, Serialize};

/// The longest agent id, in bytes: what a file name can hold, which is Salt's limit too.
pub const AGENT_ID_MAX: usize = 255;

/// An agent's id (Salt's minion id). It is safe as a file name, a database key and on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AgentId(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} cannot be an id: it takes 1 to {AGENT_ID_MAX} bytes, is not `.` or `..`, and has no slashes or \
     control characters"
)]
pub struct BadAgentId(String);

impl AgentId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for AgentId {
    type Error = BadAgentId;

    fn try_from(id: String) -> Result<Self, BadAgentId> {
        let unfit = matches!(id.as_str(), "" | "." | "..")
            || id.len() > AGENT_ID_MAX
            || id.contains(|c: char| c == '/' || c == '\\' || c.is_control());
        if unfit { Err(BadAgentId(id.chars().take(AGENT_ID_MAX).collect())) } else { Ok(Self(id)) }
    }
}

impl FromStr for AgentId {
    type Err = BadAgentId;

    fn from_str(id: &str) -> Result<Self, BadAgentId> {
        id.to_owned().try_into()
    }
}

impl Borrow<str> for AgentId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A job id: microseconds since 1970, written as Salt's 20 digits of UTC date and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Jid(pub u64);

const JID_FORMAT: &str = "%Y%m%d%H%M%S%6f";

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a job id, which is 20 digits such as 20260131093000123456")]
pub struct BadJid(String);

impl Jid {
    pub fn now() -> Self {
        Self(Utc::now().timestamp_micros().try_into().unwrap_or_default())
    }

    pub fn time(self) -> DateTime<Utc> {
        i64::try_from(self.0).ok().and_then(DateTime::from_timestamp_micros).unwrap_or_default()
    }
}

impl FromStr for Jid {
    type Err = BadJid;

    fn from_str(text: &str) -> Result<Self, BadJid> {
        NaiveDateTime::parse_from_str(text, JID_FORMAT)
            .ok()
            .and_then(|time| time.and_utc().timestamp_micros().try_into().ok())
            .map(Self)
            .ok_or_else(|| BadJid(text.to_owned()))
    }
}

impl fmt::Display for Jid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.time().format(JID_FORMAT).fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_could_escape_a_folder_or_a_terminal_are_refused() {
        for id in ["", ".", "..", "../etc", "a\\b", "a\0b", "a\x1b[2J", &"x".repeat(256)] {
            assert!(id.parse::<AgentId>().is_err(), "{id:?}");
        }
        for id in ["web1.example.com", "42", "сервер 1", "a..b"] {
            assert!(id.parse::<AgentId>().is_ok(), "{id:?}");
        }
    }

    #[test]
    fn a_job_id_is_salts_twenty_digits() {
        let jid: Jid = "20260131093000000456".parse().unwrap();
        assert_eq!(jid, Jid(1_769_851_800_000_456));
        assert_eq!(jid.to_string(), "20260131093000000456");
        assert!("2026".parse::<Jid>().is_err());
    }
}
