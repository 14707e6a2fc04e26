//! One sync for every write that is waiting for one.

use std::io;
use std::sync::mpsc;

type Callback = Box<dyn FnOnce(io::Result<()>) + Send>;

/// The queue needs no limit of its own: openraft bounds the appends in flight.
#[derive(Clone)]
pub struct Syncer(mpsc::Sender<Callback>);

impl Syncer {
    pub fn spawn(sync: impl Fn() -> io::Result<()> + Send + 'static) -> io::Result<Self> {
        let (sender, waiting) = mpsc::channel::<Callback>();
        std::thread::Builder::new().name("log-sync".into()).spawn(move || {
            while let Ok(first) = waiting.recv() {
                let group: Vec<_> = std::iter::once(first).chain(waiting.try_iter()).collect();
                let result = sync();
                for callback in group {
                    callback(result.as_ref().copied().map_err(|error| io::Error::other(error.to_string())));
                }
            }
        })?;
        Ok(Self(sender))
    }

    /// Calls back after a sync that began after this call.
    pub fn then(&self, callback: impl FnOnce(io::Result<()>) + Send + 'static) {
        if let Err(mpsc::SendError(callback)) = self.0.send(Box::new(callback)) {
            callback(Err(io::Error::other("the thread that syncs the log has ended")));
        }
    }

    pub async fn synced(&self) -> io::Result<()> {
        let (done, result) = tokio::sync::oneshot::channel();
        self.then(|synced| _ = done.send(synced));
        result.await.map_err(io::Error::other)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_acknowledged_only_by_a_sync_that_began_after_it() {
        let (began, syncs) = mpsc::channel();
        let (finish, finished) = mpsc::channel();
        let syncer = Syncer::spawn(move || {
            began.send(()).unwrap();
            finished.recv().unwrap()
        })
        .unwrap();
        let (acknowledge, acknowledged) = mpsc::channel();
        let write = |name: &'static str| {
            let acknowledge = acknowledge.clone();
            syncer.then(move |result| acknowledge.send((name, result.is_ok())).unwrap());
        };

        write("first");
        syncs.recv().unwrap();
        write("during the first sync");
        assert!(acknowledged.try_recv().is_err());
        finish.send(Ok(())).unwrap();
        syncs.recv().unwrap();
        assert_eq!(acknowledged.try_iter().collect::<Vec<_>>(), [("first", true)]);
        finish.send(Err(io::ErrorKind::StorageFull.into())).unwrap();
        assert_eq!(acknowledged.recv().unwrap(), ("during the first sync", false));
    }
}
