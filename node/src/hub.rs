//! Wakes whoever waits on a change of the state.

use std::collections::HashMap;
use std::sync::Arc;

use brine_proto::wire::Move;
use brine_store::Change;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, watch};

/// Past this many offers, a session that has fallen behind looks its jobs up instead.
const OFFERS_QUEUED_MAX: usize = 1024;
/// Past this many changed agents, a parent's copy of the inventory is compared whole.
const AGENT_CHANGES_QUEUED_MAX: usize = 4096;

/// The names of agents whose key, grains or connection has changed. An empty one stands for all.
pub struct AgentChanges(broadcast::Sender<String>);

impl Default for AgentChanges {
    fn default() -> Self {
        Self(broadcast::Sender::new(AGENT_CHANGES_QUEUED_MAX))
    }
}

impl AgentChanges {
    pub fn note(&self, name: &str) {
        _ = self.0.send(name.to_owned());
    }

    pub fn subscribe(&self) -> broadcast::Receiver<String> {
        self.0.subscribe()
    }
}

#[derive(Default)]
pub struct Hub {
    mailboxes: Mutex<HashMap<String, Vec<Arc<Mailbox>>>>,
    /// A target of some job has ended.
    pub endings: watch::Sender<()>,
    pub events: watch::Sender<()>,
    pub duties: watch::Sender<()>,
    pub runs: watch::Sender<()>,
    pub revisions: watch::Sender<()>,
    pub agents: AgentChanges,
    /// Counts the changes to what is known of other sites.
    pub sites: watch::Sender<u64>,
    pub orders: watch::Sender<()>,
    pub notices: watch::Sender<()>,
    pub credentials: watch::Sender<()>,
}

/// What has happened to one agent since its session last looked.
#[derive(Default)]
pub struct Mail {
    pub offers: Vec<u64>,
    /// Its key or its other sessions may have changed, or offers were missed.
    pub look_again: bool,
    pub relocate: Option<Move>,
}

#[derive(Default)]
struct Mailbox {
    mail: Mutex<Mail>,
    arrived: Notify,
}

pub struct Subscription {
    hub: Arc<Hub>,
    id: String,
    mailbox: Arc<Mailbox>,
}

impl Hub {
    pub fn announce(&self, change: Change) {
        match change {
            Change::Published { jid, targets } => {
                let mailboxes = self.mailboxes.lock();
                targets
                    .iter()
                    .filter_map(|id| mailboxes.get(id))
                    .flatten()
                    .for_each(|mailbox| mailbox.post(Some(jid)));
            }
            Change::Ended(_) => self.endings.send_replace(()),
            Change::Events => self.events.send_replace(()),
            Change::Duties => self.duties.send_replace(()),
            Change::Runs => self.runs.send_replace(()),
            Change::Key(id) => {
                self.nudge(&id);
                self.agents.note(&id);
            }
            Change::Agent(name) => self.agents.note(&name),
            Change::Sites => self.sites.send_modify(|count| *count += 1),
            Change::Orders => self.orders.send_replace(()),
            Change::Notices => self.notices.send_replace(()),
            Change::Revision => self.revisions.send_replace(()),
            Change::Credentials => self.credentials.send_replace(()),
            Change::Everything => {
                for change in [Change::Agent(String::new()), Change::Sites, Change::Orders, Change::Notices] {
                    self.announce(change);
                }
                [Change::Events, Change::Duties, Change::Runs].into_iter().for_each(|it| self.announce(it));
                self.credentials.send_replace(());
                self.mailboxes.lock().values().flatten().for_each(|mailbox| mailbox.post(None));
                self.endings.send_replace(());
                self.revisions.send_replace(());
            }
        }
    }

    /// Has this agent's sessions look again.
    pub fn nudge(&self, id: &str) {
        self.mailboxes.lock().get(id).into_iter().flatten().for_each(|mailbox| mailbox.post(None));
    }

    pub fn ask_to_move(&self, id: &str, to: &Move) {
        for mailbox in self.mailboxes.lock().get(id).into_iter().flatten() {
            mailbox.mail.lock().relocate = Some(to.clone());
            mailbox.arrived.notify_one();
        }
    }

    pub fn subscribe(self: &Arc<Self>, id: &str) -> Subscription {
        let mailbox = Arc::new(Mailbox::default());
        self.mailboxes.lock().entry(id.to_owned()).or_default().push(mailbox.clone());
        Subscription { hub: self.clone(), id: id.to_owned(), mailbox }
    }
}

impl Mailbox {
    fn post(&self, offer: Option<u64>) {
        let mut mail = self.mail.lock();
        match offer {
            Some(jid) if mail.offers.len() < OFFERS_QUEUED_MAX => mail.offers.push(jid),
            _ => mail.look_again = true,
        }
        self.arrived.notify_one();
    }
}

impl Subscription {
    pub async fn next(&self) -> Mail {
        self.mailbox.arrived.notified().await;
        std::mem::take(&mut self.mailbox.mail.lock())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut mailboxes = self.hub.mailboxes.lock();
        let others = mailboxes.entry(self.id.clone()).or_default();
        others.retain(|mailbox| !Arc::ptr_eq(mailbox, &self.mailbox));
        if others.is_empty() {
            mailboxes.remove(&self.id);
        }
    }
}
