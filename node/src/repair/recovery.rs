//! `brine cluster restore`, `recover` and `rebuild`, which work on the data of a master that is stopped.
//!
//! The first two make it a cluster of one in a new epoch, which empty masters then join.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, anyhow, ensure};
use brine_proto::bodies::Bodies;
use brine_proto::net::{Address, EndorsedKey};
use brine_proto::wire::{AuditRecord, Inventory, Revision, TREES, Tree};
use brine_proto::{Hash, Jid, Settings, disk};
use brine_raft::Config;
use brine_raft::offline::{self, StoredLog};
use brine_store::survey::Census;
use brine_store::{NewEpoch, Read, Store, View};
use bytes::Bytes;
use tokio::runtime::Runtime;

use super::backup;
use super::backup::archive::{self, Contents, Sink};
use super::staging::{Staging, finish_swap};
use crate::content::Stock;
use crate::level;
use crate::options::Options;

/// A stopped master's data, locked against its start.
struct StoppedMaster {
    options: Options,
    config: Config,
    runtime: Runtime,
    _lock: File,
}

pub fn restore(
    settings: &Settings,
    user: &str,
    file: File,
    passphrase: Option<String>,
    force: bool,
) -> Result<Inventory> {
    let stopped = StoppedMaster::open(settings)?;
    stopped.require_peers_stopped()?;
    // Data that cannot be read may be all that is left of something.
    let is_empty = StoredLog::open(&stopped.config.log_dir, false)
        .is_ok_and(|log| log.is_none_or(|log| matches!(log.root(), Ok(None))));
    ensure!(
        is_empty || force,
        "{} has a cluster's data already\nhint: --force sets it aside, and restores all the same",
        stopped.options.data_dir.display()
    );
    let (staging, input) = (
        Staging::new(&stopped.options.data_dir)?,
        backup::open(file, passphrase).context("cannot use the backup")?,
    );
    let shelves = TREES.map(|tree| Bodies::open(Stock::home(&staging.folder, tree).join("bodies")));
    let shelves = &shelves.into_iter().collect::<io::Result<Vec<_>>>()?;
    let (store, mut contents) = fill_store(&staging, |chunks| {
        archive::read(input, &mut Unpacker { chunks, shelves }).context("cannot use the backup")
    })?;
    shelves.iter().try_for_each(Bodies::sync)?;

    let mut warnings = Vec::from_iter(stopped.settle_root(&mut contents.root, force)?);
    let (theirs, mine) = (&contents.header.cluster_id, stopped.options.cluster_id());
    if theirs != mine {
        warnings.push(format!("the backup is of cluster {theirs:?}, and `cluster_id` here is {mine:?}"));
    }
    warnings
        .push("keys that were deleted after the backup are accepted again; go through `salt-key -L`".into());
    stopped.begin_epoch(staging, store, &contents, (user, "cluster.restore"), warnings)
}

pub fn recover(settings: &Settings, user: &str) -> Result<Inventory> {
    let stopped = StoppedMaster::open(settings)?;
    stopped.require_peers_stopped()?;
    let (options, key_file) = (&stopped.options, &stopped.config.root_key_file);
    let nothing =
        || format!("{} has no cluster's data; use `brine cluster restore`", options.data_dir.display());
    let mut log = StoredLog::open(&stopped.config.log_dir, true)?.with_context(nothing)?;
    let bound_to = log.root()?.with_context(nothing)?;
    let root = EndorsedKey::load(key_file)?.filter(|root| root.lineage.descends_from(&bound_to));
    let root =
        root.with_context(|| format!("{} is missing or wrong; take it from a backup", key_file.display()))?;

    let (staging, old) = (Staging::new(&options.data_dir)?, View::read_only(&options.state_dir())?);
    let copy = |chunks: Chunks| Ok(old.map(|old| old.copy_to(|chunk| chunks.pass(chunk))).transpose()?);
    let (store, _) = fill_store(&staging, copy).context("cannot read the state")?;
    stopped.runtime.block_on(log.replay(&store)).context("cannot replay the log")?;

    let (view, mut census) = (store.view(), Census::default());
    ensure!(view.position()?.applied.is_some(), nothing());
    view.copy_to(|chunk| census.count(chunk))?;
    let is_whole = |revision: &Revision| {
        let stock = Stock::at(&options.data_dir, revision.tree());
        revision
            .manifests()
            .all(|manifest| Hash::from_slice(manifest).is_some_and(|hash| stock.has_all_of(hash)))
    };
    let lost = census.revisions.iter().filter(|revision| !is_whole(revision)).cloned().collect();
    let root = EndorsedKey::from_pem(&view.credentials()?.root)
        .filter(|later| later.succeeds(&root))
        .unwrap_or(root);
    let contents = Contents { header: backup::header(options, &view)?, root, census, lost };
    drop(view);
    let warning = "what this master had not received is lost, so keys deleted lately may be accepted again; go through `salt-key -L`";
    stopped.begin_epoch(staging, store, &contents, (user, "cluster.recover"), vec![warning.to_owned()])
}

