//! Nothing without authority: a peer that speaks the protocol by hand gets only what its key is due.

use std::time::Duration;

use brine_proto::net::{self, Address, Credential, Keepalive, PrivateKey, Rank};
use brine_proto::wire::agents_client::AgentsClient;
use brine_proto::wire::consensus_client::ConsensusClient;
use brine_proto::wire::enrolment_client::EnrolmentClient;
use brine_proto::wire::operations_client::OperationsClient;
use brine_proto::wire::{
    AGENT_HEADER, BodiesRequest, Empty, Ending, EnrolRequest, FromAgent, PROTOCOL, PillarRequest,
    PublishRequest, RecordRequest, Report, ReturnPart, Tree,
};
use brine_proto::{Hash, Jid, Map, Return, map};
use tonic::metadata::MetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use crate::props::*;
use crate::support::{AGENT_PORT, Fleet, PEER_PORT};

const DB_PILLAR: &str = "password: db-only\n";

/// `web1` and `db1` are accepted, and each has a secret.
fn fleet() -> Fleet {
    let mut fleet = Fleet::start(1, "");
    fleet.add_agent("web1", 0, "");
    fleet.add_agent("db1", 0, "");
    let master = fleet.master();
    master.write("pillar/web.sls", "password: web-only\nfor: {{ grains.id }}\n");
    master.write("pillar/db.sls", DB_PILLAR);
    master.write("pillar/top.sls", "base:\n  web1: [web]\n  db1: [db]\n");
    master.run(&["content", "publish"]).succeeded();
    fleet
}

fn web1(fleet: &Fleet) -> Credential {
    Credential::self_signed(&PrivateKey::load(&key_dir(&fleet.agents[0]).join("agent.key")).unwrap().unwrap())
}

async fn connect(fleet: &Fleet, port: u16, credential: &Credential) -> Channel {
    let (stream, _) = net::dial(&Address { host: fleet.host(0), port }, credential, net::GRPC).await.unwrap();
    net::channel_over(stream, Keepalive::PATIENT).await.unwrap()
}

fn from<T>(id: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert_bin(AGENT_HEADER, MetadataValue::from_bytes(id.as_bytes()));
    request.set_timeout(Duration::from_secs(60));
    request
}

fn code<T>(reply: Result<T, Status>) -> Code {
    reply.map_or_else(|status| status.code(), |_| Code::Ok)
}

