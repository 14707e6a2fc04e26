//! Finding a master that belongs to this agent's cluster and has a quorum.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use brine_proto::acceptance::Applicant;
use brine_proto::net::{self, Address, Keepalive, Lineage, Rank, Token, describe};
use brine_proto::wire::agents_client::AgentsClient;
use brine_proto::wire::enrolment_client::EnrolmentClient;
use brine_proto::wire::{AGENT_HEADER, EnrolReply, EnrolRequest, FROM_MASTER_BYTES_MAX, KeyState};
use brine_proto::{AgentId, Map, Settings, VERSION, disk};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;
use tokio_util::io::InspectReader;
use tonic::metadata::MetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::Options;
use crate::own_key::{Held, OwnKey};
use crate::trust::Trust;

/// How long a master has to answer a request for acceptance, beyond the time that it may hold it.
const ENROL_TIMEOUT: Duration = Duration::from_secs(10);

/// A fleet that connects at once makes its masters slow, and trying all of them would triple their work.
const SESSION_HEAD_START: Duration = Duration::from_millis(700);
/// Only a swarm reaches it. Its one thread would take so long over more handshakes that every master seemed slow.
static SEARCHES: Semaphore = Semaphore::const_new(32);

pub type Agents = AgentsClient<InterceptedService<Channel, Name>>;

pub struct Link {
    pub settings: Arc<Settings>,
    pub options: Options,
    pub key: OwnKey,
    pub trust: Trust,
    token: Option<Token>,
    /// What a master last said against the token.
    token_trouble: Mutex<String>,
    autosign_grains: Map,
    configured: Vec<Address>,
    learned: Mutex<Vec<Address>>,
    /// The master to try first: the one that the daemon's session is with.
    pub preferred: Mutex<Option<Address>>,
    /// The master that the daemon has a session with.
    pub session: watch::Sender<Option<Master>>,
}

/// A master that has said what it thinks of this agent's key.
#[derive(Clone)]
pub struct Master {
    pub address: Address,
    pub key_state: KeyState,
    /// The key that this connection was made with.
    pub key: Arc<Held>,
    /// When it last sent anything, be it the answer to a ping.
    pub heard: watch::Receiver<Instant>,
    channel: Channel,
}

impl Link {
    pub fn new(settings: Settings, grains: &Map) -> Result<Self> {
        let options = settings.view()?;
        Self::with_options(Arc::new(settings), options, grains)
    }

    pub fn with_options(settings: Arc<Settings>, options: Options, grains: &Map) -> Result<Self> {
        let (configured, token) = (options.masters()?, options.token()?);
        let sent = options
            .autosign_grains
            .iter()
            .filter_map(|name| Some((name, grains.get(name.as_str())?.clone())));
        Ok(Self {
            key: OwnKey::load_or_make(&options.pki_dir)?,
            token,
            token_trouble: Mutex::default(),
            trust: Trust::load(&options)?,
            autosign_grains: sent.collect(),
            configured,
            learned: Mutex::new(options.learned_masters()),
            preferred: Mutex::default(),
            session: Default::default(),
            settings,
            options,
        })
    }

    /// Whether the jobs that the agent starts by itself use this machine's own roots.
    pub fn is_masterless(&self) -> bool {
        self.settings.get("file_client").is_some_and(|client| client.as_str() == Some("local"))
    }

    /// Remembers the masters that the cluster lists. They are tried after the configured ones.
    pub fn learn(&self, masters: &[String]) {
        let text: String = masters.iter().map(|master| format!("{master}\n")).collect();
        let masters = Address::parse_lines(&text);
        if std::mem::replace(&mut *self.learned.lock(), masters.clone()) != masters {
            let path = self.options.data_dir.join(net::MASTERS_FILE);
            if let Err(error) = disk::write_durably(&path, text.as_bytes()) {
                tracing::warn!("cannot save the list of masters to {}: {error}", path.display());
            }
        }
    }

    /// Every known master, in the order in which to try them. Shuffling spreads a fleet over its masters.
    pub fn candidates(&self, failed: Option<&Address>) -> Vec<Address> {
        let mut candidates = Vec::from_iter(self.preferred.lock().clone());
        for mut group in [self.configured.clone(), self.learned.lock().clone()] {
            fastrand::shuffle(&mut group);
            group.retain(|address| !candidates.contains(address));
            candidates.extend(group);
        }
        candidates.sort_by_key(|address| Some(address) == failed);
        candidates
    }

    pub async fn find_for_session(&self, candidates: Vec<Address>) -> Result<Master, String> {
        self.find(candidates, Keepalive::SESSION, SESSION_HEAD_START).await
    }

    pub async fn find_for_calls(&self, candidates: Vec<Address>) -> Result<Master, String> {
        self.find(candidates, Keepalive::PATIENT, net::HEAD_START).await
    }

