//! The cluster as a function sees it: files, pillar and the masters' settings.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use brine_modules::fleet::Fleet;
use brine_modules::{PillarQuery, Upstream};
use brine_proto::bodies::{BODIES_PER_REQUEST, Bodies};
use brine_proto::manifest::Manifest;
use brine_proto::wire::{BodiesRequest, Empty, PillarRequest, Pins, Tree};
use brine_proto::{Hash, Map};
use brine_sls::Files;
use brine_sls::revision::{BodySource, Revision};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::Options;
use crate::client::Client;
use crate::fleet::ThroughMasters;

/// How long a job waits for files or pillar while no master can serve them.
pub const JOB_PATIENCE: Duration = Duration::from_secs(600);
/// A cached body that no job has used for this long is deleted.
const BODY_UNUSED_MAX: Duration = Duration::from_secs(7 * 86_400);

/// The last pillar compiled with default settings, and the manifest that it came from. It stays in memory.
pub type PillarCache = Arc<Mutex<Option<(Bytes, Arc<Map>)>>>;

/// A file by which any process asks the daemon to gather grains and fetch pillar anew.
pub fn refresh_marker(options: &Options) -> PathBuf {
    options.data_dir.join("refresh")
}

fn body_cache(options: &Options) -> io::Result<Bodies> {
    Bodies::open_cache(options.cachedir.join("bodies"))
}

pub fn prune_body_cache(options: &Options) -> io::Result<()> {
    let unused = body_cache(options)?.ages()?.into_iter().filter(|(_, age)| *age > BODY_UNUSED_MAX);
    unused.map(|(path, _)| path).try_for_each(fs::remove_file)
}

/// Its methods block, so they must be called off the runtime's own thread.
pub struct Remote {
    client: Arc<Client>,
    runtime: Handle,
    jid: u64,
    /// A job comes with its pins, and `salt-call` asks for them.
    pins: Mutex<Option<Pins>>,
    files: Mutex<Option<Arc<dyn Files>>>,
    pillar: PillarCache,
}

impl Remote {
    pub fn new(client: Arc<Client>, jid: u64, pins: Option<Pins>, pillar: PillarCache) -> Self {
        Self {
            client,
            runtime: Handle::current(),
            jid,
            pins: Mutex::new(pins),
            files: Mutex::default(),
            pillar,
        }
    }

    fn pins(&self) -> io::Result<Pins> {
        let mut pins = self.pins.lock();
        if let Some(pins) = &*pins {
            return Ok(pins.clone());
        }
        let current =
            self.client.send(Empty {}, |mut agents, empty| async move { agents.content(empty).await });
        Ok(pins.insert(self.runtime.block_on(current)?).clone())
    }

    fn ask_for_refresh(&self) -> io::Result<()> {
        let options = &self.client.link.options;
        *self.pillar.lock() = None;
        brine_proto::disk::create_private_dir(&options.data_dir)?;
        fs::write(refresh_marker(options), "")
    }
}

impl Upstream for Remote {
    fn files(&self) -> io::Result<Arc<dyn Files>> {
        let mut files = self.files.lock();
        if let Some(files) = &*files {
            return Ok(files.clone());
        }
        let (client, runtime) = (self.client.clone(), self.runtime.clone());
        let bodies = Fetcher {
            cache: body_cache(&client.link.options)?,
            manifest: self.pins()?.files,
            verified: Mutex::default(),
            client,
            runtime,
        };
        let manifest = match Hash::from_slice(&bodies.manifest) {
            Some(hash) => bodies.obtain(&[hash]).and_then(|()| bodies.cache.manifest(hash))?,
            None => Manifest::empty(),
        };
        Ok(files.insert(Arc::new(Revision { manifest, bodies })).clone())
    }

    fn pillar(&self, query: &PillarQuery) -> io::Result<Map> {
        // For `salt-call`, this has the master commit its folders first.
        self.pins()?;
        let request = PillarRequest {
            jid: self.jid,
            grains: query.grains.encode().into(),
            saltenv: query.saltenv.clone(),
            pillarenv: query.pillarenv.clone(),
            overrides: query.overrides.encode().into(),
            external: query.external.encode().into(),
            only: Vec::new(),
        };
        let reply =
            self.client.send(request, |mut agents, request| async move { agents.pillar(request).await });
        Map::decode(&self.runtime.block_on(reply)?.cbor).map_err(io::Error::other)
    }

    fn current_pillar(&self, grains: &Map) -> io::Result<Arc<Map>> {
        let source = self.pins()?.pillar;
        if let Some((_, pillar)) = self.pillar.lock().as_ref().filter(|(from, _)| *from == source) {
            return Ok(pillar.clone());
        }
        let pillar = Arc::new(self.pillar(&PillarQuery::new(&self.client.link.settings, grains))?);
        if !pillar.contains_key("_errors") {
            *self.pillar.lock() = Some((source, pillar.clone()));
        }
        Ok(pillar)
    }

    fn master_settings(&self) -> io::Result<Map> {
        let reply = self
            .client
            .send(Empty {}, |mut agents, empty| async move { agents.master_settings(empty).await });
        Map::decode(&self.runtime.block_on(reply)?.cbor).map_err(io::Error::other)
    }

    fn send_events(&self, events: Vec<brine_proto::Event>) -> io::Result<()> {
        self.runtime.block_on(self.client.send_events(events))
    }

    fn fleet(&self) -> io::Result<Arc<dyn Fleet>> {
        Ok(Arc::new(ThroughMasters { client: self.client.clone(), runtime: self.runtime.clone() }))
    }

    fn grains_changed(&self, _: &Map) -> io::Result<()> {
        self.ask_for_refresh()
    }

    fn refresh_pillar(&self) -> io::Result<()> {
        self.ask_for_refresh()
    }

    fn rotate_key(&self) -> io::Result<()> {
        self.runtime
            .block_on(self.client.rotate_key())
            .map_err(|error| io::Error::other(format!("{error:#}")))
    }
}

struct Fetcher {
    cache: Bodies,
    manifest: Bytes,
    /// A cached body is checked once in each job that uses it.
    verified: Mutex<BTreeSet<Hash>>,
    client: Arc<Client>,
    runtime: Handle,
}

impl BodySource for Fetcher {
    fn obtain(&self, hashes: &[Hash]) -> io::Result<()> {
        let mut verified = self.verified.lock();
        let is_sound = |hash| self.cache.touch(hash) && (verified.contains(&hash) || self.cache.verify(hash));
        let missing: BTreeSet<Hash> = hashes.iter().copied().filter(|hash| !is_sound(*hash)).collect();
        for batch in Vec::from_iter(missing).chunks(BODIES_PER_REQUEST) {
            self.runtime.block_on(self.client.call(|mut agents| async move {
                // After a failover, what did arrive is not fetched again.
                let wanted: Vec<Hash> = batch.iter().copied().filter(|hash| !self.cache.has(*hash)).collect();
                let request = BodiesRequest::new(Tree::Files, self.manifest.clone(), &wanted);
                self.cache.receive(wanted, agents.bodies(request).await?.into_inner()).await
            }))?;
        }
        verified.extend(hashes);
        Ok(())
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.cache.path(hash)
    }
}
