//! The one loop that keeps a session open with some master, and never gives up.

use std::time::{Duration, Instant};

use brine_proto::net::{Address, Keepalive, describe};
use brine_proto::wire::to_agent::Message;
use brine_proto::wire::{FromAgent, KeyState};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status};

use crate::jobs::Event;
use crate::link::{Backoff, Link, Master};

/// A trouble that lasts is logged again this often.
const REMINDER_INTERVAL: Duration = Duration::from_secs(300);
/// A session that ends sooner counts as a failed attempt.
const STEADY_AFTER: Duration = Duration::from_secs(2);
/// A master that leaves a ping unanswered for this long may have frozen.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
/// Within what a master allows a connection whose key is not accepted.
const ACCEPTANCE_WAITS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(20));

pub struct Connection<'a> {
    link: &'a Link,
    events: mpsc::Sender<Event>,
    backoff: Backoff,
    /// What was last logged, and when.
    trouble: Option<(String, Instant)>,
}

impl<'a> Connection<'a> {
    pub fn new(link: &'a Link, events: mpsc::Sender<Event>) -> Self {
        Self { link, events, backoff: Backoff::default(), trouble: None }
    }

    pub async fn keep(&mut self) {
        let mut master = self.get_in(None).await;
        loop {
            let began = Instant::now();
            *self.link.preferred.lock() = Some(master.address.clone());
            let ended = self.converse(&master).await;
            *self.link.preferred.lock() = None;
            self.link.session.send_replace(None);
            if began.elapsed() > STEADY_AFTER {
                self.backoff = Backoff::default();
            }
            master = match ended {
                Ok(better) => better,
                Err(_) if self.link.key.has_replaced(&master.key) => self.get_in(None).await,
                Err(status) => {
                    self.complain(format!("lost the master at {}: {}", master.address, describe(&status)));
                    match status.code() {
                        // Whoever deleted the key should not find it listed again at once.
                        Code::PermissionDenied => tokio::time::sleep(self.acceptance_wait()).await,
                        _ => self.backoff.pause().await,
                    }
                    self.get_in(Some(master.address)).await
                }
            };
        }
    }

    /// Returns a master once the key is accepted.
    async fn get_in(&mut self, failed: Option<Address>) -> Master {
        loop {
            match self.link.find_for_session(self.link.candidates(failed.as_ref())).await {
                Ok(master) => {
                    let Some(refusal) = self.link.refusal(master.key_state) else { return master };
                    self.complain(refusal);
                    let (asked, wait) = (tokio::time::Instant::now(), self.acceptance_wait());
                    match self.link.ask_acceptance(&master, wait).await {
                        Ok(KeyState::Accepted) => return master,
                        Ok(_) => tokio::time::sleep_until(asked + wait).await,
                        Err(_) => self.backoff.pause().await,
                    }
                }
                Err(trouble) => {
                    self.complain(trouble);
                    self.backoff.pause().await;
                }
            }
        }
    }

    fn acceptance_wait(&self) -> Duration {
        crate::seconds(self.link.options.acceptance_wait_time).clamp(ACCEPTANCE_WAITS.0, ACCEPTANCE_WAITS.1)
    }

    /// Passes the session's messages on until it breaks, or until another master takes over: because this one
    /// has no quorum, has gone silent, or has asked the agent to move.
    async fn converse(&mut self, master: &Master) -> Result<Master, Status> {
        // It holds at most a few messages for each job in the table.
        let (sender, outgoing) = mpsc::unbounded_channel::<FromAgent>();
        _ = self.events.send(Event::Connected(sender)).await;
        let mut incoming =
            self.link.agents(master).session(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        let (mut search, mut relocation) = (None, None);
        let (mut is_new, mut stand_in) = (true, Box::pin(replace_when_silent(self.link, master)));
        loop {
            let message = tokio::select! {
                message = incoming.message() => message?.ok_or_else(|| Status::unavailable("it ended the session"))?,
                other = &mut stand_in => {
                    self.complain(format!("lost the master at {}: it has gone silent", master.address));
                    return Ok(other);
                }
                Some(better) = async { Some(search.as_mut()?.await) } => return Ok(better),
                Some(found) = async { Some(relocation.as_mut()?.await) } => match found {
                    Some(other) => return Ok(other),
                    None => {
                        relocation = None;
                        continue;
                    }
                },
            };
            match message.message {
                Some(Message::News(news)) if news.has_quorum => {
                    search = None;
                    self.link.learn(&news.masters);
                    // So that a retired root commands nothing here, even before the next handshake.
                    _ = news.roots.map(|roots| self.link.trust.follow(&roots));
                    self.link.session.send_if_modified(|held| held.replace(master.clone()).is_none());
                    if std::mem::take(&mut is_new) || self.trouble.is_some() {
                        self.announce(master);
                    }
                }
                Some(Message::News(_)) => {
                    self.complain(format!(
                        "the master at {} has no quorum; looking for one that has",
                        master.address
                    ));
                    search = Some(Box::pin(find_another(self.link, &master.address)));
                }
                Some(Message::Relocate(to)) => {
                    relocation
                        .get_or_insert_with(|| Box::pin(find_among(self.link, to.masters, &master.address)));
                }
                Some(message) => _ = self.events.send(Event::Message(Box::new(message))).await,
                None => {}
            }
        }
    }

    /// Whoever saw the trouble in the log should see its end there too.
    fn announce(&mut self, master: &Master) {
        match self.trouble.take() {
            Some(_) => tracing::warn!("connected to the master at {}", master.address),
            None => tracing::info!("connected to the master at {}", master.address),
        }
    }

    fn complain(&mut self, trouble: String) {
        if self.trouble.as_ref().is_none_or(|(said, at)| *said != trouble || at.elapsed() > REMINDER_INTERVAL)
        {
            tracing::warn!("{trouble}");
            self.trouble = Some((trouble, Instant::now()));
        }
    }
}

/// One of the `named` masters or, if none is named, any but the current one.
async fn find_among(link: &Link, named: Vec<String>, current: &Address) -> Option<Master> {
    let mut others =
        if named.is_empty() { link.candidates(None) } else { Address::parse_lines(&named.join("\n")) };
    others.retain(|address| address != current);
    let found = link.find_for_session(others).await;
    found.inspect_err(|trouble| tracing::debug!("staying with the master at {current}: {trouble}")).ok()
}

/// A master that answers while `current` is silent. The silent one is kept if it speaks first.
async fn replace_when_silent(link: &Link, current: &Master) -> Master {
    let mut heard = current.heard.clone();
    loop {
        let ping_due = *heard.borrow_and_update() + Keepalive::SESSION.interval;
        tokio::time::sleep_until(ping_due).await;
        // Counted from now, since an agent that was held up has only just sent its ping.
        let replacement = async {
            tokio::time::sleep(SUSPECT_AFTER).await;
            let mut backoff = Backoff::default();
            loop {
                match link.find_for_session(link.candidates(Some(&current.address))).await {
                    Ok(other) => return other,
                    Err(_) => backoff.pause().await,
                }
            }
        };
        tokio::select! {
            biased;
            Ok(()) = heard.changed() => {}
            other = replacement => return other,
        }
    }
}

async fn find_another(link: &Link, current: &Address) -> Master {
    let mut backoff = Backoff::default();
    loop {
        match find_among(link, Vec::new(), current).await {
            Some(master) => return master,
            None => backoff.pause().await,
        }
    }
}
