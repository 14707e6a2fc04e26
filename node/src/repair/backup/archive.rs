//! A backup's format: a gzipped tar archive, whose last member has the SHA-256 of all the others.
//!
//! Its members are `header`, the state's chunks as `state/N`, `cluster.key`, `content/TREE/HASH` and
//! `SHA256SUMS`, in that order.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use brine_proto::manifest::Manifest;
use brine_proto::net::EndorsedKey;
use brine_proto::wire::{BackupHeader, Inventory, Revision, TREES, Tree};
use brine_proto::{Hash, level};
use brine_store::survey::Census;
use bytes::Bytes;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use prost::Message;

pub const FORMAT: u32 = 1;
pub const HEADER: &str = "header";
pub const ROOT_KEY: &str = brine_proto::net::ROOT_KEY_FILE;
pub const STATE: &str = "state/";
const SUMS: &str = "SHA256SUMS";
/// For members that are read into memory. The largest is the manifest of a tree with millions of files.
const MEMBER_BYTES_MAX: u64 = 1 << 30;

pub fn body_name(tree: Tree, hash: Hash) -> String {
    format!("content/{tree}/{hash}")
}

fn sum_line(hash: Hash, name: &str) -> String {
    format!("{hash}  {name}\n")
}

pub struct Writer<W: Write> {
    archive: tar::Builder<GzEncoder<W>>,
    time: u64,
    sums: String,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, header: &BackupHeader) -> io::Result<Self> {
        let archive = tar::Builder::new(GzEncoder::new(output, Compression::fast()));
        let mut writer = Self { archive, time: header.time / 1_000_000, sums: String::new() };
        writer.add(HEADER, &header.encode_to_vec())?;
        Ok(writer)
    }

    pub fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add_hashed(name, (Hash::of(bytes), bytes.len() as u64), bytes)
    }

    pub fn add_hashed(
        &mut self,
        name: &str,
        (hash, size): (Hash, u64),
        content: impl Read,
    ) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(self.time);
        self.sums += &sum_line(hash, name);
        self.archive.append_data(&mut header, name, content.take(size))
    }

    pub fn finish(mut self) -> io::Result<()> {
        let sums = std::mem::take(&mut self.sums);
        self.add(SUMS, sums.as_bytes())?;
        self.archive.into_inner()?.finish()?.flush()
    }
}

/// What becomes of a backup's members as they are read.
pub trait Sink {
    fn state(&mut self, chunk: Bytes) -> io::Result<()>;

    /// Fails unless the body has this hash.
    fn body(&mut self, tree: Tree, hash: Hash, body: &mut dyn Read) -> io::Result<()>;
}

/// Checks, and keeps nothing.
pub struct Discard;

impl Sink for Discard {
    fn state(&mut self, _: Bytes) -> io::Result<()> {
        Ok(())
    }

    fn body(&mut self, _: Tree, hash: Hash, body: &mut dyn Read) -> io::Result<()> {
        let matches = Hash::of_reader(body)?.0 == hash;
        matches.then_some(()).ok_or_else(|| io::Error::other("its content does not match its hash"))
    }
}

/// A backup, or the state of a survivor, as far as it is not in a [`Sink`].
pub struct Contents {
    pub header: BackupHeader,
    pub root: EndorsedKey,
    pub census: Census,
    /// The revisions of which a body is missing.
    pub lost: Vec<Revision>,
}

impl Contents {
    pub fn inventory(&self) -> Inventory {
        let describe = |revision: &Revision| {
            format!(
                "revision {} of the {} tree lacks some of its files, and is left out",
                revision.number,
                revision.tree()
            )
        };
        Inventory {
            header: Some(self.header.clone()),
            root_fingerprint: self.root.public().fingerprint(),
            keys: self.census.accepted_keys,
            jobs: self.census.jobs,
            revisions: (self.census.revisions.len() - self.lost.len()) as u64,
            warnings: self.lost.iter().map(describe).collect(),
        }
    }
}

