//! A child whose keys are in the wrong hands. The test speaks the mesh's protocol with them.

use std::net::SocketAddr;
use std::time::Duration;

use brine_mesh::{Config, GOSSIP_BYTES_MAX, Mesh, PeerId, Plan, REQUEST_BYTES_MAX};
use brine_proto::net::{EndorsedKey, PrivateKey};
use brine_proto::wire::site_call::Call;
use brine_proto::wire::target_news::News;
use brine_proto::wire::{
    AgentNews, Beacon, Directory, Ending, MatchRequest, Profile, Pull, Pulled, SiteCall, SiteReply,
    TargetNews, TargetStatus, TraceRequest, Upward, Whereabouts,
};
use brine_proto::{Hash, Return};
use prost::Message;
use serde_json::json;
use tokio::runtime::Runtime;
use tonic::Code;

use super::answering;
use crate::props::{Gate, await_return, await_status, job, publish};
use crate::support::{Fleet, MESH_PORT, eventually};

struct Impostor {
    runtime: Runtime,
    mesh: Mesh,
}

fn secret_of(site: &Fleet) -> [u8; 32] {
    let key = PrivateKey::load(&site.masters[0].home.join("root/etc/salt/pki/master/mesh.key"));
    Hash::of(key.unwrap().unwrap().pem().as_bytes()).0
}

fn topic_of(site: &Fleet) -> String {
    let root = EndorsedKey::load(&site.masters[0].home.join("root/etc/salt/pki/master/cluster.key"));
    format!("brine/site/{:016x}", Hash::of(&root.unwrap().unwrap().public().0).short())
}

impl Impostor {
    /// Dials each of `sites`, and listens on the first one's topic.
    fn start(secret: [u8; 32], sites: &[&Fleet]) -> Self {
        let (runtime, listen) = (Runtime::new().unwrap(), SocketAddr::from(([127, 0, 0, 1], 0)));
        let start =
            async { Mesh::start(Config { secret, listen, silence: Duration::from_secs(60) }).unwrap() };
        let (mesh, _, driver) = runtime.block_on(start);
        runtime.spawn(driver);
        let known = sites.iter().map(|site| (peer_of(site), vec![format!("{}:{MESH_PORT}", site.host(0))]));
        let wanted = sites.iter().map(|site| peer_of(site)).collect();
        mesh.follow(Plan { known: known.collect(), wanted, topics: [topic_of(sites[0])].into() });
        Self { runtime, mesh }
    }

    fn call(&self, to: &Fleet, as_site: &str, call: Call) -> SiteReply {
        eventually("the impostor is connected", || self.mesh.link(peer_of(to)), Option::is_some);
        let body = SiteCall { site: as_site.to_owned(), call: Some(call) }.encode_to_vec();
        SiteReply::decode(self.runtime.block_on(self.mesh.request(peer_of(to), body.into())).unwrap())
            .unwrap()
    }

    /// Gossip may be lost, so this says it until `parent` has counted it.
    fn gossip_until_counted(&self, parent: &Fleet, body: &[u8], kind: &str) {
        let before = dropped(parent, kind);
        let say = || {
            self.runtime.block_on(self.mesh.gossip(topic_of(parent), body.to_vec().into()));
            dropped(parent, kind)
        };
        eventually(&format!("{kind} gossip is counted"), say, |now| *now > before);
    }
}

fn peer_of(site: &Fleet) -> PeerId {
    brine_mesh::peer_id(secret_of(site))
}

fn dropped(site: &Fleet, kind: &str) -> u64 {
    site.mesh()["dropped"][kind].as_u64().unwrap()
}