    /// The first of `candidates` to answer, or what was wrong with each.
    async fn find(
        &self,
        candidates: Vec<Address>,
        keepalive: Keepalive,
        head_start: Duration,
    ) -> Result<Master, String> {
        let _turn = SEARCHES.acquire().await;
        let attempts = candidates.into_iter().map(|address| async move {
            self.reach(&address, keepalive).await.map_err(|error| format!("{address}: {error:#}"))
        });
        net::first_to_succeed(head_start, attempts).await.map_err(|mut troubles| {
            troubles.sort();
            format!("no master can be used: {}", troubles.join("; "))
        })
    }

    async fn reach(&self, address: &Address, keepalive: Keepalive) -> Result<Master> {
        let key = self.key.current();
        let (stream, peer) = net::dial(address, &key.credential, net::GRPC).await?;
        let roots = peer.lineage_as(Rank::Master).context("it is not a master")?;
        let (hearing, heard) = watch::channel(Instant::now());
        let stream = InspectReader::new(stream, move |_: &[u8]| _ = hearing.send(Instant::now()));
        let channel = net::channel_over(stream, keepalive).await?;
        let objection =
            self.trust.follow(&with_voucher(&self.options, &self.trust, &channel, roots).await)?;
        let mut master =
            Master { address: address.clone(), key_state: KeyState::Pending, key, heard, channel };
        if objection.as_ref().is_some_and(|objection| objection.is_other_cluster) {
            // It learns this agent's name and nothing else, so that its operator can see who is knocking.
            _ = self.enrol(&master, EnrolRequest { wrong_cluster: true, ..EnrolRequest::default() }).await;
        }
        if let Some(objection) = objection {
            bail!("{}; {}", objection.reason, objection.fix);
        }
        master.key_state = self.ask_acceptance(&master, Duration::ZERO).await?;
        Ok(master)
    }

    /// The master answers as soon as the key is accepted, or after `wait`.
    pub async fn ask_acceptance(&self, master: &Master, wait: Duration) -> Result<KeyState> {
        let (autosign_grains, wait_ms) = (self.autosign_grains.encode().into(), wait.as_millis() as u32);
        let token =
            self.token.as_ref().map(|token| token.prove(self.options.id.as_str(), &master.key.public()));
        let request = EnrolRequest { autosign_grains, wait_ms, token, ..master.key.request() };
        let reply = self.enrol(master, request).await?;
        if std::mem::replace(&mut *self.token_trouble.lock(), reply.token_trouble.clone())
            != reply.token_trouble
            && !reply.token_trouble.is_empty()
        {
            tracing::warn!("`join_token` does not admit this agent: {}", reply.token_trouble);
        }
        Ok(reply.state())
    }

    pub async fn enrol(&self, master: &Master, request: EnrolRequest) -> Result<EnrolReply> {
        enrol(&self.options, master.channel.clone(), request).await
    }

    pub fn agents(&self, master: &Master) -> Agents {
        AgentsClient::with_interceptor(master.channel.clone(), Name(self.options.id.clone()))
            .max_decoding_message_size(FROM_MASTER_BYTES_MAX)
    }

    /// Why a key in this state gets no work, and what to do about it. `None` if it is accepted.
    pub fn refusal(&self, state: KeyState) -> Option<String> {
        let (what, fix) =
            Applicant::Agent(self.options.id.as_str()).objection(&self.key.current().public(), state)?;
        Some(format!("{what}; {fix}"))
    }
}

pub async fn enrol(options: &Options, channel: Channel, request: EnrolRequest) -> Result<EnrolReply> {
    let limit = ENROL_TIMEOUT + Duration::from_millis(request.wait_ms.into());
    let mut client = EnrolmentClient::with_interceptor(channel, Name(options.id.clone()));
    let request = EnrolRequest { protocol: options.level(), version: VERSION.to_owned(), ..request };
    let reply = tokio::time::timeout(limit, client.enrol(request)).await.context("it does not answer")?;
    Ok(reply.map_err(|status| anyhow!(describe(&status)))?.into_inner())
}

/// A cluster's roots, behind the key of the Salt master that it has replaced if that is needed to trust it.
pub async fn with_voucher(options: &Options, trust: &Trust, channel: &Channel, roots: &Lineage) -> Lineage {
    if !trust.needs_voucher(roots) {
        return roots.clone();
    }
    // A master that does not know the question takes it for the one that lists nothing either.
    let request = EnrolRequest { wants_voucher: true, wrong_cluster: true, ..EnrolRequest::default() };
    let voucher = enrol(options, channel.clone(), request).await.ok().and_then(|reply| reply.voucher);
    roots.vouched_for_by(&voucher.unwrap_or_default())
}

/// Names the agent in each request.
#[derive(Clone)]
pub struct Name(AgentId);

impl Interceptor for Name {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert_bin(AGENT_HEADER, MetadataValue::from_bytes(self.0.as_str().as_bytes()));
        Ok(request)
    }
}

/// Growing pauses with jitter, so that a fleet does not return in step.
#[derive(Default)]
pub struct Backoff {
    failures: i32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(50);
    /// About three seconds.
    const GROWTH_MAX: i32 = 18;

    pub async fn pause(&mut self) {
        let longest = Self::FIRST.mul_f64(1.25f64.powi(self.failures));
        self.failures = Self::GROWTH_MAX.min(self.failures + 1);
        tokio::time::sleep(longest.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }
}
