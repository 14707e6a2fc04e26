//! What a site says of itself, signed by its root so that no site in between can change it.

use brine_mesh::PeerId;
use brine_proto::net::{Address, EndorsedKey, Lineage};
use brine_proto::wire::{Card, Profile, Route, SignedProfile};
use brine_proto::{AgentId, Hash};
use prost::Message;

const PURPOSE: &str = "site profile";

/// How many sites one mesh may have.
pub const SITES_MAX: usize = 1024;
pub const ADDRESSES_MAX: usize = 8;
pub const PARENTS_MAX: usize = 32;
const MASTERS_MAX: usize = 32;
/// Room for the longest lineage.
const PROFILE_BYTES_MAX: usize = 48 << 10;

/// A profile, decoded.
#[derive(Clone)]
pub struct Site {
    pub name: String,
    /// Stands for the site through every change of name or key.
    pub tag: u64,
    pub lineage: Lineage,
    pub version: u64,
    pub parents: Vec<u64>,
    pub masters: Vec<Card>,
    pub signed: SignedProfile,
}

pub fn tag_of(lineage: &Lineage) -> u64 {
    Hash::of(&lineage.first().0).short()
}

pub fn sign(profile: &Profile, root: &EndorsedKey) -> SignedProfile {
    let profile = profile.encode_to_vec();
    SignedProfile { signature: root.key.sign(PURPOSE, &profile), profile: profile.into() }
}

pub fn peer_of(card: &Card) -> Option<PeerId> {
    PeerId::from_bytes(&card.peer).ok()
}

impl Site {
    /// For a profile from the state, which was checked on its way in.
    pub(super) fn decode(signed: SignedProfile) -> Option<Self> {
        let Profile { name, lineage, version, parents, masters } =
            Profile::decode(signed.profile.clone()).ok()?;
        let lineage = lineage?;
        Some(Self { name, tag: tag_of(&lineage), lineage, version, parents, masters, signed })
    }

    /// For a profile from another site.
    pub fn check(signed: SignedProfile) -> Option<Self> {
        let site = Self::decode(Some(signed).filter(|signed| signed.encoded_len() <= PROFILE_BYTES_MAX)?)?;
        let is_fit = |card: &Card| {
            card.name.parse::<AgentId>().is_ok()
                && card.addresses.len() <= ADDRESSES_MAX
                && card.addresses.iter().all(|address| Address::parse(address, 0).is_ok())
        };
        let is_sound = site.name.parse::<AgentId>().is_ok()
            && site.parents.len() <= PARENTS_MAX
            && site.masters.len() <= MASTERS_MAX
            && site.masters.iter().all(is_fit)
            && site.lineage.is_sound()
            && site.lineage.current().signed(PURPOSE, &site.signed.profile, &site.signed.signature);
        is_sound.then_some(site)
    }

    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        self.masters.iter().filter_map(peer_of)
    }

    pub fn has_peer(&self, peer: PeerId) -> bool {
        self.peers().any(|own| own == peer)
    }

    /// Whether this could have been signed by the site that signed `known`, and not with a root that it has retired.
    pub fn agrees_with(&self, known: &Self) -> bool {
        self.version <= known.version || self.lineage.descends_from(&known.lineage.current())
    }

    pub fn route_through(&self, child: &str) -> Route {
        Route {
            site: self.name.clone(),
            child: child.to_owned(),
            tag: self.tag,
            root: self.lineage.current().0.clone(),
            version: self.version,
            parents: self.parents.clone(),
            profile: Some(self.signed.clone()),
        }
    }
}

/// `top`, and those of `others` that have themselves signed that they are below it, at any depth.
pub fn subtree(top: Site, mut others: Vec<Site>) -> Vec<Site> {
    let (mut found, mut next) = (vec![top], 0);
    while let Some(parent) = found.get(next).map(|site| site.tag) {
        for site in others.extract_if(.., |site| site.parents.contains(&parent)) {
            if found.iter().all(|known| known.tag != site.tag && known.name != site.name) {
                found.push(site);
            }
        }
        next += 1;
    }
    found
}
