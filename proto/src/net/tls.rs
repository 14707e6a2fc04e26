//! Certificates and TLS settings.
//!
//! The handshake proves only that each side holds the key of its certificate. What that key may do is
//! decided from [`Peer`], before anything is sent or served.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use prost::Message;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{NoServerSessionStorage, ParsedCertificate};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::TLS13;
use rustls::{
    ClientConfig, CommonState, DigitallySignedStruct, DistinguishedName, Error, PeerIncompatible,
    RootCertStore, ServerConfig, SignatureScheme,
};

use super::{EndorsedKey, Lineage, PrivateKey, PublicKey};
use crate::wire::Pedigree;

/// The application protocols that a connection can ask for.
pub const GRPC: &[u8] = b"h2";
pub const JOIN: &[u8] = b"brine-join/1";

/// Certificates are checked as of this moment, so that a wrong clock locks nobody out.
const CHECKED_AT: std::time::Duration = std::time::Duration::from_secs(1_800_000_000);

/// With further groups, a client would make a key for one of them in every handshake, which no master picks.
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    let kx_groups = vec![aws_lc_rs::kx_group::X25519MLKEM768, aws_lc_rs::kx_group::X25519];
    Arc::new(CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() })
});

/// What the cluster's root has certified a key to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Master,
    Operator,
}

impl Rank {
    fn name(self) -> &'static str {
        match self {
            Self::Master => "master.brine",
            Self::Operator => "operator.brine",
        }
    }
}

/// A certificate chain and its key.
#[derive(Clone)]
pub struct Credential(Arc<CertifiedKey>);

impl Credential {
    pub fn self_signed(key: &PrivateKey) -> Self {
        let certificate = CertificateParams::default().self_signed(&key.0).expect("an Ed25519 key signs");
        Self::new(vec![certificate.into()], key)
    }

    /// A new key, certified by the cluster's root.
    pub fn issue(root: &PrivateKey, rank: Rank) -> Self {
        Self::certified(root, rank, None)
    }

    /// The same, with what a peer that knows an earlier root or epoch needs in order to place it.
    pub fn descended(root: &EndorsedKey, rank: Rank, epoch: u64) -> Self {
        let has_past = epoch > 0 || root.lineage.predecessor().is_some();
        Self::certified(
            &root.key,
            rank,
            has_past.then(|| Pedigree { lineage: Some(root.lineage.clone()), epoch }),
        )
    }

    fn certified(root: &PrivateKey, rank: Rank, pedigree: Option<Pedigree>) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.distinguished_name.push(DnType::CommonName, "Brine cluster root");
        let root_certificate = authority.self_signed(&root.0).expect("an Ed25519 key signs");
        let key = PrivateKey::generate();
        let certificate = CertificateParams::new([rank.name().to_owned()])
            .and_then(|params| params.signed_by(&key.0, &Issuer::new(authority, &root.0)))
            .expect("an Ed25519 key signs");
        let mut chain = vec![certificate.into(), root_certificate.into()];
        // TLS passes the entries of a chain on unread, and older releases look at the first two only.
        chain.extend(pedigree.map(|pedigree| pedigree.encode_to_vec().into()));
        Self::new(chain, &key)
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: &PrivateKey) -> Self {
        let der = PrivatePkcs8KeyDer::from(key.0.serialized_der());
        let signer = aws_lc_rs::sign::any_eddsa_type(&der).expect("the key is Ed25519");
        Self(Arc::new(CertifiedKey::new(chain, signer)))
    }

    pub fn server_config(&self, protocols: &[&[u8]]) -> Arc<ServerConfig> {
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(&[&TLS13])
            .expect("the provider has TLS 1.3")
            .with_client_cert_verifier(Arc::new(KeyHolder))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(self.0.clone())));
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        // A resumed session would skip the proof of the key.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Arc::new(config)
    }

    pub(super) fn client_config(&self, protocol: &[u8]) -> Arc<ClientConfig> {
        let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(&[&TLS13])
            .expect("the provider has TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(KeyHolder))
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(self.0.clone())));
        config.alpn_protocols = vec![protocol.to_vec()];
        config.resumption = Resumption::disabled();
        Arc::new(config)
    }
}

/// Who is at the other end of a connection.
#[derive(Clone, Debug)]
pub struct Peer {
    /// The key that it proved to hold.
    pub key: PublicKey,
    certified: Option<(Lineage, Rank)>,
    epoch: u64,
}

