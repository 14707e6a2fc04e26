//! How a target stands, from the state and from what is known of its agent's and its site's connections.

use std::io;
use std::time::Duration;

use brine_proto::wire::{Ending, Target, TargetReport, TargetStatus};
use brine_proto::{Jid, names};
use brine_store::{Read, View};

use super::patience::{Contact, Patience, standing};
use crate::node::Node;
use crate::sites::{self, Reach, roll};

/// A target that has not ended.
pub struct Open {
    /// Queued or running. In another site it counts as queued until that site says more.
    pub status: TargetStatus,
    pub contact: Contact,
    /// Set if it is in another site.
    pub far: Option<Far>,
}

#[derive(Clone, Copy)]
pub struct Far {
    pub is_in_contact: bool,
    has_reported: bool,
    /// Its site has been told not to start it any more.
    pub is_withdrawn: bool,
}

impl Open {
    pub fn of(node: &Node, name: &str, target: &Target) -> Self {
        let contact = contact(node, name);
        let (Some(site), Some(passage)) = (names::site_of(name), &target.passage) else {
            return Self { status: target.status(), contact, far: None };
        };
        let far = Far {
            is_in_contact: sites::reach(node, site) == Some(Reach::Up),
            has_reported: passage.reported.is_some(),
            is_withdrawn: !passage.withdrawn.is_empty(),
        };
        Self { status: passage.reported(), contact, far: Some(far) }
    }

    /// Only an agent's own site can say that it has not started.
    pub fn describe(&self) -> Ending {
        let unknown = |reason| Ending::without_return(TargetStatus::Unknown, reason);
        match self.far {
            Some(Far { is_in_contact: false, .. }) => unknown("its site is out of contact"),
            Some(Far { has_reported, is_withdrawn, .. })
                if self.status == TargetStatus::Queued && (is_withdrawn || !has_reported) =>
            {
                unknown("its site has not reported yet")
            }
            _ => standing(self.status, self.contact),
        }
    }

    /// Why it is given up, if it is still queued.
    pub fn reason_to_expire(&self) -> String {
        match self.far {
            Some(Far { is_in_contact: false, .. }) => {
                "its site was out of contact when the command ended".to_owned()
            }
            _ => standing(self.status, self.contact).reason,
        }
    }
}

pub fn contact(node: &Node, name: &str) -> Contact {
    let Some(site) = names::site_of(name) else {
        return match node.presence.last_session(name) {
            Some(seen) if seen.sighting.connected => Contact::Connected,
            Some(seen) if seen.with_master => Contact::Orphaned(seen.age()),
            Some(seen) => Contact::Left(seen.age()),
            None => Contact::Unseen,
        };
    };
    match (sites::reach(node, site), roll::whereabouts(node, name)) {
        (Some(Reach::Down { overdue, .. }), _) => overdue.map_or(Contact::Unseen, Contact::Orphaned),
        (_, agent) if agent.connected => Contact::Connected,
        (_, agent) => Contact::Left(Duration::from_micros(Jid::now().0.saturating_sub(agent.last_seen))),
    }
}

/// Whether an agent is connected, or likely to be in a moment.
pub fn may_answer(node: &Node, name: &str) -> bool {
    let quorate = node.quorate_since.lock().elapsed();
    let patience = Patience { overdue: Duration::ZERO, gather_timeout: Duration::ZERO, quorate };
    patience.waits_for(TargetStatus::Queued, contact(node, name))
}

/// A target's name as operators see it.
pub fn shown(name: &str, target: &Target) -> String {
    let with_site = target.passage.as_ref().is_some_and(|passage| passage.shown_with_site);
    if with_site { name } else { names::id_of(name) }.to_owned()
}

/// `ending` is `None` for a target that is open.
pub fn report(node: &Node, name: &str, target: &Target, ending: Option<Ending>) -> TargetReport {
    let site = names::site_of(name);
    let unreachable_since = match site.filter(|_| ending.is_none()).and_then(|site| sites::reach(node, site))
    {
        Some(Reach::Down { since, .. }) => Some(since),
        _ => None,
    };
    let agent = roll::whereabouts(node, name);
    TargetReport {
        agent: shown(name, target),
        ending: Some(ending.unwrap_or_else(|| Open::of(node, name, target).describe())),
        last_seen: if agent.connected { Jid::now().0 } else { agent.last_seen },
        site: site.unwrap_or_default().to_owned(),
        unreachable_since,
    }
}

/// Every target of a job as it stands, with no waiting.
pub fn reports(node: &Node, view: &View, jid: u64) -> io::Result<Vec<TargetReport>> {
    let describe =
        |(name, target): (String, Target)| Ok(report(node, &name, &target, view.ending(jid, &name)?));
    let mut reports = view.targets(jid)?.into_iter().map(describe).collect::<io::Result<Vec<_>>>()?;
    reports.sort_by(|a, b| a.agent.cmp(&b.agent));
    Ok(reports)
}
