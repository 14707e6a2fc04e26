//! A folder of file bodies named by their hashes, and how they travel.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::Status;

use crate::hash::HashingWriter;
use crate::manifest::Manifest;
use crate::wire::BodyChunk;
use crate::{Hash, disk};

/// The most bodies that one request may name.
pub const BODIES_PER_REQUEST: usize = 4096;
const CHUNK_BYTES: usize = 256 << 10;
/// A body is synced in pieces, since the Raft log's syncs wait behind each.
const SYNC_BYTES: u64 = 8 << 20;
/// How long a transfer may make no progress.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A body of this size is sent unchecked for a while after it has proved sound. Its receivers check it anyway.
const LARGE_BYTES: u64 = 16 << 20;
const SOUND_FOR: Duration = Duration::from_secs(30);

/// Bodies on their way.
pub trait Chunks: Stream<Item = Result<BodyChunk, Status>> + Send + Unpin + 'static {}

impl<S: Stream<Item = Result<BodyChunk, Status>> + Send + Unpin + 'static> Chunks for S {}

#[derive(Clone)]
pub struct Bodies {
    folder: PathBuf,
    /// Set when a body turns out to be damaged or missing.
    loss: Arc<AtomicBool>,
    is_durable: bool,
    /// The large bodies that have lately matched their hashes, and when.
    sound: Arc<Mutex<HashMap<Hash, Instant>>>,
}

