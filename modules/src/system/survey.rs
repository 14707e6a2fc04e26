//! Reading something once for many states, and again only when it may have changed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use brine_sls::compile::Chunk;
use brine_sls::python;
use parking_lot::Mutex;

use crate::Result;

/// A reading, with the `Stamp` that the machine had when it was taken.
pub struct Survey<Stamp, T>(Mutex<Option<(Stamp, Arc<T>)>>);

impl<Stamp, T> Default for Survey<Stamp, T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<Stamp: PartialEq, T> Survey<Stamp, T> {
    pub fn get(&self, stamp: Stamp, read: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut last = self.0.lock();
        match &*last {
            Some((then, reading)) if *then == stamp => Ok(reading.clone()),
            _ => Ok(last.insert((stamp, Arc::new(read()?))).1.clone()),
        }
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

/// What the engine tells the states of the run that they are part of.
#[derive(Default)]
pub struct Progress {
    services: OnceLock<Vec<String>>,
    disturbances: AtomicU64,
}

impl Progress {
    pub fn begin(&self, chunks: &[Chunk]) {
        let services = chunks.iter().filter(|chunk| chunk.state == "service");
        self.services.get_or_init(|| services.map(|chunk| python::str(&chunk.name)).collect());
    }

    /// The names of all the run's `service` states.
    pub fn services(&self) -> &[String] {
        self.services.get().map_or(&[], Vec::as_slice)
    }

    /// Notes that the machine may have changed in any way.
    pub fn disturb(&self) {
        self.disturbances.fetch_add(1, Ordering::SeqCst);
    }

    pub fn disturbances(&self) -> u64 {
        self.disturbances.load(Ordering::SeqCst)
    }
}
