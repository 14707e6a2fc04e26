//! The port of the HTTP API: its connections, and their TLS.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::socket::setsockopt;
use nix::sys::socket::sockopt::TcpUserTimeout;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Options;

/// Further connections are closed at once.
const CONNECTIONS_MAX: usize = 4096;
const CONNECTIONS_OF_ONE_MAX: usize = 1024;
/// For the handshake, for the head of each request, and for a client that has stopped reading.
const SILENCE_MAX: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// The certificate, which is read again whenever its files have changed.
pub struct Tls {
    key: PathBuf,
    chain: Vec<PathBuf>,
    read_at: Vec<Option<SystemTime>>,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn of(options: &Options) -> Result<Option<Self>> {
        if options.disable_ssl {
            return Ok(None);
        }
        let files = options.ssl_crt.clone().zip(options.ssl_key.clone());
        let (certificate, key) = files.context("set `ssl_crt` and `ssl_key`, or else `disable_ssl: true`")?;
        Self::read(key, [certificate].into_iter().chain(options.ssl_chain.clone()).collect()).map(Some)
    }

    fn read(key: PathBuf, chain: Vec<PathBuf>) -> Result<Self> {
        let (read_at, mut certificates) = (times_of(&key, &chain), Vec::new());
        for file in &chain {
            let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            certificates
                .extend(read.with_context(|| format!("cannot read the certificate {}", file.display()))?);
        }
        let private = PrivateKeyDer::from_pem_file(&key)
            .with_context(|| format!("cannot read the key {}", key.display()))?;
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(certificates, private)
                .context("`ssl_crt` is not a usable certificate for `ssl_key`")?;
        Ok(Self { key, chain, read_at, acceptor: Arc::new(config).into() })
    }

    fn current(&mut self) -> TlsAcceptor {
        let times = times_of(&self.key, &self.chain);
        if times != self.read_at {
            self.read_at = times;
            match Self::read(self.key.clone(), self.chain.clone()) {
                Ok(renewed) => *self = renewed,
                Err(error) => tracing::warn!("the HTTP API keeps its old certificate: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}

fn times_of(key: &PathBuf, chain: &[PathBuf]) -> Vec<Option<SystemTime>> {
    chain.iter().chain([key]).map(|file| std::fs::metadata(file).ok()?.modified().ok()).collect()
}

/// Handlers find the client's address among a request's extensions.
pub async fn serve_forever(listener: TcpListener, mut tls: Option<Tls>, router: Router) -> ! {
    let room = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    let mut shares = HashMap::<IpAddr, Weak<()>>::new();
    loop {
        let Ok((tcp, address)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let Ok(place) = room.clone().try_acquire_owned() else { continue };
        // Each connection holds its address's share, which so counts them.
        shares.retain(|_, share| share.strong_count() > 0);
        let share = shares.get(&address.ip()).and_then(Weak::upgrade).unwrap_or_default();
        if Arc::strong_count(&share) > CONNECTIONS_OF_ONE_MAX {
            continue;
        }
        shares.insert(address.ip(), Arc::downgrade(&share));
        _ = tcp.set_nodelay(true);
        _ = setsockopt(&tcp, TcpUserTimeout, &(SILENCE_MAX.as_millis() as u32));
        let (acceptor, router) = (tls.as_mut().map(Tls::current), router.clone());
        tokio::spawn(async move {
            let router = Router::new().fallback_service(router).layer(Extension(address.ip().to_canonical()));
            match acceptor {
                None => converse(tcp, router).await,
                Some(acceptor) => match timeout(SILENCE_MAX, acceptor.accept(tcp)).await {
                    Ok(Ok(stream)) => converse(stream, router).await,
                    _ => tracing::debug!("{address} did not complete a TLS handshake with the HTTP API"),
                },
            }
            drop((place, share));
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(SILENCE_MAX).title_case_headers(true);
    _ = server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
}
