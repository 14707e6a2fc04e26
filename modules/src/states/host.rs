//! `host`: names in the hosts file.

use brine_proto::{Map, map};

use crate::system::hosts::Hosts;
use crate::system::old_new;
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] =
    &[state::<Present>("present"), state::<Absent>("absent"), state::<Only>("only")];

/// The edited file, and what to report once it is saved.
type Edit = (Hosts, Outcome);

fn save((hosts, done): Edit) -> Result<Outcome> {
    hosts.save().map(|()| done)
}

/// Gives a name to one address or several.
#[derive(Arguments)]
struct Present {
    name: String,
    ip: Vec<String>,
    /// A comment for the end of the line.
    #[arg(default)]
    comment: String,
    /// Takes the name from every other address.
    #[arg(default)]
    clean: bool,
}

/// What happens to each address, in the words for a dry run and for a real one.
#[derive(Default)]
struct Steps {
    planned: Vec<String>,
    done: Vec<String>,
    changes: Map,
}

impl Steps {
    fn note(&mut self, kind: &str, ip: &str, what: &str, planned: String, done: String) {
        let mut of_kind = self.changes.remove(kind).and_then(|known| known.into_map()).unwrap_or_default();
        of_kind.insert(ip, vec![what]);
        self.changes.insert(kind, of_kind);
        self.planned.push(planned);
        self.done.push(done);
    }
}

impl State for Present {
    type Seen = Hosts;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Hosts> {
        Hosts::open(context)
    }

    fn plan(&self, mut hosts: Hosts) -> Result<Plan<Edit>> {
        let (Self { name, comment, .. }, rows) = (self, hosts.rows());
        let (mut steps, mut warnings) = (Steps::default(), Vec::new());
        for ip in &self.ip {
            if !hosts.has(ip, name) {
                hosts.add(ip, name)?;
                let host = format!("{name} ({ip})");
                steps.note(
                    "added",
                    ip,
                    name,
                    format!("Host {host} would be added"),
                    format!("Added host {host}"),
                );
            }
            if !comment.is_empty() && rows.get(ip).and_then(|row| row.comment.as_ref()) != Some(comment) {
                hosts.set_comment(ip, comment)?;
                let planned = format!("Comment for {ip} ({comment}) would be added");
                steps.note(
                    "comment_added",
                    ip,
                    comment,
                    planned,
                    format!("Set comment for host {ip} ({comment})"),
                );
            }
        }
        for (ip, _) in rows.iter().filter(|(ip, row)| !self.ip.contains(ip) && row.aliases.contains(name)) {
            if self.clean {
                hosts.remove(ip, name);
                let host = format!("{name} ({ip})");
                steps.note(
                    "removed",
                    ip,
                    name,
                    format!("Host {host} would be removed"),
                    format!("Removed host {host}"),
                );
            } else {
                warnings.push(format!(
                    "{name} is also a name of {ip}. Add that address to `ip`, or set `clean: True`."
                ));
            }
        }
        let Steps { planned, done, changes } = steps;
        let report = |result, lines: Vec<String>| Outcome {
            changes: changes.clone(),
            warnings: warnings.clone(),
            ..Outcome::new(result, lines.join("\n"))
        };
        if changes.is_empty() {
            let lines = self.ip.iter().map(|ip| format!("Host {name} ({ip}) already present"));
            return Ok(Plan::Settled(report(Some(true), lines.collect())));
        }
        Ok(Plan::Pending { change: (hosts, report(Some(true), done)), preview: report(None, planned) })
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Takes a name from one address or several.
#[derive(Arguments)]
struct Absent {
    name: String,
    ip: Vec<String>,
}

impl State for Absent {
    type Seen = Hosts;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Hosts> {
        Hosts::open(context)
    }

    fn plan(&self, mut hosts: Hosts) -> Result<Plan<Edit>> {
        let name = &self.name;
        let lines = |ips: &[String], before: &str, after: &str| {
            Vec::from_iter(ips.iter().map(|ip| format!("{before} {name} ({ip}){after}"))).join("\n")
        };
        let present = Vec::from_iter(self.ip.iter().filter(|ip| hosts.has(ip, name)).cloned());
        if present.is_empty() {
            return Ok(Plan::done(lines(&self.ip, "Host", " already absent")));
        }
        present.iter().for_each(|ip| hosts.remove(ip, name));
        let done = Outcome::ok(lines(&present, "Removed host", "")).with_changes(map! { "host" => name });
        Ok(Plan::change((hosts, done), lines(&present, "Host", " needs to be removed"), Map::new()))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Gives the address in `name` these names and no others.
#[derive(Arguments)]
struct Only {
    name: String,
    hostnames: Vec<String>,
}

impl State for Only {
    type Seen = Hosts;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Hosts> {
        Hosts::open(context)
    }

    fn plan(&self, mut hosts: Hosts) -> Result<Plan<Edit>> {
        let ip = &self.name;
        let old = hosts.aliases(ip).join(" ");
        let new = Vec::from_iter(self.hostnames.iter().flat_map(|names| names.split_whitespace())).join(" ");
        if old == new {
            return Ok(Plan::done(format!("IP address {ip} already set to \"{new}\"")));
        }
        hosts.set(ip, &new, None)?;
        let change = format!("{ip} from \"{old}\" to \"{new}\"");
        let done = Outcome::ok(format!("successfully changed {change}"))
            .with_changes(map! { ip => old_new(old, new) });
        Ok(Plan::change((hosts, done), format!("Would change {change}"), Map::new()))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}
