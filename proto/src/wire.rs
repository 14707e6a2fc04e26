//! The messages and services of `schema/`, with their limits.

#![expect(clippy::large_enum_variant, reason = "the enums are generated")]

use std::fmt;

use bytes::Bytes;

use crate::{Args, Hash, Return, Value};

tonic::include_proto!("brine.v1");

/// The lowest feature level that a peer may speak.
pub const PROTOCOL: u32 = crate::level::FIRST;

/// The metadata in which an agent names itself.
pub const AGENT_HEADER: &str = "brine-agent-bin";
/// The metadata with which it says that nobody waits for the content that it asks for.
pub const UNHURRIED_HEADER: &str = "brine-unhurried";
/// The metadata in which an operator's program names its user.
pub const USER_HEADER: &str = "brine-user-bin";
/// The metadata in which it gives the token of a login.
pub const TOKEN_HEADER: &str = "brine-token-bin";

/// The largest message from a peer whose key is not accepted.
pub const ENROL_BYTES_MAX: usize = 64 << 10;
/// The largest message from an agent. Grains are the largest thing that it sends whole.
pub const FROM_AGENT_BYTES_MAX: usize = 4 << 20;
/// The most that a job's arguments and list of targets take together.
pub const JOB_BYTES_MAX: usize = 16 << 20;
/// The largest message from a master to an agent or another master. It bounds a pillar.
pub const FROM_MASTER_BYTES_MAX: usize = 64 << 20;
/// The largest reply to an operator.
pub const TO_OPERATOR_BYTES_MAX: usize = 1 << 30;
/// The size of each part of a large return, and the most that its last piece holds.
pub const RETURN_PART_BYTES: usize = 512 << 10;
/// The largest return.
pub const RETURN_BYTES_MAX: usize = 64 << 20;

pub const TWO_VOTERS: &str = "with two voters, the loss of either stops the cluster; add a third, or set `cluster_voter: false` on one";

pub const TREES: [Tree; 2] = [Tree::Files, Tree::Pillar];

/// A fresh id for a call that may be repeated.
pub fn request_id() -> Bytes {
    Bytes::copy_from_slice(&random::<16>())
}

/// A random id other than 0, which stands for none.
pub fn random_id() -> u64 {
    u64::from_le_bytes(random()).max(1)
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system's random source works");
    bytes
}

impl From<Hash> for Bytes {
    fn from(hash: Hash) -> Self {
        Self::copy_from_slice(&hash.0)
    }
}

impl Targeting {
    pub fn new(kind: &str, expression: &Value) -> Self {
        Self { kind: kind.to_owned(), expression: expression.encode().into(), ..Self::default() }
    }

    pub fn expression(&self) -> Value {
        Value::decode(&self.expression).unwrap_or_default()
    }

    pub fn delimiter(&self) -> &str {
        if self.delimiter.is_empty() { ":" } else { &self.delimiter }
    }
}

impl Revision {
    /// Its own manifest, and those that it is merged from.
    pub fn manifests(&self) -> impl Iterator<Item = &Bytes> {
        let layers = self.layers.iter().flat_map(|layers| [&layers.folders, &layers.git]);
        std::iter::once(&self.manifest).chain(layers.filter(|manifest| !manifest.is_empty()))
    }
}

impl BodiesRequest {
    pub fn new(tree: Tree, manifest: Bytes, hashes: &[Hash]) -> Self {
        Self { tree: tree.into(), manifest, hashes: hashes.iter().map(|hash| (*hash).into()).collect() }
    }
}

impl Args {
    pub fn encode(&self) -> Bytes {
        self.to_list().encode().into()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, crate::value::DecodeError> {
        match Value::decode(bytes)? {
            Value::List(list) => Ok(Self::from_list(list)),
            _ => Err(crate::value::DecodeError),
        }
    }
}

impl Ending {
    pub fn returned(result: &Return) -> Self {
        Self {
            status: TargetStatus::Returned.into(),
            value: result.value.encode().into(),
            retcode: result.retcode,
            success: result.success,
            outputter: result.outputter.clone().unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn without_return(status: TargetStatus, reason: impl Into<String>) -> Self {
        Self { status: status.into(), reason: reason.into(), ..Self::default() }
    }

    /// What the function returned, if it did.
    pub fn to_return(&self) -> Option<Return> {
        (self.status() == TargetStatus::Returned).then(|| match Value::decode(&self.value) {
            Ok(value) => Return {
                value,
                retcode: self.retcode,
                success: self.success,
                outputter: Some(self.outputter.clone()).filter(|name| !name.is_empty()),
            },
            Err(error) => Return::failed(format!("The return cannot be read: {error}")),
        })
    }
}

impl TargetStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

/// Shows each variant as the lower-case words of its name in the schema.
macro_rules! display_as_words {
    ($($name:ident without $prefix:literal),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(&self.as_str_name()[$prefix.len()..].to_lowercase().replace('_', " "))
            }
        }
    )*};
}

display_as_words!(
    Tree without "TREE_",
    TargetStatus without "TARGET_STATUS_",
    KeyState without "KEY_STATE_",
    Severity without "SEVERITY_",
    FolderState without "FOLDER_STATE_"
);