impl Bodies {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        disk::create_private_dir(&folder)?;
        Ok(Self::at(folder))
    }

    /// For bodies that are verified before each use, and so need not outlast a power cut.
    pub fn open_cache(folder: PathBuf) -> io::Result<Self> {
        Ok(Self { is_durable: false, ..Self::open(folder)? })
    }

    /// For a folder that need not exist.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, loss: Arc::default(), is_durable: true, sound: Arc::default() }
    }

    pub fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_string())
    }

    pub fn has(&self, hash: Hash) -> bool {
        self.path(hash).exists()
    }

    /// Marks a body as in use, and says whether it is there.
    pub fn touch(&self, hash: Hash) -> bool {
        File::open(self.path(hash)).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// Whether a body is here and matches its hash. It changes nothing.
    pub fn is_intact(&self, hash: Hash) -> bool {
        File::open(self.path(hash)).and_then(Hash::of_reader).is_ok_and(|(found, _)| found == hash)
    }

    /// The same, but a damaged body is named and moved out of the way, so that it is fetched again.
    pub fn verify(&self, hash: Hash) -> bool {
        match File::open(self.path(hash)).map(Hash::of_reader) {
            Ok(Ok((found, _))) if found == hash => return true,
            Ok(_) => self.set_aside(hash),
            Err(_) => self.loss.store(true, Ordering::Relaxed),
        }
        false
    }

    fn set_aside(&self, hash: Hash) {
        let path = self.path(hash);
        tracing::error!("{} is damaged, and is set aside until a sound copy replaces it", path.display());
        _ = fs::rename(&path, path.with_extension("damaged"));
        self.loss.store(true, Ordering::Relaxed);
    }

    /// Whether a body has been found damaged or missing since the last call.
    pub fn take_loss(&self) -> bool {
        self.loss.swap(false, Ordering::Relaxed)
    }

    pub fn manifest(&self, hash: Hash) -> io::Result<Manifest> {
        let bytes = fs::read(self.path(hash))?;
        if Hash::of(&bytes) != hash {
            let damaged = format!("{} is damaged", self.path(hash).display());
            return Err(io::Error::new(io::ErrorKind::InvalidData, damaged));
        }
        Manifest::decode(&bytes)
    }

    /// Stores a body, if it has the hash that it should. [`Bodies::sync`] makes its name durable.
    pub fn insert(&self, expected: Hash, mut body: impl Read) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        let mut writer = HashingWriter::new(file.as_file());
        let (mut size, mut copied) = (0, SYNC_BYTES);
        while copied == SYNC_BYTES {
            let mut piece = io::BufReader::with_capacity(CHUNK_BYTES, body.by_ref().take(SYNC_BYTES));
            copied = io::copy(&mut piece, &mut writer)?;
            size += copied;
            if self.is_durable {
                file.as_file().sync_data()?;
            }
        }
        if writer.finish().0 != expected {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its content does not match its hash"));
        }
        file.persist(self.path(expected))?;
        self.note_sound(expected, size);
        Ok(())
    }

    fn note_sound(&self, hash: Hash, size: u64) {
        if size >= LARGE_BYTES {
            let mut sound = self.sound.lock();
            sound.retain(|_, at| at.elapsed() < SOUND_FOR);
            sound.insert(hash, Instant::now());
        }
    }

    pub fn sync(&self) -> io::Result<()> {
        disk::sync_dir(&self.folder)
    }

    pub fn hashes(&self) -> io::Result<Vec<Hash>> {
        let files = if self.folder.exists() { self.ages()? } else { Vec::new() };
        Ok(files.iter().filter_map(|(path, _)| path.file_name()?.to_str()?.parse().ok()).collect())
    }

    /// The files here, abandoned temporary ones included, each with the time since it was last used.
    pub fn ages(&self) -> io::Result<Vec<(PathBuf, Duration)>> {
        let age =
            |path: &Path| path.metadata().ok()?.modified().ok().map(|at| at.elapsed().unwrap_or_default());
        let paths =
            fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        Ok(paths.into_iter().filter_map(|path| age(&path).map(|age| (path, age))).collect())
    }

    /// Streams bodies, holding no thread while the receiver is slow. One found damaged is never completed.
    pub fn send(&self, hashes: Vec<Hash>) -> ReceiverStream<Result<BodyChunk, Status>> {
        let (sender, chunks) = mpsc::channel(2);
        let bodies = self.clone();
        tokio::spawn(async move {
            for hash in hashes {
                if let Err(error) = bodies.send_one(hash, &sender).await {
                    if !sender.is_closed() {
                        _ = tokio::task::spawn_blocking(move || bodies.verify(hash)).await;
                    }
                    _ = sender
                        .send(Err(Status::unavailable(format!("cannot read body {hash}: {error}"))))
                        .await;
                    break;
                }
            }
        });
        ReceiverStream::new(chunks)
    }

    async fn send_one(&self, hash: Hash, sender: &mpsc::Sender<Result<BodyChunk, Status>>) -> io::Result<()> {
        let mut file = tokio::fs::File::open(self.path(hash)).await?;
        let is_sound = self.sound.lock().get(&hash).is_some_and(|at| at.elapsed() < SOUND_FOR);
        let size = file.metadata().await?.len();
        let (mut left, mut check) = (size, (!is_sound).then(|| HashingWriter::new(io::sink())));
        loop {
            let mut data = vec![0; left.min(CHUNK_BYTES as u64) as usize];
            tokio::io::AsyncReadExt::read_exact(&mut file, &mut data).await?;
            left -= data.len() as u64;
            check.as_mut().map_or(Ok(()), |check| check.write_all(&data))?;
            if let Some(check) = check.take_if(|_| left == 0) {
                if check.finish().0 != hash {
                    return Err(io::Error::new(io::ErrorKind::InvalidData, "this master's copy is damaged"));
                }
                self.note_sound(hash, size);
            }
            let chunk = BodyChunk { data: data.into(), last: left == 0 };
            sender.send(Ok(chunk)).await.map_err(io::Error::other)?;
            if left == 0 {
                return Ok(());
            }
        }
    }

    /// Stores the bodies that [`Bodies::send`] streams. A failure of this disk is final, others are transient.
    pub async fn receive(&self, hashes: Vec<Hash>, mut chunks: impl Chunks) -> Result<(), Status> {
        let (bodies, runtime) = (self.clone(), Handle::current());
        let store = move || {
            hashes.into_iter().try_for_each(|hash| {
                bodies.insert(
                    hash,
                    BodyReader { chunks: &mut chunks, runtime: &runtime, data: Bytes::new(), ended: false },
                )
            })
        };
        let stored = tokio::task::spawn_blocking(store).await.map_err(io::Error::other).flatten();
        stored.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionAborted | io::ErrorKind::InvalidData => {
                Status::unavailable(error.to_string())
            }
            _ => Status::resource_exhausted(format!("cannot write to {}: {error}", self.folder.display())),
        })
    }
}

/// The next body of a stream, for a blocking reader.
struct BodyReader<'a> {
    chunks: &'a mut dyn Chunks,
    runtime: &'a Handle,
    data: Bytes,
    ended: bool,
}

impl Read for BodyReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.data.is_empty() && !self.ended {
            let broken = |why: String| io::Error::new(io::ErrorKind::ConnectionAborted, why);
            let chunk = (self
                .runtime
                .block_on(async { tokio::time::timeout(STALL_TIMEOUT, self.chunks.try_next()).await }))
            .map_err(|_| broken("the transfer stalled".into()))?
            .map_err(|status| broken(crate::net::describe(&status)))?
            .ok_or_else(|| broken("the transfer ended early".into()))?;
            (self.data, self.ended) = (chunk.data, chunk.last);
        }
        (&mut self.data).reader().read(buffer)
    }
}
