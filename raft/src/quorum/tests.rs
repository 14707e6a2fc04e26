use std::sync::{Arc, mpsc};

use brine_proto::net::Address;
use brine_proto::wire::command::Action;
use brine_proto::wire::{Command, Job, Publish};
use brine_store::{Change, Store};
use prost::Message;
use tokio::sync::watch;
use tonic::service::Routes;

use super::*;
use crate::Config;

const HEARTBEAT: Duration = Duration::from_millis(250);

/// A master with more entries committed than applied.
struct Behind {
    cluster: Cluster,
    /// Lets one more entry be applied.
    steps: mpsc::Sender<()>,
    _folder: tempfile::TempDir,
}

impl Behind {
    async fn by(entries: u32) -> Self {
        let (folder, (steps, allowed)) = (tempfile::tempdir().unwrap(), mpsc::channel());
        let allowed = std::sync::Mutex::new(allowed);
        let hold_up = move |change| {
            if matches!(change, Change::Published { .. }) {
                _ = allowed.lock().unwrap().recv();
            }
        };
        let store = Arc::new(Store::open(&folder.path().join("state"), hold_up).unwrap());
        let config = Config {
            name: "alone".into(),
            cluster_id: String::new(),
            secret: None,
            peers: Vec::new(),
            listen: Address { host: "127.0.0.1".into(), port: 0 },
            agent_port: 0,
            log_dir: folder.path().join("log"),
            root_key_file: folder.path().join("root.key"),
            heartbeat: HEARTBEAT,
            log_bytes: u64::MAX,
            level: brine_proto::level::FIRST,
            voter: true,
        };
        let cluster = Cluster::start(config, store, &watch::Sender::default()).await.unwrap();
        let running = cluster.clone();
        tokio::spawn(async move { running.run(Routes::default(), || true).await });
        cluster.barrier().await.unwrap();

        // So large that each is applied by itself.
        let job = Job { args: vec![0; ENTRY_BYTES].into(), ..Job::default() };
        let action = Some(Action::Publish(Publish { job: Some(job), ..Publish::default() }));
        let command = Bytes::from(Command { action, ..Command::default() }.encode_to_vec());
        let last = *cluster.machine().applied.borrow() + u64::from(entries);
        for _ in 0..entries {
            let (cluster, command) = (cluster.clone(), command.clone());
            tokio::spawn(async move { cluster.append_as_leader(vec![command]).await });
        }
        let is_committed =
            move |state: &openraft::RaftState<_>| state.local_committed().unwrap().index >= last;
        while !cluster.raft().with_raft_state(is_committed).await.unwrap() {
            sleep(RETRY_PAUSE).await;
        }
        Self { cluster, steps, _folder: folder }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_master_keeps_its_quorum_while_it_works_off_a_backlog() {
    let entries = CALLERS_WAIT + CHECK_TIMEOUT;
    let Behind { cluster, steps, .. } = &Behind::by(entries).await;
    let work_slowly = async {
        let mut lagged = false;
        for _ in 0..entries {
            sleep(HEARTBEAT).await;
            assert!(cluster.has_quorum());
            lagged |= !cluster.is_current();
            steps.send(()).unwrap();
        }
        assert!(lagged);
    };
    let read = async { cluster.barrier().await.map(|()| *cluster.machine().applied.borrow()) };

    let ((), read_at) = tokio::join!(work_slowly, read);
    assert!(read_at.unwrap() >= u64::from(entries));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_master_whose_state_stands_still_has_no_quorum() {
    let Behind { cluster, .. } = &Behind::by(1).await;
    assert!(cluster.barrier().await.is_err());
    assert!(!cluster.has_quorum());
}