impl Peer {
    pub(super) fn of(connection: &CommonState) -> Option<Self> {
        let chain = connection.peer_certificates()?;
        let leaf = ParsedCertificate::try_from(chain.first()?).ok()?;
        let pedigree =
            chain.get(2).and_then(|bytes| Pedigree::decode(bytes.as_ref()).ok()).unwrap_or_default();
        let certified = chain.get(1).and_then(|root| certified_by(&leaf, root)).map(|(root, rank)| {
            let lineage = pedigree.lineage.filter(|lineage| lineage.current() == root);
            (lineage.unwrap_or_else(|| Lineage::of(root)), rank)
        });
        Some(Self { key: key_of(&leaf), certified, epoch: pedigree.epoch })
    }

    /// The root that certified this peer as `rank`, if one did.
    pub fn root_as(&self, rank: Rank) -> Option<PublicKey> {
        self.lineage_as(rank).map(Lineage::current)
    }

    /// The same root, after the ones that the peer says came before it.
    pub fn lineage_as(&self, rank: Rank) -> Option<&Lineage> {
        self.certified.as_ref().filter(|(_, held)| *held == rank).map(|(lineage, _)| lineage)
    }

    /// The epoch of a master's data, by its own word.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }
}

fn key_of(certificate: &ParsedCertificate) -> PublicKey {
    PublicKey(Bytes::copy_from_slice(&certificate.subject_public_key_info()))
}

fn certified_by(leaf: &ParsedCertificate, root: &CertificateDer) -> Option<(PublicKey, Rank)> {
    let mut roots = RootCertStore::empty();
    roots.add(root.clone()).ok()?;
    let at = UnixTime::since_unix_epoch(CHECKED_AT);
    verify_server_cert_signed_by_trust_anchor(leaf, &roots, &[], at, algorithms().all).ok()?;
    let rank = [Rank::Master, Rank::Operator].into_iter().find(|rank| {
        ServerName::try_from(rank.name()).is_ok_and(|name| verify_server_name(leaf, &name).is_ok())
    })?;
    Some((key_of(&ParsedCertificate::try_from(root).ok()?), rank))
}

fn algorithms() -> WebPkiSupportedAlgorithms {
    PROVIDER.signature_verification_algorithms
}

/// Admits any certificate whose key signed the handshake.
#[derive(Debug)]
struct KeyHolder;

macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &algorithms())
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }
    };
}

impl ServerCertVerifier for KeyHolder {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for KeyHolder {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_signatures!();
}

#[cfg(test)]
mod tests {
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    /// Who the server takes the client for, if the handshake succeeds.
    async fn seen_by_server(client: Credential) -> Option<Peer> {
        let (near, far) = tokio::io::duplex(1 << 16);
        let server = Credential::self_signed(&PrivateKey::generate()).server_config(&[GRPC]);
        let name = ServerName::try_from("brine").unwrap();
        let (_client, accepted) = tokio::join!(
            TlsConnector::from(client.client_config(GRPC)).connect(name, near),
            TlsAcceptor::from(server).accept(far)
        );
        Peer::of(accepted.ok()?.get_ref().1)
    }

    #[tokio::test]
    async fn a_certificate_gives_only_the_rank_that_the_root_signed() {
        let root = PrivateKey::generate();
        let peer = seen_by_server(Credential::issue(&root, Rank::Operator)).await.unwrap();
        assert_eq!(peer.root_as(Rank::Operator), Some(root.public()));
        assert_eq!(peer.root_as(Rank::Master), None);
    }

    #[tokio::test]
    async fn a_copied_certificate_is_useless_without_its_key() {
        let chain = Credential::issue(&PrivateKey::generate(), Rank::Master).0.cert.clone();
        assert!(seen_by_server(Credential::new(chain, &PrivateKey::generate())).await.is_none());
    }

    #[tokio::test]
    async fn showing_the_real_root_beside_a_certificate_that_it_did_not_sign_gives_no_rank() {
        let real = Credential::issue(&PrivateKey::generate(), Rank::Master);
        let mut forged = (*Credential::issue(&PrivateKey::generate(), Rank::Master).0).clone();
        forged.cert[1] = real.0.cert[1].clone();
        let peer = seen_by_server(Credential(Arc::new(forged))).await.unwrap();
        assert_eq!(peer.root_as(Rank::Master), None);
    }
}
