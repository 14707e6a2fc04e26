//! Writes and consistent reads from any master, through elections.

use std::time::Duration;

use brine_proto::wire::{AdmitRequest, Empty, Outcomes, Proposal};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tonic::Status;

use crate::transport::Client;
use crate::{Cluster, Lane};

/// How many commands may wait to be packed. Further callers wait their turn.
pub const QUEUE_MAX: usize = 8192;
/// Commands are added to an entry until it is this large.
const ENTRY_BYTES: usize = 512 << 10;
const ENTRIES_IN_FLIGHT: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(25);
/// The longest that a command waits while the cluster seems well.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(60);

// In heartbeats. A quorum outlasts an election, so that one does not move agents or fail commands.
const CHECK_INTERVAL: u32 = 2;
const CHECK_TIMEOUT: u32 = 8;
const QUORUM_LASTS: u32 = 12;
const CALLERS_WAIT: u32 = 20;
const CALLERS_WAIT_MIN: u32 = 4;
/// A master whose state is older than this is not just busy, and its agents are better off elsewhere.
const LAG_MAX: u32 = 60;

pub type Queued = (Bytes, oneshot::Sender<Bytes>);

/// The cluster did not answer in time. A write may still take effect.
#[derive(Debug)]
pub struct NoQuorum;

impl Cluster {
    /// Commits a command, packed with others, and returns its outcome. It may be applied more than once.
    pub async fn propose(&self, command: Bytes) -> Result<Bytes, NoQuorum> {
        let (reply, outcome) = oneshot::channel();
        self.0.write_pace.note_caller(Instant::now());
        self.while_quorate(async {
            self.0.proposals.send((command, reply)).await.ok()?;
            outcome.await.ok()
        })
        .await
    }

    /// Returns once this master's state has every write that was acknowledged before the call.
    pub async fn barrier(&self) -> Result<(), NoQuorum> {
        if brine_proto::planted::is_on("stale-reads") {
            return Ok(());
        }
        let (asked, mut confirmed) = (Instant::now(), self.0.confirmed.subscribe());
        self.0.read_pace.note_caller(asked);
        self.0.barrier_wanted.notify_one();
        self.while_quorate(async { confirmed.wait_for(|at| *at > Some(asked)).await.ok().map(drop) }).await
    }

    /// Whether this master's state lately had every acknowledged write. A busy one has a quorum without that.
    pub fn is_current(&self) -> bool {
        self.0.confirmed.borrow().is_some_and(|at| at.elapsed() < self.heartbeats(QUORUM_LASTS))
    }

    /// Whether this master was lately in step with a majority.
    pub fn has_quorum(&self) -> bool {
        self.0.in_step.lock().is_some_and(|at| at.elapsed() < self.heartbeats(QUORUM_LASTS))
    }

    async fn while_quorate<T>(&self, work: impl Future<Output = Option<T>>) -> Result<T, NoQuorum> {
        let lost = async {
            sleep(self.heartbeats(CALLERS_WAIT_MIN)).await;
            let limit = || self.0.in_step.lock().unwrap_or(self.0.started) + self.heartbeats(CALLERS_WAIT);
            while Instant::now() < limit() {
                sleep_until(limit()).await;
            }
        };
        tokio::select! {
            done = work => done.ok_or(NoQuorum),
            _ = timeout(COMMIT_TIMEOUT, lost) => Err(NoQuorum),
        }
    }

