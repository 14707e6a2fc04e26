//! How a master comes by its cluster: it has one, joins one, or founds one with its peers.
//!
//! Founding needs every listed master reachable, empty and agreed on the list, so a wiped disk can never
//! found a second cluster.

mod door;
mod greeting;
mod renewal;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use brine_proto::net::{Address, Connection, Credential, EndorsedKey, Identity, PrivateKey, PublicKey};
use brine_proto::wire::{Greeting, Member, Membership};
use futures_util::future::join_all;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use crate::Config;
use crate::storage::Log;
pub use door::Door;
use door::GREETING_TIMEOUT;

/// The pause between rounds grows from the first of these to the second.
const ROUND_PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));
/// Masters seldom start at the same instant, so a shorter wait is not worth a warning.
const QUIET_WAIT: Duration = Duration::from_secs(2);

pub struct Joined {
    pub me: Member,
    pub identity: Identity,
    pub door: Arc<Door>,
    pub connections: mpsc::Receiver<Connection>,
}

enum Round {
    Wait(String),
    /// With the root, and the cluster's epoch.
    Join(Box<EndorsedKey>, u64),
    Found(BTreeMap<u64, Member>),
}

pub async fn join(config: &Config, log: &Log, waiting: &watch::Sender<String>) -> Result<Joined> {
    let me = describe_self(config, log.node_id().await?, &config.peers).await;
    let bound_to = log.root()?.map(PublicKey);
    let on_disk = EndorsedKey::load(&config.root_key_file)?;
    let stranger = Credential::self_signed(&PrivateKey::generate());
    let greeting = Greeting {
        protocol: config.level,
        cluster_id: config.cluster_id.clone(),
        member: Some(me.clone()),
        founded: bound_to.is_some(),
        ..Greeting::default()
    };
    let (door, connections) = Door::open(config, &stranger, greeting).await?;

    let root = match on_disk {
        Some(key) if bound_to.as_ref().is_some_and(|root| key.lineage.descends_from(root)) => key,
        _ if bound_to.is_some() && config.peers.is_empty() => bail!(
            "{} is missing, or is not the root key of the cluster in {}; restore it from a backup",
            config.root_key_file.display(),
            config.log_dir.display()
        ),
        Some(_) if config.peers.is_empty() && config.secret.is_some() => bail!(
            "this master has a cluster's root key and no data; list the other masters in `cluster_peers`, or move \
             {} away to found a new cluster",
            config.root_key_file.display()
        ),
        on_disk => {
            let seeker = Seeker { config, door: &door, credential: stranger, me: &me, bound_to };
            seeker.seek(log, on_disk, waiting).await?
        }
    };
    let identity = Identity::new(root, log.epoch()?);
    door.certify(&identity);
    Ok(Joined { me, identity, door, connections })
}

struct Seeker<'a> {
    config: &'a Config,
    door: &'a Door,
    credential: Credential,
    me: &'a Member,
    /// The root that this master's data belongs to, when it has only lost the key file.
    bound_to: Option<PublicKey>,
}

