//! The flags that say how a target is read.

use std::collections::HashSet;

use brine_proto::wire::Targeting;
use brine_proto::{Value, names};

#[derive(clap::Args)]
#[command(next_help_heading = "Targets (a glob of ids, unless one of these is given)")]
#[group(skip)]
pub struct TargetFlags {
    /// A regular expression for ids
    #[arg(short = 'E', long, group = "kind")]
    pcre: bool,
    /// Ids, with commas or spaces between them
    #[arg(short = 'L', long, group = "kind")]
    list: bool,
    /// A grain and a glob, such as os:Deb*
    #[arg(short = 'G', long, group = "kind")]
    grain: bool,
    /// A grain and a regular expression
    #[arg(short = 'P', long, group = "kind")]
    grain_pcre: bool,
    /// A pillar key and a glob
    #[arg(short = 'I', long, group = "kind")]
    pillar: bool,
    /// A pillar key and a regular expression
    #[arg(short = 'J', long, group = "kind")]
    pillar_pcre: bool,
    /// An address or a subnet
    #[arg(short = 'S', long, group = "kind")]
    ipcidr: bool,
    /// The name of one of the master's `nodegroups`
    #[arg(short = 'N', long, group = "kind")]
    nodegroup: bool,
    /// An expression, such as 'G@os:Debian and not web*'
    #[arg(short = 'C', long, group = "kind")]
    compound: bool,
    /// What separates the parts of a grain or pillar key [default: :]
    #[arg(long)]
    delimiter: Option<String>,
    /// Only agents of these sites, by name or glob
    #[arg(long = "site", value_name = "NAME", value_delimiter = ',')]
    sites: Vec<String>,
}

impl TargetFlags {
    pub fn targeting(&self, target: &str) -> Targeting {
        Targeting { sites: self.sites.clone(), ..self.in_any_site(target) }
    }

    fn in_any_site(&self, target: &str) -> Targeting {
        if self.list {
            return list_of(
                target.split(|c: char| c == ',' || c.is_whitespace()).filter(|id| !id.is_empty()),
            );
        }
        let kinds = [
            (self.pcre, "pcre"),
            (self.grain, "grain"),
            (self.grain_pcre, "grain_pcre"),
            (self.pillar, "pillar"),
            (self.pillar_pcre, "pillar_pcre"),
            (self.ipcidr, "ipcidr"),
            (self.nodegroup, "nodegroup"),
            (self.compound, "compound"),
        ];
        let kind = kinds.into_iter().find_map(|(is_given, kind)| is_given.then_some(kind)).unwrap_or("glob");
        Targeting {
            delimiter: self.delimiter.clone().unwrap_or_default(),
            ..Targeting::new(kind, &target.into())
        }
    }
}

pub fn list_of(agents: impl IntoIterator<Item = impl Into<Value>>) -> Targeting {
    Targeting::new("list", &agents.into_iter().collect())
}

/// The ids that a list names but that are not among the agents that it `matched`.
pub fn unmatched(targeting: &Targeting, matched: &[String]) -> Vec<String> {
    let expression = targeting.expression();
    let named = expression.as_list().filter(|_| targeting.kind == "list").unwrap_or_default();
    // `SITE/ID` is shown as the id alone where that is clear, and an ambiguous id as each `SITE/ID`.
    let shown: HashSet<&str> = matched.iter().map(String::as_str).collect();
    let mut seen: HashSet<&str> = matched.iter().flat_map(|name| [name, names::id_of(name)]).collect();
    let names = named.iter().filter_map(Value::as_str);
    names.filter(|name| !shown.contains(names::id_of(name)) && seen.insert(name)).map(str::to_owned).collect()
}
