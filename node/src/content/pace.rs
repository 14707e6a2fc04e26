//! Reads large files slowly while nobody waits for them, so that committing one does not slow the jobs.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::watch;

const STRETCH_BYTES: u64 = 1 << 20;
/// About ten times as long as it takes to hash a stretch.
const REST: Duration = Duration::from_millis(8);
/// In one look at the folders. The time-outs of a scan and of an agent's pillar leave room for it.
const RESTS_MAX: u64 = 1000;

#[derive(Clone, Default)]
pub struct Pace {
    /// Each receiver is someone who waits.
    waiting: watch::Sender<()>,
    /// What this look has read while nobody waited.
    unhurried_bytes: Arc<AtomicU64>,
}

impl Pace {
    /// Nothing rests while the result is held.
    #[must_use]
    pub fn hurry(&self) -> impl Send + use<> {
        self.waiting.subscribe()
    }

    pub fn begin_look(&self) {
        self.unhurried_bytes.store(0, Ordering::Relaxed);
    }

    /// How much of the last look was rest.
    pub fn rested(&self) -> Duration {
        rest_for(self.unhurried_bytes.load(Ordering::Relaxed))
    }

    pub fn open(&self, path: &Path) -> io::Result<impl Read> {
        Ok(Paced(File::open(path)?, self))
    }
}

fn rest_for(bytes: u64) -> Duration {
    REST * (bytes / STRETCH_BYTES).min(RESTS_MAX) as u32
}

struct Paced<'a>(File, &'a Pace);

impl Read for Paced<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, pace) = self;
        let count = file.read(buffer)?;
        if pace.waiting.is_closed() {
            let before = pace.unhurried_bytes.fetch_add(count as u64, Ordering::Relaxed);
            std::thread::sleep(rest_for(before + count as u64) - rest_for(before));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_is_read_with_rests_only_while_nobody_waits() {
        let (pace, file) = (Pace::default(), tempfile::NamedTempFile::new().unwrap());
        file.as_file().set_len(3 * STRETCH_BYTES).unwrap();
        let rest_in_a_look = || {
            pace.begin_look();
            let read = io::copy(&mut pace.open(file.path()).unwrap(), &mut io::sink()).unwrap();
            assert_eq!(read, 3 * STRETCH_BYTES);
            pace.rested()
        };

        let waiting = pace.hurry();
        assert_eq!(rest_in_a_look(), Duration::ZERO);
        drop(waiting);
        assert_eq!(rest_in_a_look(), 3 * REST);
    }

    #[test]
    fn the_rests_of_one_look_have_a_limit() {
        assert_eq!(rest_for(100 << 30), Duration::from_secs(8));
    }
}