impl Seeker<'_> {
    async fn seek(
        &self,
        log: &Log,
        on_disk: Option<EndorsedKey>,
        waiting: &watch::Sender<String>,
    ) -> Result<EndorsedKey> {
        let (began, mut pause, mut warned) = (Instant::now(), ROUND_PAUSES.0, String::new());
        let (root, epoch, founders) = loop {
            let round_began = Instant::now();
            match self.round().await {
                Round::Join(root, epoch) => {
                    self.set_aside(on_disk.filter(|old| !root.lineage.descends_from(&old.public())))?;
                    break (*root, if self.bound_to.is_some() { log.epoch()? } else { epoch }, None);
                }
                // Agents that trust a root key which outlived the data keep their trust.
                Round::Found(members) => {
                    break (
                        on_disk.unwrap_or_else(EndorsedKey::generate),
                        0,
                        Some(Membership { members, configs: vec![] }),
                    );
                }
                Round::Wait(reason) => {
                    let reason = format!("this master has not joined its cluster yet: {reason}");
                    if reason != warned && began.elapsed() > QUIET_WAIT {
                        tracing::warn!("{reason}");
                        warned.clone_from(&reason);
                    }
                    waiting.send_replace(reason);
                    // Overloaded masters that all ask each other must leave time to answer.
                    sleep(pause + round_began.elapsed().min(GREETING_TIMEOUT / 2)).await;
                    pause = ROUND_PAUSES.1.min(pause.mul_f32(1.2));
                }
            }
        };
        root.save(&self.config.root_key_file)?;
        log.bind_to_cluster(&root.public().0, epoch, founders.as_ref()).await?;
        let verb = if founders.is_some() { "founded" } else { "joined" };
        tracing::info!("{verb} the cluster whose root key is {}", root.public().fingerprint());
        Ok(root)
    }

    fn set_aside(&self, other_root: Option<EndorsedKey>) -> Result<()> {
        let Some(key) = other_root else { return Ok(()) };
        let path = self.config.root_key_file.with_extension(format!("{}.old", brine_proto::Jid::now()));
        tracing::warn!("this master had the root key of another cluster; it is now in {}", path.display());
        Ok(key.save(&path)?)
    }

    async fn greet(&self, address: &Address) -> Result<Greeting> {
        self.door.greet(address, &self.credential, self.config.secret.as_deref().unwrap_or_default()).await
    }

    async fn round(&self) -> Round {
        let replies = join_all(self.config.peers.iter().map(|address| self.greet(address))).await;
        let me = Member { founding_level: self.config.level, ..self.me.clone() };
        let (mut members, mut troubles) = (BTreeMap::from([(me.id, me)]), Vec::new());
        let mut lists = Vec::new();
        for (address, reply) in self.config.peers.iter().zip(replies) {
            let greeting = match reply {
                Ok(greeting) => greeting,
                Err(error) => {
                    troubles.push(format!("{address}: {error:#}"));
                    continue;
                }
            };
            let member = Member { founding_level: greeting.protocol, ..greeting.member.unwrap_or_default() };
            match EndorsedKey::from_pem(&greeting.root_key) {
                Some(root) if self.bound_to.as_ref().is_none_or(|mine| root.lineage.descends_from(mine)) => {
                    return Round::Join(Box::new(root), greeting.epoch);
                }
                Some(_) => {
                    troubles.push(format!("{address} belongs to another cluster than this master's data"))
                }
                // Every master may have the same list, with itself in it.
                None if member.id == self.me.id => {}
                None if greeting.founded => {
                    troubles.push(format!("{address} is starting, or has lost the root key"))
                }
                None => {
                    lists.push((address, greeting.founders));
                    members.insert(member.id, member);
                }
            }
        }
        if self.bound_to.is_some() {
            let file = self.config.root_key_file.display();
            troubles.push(format!(
                "{file} is missing or wrong, and no other master has it; restore it from a backup"
            ));
        }
        let founders: Vec<u64> =
            if troubles.is_empty() { members.keys().copied().collect() } else { Vec::new() };
        self.door.greeting.lock().founders.clone_from(&founders);
        if !troubles.is_empty() {
            return Round::Wait(troubles.join("; "));
        }
        match lists.iter().find(|(_, theirs)| *theirs != founders) {
            Some((address, theirs)) if theirs.is_empty() => {
                Round::Wait(format!("{address} has not reached all of its `cluster_peers`"))
            }
            Some((address, _)) => {
                Round::Wait(format!("{address} lists other masters; make `cluster_peers` agree"))
            }
            None if founders[0] == self.me.id => Round::Found(members),
            None => Round::Wait(format!("{} is about to found it", members[&founders[0]].name)),
        }
    }
}

pub async fn describe_self(config: &Config, id: u64, peers: &[Address]) -> Member {
    let host = match config.listen.host.parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() => address_towards(peers).await.map(|ip| ip.to_string()),
        _ => Some(config.listen.host.clone()),
    };
    let at = |port| host.clone().map(|host| Address { host, port }.to_string()).unwrap_or_default();
    Member {
        id,
        name: config.name.clone(),
        peer_address: at(config.listen.port),
        agent_address: at(config.agent_port),
        founding_level: 0,
    }
}

/// The address from which this machine reaches its peers. Connecting a UDP socket sends nothing.
async fn address_towards(peers: &[Address]) -> Option<IpAddr> {
    let local = async |peer: &Address| {
        let remote = tokio::net::lookup_host((peer.host.as_str(), peer.port)).await.ok()?.next()?;
        let socket = std::net::UdpSocket::bind(if remote.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
        socket.connect(remote).ok()?;
        Some(socket.local_addr().ok()?.ip())
    };
    join_all(peers.iter().map(local)).await.into_iter().flatten().min_by_key(IpAddr::is_loopback)
}
