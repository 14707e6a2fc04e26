//! Where `schedule` and `beacons` functions reach the agent. Only its user can, as `data_dir` is private.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_modules::duties::{Duty, Listing, Request, socket_in};
use brine_proto::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

const REQUEST_BYTES_MAX: u64 = 2 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// For when there are no descriptors left.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_secs(1);

pub type Asked = (Duty, Request, oneshot::Sender<Result<Listing>>);

/// Without a socket, as on a full disk, the agent still takes jobs.
pub fn listen(data_dir: &Path, requests: mpsc::Sender<Asked>) {
    match bind(data_dir) {
        Ok(listener) => _ = tokio::spawn(accept_forever(listener, requests)),
        Err(error) => tracing::warn!(
            "`schedule` and `beacons` functions take effect only at the next start, as no socket can be made in {}: \
             {error}",
            data_dir.display()
        ),
    }
}

fn bind(data_dir: &Path) -> io::Result<UnixListener> {
    let folder = File::open(data_dir)?;
    // The lock on the folder shows that nobody listens on an old one.
    _ = fs::remove_file(socket_in(&folder));
    UnixListener::bind(socket_in(&folder))
}

async fn accept_forever(listener: UnixListener, requests: mpsc::Sender<Asked>) {
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_PAUSE).await;
            continue;
        };
        let requests = requests.clone();
        tokio::spawn(async move {
            let reply = answer(&mut stream, requests).await;
            let reply = reply.map_or_else(|error| Value::from(format!("{error:#}")), Value::from);
            _ = stream.write_all(&reply.encode()).await;
        });
    }
}

async fn answer(stream: &mut UnixStream, requests: mpsc::Sender<Asked>) -> Result<Listing> {
    let mut bytes = Vec::new();
    timeout(READ_TIMEOUT, stream.take(REQUEST_BYTES_MAX).read_to_end(&mut bytes)).await??;
    let (duty, request) = Request::decode(&bytes)
        .with_context(|| format!("the request is malformed, or larger than {REQUEST_BYTES_MAX} bytes"))?;
    let (reply, replied) = oneshot::channel();
    _ = requests.send((duty, request, reply)).await;
    replied.await?
}