    /// Runs the read barriers. One round serves everyone who asked before it began.
    pub(crate) async fn confirm_forever(&self) {
        loop {
            let began = Instant::now();
            if self.catch_up().await {
                self.note_in_step(began);
                self.0.confirmed.send_replace(Some(began));
                _ = timeout(self.heartbeats(CHECK_INTERVAL), self.0.barrier_wanted.notified()).await;
                rest_until(self.0.read_pace.next_round(began)).await;
            } else {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn catch_up(&self) -> bool {
        let Some(needed) = self.read_index().await else { return false };
        tokio::select! {
            biased;
            () = self.machine().reaches(needed) => true,
            () = self.bear_with_lag(needed) => false,
        }
    }

    /// Keeps the quorum while the state advances and the leader answers. If a busy master lost it, its agents would
    /// move, and their handshakes would overload the others too.
    async fn bear_with_lag(&self, needed: u64) {
        let mut applied = self.machine().applied.subscribe();
        loop {
            sleep(self.heartbeats(CHECK_INTERVAL)).await;
            let asked = Instant::now();
            let advance = timeout(self.heartbeats(CHECK_TIMEOUT), applied.changed());
            let (advanced, latest) = tokio::join!(advance, self.read_index());
            // A lower index is a new leader's, whose log may never reach the old one.
            if advanced.is_err() || latest < Some(needed) {
                return;
            }
            if self.0.confirmed.borrow().is_some_and(|at| at.elapsed() < self.heartbeats(LAG_MAX)) {
                self.note_in_step(asked);
            }
        }
    }

    fn note_in_step(&self, at: Instant) {
        let mut in_step = self.0.in_step.lock();
        *in_step = in_step.max(Some(at));
    }

    async fn read_index(&self) -> Option<u64> {
        let remote = |mut leader: Client| async move { Ok(leader.read_index(Empty {}).await?.into_inner()) };
        let asked = self.on_leader(Lane::Control, self.read_index_as_leader(), remote);
        Some(timeout(self.heartbeats(CHECK_TIMEOUT), asked).await.ok()?.ok()?.index)
    }

    /// Packs whatever queues up while earlier entries are on their way.
    pub(crate) async fn pack_forever(&self, mut queue: mpsc::Receiver<Queued>) {
        let (mut in_flight, mut next_round) = (FuturesUnordered::new(), None);
        loop {
            let arrival = async {
                rest_until(next_round).await;
                queue.recv().await
            };
            tokio::select! {
                Some(()) = in_flight.next() => {}
                Some(first) = arrival, if in_flight.len() < ENTRIES_IN_FLIGHT => {
                    let (mut bytes, mut pack) = (first.0.len(), vec![first]);
                    while bytes < ENTRY_BYTES && let Ok(next) = queue.try_recv() {
                        bytes += next.0.len();
                        pack.push(next);
                    }
                    in_flight.push(self.commit(pack));
                    next_round = self.0.write_pace.next_round(Instant::now()).filter(|_| bytes < ENTRY_BYTES);
                }
                else => return,
            }
        }
    }

    /// Tries until the commands are committed or their callers have given up.
    async fn commit(&self, mut pack: Vec<Queued>) {
        loop {
            pack.retain(|(_, reply)| !reply.is_closed());
            let commands: Vec<Bytes> = pack.iter().map(|(command, _)| command.clone()).collect();
            let abandoned = async {
                for (_, reply) in &mut pack {
                    reply.closed().await;
                }
            };
            let appended = tokio::select! {
                biased;
                () = abandoned => return,
                appended = self.append(commands) => appended,
            };
            match appended {
                Ok(Outcomes { outcomes }) => {
                    return pack
                        .into_iter()
                        .zip(outcomes)
                        .for_each(|((_, reply), outcome)| _ = reply.send(outcome));
                }
                Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
    }

    pub(crate) async fn append(&self, commands: Vec<Bytes>) -> Result<Outcomes, Status> {
        let proposal = Proposal { time: 0, commands: commands.clone() };
        let remote = |mut leader: Client| async move { Ok(leader.propose(proposal).await?.into_inner()) };
        self.on_leader(Lane::Log, self.append_as_leader(commands), remote).await
    }

    /// Asks the leader to list this master as it now is.
    pub(crate) async fn ask_admission(&self, request: AdmitRequest) -> Result<(), Status> {
        let forwarded = request.clone();
        let remote = |mut leader: Client| async move { leader.admit(forwarded).await.map(drop) };
        self.on_leader(Lane::Control, self.admit_as_leader(request), remote).await
    }

    /// Does one of two things, as this master leads or not. A frozen leader is given up once it is replaced.
    async fn on_leader<T, Remote: Future<Output = Result<T, Status>>>(
        &self,
        lane: Lane,
        local: impl Future<Output = Result<T, Status>>,
        remote: impl FnOnce(Client) -> Remote,
    ) -> Result<T, Status> {
        let mut rosters = self.rosters();
        let leader = {
            let roster = rosters.borrow_and_update();
            roster.leader.and_then(|id| roster.members.get(&id).cloned())
        };
        let leader = leader.ok_or_else(|| Status::unavailable("there is no leader"))?;
        let call = async {
            if leader.id == self.me().id {
                local.await
            } else {
                remote(self.peers().client(&leader, lane)?).await
            }
        };
        tokio::select! {
            result = call => result,
            _ = rosters.wait_for(|roster| roster.leader != Some(leader.id)) => {
                Err(Status::unavailable("the leader changed"))
            }
        }
    }
}

async fn rest_until(moment: Option<Instant>) {
    if let Some(moment) = moment {
        sleep_until(moment).await;
    }
}

#[cfg(test)]
mod tests;
