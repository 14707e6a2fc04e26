//! Taking a Salt master's cached grains and jobs along, a batch at a time.

use anyhow::Result;
use brine_compat::import::cache::{self, CachedJob};
use brine_proto::wire::{Ending, ImportedJob, KeyState, SaltImport, TargetStatus};

use super::source::Source;
use crate::operator::Operator;

/// A batch is sent once it has this much. With one more item, it still fits in the 4 MiB of a call.
const BATCH_BYTES: usize = 1 << 20;
const ITEM_BYTES_MAX: usize = 1 << 20;
/// About what an id and its wrapping take.
const ENTRY_BYTES: usize = 64;

pub struct Carrier<'a> {
    /// `None` in a dry run.
    operator: Option<&'a Operator>,
    batch: SaltImport,
    bytes: usize,
    left_out: &'a mut Vec<String>,
}

impl<'a> Carrier<'a> {
    pub fn new(operator: Option<&'a Operator>, left_out: &'a mut Vec<String>) -> Self {
        Self { operator, batch: SaltImport::default(), bytes: 0, left_out }
    }

    /// Returns how many minions had grains.
    pub async fn grains(&mut self, source: &Source) -> Result<usize> {
        let mut count = 0;
        for key in source.keys.iter().filter(|key| key.state() == KeyState::Accepted) {
            match cache::grains(&source.cachedir, &key.id).map(|grains| grains.map(|grains| grains.encode()))
            {
                Ok(Some(grains)) if grains.len() <= ITEM_BYTES_MAX => {
                    let bytes = grains.len();
                    self.batch.grains.insert(key.id.clone(), grains.into());
                    self.added(bytes).await?;
                    count += 1;
                }
                Ok(Some(_)) => self.left_out.push(format!("the grains of {} take more than 1 MiB", key.id)),
                Ok(None) => {}
                Err(error) => self.left_out.push(error.to_string()),
            }
        }
        self.flush().await.map(|()| count)
    }

    /// Returns how many jobs there were.
    pub async fn jobs(&mut self, source: &Source) -> Result<usize> {
        let mut count = 0;
        for folder in cache::job_folders(&source.cachedir)? {
            match cache::job(&folder) {
                Ok(Some(cached)) if cached.job.args.len() <= ITEM_BYTES_MAX => {
                    self.job(cached).await?;
                    count += 1;
                }
                Ok(Some(_)) => {
                    self.left_out.push(format!("{}: its arguments take more than 1 MiB", folder.display()))
                }
                Ok(None) => {}
                Err(error) => self.left_out.push(error.to_string()),
            }
        }
        self.flush().await.map(|()| count)
    }

    async fn job(&mut self, CachedJob { job, endings }: CachedJob) -> Result<()> {
        let targets = Vec::from_iter(endings.iter().map(|(id, _)| id.clone()));
        self.bytes += job.args.len() + targets.len() * ENTRY_BYTES;
        self.batch.jobs.push(ImportedJob { job: Some(job.clone()), targets, ..ImportedJob::default() });
        for (id, mut ending) in endings {
            if ending.value.len() > ITEM_BYTES_MAX {
                self.left_out.push(format!(
                    "the return of {id} for {} takes more than 1 MiB",
                    brine_proto::Jid(job.jid)
                ));
                ending =
                    Ending::without_return(TargetStatus::Interrupted, "its return was too large to import");
            }
            if self.batch.jobs.is_empty() {
                self.batch.jobs.push(ImportedJob { job: Some(job.clone()), ..ImportedJob::default() });
            }
            let bytes = ending.value.len();
            self.batch.jobs.last_mut().expect("one was just added").endings.insert(id, ending);
            self.added(bytes).await?;
        }
        self.added(0).await
    }

    async fn added(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes + ENTRY_BYTES;
        if self.bytes >= BATCH_BYTES { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        match self.operator {
            Some(operator) => super::send(operator, &batch).await,
            None => Ok(()),
        }
    }
}