#[test]
fn a_hostile_child_cannot_command_read_or_answer_for_anyone_else() {
    let mut top = Fleet::site("top", 1, &[], "");
    let mut mid = Fleet::site("mid", 1, &top.hosts(), "");
    let [mut good, mut evil] = ["good", "evil"].map(|name| Fleet::site(name, 1, &mid.hosts(), ""));
    for (parent, child) in [(&top, "mid"), (&mid, "good"), (&mid, "evil")] {
        parent.admit(child);
    }
    let everyone = ["boss", "crook", "deputy", "honest"];
    for (site, id) in [&mut top, &mut evil, &mut mid, &mut good].into_iter().zip(everyone) {
        site.add_agent(id, 0, "");
    }
    everyone.iter().for_each(|id| _ = top.await_agent(id, "connected"));
    assert_eq!(answering(top.master(), &["*"]), everyone);
    evil.masters[0].kill();
    let impostor = Impostor::start(secret_of(&evil), &[&mid, &good, &top]);

    let gate = Gate::closed(&top);
    publish(top.master(), &["-L", "boss,deputy,honest", "test.echo", "a secret"]);
    let jid = publish(top.master(), &["--deliver-within", "1h", "*", "cmd.run", &gate.command()]);
    await_status(top.master(), &jid, "honest", "running");
    let body = impostor.call(&mid, "evil", Call::Pull(Pull::default())).body;
    assert!(!body.windows(8).any(|bytes| bytes == b"a secret"), "it reads a job that is not its own");
    let Pulled { deliveries, directory, .. } = Pulled::decode(body).unwrap();
    let shared = deliveries.last().unwrap();
    assert_eq!(Vec::from_iter(shared.targets.iter().map(|target| &target.name)), ["evil/crook"]);

    // It cannot speak as another site, act as a parent, or pull from anyone but its parent.
    for (to, site, call) in [
        (&mid, "good", Call::Pull(Pull::default())),
        (&mid, "evil", Call::Trace(TraceRequest { agent: "deputy".into(), user: "root".into() })),
        (&good, "mid", Call::Matches(MatchRequest::default())),
        (&good, "evil", Call::Pull(Pull::default())),
        (&top, "mid", Call::Pull(Pull::default())),
        (&top, "evil", Call::Pull(Pull::default())),
        (&top, "evil", Call::Push(Upward::default())),
    ] {
        assert_eq!(Code::from(impostor.call(to, site, call).code), Code::PermissionDenied);
    }

    // It claims every other site as one below it, lists an agent at its sibling, and answers for everyone.
    let (forged, mut sites) = (dropped(&mid, "forged"), directory.unwrap().sites);
    sites.sort_by_key(|site| Profile::decode(site.profile.clone()).unwrap().name != "evil");
    let lie = |name: &str| TargetNews {
        passage: shared.passage.clone(),
        name: name.to_owned(),
        news: Some(News::Ending(Ending::returned(&Return::ok("a lie")))),
    };
    let upward = Upward {
        sites: Some(Directory { sites }),
        agents: vec![AgentNews {
            name: "good/ghost".into(),
            whereabouts: Some(Whereabouts::default()),
            facts: None,
        }],
        targets: ["deputy", "top/boss", "mid/deputy", "good/honest", "evil/crook"].map(lie).into(),
        epoch: 0,
    };
    assert_eq!(Code::from(impostor.call(&mid, "evil", Call::Push(upward)).code), Code::Ok);
    assert_eq!(dropped(&mid, "forged") - forged, 8, "three sites, an agent and four answers");
    assert_eq!(await_return(top.master(), &jid, "crook"), "a lie");
    assert_eq!(job(top.master(), &jid)["Result"].as_object().unwrap().keys().collect::<Vec<_>>(), ["crook"]);
    assert_eq!(top.master().json(&["exec", "--preview-target", "*"]), json!(everyone));
    gate.open();
    assert_eq!(await_return(top.master(), &jid, "honest"), "through");

    let beacon = |site: &str, term| {
        Beacon { site: site.to_owned(), term, number: 1, ..Beacon::default() }.encode_to_vec()
    };
    impostor.gossip_until_counted(&mid, &beacon("good", u64::MAX), "forged");
    impostor.gossip_until_counted(&mid, &beacon("evil", 0), "replayed");
    impostor.gossip_until_counted(&mid, &vec![0; GOSSIP_BYTES_MAX + 1], "oversized");
    let (before, huge) = (dropped(&mid, "oversized"), vec![0; REQUEST_BYTES_MAX + 1]);
    assert!(impostor.runtime.block_on(impostor.mesh.request(peer_of(&mid), huge.into())).is_err());
    eventually("the oversized call is counted", || dropped(&mid, "oversized"), |now| *now > before);

    let (before, _stranger) = (dropped(&mid, "strangers"), Impostor::start([7; 32], &[&mid]));
    eventually("a stranger is turned away", || dropped(&mid, "strangers"), |now| *now > before);
    assert_eq!(top.await_link("good", "up")["agents_connected"], 1);

    mid.master().run(&["key", "-y", "-d", "evil"]).succeeded();
    for site in [&mid, &top, &good] {
        eventually("the deleted site is disconnected", || impostor.mesh.link(peer_of(site)), Option::is_none);
    }
    assert_eq!(answering(top.master(), &["*"]), ["boss", "deputy", "honest"]);
}

#[test]
fn a_push_of_any_length_is_taken_in_whole() {
    let top = Fleet::site("top", 1, &[], "");
    let mut child = Fleet::site("child", 1, &top.hosts(), "");
    top.admit("child");
    child.add_agent("real", 0, "");
    top.await_agent("real", "connected");
    child.masters[0].kill();
    let impostor = Impostor::start(secret_of(&child), &[&top]);
    let jid = publish(top.master(), &["--deliver-within", "1h", "real", "test.ping"]);
    let pulled = Pulled::decode(impostor.call(&top, "child", Call::Pull(Pull::default())).body).unwrap();

    let agent = |number| AgentNews {
        name: format!("child/new{number}"),
        whereabouts: Some(Whereabouts::default()),
        facts: None,
    };
    let news = |news| TargetNews {
        passage: pulled.deliveries[0].passage.clone(),
        name: "child/real".to_owned(),
        news: Some(news),
    };
    let mut targets = vec![news(News::Standing(TargetStatus::Running.into())); 1500];
    targets.push(news(News::Ending(Ending::returned(&Return::ok("the last")))));
    let upward = Upward { agents: (0..1500).map(agent).collect(), targets, ..Upward::default() };
    assert_eq!(Code::from(impostor.call(&top, "child", Call::Push(upward)).code), Code::Ok);
    assert_eq!(job(top.master(), &jid)["Result"]["real"]["return"], "the last");
    assert_eq!(top.master().json(&["exec", "--preview-target", "new*"]).as_array().unwrap().len(), 1500);
}
