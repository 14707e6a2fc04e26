//! What an agent or a site is told about a key that is not accepted.

use crate::net::PublicKey;
use crate::wire::KeyState;

/// Who asks for acceptance, by name.
#[derive(Clone, Copy)]
pub enum Applicant<'a> {
    Agent(&'a str),
    Site(&'a str),
}

impl Applicant<'_> {
    /// What is wrong with its key in this state, and the fix. `None` if it is accepted.
    pub fn objection(self, key: &PublicKey, state: KeyState) -> Option<(String, String)> {
        let (name, title, place) = match self {
            Self::Agent(id) => (id, "", "on a master"),
            Self::Site(name) => (name, "site ", "at the parent"),
        };
        let (what, fix) = match (state, self) {
            (KeyState::Accepted, _) => return None,
            (KeyState::Pending, _) => ("is pending acceptance", format!("`salt-key -a {name}`")),
            (KeyState::Rejected, _) => ("was rejected", format!("`salt-key -a {name} --include-rejected`")),
            (KeyState::Denied, Self::Agent(_)) => (
                "is denied, because another key has this id",
                format!(
                    "`salt-key -d {name}` if this machine replaces that one, or else give this one its own `id`"
                ),
            ),
            (KeyState::Denied, Self::Site(_)) => (
                "is denied, because another key has this name",
                format!(
                    "`salt-key -d {name}` if this site replaces that one, or else change `cluster_id` here"
                ),
            ),
        };
        Some((
            format!("the key of {title}{name} {what} (fingerprint {})", key.fingerprint()),
            format!("{place}, run {fix}"),
        ))
    }
}