#[derive(Default)]
struct Reading {
    header: Option<BackupHeader>,
    root: Option<EndorsedKey>,
    census: Census,
    manifests: HashMap<Hash, Vec<Hash>>,
    bodies: HashSet<(Tree, Hash)>,
    sums: String,
    is_summed: bool,
}

/// Reads a backup to its very end. Nothing that went to `sink` is to be trusted unless this succeeds.
pub fn read(input: impl Read, sink: &mut impl Sink) -> Result<Contents> {
    let (mut archive, mut reading) = (tar::Archive::new(MultiGzDecoder::new(input)), Reading::default());
    for member in archive.entries()? {
        let mut member = member.context("it is damaged, or is no backup")?;
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let hash = reading.take(&name, &mut member, sink).with_context(|| format!("at {name:?}"))?;
        reading.sums += &sum_line(hash, &name);
    }
    // gzip's own checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context("it is damaged")?;
    let Reading {
        header: Some(header), root: Some(root), is_summed: true, census, manifests, bodies, ..
    } = reading
    else {
        bail!("it is cut short");
    };
    let is_whole = |revision: &Revision| {
        revision.manifests().all(|manifest| {
            let listed = Hash::from_slice(manifest).and_then(|hash| manifests.get(&hash));
            listed.is_some_and(|listed| listed.iter().all(|hash| bodies.contains(&(revision.tree(), *hash))))
        })
    };
    let lost = census.revisions.iter().filter(|revision| !is_whole(revision)).cloned().collect();
    Ok(Contents { header, root, census, lost })
}

impl Reading {
    /// Returns the member's hash.
    fn take(&mut self, name: &str, member: &mut dyn Read, sink: &mut impl Sink) -> Result<Hash> {
        ensure!((name == HEADER) == self.header.is_none() && !self.is_summed, "it is no backup of Brine's");
        let hash = name.rsplit('/').next().and_then(|last| last.parse().ok());
        let body = hash
            .and_then(|hash| Some((TREES.into_iter().find(|tree| body_name(*tree, hash) == name)?, hash)));
        if let Some((tree, hash)) = body {
            self.take_body(tree, hash, member, sink)?;
            return Ok(hash);
        }
        let bytes = read_whole(member)?;
        match name {
            HEADER => self.header = Some(readable(BackupHeader::decode(bytes.clone())?)?),
            ROOT_KEY => {
                self.root =
                    Some(EndorsedKey::from_pem(&String::from_utf8_lossy(&bytes)).context("it is damaged")?)
            }
            SUMS => {
                ensure!(bytes == self.sums, "the checksums do not match, so it is damaged");
                self.is_summed = true;
            }
            _ if name.starts_with(STATE) => {
                self.census.count(bytes.clone()).context("it is damaged")?;
                sink.state(bytes.clone())?;
            }
            _ => bail!("a backup has no such member"),
        }
        Ok(Hash::of(&bytes))
    }

    fn take_body(
        &mut self,
        tree: Tree,
        hash: Hash,
        member: &mut dyn Read,
        sink: &mut impl Sink,
    ) -> Result<()> {
        if self.census.revisions.iter().flat_map(Revision::manifests).any(|manifest| manifest[..] == hash.0) {
            let bytes = read_whole(member)?;
            sink.body(tree, hash, &mut &bytes[..])?;
            self.manifests.insert(hash, Manifest::decode(&bytes)?.bodies().collect());
        } else {
            sink.body(tree, hash, member)?;
        }
        self.bodies.insert((tree, hash));
        Ok(())
    }
}

fn read_whole(member: &mut dyn Read) -> Result<Bytes> {
    let mut bytes = Vec::new();
    member.take(MEMBER_BYTES_MAX).read_to_end(&mut bytes).context("it is damaged")?;
    Ok(bytes.into())
}

fn readable(header: BackupHeader) -> Result<BackupHeader> {
    ensure!(
        header.format <= FORMAT && header.level <= level::LATEST,
        "it was made by Brine {}, at feature level {}; use that release or a later one",
        header.version,
        header.level
    );
    Ok(header)
}
