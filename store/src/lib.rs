//! The replicated state and its pure `apply`, on RocksDB. It knows no networks, clocks or Raft.

mod apply;
mod automation;
pub mod database;
mod epoch;
mod hot;
mod sites;
mod slots;
mod snapshot;
pub mod survey;
#[cfg(test)]
mod tests;
mod transaction;
mod view;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_proto::disk;
use brine_proto::wire::{Outcomes, Position, Proposal};
use parking_lot::RwLock;

pub use apply::mine::ReadMine;
pub use apply::{NOT_HELD, enrolment, founding};
pub use automation::ReadAutomation;
pub use epoch::NewEpoch;
use hot::Database;
pub use sites::ReadSites;
pub use snapshot::Staged;
use transaction::Transaction;
pub use view::{Read, View};

/// What an applied command changed, for those who wait on the state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Published {
        jid: u64,
        targets: Vec<String>,
    },
    /// A target of this job has ended.
    Ended(u64),
    /// A key with this id was added, moved or deleted.
    Key(String),
    Revision,
    /// The event log has grown.
    Events,
    /// The reactions or the schedule.
    Duties,
    /// A run has started, ended or changed hands.
    Runs,
    /// The facts of this agent, or the entry of one in another site.
    Agent(String),
    /// What is known of other sites, or of this one's masters in the mesh.
    Sites,
    /// An outbox to a child has grown.
    Orders,
    /// An outbox to a parent has grown.
    Notices,
    /// The root key or the secret has been rotated.
    Credentials,
    /// A snapshot has replaced the whole state.
    Everything,
}

type Listener = Box<dyn Fn(Change) + Send + Sync>;
type LevelGuard = Box<dyn Fn(u32) -> io::Result<()> + Send + Sync>;

pub struct Store {
    /// Holds one database per generation. Installing a snapshot starts the next.
    folder: PathBuf,
    current: RwLock<(u64, Arc<Database>)>,
    listener: Listener,
    level_guard: LevelGuard,
}

impl Store {
    /// `listener` hears of each change once it can be read. It must not block.
    pub fn open(folder: &Path, listener: impl Fn(Change) + Send + Sync + 'static) -> io::Result<Self> {
        disk::create_private_dir(folder)?;
        let generation = snapshot::keep_newest_generation(folder)?;
        let db = database::open(&folder.join(generation.to_string()))?;
        disk::sync_dir(folder)?;
        let current = RwLock::new((generation, Arc::new(Database::new(db))));
        Ok(Self {
            folder: folder.to_owned(),
            current,
            listener: Box::new(listener),
            level_guard: Box::new(|_| Ok(())),
        })
    }

    /// `guard` is given the state's feature level now, and each later one before it is written. It may refuse.
    pub fn guarding_level(
        self,
        guard: impl Fn(u32) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        guard(self.view().level()?)?;
        Ok(Self { level_guard: Box::new(guard), ..self })
    }

    pub fn view(&self) -> View {
        View(self.current.read().1.clone())
    }

    /// Applies proposals, and records the position that they lead to, in one atomic write.
    ///
    /// A refused command is an outcome. After an error this replica must stop.
    pub fn apply(&self, proposals: &[Proposal], position: &Position) -> io::Result<Vec<Outcomes>> {
        let mut transaction = Transaction::new(self.view());
        let outcomes = proposals
            .iter()
            .map(|proposal| apply::proposal(&mut transaction, proposal))
            .collect::<io::Result<_>>()?;
        transaction.put(slots::position(), position);
        if transaction.level()? > self.view().level()? {
            (self.level_guard)(transaction.level()?)?;
        }
        transaction.commit()?.into_iter().for_each(&self.listener);
        Ok(outcomes)
    }
}
