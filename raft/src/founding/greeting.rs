//! Two masters prove `cluster_secret` to each other, and say where they stand.
//!
//! SPAKE2 gives a party without the secret one guess per connection, and nothing to try more guesses
//! against. It is bound to the TLS session, so it cannot be relayed.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use aws_lc_rs::hmac;
use brine_proto::wire::{Greeting, PROTOCOL, SecretProof};
use bytes::Bytes;
use prost::Message;
use spake2::{Ed25519Group, Identity, Password, Spake2};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::{TlsStream, client, server};

/// Room for a root key with the longest lineage.
const FRAME_BYTES_MAX: u32 = 64 << 10;
const BINDING_LABEL: &[u8] = b"EXPORTER-brine-join";
/// Guesses are checked one at a time, and each wrong one holds up the next for this long.
const WRONG_GUESS_PAUSE: Duration = Duration::from_millis(100);
const WRONG_SECRET: &str = "its `cluster_secret` differs from this master's; set the same one on both";

static GUESSES: Mutex<()> = Mutex::const_new(());

struct Frames(TlsStream<TcpStream>);

impl Frames {
    async fn send(&mut self, message: &impl Message) -> Result<()> {
        self.0.write_u32(message.encoded_len().try_into()?).await?;
        self.0.write_all(&message.encode_to_vec()).await?;
        Ok(self.0.flush().await?)
    }

    async fn receive<T: Message + Default>(&mut self) -> Result<T> {
        let size = self.0.read_u32().await?;
        ensure!(
            size <= FRAME_BYTES_MAX,
            "it sent a frame of {size} bytes, and the limit is {FRAME_BYTES_MAX}"
        );
        let mut bytes = vec![0; size as usize];
        self.0.read_exact(&mut bytes).await?;
        Ok(T::decode(bytes.as_slice())?)
    }

    /// Trades shares, and returns a key that both sides have only if their secrets are equal.
    async fn agree(&mut self, (exchange, share): (Spake2<Ed25519Group>, Vec<u8>)) -> Result<hmac::Key> {
        self.send(&SecretProof { share: share.into(), ..SecretProof::default() }).await?;
        let theirs: SecretProof = self.receive().await?;
        let key = exchange.finish(&theirs.share).map_err(|_| anyhow!("it sent a malformed proof"))?;
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }
}

fn confirmation(key: &hmac::Key, side: &[u8]) -> SecretProof {
    SecretProof {
        confirmation: Bytes::copy_from_slice(hmac::sign(key, side).as_ref()),
        ..SecretProof::default()
    }
}

fn check_fit(mine: &Greeting, theirs: &Greeting) -> Result<()> {
    ensure!(theirs.protocol >= PROTOCOL, "it runs a release that is too old for this one");
    ensure!(
        mine.cluster_id == theirs.cluster_id,
        "its `cluster_id` is {:?}, and this master's is {:?}; set the same one on both",
        theirs.cluster_id,
        mine.cluster_id
    );
    Ok(())
}

pub async fn greet(stream: client::TlsStream<TcpStream>, secret: &str, mine: &Greeting) -> Result<Greeting> {
    let binding = Identity::new(&stream.get_ref().1.export_keying_material([0; 32], BINDING_LABEL, None)?);
    let mut frames = Frames(stream.into());
    let key = frames.agree(Spake2::start_a(&Password::new(secret), &binding, &binding)).await?;
    frames.send(&confirmation(&key, b"caller")).await?;
    let proof: SecretProof = frames.receive().await?;
    ensure!(hmac::verify(&key, b"host", &proof.confirmation).is_ok(), WRONG_SECRET);
    frames.send(mine).await?;
    let theirs = frames.receive().await?;
    check_fit(mine, &theirs)?;
    Ok(theirs)
}

pub async fn answer(
    stream: server::TlsStream<TcpStream>,
    secret: &str,
    mine: impl Fn() -> Greeting,
) -> Result<()> {
    let binding = Identity::new(&stream.get_ref().1.export_keying_material([0; 32], BINDING_LABEL, None)?);
    let mut frames = Frames(stream.into());
    let key = frames.agree(Spake2::start_b(&Password::new(secret), &binding, &binding)).await?;
    let proof: SecretProof = frames.receive().await?;
    let turn = GUESSES.lock().await;
    let proved = hmac::verify(&key, b"caller", &proof.confirmation).is_ok();
    if !proved {
        tokio::time::sleep(WRONG_GUESS_PAUSE).await;
    }
    drop(turn);
    frames.send(&if proved { confirmation(&key, b"host") } else { SecretProof::default() }).await?;
    ensure!(proved, WRONG_SECRET);

    let (theirs, mut mine) = (frames.receive().await?, mine());
    let fit = check_fit(&mine, &theirs);
    if fit.is_err() {
        mine.root_key.clear();
    }
    frames.send(&mine).await?;
    fit
}
