//! Packages as users name them, with the versions that they will take.

use std::fmt;

use anyhow::{Context as _, ensure};
use brine_proto::Value;
use brine_sls::python;

use super::Rules;
use crate::system::{Words, one_word};
use crate::{FromValue, Result};

#[derive(Clone)]
pub struct Request {
    pub name: String,
    /// A version, a glob, conditions such as `>=1.2,<2`, or `latest`. In `sources` it is an address.
    pub version: Option<String>,
}

impl Request {
    pub fn new(name: &str, version: Option<String>) -> Result<Self> {
        let (name, version) = match name.split_once('=') {
            Some((name, version)) => (name, Some(version.to_owned())),
            None => (name, version),
        };
        one_word("package name", name)?;
        Ok(Self { name: name.to_owned(), version: version.filter(|version| !version.trim().is_empty()) })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.version {
            Some(version) if version.starts_with(OPERATOR_SIGNS) => {
                write!(formatter, "{}{version}", self.name)
            }
            Some(version) => write!(formatter, "{}={version}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

/// The `pkgs` and `sources` arguments: a list of names and of `name: version` pairs.
#[derive(Clone, Default)]
pub struct Requests(pub Vec<Request>);

impl Requests {
    /// `pkgs` if it is given, or else the names in `name`.
    pub fn either(name: Option<&String>, version: Option<&String>, pkgs: Option<&Self>) -> Result<Self> {
        if let Some(pkgs) = pkgs {
            return Ok(pkgs.clone());
        }
        let names = Words::from_value(name.context("either `name` or `pkgs` is required")?.into())?.0;
        ensure!(!names.is_empty(), "`name` names no package");
        names.iter().map(|name| Request::new(name, version.cloned())).collect::<Result<_>>().map(Self)
    }
}

impl FromValue for Requests {
    fn from_value(value: Value) -> Result<Self> {
        let mut requests = Vec::new();
        for item in Vec::<Value>::from_value(value)? {
            let pairs = match item {
                Value::Map(versions) => versions.into_iter().collect(),
                name => vec![(name, Value::Null)],
            };
            for (name, version) in pairs {
                requests.push(Request::new(&String::from_value(name)?, FromValue::from_value(version)?)?);
            }
        }
        Ok(Self(requests))
    }
}

const OPERATOR_SIGNS: [char; 4] = ['<', '>', '=', '!'];

/// Whether `version` meets all the conditions in `wanted`.
pub fn fits(rules: Rules, version: &str, wanted: &str, ignore_epoch: Option<bool>) -> bool {
    wanted.split(',').map(str::trim).all(|condition| {
        let bound = condition.trim_start_matches(OPERATOR_SIGNS);
        let (operator, bound) = (&condition[..condition.len() - bound.len()], bound.trim());
        let ignore_epoch = ignore_epoch.unwrap_or(!operator.contains(['<', '>']) && !bound.contains(':'));
        let order = rules.compare(version, bound, ignore_epoch);
        let bare = version.split_once(':').filter(|_| ignore_epoch).map_or(version, |(_, bare)| bare);
        let is_same = order.is_eq() || python::fnmatch(bound, version) || python::fnmatch(bound, bare);
        match operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "!=" => !is_same,
            _ => is_same,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_fits_ranges_globs_and_itself_without_its_epoch() {
        let fit = |wanted| fits(Rules::Dpkg, "2:1.10-3", wanted, None);
        assert!(
            ["1.10-3", "2:1.10-3", "1.10*", "=1.*", ">=2:1.9, <2:2", "!=1.9-1", ">9"].into_iter().all(fit)
        );
        assert!(!["1.10", "1:1.10-3", "1.9*", ">=2:1.9,<2:1.10", "!=1.10-3"].into_iter().any(fit));
    }
}
