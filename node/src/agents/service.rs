//! What an accepted agent may ask for. It is always served as the id that its key is accepted under.

use std::sync::Arc;

use brine_modules::PillarQuery;
use brine_modules::fleet::{MineChange, MineQuery, PeerJob};
use brine_proto::wire::agents_server::Agents;
use brine_proto::wire::command::Action;
use brine_proto::wire::outcome::Result as Answer;
use brine_proto::wire::{
    BodiesRequest, BodyChunk, Command, Data, Empty, FromAgent, Job, JobRef, MineRequest, MineUpdate,
    PeerRequest, PeerRunRequest, PillarRequest, Pins, RecordRequest, Report, ReturnPart, TREES, Targeting,
    ToAgent, Tree, UNHURRIED_HEADER, random_id,
};
use brine_proto::wire::{NewEvent, SendEventsRequest};
use brine_proto::{Args, Event, Hash, Jid, Map, Value};
use brine_store::Read;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Agent, session};
use crate::node::{Node, unexpected_outcome};
use crate::{Reply, content, mine, peers, pillar};

pub struct Service(pub Arc<Node>);

pub fn decode_map(bytes: &[u8], what: &str) -> Result<Map, Status> {
    Map::decode(bytes).map_err(|error| Status::invalid_argument(format!("{what}: {error}")))
}

fn decode(bytes: &[u8]) -> Result<Value, Status> {
    Value::decode(bytes).map_err(|error| Status::invalid_argument(error.to_string()))
}

fn decode_args(bytes: &[u8]) -> Result<Args, Status> {
    Args::decode(bytes).map_err(|error| Status::invalid_argument(format!("the arguments: {error}")))
}

fn data(map: &Map) -> Reply<Data> {
    Ok(Response::new(Data { cbor: map.encode().into() }))
}

impl Service {
    async fn commit<T>(&self, request: Request<T>, action: impl FnOnce(T) -> Action) -> Reply<Empty> {
        let command = Agent::of(&request)?.says(0, action(request.into_inner()));
        self.0.commit(&command).await?;
        Ok(Response::new(Empty {}))
    }
}

#[tonic::async_trait]
impl Agents for Service {
    type SessionStream = BoxStream<ToAgent>;
    type BodiesStream = ReceiverStream<Result<BodyChunk, Status>>;

    async fn session(&self, request: Request<Streaming<FromAgent>>) -> Reply<Self::SessionStream> {
        Ok(Response::new(session::start(self.0.clone(), Agent::of(&request)?, request.into_inner())))
    }

    async fn content(&self, request: Request<Empty>) -> Reply<Pins> {
        Agent::confirmed(&self.0, &request).await?;
        // An agent cannot choose its master, so folders that have diverged here are not its concern.
        for tree in TREES {
            match request.metadata().contains_key(UNHURRIED_HEADER) {
                true => content::sync_unhurried(&self.0, tree).await?,
                false => content::sync_for_agent(&self.0, tree).await?,
            };
        }
        Ok(Response::new(content::current_pins(&self.0)?))
    }

    async fn bodies(&self, request: Request<BodiesRequest>) -> Reply<Self::BodiesStream> {
        Agent::confirmed(&self.0, &request).await?;
        if request.get_ref().tree() != Tree::Files {
            return Err(Status::permission_denied("pillar sources never leave the masters"));
        }
        let (bodies, hashes) =
            (self.0.content.shelf(Tree::Files).bodies.clone(), content::hashes(request.get_ref())?);
        if !hashes.iter().all(|hash| bodies.has(*hash)) {
            let manifest: Hash = content::hash(&request.get_ref().manifest)?;
            content::hold(&self.0, Tree::Files, manifest, None).await?;
        }
        Ok(Response::new(bodies.send(hashes)))
    }

    async fn pillar(&self, request: Request<PillarRequest>) -> Reply<Data> {
        let (node, agent) = (&self.0, Agent::confirmed(&self.0, &request).await?);
        let (id, PillarRequest { jid, grains, saltenv, pillarenv, overrides, external, only }) =
            (agent.id.as_str(), request.into_inner());
        // Only an open job of its own lets an agent see an earlier revision.
        let view = node.view();
        let pins = match view.target(jid, id)?.filter(|target| target.status().is_open()) {
            Some(_) => view.job(jid)?.and_then(|job| job.pins),
            None => None,
        };
        let pins = pins.map_or_else(|| content::current_pins(node), Ok)?;
        let query = move || {
            let (grains, overrides) = (decode_map(&grains, "grains")?, decode_map(&overrides, "pillar")?);
            let external = decode_map(&external, "sources")?;
            Ok(PillarQuery { grains, saltenv, pillarenv, overrides, external })
        };
        let mut pillar = pillar::in_pool(node, id, query, &pins, brine_sls::pillar::for_agent).await?;
        let is_wanted = |key: &str| key == "_errors" || only.iter().any(|wanted| wanted == key);
        pillar.retain(|key, _| only.is_empty() || key.as_str().is_some_and(is_wanted));
        data(&pillar)
    }

