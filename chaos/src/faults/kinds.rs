//! The kinds of fault, what each can strike, and what each needs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::scenario::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// SIGKILL, and a later start
    Kill,
    /// SIGSTOP, and a later SIGCONT
    Freeze,
    /// SIGTERM, and a later start
    Restart,
    /// A master loses the other masters, and keeps its agents
    Partition,
    /// A master's packets to the other masters are lost, or theirs to it
    OneWay,
    /// Two masters lose each other, and the rest reach both
    Bridge,
    /// Every packet to and from a machine is lost
    BlackHole,
    /// A machine's packets are late and out of order
    Delay,
    /// A machine's connections are reset, again and again
    Reset,
    /// A machine's clock jumps by up to a day either way, and later back
    ClockJump,
    /// A disk has no byte left
    FullDisk,
    /// A master starts again with an empty disk
    Wipe,
    /// Bytes change in a file of a master's data
    Damage,
    /// Machines stop dead, and lose what they had not synced
    PowerCut,
    /// One more master joins, and is later removed
    Grow,
    /// A master is removed, and later joins anew
    Shrink,
    /// A master stays away until only a snapshot can bring it back
    Snapshot,
    /// From --old-bin: a rolling upgrade, a rollback, the upgrade again, and finalize
    Upgrade,
    /// The cluster's root key is replaced
    RotateRoot,
    /// A site loses every other site
    CutSite,
    /// A site loses its parents, and keeps the other sites
    CutLink,
}

/// What the machine or the command line must offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    Namespaces,
    Network,
    FakeTime,
    Root,
    OldPrograms,
}

/// Whom a fault strikes, within its site. It is settled when the fault begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    Leader,
    Follower,
    Masters,
    Agent,
    Agents,
    /// Its masters and agents.
    Site,
    #[serde(untagged)]
    Named(String),
}

impl Kind {
    pub fn need(self) -> Need {
        match self {
            Self::Partition
            | Self::OneWay
            | Self::Bridge
            | Self::BlackHole
            | Self::Delay
            | Self::Reset
            | Self::CutSite
            | Self::CutLink => Need::Network,
            Self::ClockJump => Need::FakeTime,
            Self::FullDisk => Need::Namespaces,
            Self::PowerCut => Need::Root,
            Self::Upgrade => Need::OldPrograms,
            _ => Need::Nothing,
        }
    }

    /// What it can strike. The first is the default, and one that is listed twice is drawn twice as often.
    pub fn targets(self) -> &'static [Target] {
        use Target::{Agent, Agents, Follower, Leader, Masters, Site};
        match self {
            Self::Partition | Self::OneWay | Self::Bridge | Self::Wipe | Self::Damage | Self::Shrink => {
                &[Leader, Follower]
            }
            Self::Snapshot => &[Follower, Leader],
            Self::Grow | Self::RotateRoot => &[Masters],
            Self::Upgrade | Self::CutSite | Self::CutLink => &[Site],
            Self::PowerCut => &[Masters, Masters, Leader, Follower, Agent, Agents, Site],
            _ => &[Leader, Leader, Leader, Follower, Follower, Agent, Agent, Masters, Agents, Site],
        }
    }

    /// Whether it is a task of an operator's, or ends in one. A site has one of those at a time, since
    /// no cluster promises to survive the loss of two disks in three.
    pub fn is_procedure(self) -> bool {
        use Kind::{Damage, Grow, RotateRoot, Shrink, Snapshot, Upgrade, Wipe};
        matches!(self, Wipe | Damage | Grow | Shrink | Snapshot | Upgrade | RotateRoot)
    }

    /// What a site lacks for it, if anything.
    pub fn misfit(self, site: &Site) -> Option<&'static str> {
        match self {
            Self::Partition | Self::OneWay if site.masters < 2 => Some("two masters"),
            Self::Bridge | Self::Wipe | Self::Damage | Self::Shrink | Self::Snapshot if site.masters < 3 => {
                Some("three masters")
            }
            Self::CutSite | Self::CutLink if site.parents.is_empty() => Some("a parent"),
            _ => None,
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Nothing => "nothing",
            Self::Namespaces => "root or user namespaces",
            Self::Network => "root or user namespaces, /dev/net/tun and iproute2",
            Self::FakeTime => "root or user namespaces, and libfaketime",
            Self::Root => "root, loop devices and mkfs.ext4",
            Self::OldPrograms => "--old-bin",
        })
    }
}
