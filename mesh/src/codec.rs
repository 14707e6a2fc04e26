//! A request or a reply is its length in four bytes, and then that many bytes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures_util::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use libp2p::{StreamProtocol, request_response};

#[derive(Clone)]
pub struct Codec {
    pub request_bytes_max: usize,
    pub reply_bytes_max: usize,
    /// Counts here, since libp2p reports no request that failed to be read.
    pub oversized: Arc<AtomicU64>,
}

async fn read(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
    oversized: &AtomicU64,
) -> io::Result<Bytes> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).await?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limit {
        oversized.fetch_add(1, Ordering::Relaxed);
        return Err(io::Error::other(format!("a message has {length} bytes; the limit is {limit}")));
    }
    // It grows as the bytes come, so a length alone reserves nothing.
    let mut body = Vec::new();
    if stream.take(length as u64).read_to_end(&mut body).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(body.into())
}

async fn write(stream: &mut (impl AsyncWrite + Unpin), body: Bytes) -> io::Result<()> {
    stream.write_all(&u32::try_from(body.len()).map_err(io::Error::other)?.to_be_bytes()).await?;
    stream.write_all(&body).await
}

impl request_response::Codec for Codec {
    type Protocol = StreamProtocol;
    type Request = Bytes;
    type Response = Bytes;

    async fn read_request<T>(&mut self, _: &StreamProtocol, stream: &mut T) -> io::Result<Bytes>
    where
        T: AsyncRead + Unpin + Send,
    {
        read(stream, self.request_bytes_max, &self.oversized).await
    }

    async fn read_response<T>(&mut self, _: &StreamProtocol, stream: &mut T) -> io::Result<Bytes>
    where
        T: AsyncRead + Unpin + Send,
    {
        read(stream, self.reply_bytes_max, &self.oversized).await
    }

    async fn write_request<T>(&mut self, _: &StreamProtocol, stream: &mut T, body: Bytes) -> io::Result<()>
    where
        T: AsyncWrite + Unpin + Send,
    {
        write(stream, body).await
    }

    async fn write_response<T>(&mut self, _: &StreamProtocol, stream: &mut T, body: Bytes) -> io::Result<()>
    where
        T: AsyncWrite + Unpin + Send,
    {
        write(stream, body).await
    }
}