fn enrolment() -> EnrolRequest {
    EnrolRequest { protocol: PROTOCOL, ..EnrolRequest::default() }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_peer_whose_key_is_not_accepted_can_only_ask_to_be() {
    let fleet = fleet();
    let channel = connect(&fleet, AGENT_PORT, &Credential::self_signed(&PrivateKey::generate())).await;
    assert_eq!(code(EnrolmentClient::new(channel.clone()).enrol(from("new", enrolment())).await), Code::Ok);

    let mut agents = AgentsClient::new(channel.clone());
    for id in ["new", "db1"] {
        let codes = [
            code(agents.session(from(id, tokio_stream::once(FromAgent::default()))).await),
            code(agents.content(from(id, Empty {})).await),
            code(agents.bodies(from(id, BodiesRequest::default())).await),
            code(agents.pillar(from(id, PillarRequest::default())).await),
            code(agents.master_settings(from(id, Empty {})).await),
            code(agents.deliver_part(from(id, ReturnPart::default())).await),
            code(agents.deliver(from(id, Report::default())).await),
            code(agents.record(from(id, RecordRequest::default())).await),
        ];
        assert_eq!(codes, [Code::PermissionDenied; 8], "as {id}");
    }
    assert_eq!(code(ConsensusClient::new(channel).identify(Empty {}).await), Code::Unimplemented);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_this_clusters_certificates_command_it_or_join_its_consensus() {
    let (fleet, other_root) = (fleet(), PrivateKey::generate());
    for credential in [
        web1(&fleet),
        Credential::issue(&other_root, Rank::Operator),
        Credential::issue(&other_root, Rank::Master),
    ] {
        let mut operations = OperationsClient::new(connect(&fleet, AGENT_PORT, &credential).await);
        assert_eq!(code(operations.publish(PublishRequest::default()).await), Code::PermissionDenied);
        assert_eq!(code(operations.list_keys(Empty {}).await), Code::PermissionDenied);
        let address = Address { host: fleet.host(0), port: PEER_PORT };
        let (stream, _) = net::dial(&address, &credential, net::GRPC).await.unwrap();
        if let Ok(channel) = net::channel_over(stream, Keepalive::PATIENT).await {
            assert_ne!(code(ConsensusClient::new(channel).identify(Empty {}).await), Code::Ok);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_cannot_get_anothers_pillar_or_the_pillar_sources() {
    let fleet = fleet();
    let mut agents = AgentsClient::new(connect(&fleet, AGENT_PORT, &web1(&fleet)).await);
    assert_eq!(code(agents.pillar(from("db1", PillarRequest::default())).await), Code::PermissionDenied);

    let posing = PillarRequest { grains: map! { "id" => "db1" }.encode().into(), ..PillarRequest::default() };
    let pillar = Map::decode(&agents.pillar(from("web1", posing)).await.unwrap().get_ref().cbor).unwrap();
    assert_eq!(pillar, map! { "password" => "web-only", "for" => "web1" });

    let pins = agents.content(from("web1", Empty {})).await.unwrap().into_inner();
    let source =
        |tree| from("web1", BodiesRequest::new(tree, pins.pillar.clone(), &[Hash::of(DB_PILLAR.as_bytes())]));
    assert_eq!(code(agents.bodies(source(Tree::Pillar)).await), Code::PermissionDenied);
    assert_eq!(code(agents.bodies(source(Tree::Files)).await), Code::Unavailable);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_cannot_answer_for_another() {
    let fleet = fleet();
    let gate = Gate::closed(&fleet);
    let jid = publish(fleet.master(), &["db1", "cmd.run", &gate.command()]);
    gate.await_entry();

    let mut agents = AgentsClient::new(connect(&fleet, AGENT_PORT, &web1(&fleet)).await);
    let forged =
        Report { jid: jid.parse::<Jid>().unwrap().0, ending: Some(Ending::returned(&Return::ok("forged"))) };
    assert_eq!(code(agents.deliver(from("db1", forged.clone())).await), Code::PermissionDenied);
    agents.deliver(from("web1", forged)).await.unwrap();
    gate.open();
    assert_eq!(await_return(fleet.master(), &jid, "db1"), "through");
    assert_eq!(job(fleet.master(), &jid)["Result"].as_object().unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_key_stops_working_on_a_connection_that_is_already_open() {
    let fleet = fleet();
    let mut agents = AgentsClient::new(connect(&fleet, AGENT_PORT, &web1(&fleet)).await);
    assert_eq!(code(agents.pillar(from("web1", PillarRequest::default())).await), Code::Ok);
    fleet.master().run(&["key", "-y", "-d", "web1"]).succeeded();
    assert_eq!(code(agents.pillar(from("web1", PillarRequest::default())).await), Code::PermissionDenied);
    await_log(&fleet.agents[0], "not accepted");
}

#[tokio::test(flavor = "multi_thread")]
async fn ids_that_are_paths_and_oversized_requests_are_refused() {
    let fleet = Fleet::start(1, "auto_accept: true\n");
    let mut client = EnrolmentClient::new(
        connect(&fleet, AGENT_PORT, &Credential::self_signed(&PrivateKey::generate())).await,
    );
    for id in ["", "..", "../../etc/passwd", "a\0b", "a\nb", &"x".repeat(300)] {
        assert_eq!(code(client.enrol(from(id, enrolment())).await), Code::InvalidArgument, "{id:?}");
    }
    let huge = EnrolRequest { version: "9".repeat(1 << 20), ..enrolment() };
    assert_eq!(code(client.enrol(from("huge", huge)).await), Code::OutOfRange);
    assert_eq!(code(client.enrol(from("fine", enrolment())).await), Code::Ok);
    assert_eq!(accepted_keys(fleet.master()), serde_json::json!(["fine"]));
}
