//! Keys, certificates and TLS connections.

mod accept;
mod address;
mod codec;
mod dial;
mod identity;
mod keys;
mod lineage;
mod salt_key;
mod tls;
mod token;

pub use accept::{Caller, Connection, Plain, Strangers, accept, accept_mixed, accept_plain, bind};
pub use address::Address;
pub(crate) use codec::Codec;
pub use dial::{
    HEAD_START, Keepalive, channel_over, describe, dial, first_to_succeed, is_transient, master_channel,
};
pub use identity::{Distrust, Identity};
pub use keys::{KeyError, PrivateKey, PublicKey};
pub use lineage::{EndorsedKey, GENERATIONS_MAX};
pub use salt_key::SaltKey;
pub use tls::{Credential, GRPC, JOIN, Peer, Rank};
pub use token::Token;

pub use crate::wire::Lineage;

/// The cluster root's private key, in a master's `pki_dir`.
pub const ROOT_KEY_FILE: &str = "cluster.key";
/// The addresses of the cluster's masters, one a line, in a master's or an agent's `data_dir`.
pub const MASTERS_FILE: &str = "masters";
/// The operators' socket, in a master's `sock_dir`.
pub const OPERATOR_SOCKET: &str = "brine.sock";