    async fn master_settings(&self, request: Request<Empty>) -> Reply<Data> {
        Agent::confirmed(&self.0, &request).await?;
        data(&brine_modules::shared_settings(&self.0.settings))
    }

    async fn send_events(&self, request: Request<SendEventsRequest>) -> Reply<Empty> {
        let (agent, SendEventsRequest { request_id, events }) = (Agent::of(&request)?, request.into_inner());
        let decode = |new: NewEvent| Ok(Event::new(new.tag, decode_map(&new.data, "the event")?));
        let events = events.into_iter().map(decode).collect::<Result<_, Status>>()?;
        crate::events::from_agent(&self.0, agent.speaker(0), request_id, events).await?;
        Ok(Response::new(Empty {}))
    }

    async fn read_mine(&self, request: Request<MineRequest>) -> Reply<Data> {
        let (agent, request) = (Agent::confirmed(&self.0, &request).await?, request.into_inner());
        let (targeting, functions) = (request.targeting.unwrap_or_default(), decode(&request.functions)?);
        let query = MineQuery { target: targeting.expression(), target_type: targeting.kind, functions };
        data(&mine::read(&self.0, Some(agent.id.as_str()), &query).await?)
    }

    async fn update_mine(&self, request: Request<MineUpdate>) -> Reply<Empty> {
        let agent = Agent::confirmed(&self.0, &request).await?;
        let MineUpdate { clear, forget, entries, .. } = request.into_inner();
        let entries = entries.into_iter().map(|(name, entry)| Ok((name, decode(&entry)?)));
        let entries = entries.collect::<Result<_, Status>>()?;
        mine::change(&self.0, agent.id.as_str(), MineChange { clear, forget, entries }).await?;
        Ok(Response::new(Empty {}))
    }

    async fn peer_publish(&self, request: Request<PeerRequest>) -> Reply<Data> {
        let (node, agent) = (&self.0, Agent::confirmed(&self.0, &request).await?);
        let PeerRequest { request_id, targeting, function, args, timeout } = request.into_inner();
        let (targeting, args) = (targeting.unwrap_or_default(), decode_args(&args)?);
        let job =
            PeerJob { target: targeting.expression(), target_type: targeting.kind, function, args, timeout };
        let published = peers::publish(node, agent.id.as_str(), &request_id, &job).await?;
        match published.filter(|published| !published.targets.is_empty()) {
            Some(published) => {
                data(&peers::returns(node, agent.id.as_str(), published.jid, peers::wait_of(&job)).await?)
            }
            None => data(&Map::new()),
        }
    }

    async fn peer_run(&self, request: Request<PeerRunRequest>) -> Reply<Data> {
        let (agent, request) = (Agent::confirmed(&self.0, &request).await?, request.into_inner());
        let value =
            peers::run(&self.0, agent.id.as_str(), &request.function, decode_args(&request.args)?).await?;
        Ok(Response::new(Data { cbor: value.encode().into() }))
    }

    async fn deliver_part(&self, request: Request<ReturnPart>) -> Reply<Empty> {
        self.0.check_disk()?;
        self.commit(request, Action::StorePart).await
    }

    async fn deliver(&self, request: Request<Report>) -> Reply<Empty> {
        self.commit(request, Action::Report).await
    }

    async fn record(&self, request: Request<RecordRequest>) -> Reply<JobRef> {
        self.0.check_disk()?;
        let (agent, RecordRequest { request_id, user, function, args, schedule, metadata }) =
            (Agent::of(&request)?, request.into_inner());
        let targeting = Some(Targeting::new("glob", &agent.id.as_str().into()));
        // A master of the first level would drop the field, and so store another job.
        let schedule =
            if self.0.view().level()? > brine_proto::level::FIRST { schedule } else { String::new() };
        decode_map(&metadata, "metadata")?;
        // An agent cannot pose as one of the masters' users, or take over another's request.
        let job = Job {
            jid: Jid::now().0,
            user: format!("{user}@{}", agent.id),
            function,
            args,
            targeting,
            schedule,
            metadata,
            ..Job::default()
        };
        let request_id = Hash::of(&[&agent.public_key[..], &request_id].concat()).into();
        match self.0.commit(&Command { request_id, ..agent.says(random_id(), Action::Record(job)) }).await? {
            Some(Answer::Jid(jid)) => Ok(Response::new(JobRef { jid })),
            _ => Err(unexpected_outcome()),
        }
    }
}