/// Sets the log and the state aside, so that the master joins its peers anew. Returns where they went.
pub fn rebuild(settings: &Settings) -> Result<Option<PathBuf>> {
    let stopped = StoppedMaster::open(settings)?;
    ensure!(
        !stopped.running_peers().is_empty(),
        "no master in `cluster_peers` answers, so there is nothing to rebuild from\nhint: start the others, or \
         use `brine cluster recover` or `brine cluster restore`"
    );
    let staging = Staging::new(&stopped.options.data_dir)?;
    disk::create_private_dir(&staging.folder.join("state"))?;
    drop(brine_store::database::open(&staging.folder.join("log"))?);
    Ok(staging.swap()?)
}

impl StoppedMaster {
    fn open(settings: &Settings) -> Result<Self> {
        let options: Options = settings.view()?;
        let config = options.cluster()?;
        level::check_cap(&options)?;
        let lock = disk::claim_data_dir(&options.data_dir, options.level())?;
        finish_swap(&options.data_dir)?;
        Ok(Self { options, config, runtime: super::runtime()?, _lock: lock })
    }

    fn running_peers(&self) -> Vec<Address> {
        self.runtime.block_on(offline::running_peers(&self.config))
    }

    fn require_peers_stopped(&self) -> Result<()> {
        let running: Vec<_> = self.running_peers().iter().map(Address::to_string).collect();
        ensure!(
            running.is_empty(),
            "a master is running at {}, and this would make a second cluster beside it\nhint: stop every master \
             first; if the cluster still has a quorum, use `brine cluster rebuild` instead",
            running.join(" and ")
        );
        Ok(())
    }

    /// Keeps a root key that is newer than the backup's, since agents have moved on to it. Returns a warning.
    fn settle_root(&self, root: &mut EndorsedKey, force: bool) -> Result<Option<String>> {
        let file = &self.config.root_key_file;
        match EndorsedKey::load(file) {
            Ok(None) => return Ok(None),
            Ok(Some(own)) if root.lineage.descends_from(&own.public()) => return Ok(None),
            Ok(Some(own)) if own.succeeds(root) => {
                *root = own;
                return Ok(Some(format!(
                    "{} is newer than the backup's root key, and is kept",
                    file.display()
                )));
            }
            _ => ensure!(
                force,
                "{} is damaged, or is another cluster's\nhint: --force sets it aside",
                file.display()
            ),
        }
        let aside = file.with_extension(format!("{}.old", Jid::now()));
        std::fs::rename(file, &aside)?;
        Ok(Some(format!("the root key that was here is now in {}", aside.display())))
    }

    fn begin_epoch(
        &self,
        staging: Staging,
        store: Arc<Store>,
        contents: &Contents,
        (user, event): (&str, &str),
        warnings: Vec<String>,
    ) -> Result<Inventory> {
        let (view, time, header) = (store.view(), Jid::now().0, &contents.header);
        // By the clock, so that it is also later than epochs that began after the backup was taken.
        let number = time.max(view.epoch()? + 1);
        let (log_dir, after) = (staging.folder.join("log"), view.position()?);
        let founding = offline::found_epoch(&self.config, &log_dir, (contents.root.public(), number), &after);
        let detail = format!("from entry {} of master {}", header.index, header.master);
        let (user, event, subject) = (user.to_owned(), event.to_owned(), self.options.id.clone());
        let note = AuditRecord { number: 0, time, user, event, subject, detail };
        store.begin_epoch(&NewEpoch {
            number,
            position: self.runtime.block_on(founding)?,
            lost: contents.lost.clone(),
            note,
        })?;
        level::mark_data(&self.options.data_dir, self.options.level(), view.level()?)?;
        drop((view, store));

        contents.root.save(&self.config.root_key_file)?;
        let (aside, mut inventory) = (staging.swap()?, contents.inventory());
        inventory.warnings.extend(warnings);
        inventory.warnings.extend(aside.as_deref().map(kept_in));
        Ok(inventory)
    }
}

fn kept_in(aside: &Path) -> String {
    format!("the data that was here is now in {}; delete it once all is well", aside.display())
}

/// The way into a store that is being filled.
struct Chunks(mpsc::SyncSender<io::Result<Bytes>>);

impl Chunks {
    fn pass(&self, chunk: Bytes) -> io::Result<()> {
        self.0.send(Ok(chunk)).map_err(io::Error::other)
    }
}

/// Makes the staged state from the chunks that `produce` passes.
fn fill_store<T>(staging: &Staging, produce: impl FnOnce(Chunks) -> Result<T>) -> Result<(Arc<Store>, T)> {
    let (store, (sender, chunks)) =
        (Store::open(&staging.folder.join("state"), drop)?, mpsc::sync_channel(1));
    let (produced, staged) = std::thread::scope(|scope| {
        let stage = scope.spawn(|| store.stage(chunks.into_iter()));
        (produce(Chunks(sender)), stage.join())
    });
    let staged = staged.map_err(|_| anyhow!("the thread that writes the state failed"))?;
    let (staged, produced) = (staged.context("cannot write the state")?, produced?);
    store.install(staged)?;
    Ok((Arc::new(store), produced))
}

struct Unpacker<'a> {
    chunks: Chunks,
    /// By tree.
    shelves: &'a [Bodies],
}

impl Sink for Unpacker<'_> {
    fn state(&mut self, chunk: Bytes) -> io::Result<()> {
        self.chunks.pass(chunk)
    }

    fn body(&mut self, tree: Tree, hash: Hash, body: &mut dyn io::Read) -> io::Result<()> {
        self.shelves[tree as usize].insert(hash, body)
    }
}
