//! Targets: which agents a command, or an entry of a top file, is meant for.

mod compound;

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;

use brine_proto::{Map, Value, names};
use ipnet::IpNet;

use crate::data::{Comparison, one_or_many, subdict_match};
use crate::{Error, python};

const KINDS: [&str; 11] = [
    "glob",
    "pcre",
    "list",
    "grain",
    "grain_pcre",
    "pillar",
    "pillar_pcre",
    "pillar_exact",
    "ipcidr",
    "compound",
    "nodegroup",
];

/// What is known of one agent.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The id on its key, never the one in its grains.
    pub id: &'a str,
    pub grains: &'a Map,
    pub pillar: &'a Map,
}

pub struct Target(Test);

enum Test {
    Glob(String),
    Regex(python::Regex),
    List(HashSet<String>),
    Grain(Lookup),
    Pillar(Lookup),
    Subnet(IpNet),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

struct Lookup {
    expression: String,
    delimiter: String,
    comparison: Comparison,
}

impl Target {
    /// `kind` is Salt's `tgt_type`. `delimiter` separates the parts of a grain or pillar key.
    pub fn parse(kind: &str, expression: &Value, delimiter: &str, nodegroups: &Map) -> Result<Self, Error> {
        let test = match (kind, expression) {
            ("compound", _) => compound::parse(expression, nodegroups)?,
            ("nodegroup", _) => {
                compound::parse(&vec![format!("N@{}", python::str(expression))].into(), nodegroups)?
            }
            ("list", Value::List(ids)) => Test::List(ids.iter().map(python::str).collect()),
            (_, Value::List(_) | Value::Map(_)) => {
                return Err(Error::new(format!("a {kind} target must be text, not {}", expression.kind())));
            }
            _ => Test::parse(kind, &python::str(expression), delimiter)?,
        };
        Ok(Self(test))
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        self.0.matches(None, subject)
    }

    /// For an agent of this site, which the target may also name as `SITE/ID`, or with `site@SITE`.
    pub fn matches_at(&self, site: &str, subject: &Subject) -> bool {
        self.0.matches(Some(&names::at_site(site, subject.id)), subject)
    }

    /// The only ids that it can match, if it spells them out.
    pub fn named_ids(&self) -> Option<BTreeSet<String>> {
        let id_of = |name: &String| names::id_of(name).to_owned();
        match &self.0 {
            Test::Glob(pattern) if !pattern.contains(['*', '?', '[']) => Some([id_of(pattern)].into()),
            Test::List(listed) => Some(listed.iter().map(id_of).collect()),
            _ => None,
        }
    }

    pub fn uses_grains(&self) -> bool {
        self.0.any_leaf(&|test| matches!(test, Test::Grain(_) | Test::Subnet(_)))
    }

    pub fn uses_pillar(&self) -> bool {
        self.0.any_leaf(&|test| matches!(test, Test::Pillar(_)))
    }

    /// Whether it compares pillar with anything but an exact value.
    pub fn has_pillar_pattern(&self) -> bool {
        self.0.any_leaf(&|test| match test {
            Test::Pillar(Lookup { comparison: Comparison::Regex, .. }) => true,
            Test::Pillar(Lookup { comparison: Comparison::Glob, expression, .. }) => {
                expression.contains(['*', '?', '['])
            }
            _ => false,
        })
    }
}

impl Test {
    fn parse(kind: &str, text: &str, delimiter: &str) -> Result<Self, Error> {
        let lookup = |comparison| Lookup { expression: text.into(), delimiter: delimiter.into(), comparison };
        Ok(match kind {
            _ if delimiter.is_empty() => return Err(Error::new("a target's delimiter cannot be empty")),
            "glob" => Self::Glob(text.into()),
            "pcre" => Self::Regex(python::Regex::new(text)?),
            "list" => Self::List(text.split(',').map(|id| id.trim().to_owned()).collect()),
            "grain" => Self::Grain(lookup(Comparison::Glob)),
            "grain_pcre" => Self::Grain(lookup(Comparison::Regex)),
            "pillar" => Self::Pillar(lookup(Comparison::Glob)),
            "pillar_pcre" => Self::Pillar(lookup(Comparison::Regex)),
            "pillar_exact" => Self::Pillar(lookup(Comparison::Exact)),
            "ipcidr" => Self::Subnet(subnet(text)?),
            _ => return Err(unknown_kind(kind)),
        })
    }

    fn matches(&self, with_site: Option<&str>, subject: &Subject) -> bool {
        match self {
            Self::Glob(pattern) => {
                python::fnmatch(pattern, with_site.filter(|_| pattern.contains('/')).unwrap_or(subject.id))
            }
            Self::Regex(regex) => matches!(regex.matches(subject.id), Ok(Some(_))),
            Self::List(ids) => ids.contains(subject.id) || with_site.is_some_and(|name| ids.contains(name)),
            Self::Grain(lookup) => lookup.matches(subject.grains),
            Self::Pillar(lookup) => lookup.matches(subject.pillar),
            Self::Subnet(subnet) => addresses(subject.grains).any(|address| subnet.contains(&address)),
            Self::Not(test) => !test.matches(with_site, subject),
            Self::All(tests) => tests.iter().all(|test| test.matches(with_site, subject)),
            Self::Any(tests) => tests.iter().any(|test| test.matches(with_site, subject)),
        }
    }

    fn any_leaf(&self, wanted: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Not(test) => test.any_leaf(wanted),
            Self::All(tests) | Self::Any(tests) => tests.iter().any(|test| test.any_leaf(wanted)),
            leaf => wanted(leaf),
        }
    }
}

impl Lookup {
    fn matches(&self, data: &Map) -> bool {
        subdict_match(data, &self.expression, &self.delimiter, self.comparison)
    }
}

pub(crate) fn check_kind(kind: &str) -> Result<(), Error> {
    if KINDS.contains(&kind) { Ok(()) } else { Err(unknown_kind(kind)) }
}

fn unknown_kind(kind: &str) -> Error {
    Error::new(format!("`{kind}` is not a kind of target"))
        .hint(format!("the kinds are {}", KINDS.join(", ")))
        .suggest(kind, KINDS)
}

fn subnet(text: &str) -> Result<IpNet, Error> {
    let with_netmask = || {
        let (address, mask) = text.split_once('/')?;
        IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()
    };
    let subnet =
        text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).or_else(with_netmask);
    match subnet {
        Some(subnet) if subnet == subnet.trunc() => Ok(subnet),
        Some(subnet) => {
            Err(Error::new(format!("`{text}` has host bits set")).hint(format!("write `{}`", subnet.trunc())))
        }
        None => Err(Error::new(format!("`{text}` is not an IP address or a subnet"))),
    }
}

fn addresses(grains: &Map) -> impl Iterator<Item = IpAddr> {
    let listed = ["ipv4", "ipv6"].into_iter().filter_map(|grain| grains.get(grain));
    listed.flat_map(one_or_many).filter_map(|address| address.as_str()?.split('%').next()?.parse().ok())
}
