//! `brine mesh`: the tree of sites, and a ping's way through it.

use std::collections::BTreeSet;

use anyhow::Result;
use brine_proto::wire::{Empty, LinkReport, LinkState, MeshReport, SiteReport, Trace, TraceRequest};
use brine_proto::{Map, Value, map};

use super::words::{age, or_null, timestamp};
use super::{Session, SessionFlags, block_on};
use crate::exit::Exit;
use crate::flags::Invocation;
use crate::output::{Colour, Columns, Palette};

/// Look at the sites above and below this one.
#[derive(clap::Parser)]
struct Flags {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    session: SessionFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Draw the tree of sites, with their agents, masters and links
    Status,
    /// Ping an agent, and show the way and the time, hop by hop
    Trace {
        /// Its id, or SITE/ID
        agent: String,
    },
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let Flags { action, session: flags } = invocation.parse(&[])?;
    let session = flags.open(invocation)?;
    block_on(async {
        match action {
            Action::Status => status(&session, &flags).await,
            Action::Trace { agent } => trace(&session, &flags, agent).await,
        }
    })
}

async fn status(session: &Session, flags: &SessionFlags) -> Result<Exit> {
    let report =
        session.operator.call(|mut client| async move { client.mesh_status(Empty {}).await }).await?;
    let data = map! {
        "site" => report.sites.first().map(|site| &site.name),
        "parents" => report.parents.iter().map(link_data).collect::<Value>(),
        "sites" => report.sites.iter().map(site_data).collect::<Value>(),
        "dropped" => report.dropped.iter().map(|(kind, count)| (kind, *count)).collect::<Map>(),
        "warnings" => report.warnings.clone(),
    };
    session.report(flags, data, || readable(&report, session.printer.palette())).map(|()| Exit::OK)
}

fn site_data(site: &SiteReport) -> Map {
    map! {
        "name" => &site.name,
        "reachable" => site.links.is_empty() || site.links.iter().any(|link| link.up),
        "agents" => site.agents,
        "agents_connected" => site.agents_connected,
        "masters" => site.masters,
        "masters_up" => site.masters_up,
        "links" => site.links.iter().map(link_data).collect::<Value>(),
    }
}

fn state_of(link: &LinkReport) -> LinkState {
    link.state.clone().unwrap_or_default()
}

fn link_data(link: &LinkReport) -> Map {
    let state = state_of(link);
    map! {
        "parent" => &state.parent,
        "state" => if !link.up { "down" } else if state.relay.is_empty() { "up" } else { "relayed" },
        "relay" => or_null(if link.up { &state.relay } else { "" }),
        "since" => timestamp(link.since),
        "round_trip_ms" => round_trip(link),
        "backlog_down" => state.backlog_down,
        "backlog_up" => state.backlog_up,
        "problem" => or_null(&link.problem),
    }
}

fn milliseconds(micros: u64) -> f64 {
    (micros as f64 / 100.0).round() / 10.0
}

fn round_trip(link: &LinkReport) -> Option<f64> {
    Some(state_of(link).round_trip_us).filter(|time| link.up && *time > 0).map(milliseconds)
}

/// The link's state, round trip and backlog.
fn link_cells(link: &LinkReport) -> [String; 3] {
    let LinkState { relay, backlog_down, backlog_up, .. } = state_of(link);
    let state = match timestamp(link.since) {
        _ if link.up && relay.is_empty() => "up".to_owned(),
        _ if link.up => format!("relayed by {relay}"),
        Some(time) => format!("down since {time} ({})", age(link.since)),
        None => "down".to_owned(),
    };
    let round_trip = round_trip(link).map_or("-".to_owned(), |time| format!("{time} ms"));
    [state, round_trip, format!("{backlog_down} down, {backlog_up} up")]
}

struct Drawing<'a> {
    sites: &'a [SiteReport],
    columns: Columns,
    /// A site with two parents has its children drawn under the first.
    drawn: BTreeSet<&'a str>,
}

impl<'a> Drawing<'a> {
    fn draw(&mut self, site: &'a SiteReport, link: Option<&LinkReport>, branch: &str, indent: &str) {
        let counts = [
            format!("{branch}{}", site.name),
            format!("{}/{}", site.agents_connected, site.agents),
            format!("{}/{}", site.masters_up, site.masters),
        ];
        let colour = link.filter(|link| !link.up).map(|_| Colour::Red);
        self.columns.push(counts.into_iter().chain(link.into_iter().flat_map(link_cells)), colour);
        if !self.drawn.insert(&site.name) {
            return;
        }
        let link_here = |child: &'a SiteReport| {
            Some((child, child.links.iter().find(|link| state_of(link).parent == site.name)?))
        };
        let children = Vec::from_iter(self.sites.iter().filter_map(link_here));
        for (place, (child, link)) in children.iter().enumerate() {
            let (branch, trunk) =
                if place + 1 == children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            self.draw(child, Some(link), &format!("{indent}{branch}"), &format!("{indent}{trunk}"));
        }
    }
}

fn readable(report: &MeshReport, palette: Palette) -> String {
    let columns = Columns::new(&["SITE", "AGENTS", "MASTERS", "LINK", "ROUND TRIP", "BACKLOG"]);
    let mut drawing = Drawing { sites: &report.sites, columns, drawn: BTreeSet::new() };
    report.sites.first().into_iter().for_each(|own| drawing.draw(own, None, "", ""));
    let mut sections = vec![drawing.columns.render(palette)];
    if !report.parents.is_empty() {
        let mut columns = Columns::new(&["PARENT", "LINK", "ROUND TRIP", "BACKLOG", "PROBLEM"]);
        for link in &report.parents {
            let cells =
                [state_of(link).parent].into_iter().chain(link_cells(link)).chain([link.problem.clone()]);
            columns.push(cells, (!link.up).then_some(Colour::Red));
        }
        sections.push(columns.render(palette));
    }
    let dropped =
        report.dropped.iter().filter(|(_, count)| **count > 0).map(|(kind, count)| format!("{count} {kind}"));
    sections.extend(
        Some(Vec::from_iter(dropped).join(", "))
            .filter(|all| !all.is_empty())
            .map(|all| format!("Dropped: {all}")),
    );
    sections.extend(report.warnings.iter().map(|warning| format!("warning: {warning}")));
    sections.join("\n\n")
}

async fn trace(session: &Session, flags: &SessionFlags, agent: String) -> Result<Exit> {
    let request = &TraceRequest { agent, user: String::new() };
    let trace =
        session.operator.call(|mut client| async move { client.trace(request.clone()).await }).await?;
    let total = trace.hops.first().map_or(0.0, |hop| milliseconds(hop.elapsed_us));
    let step = |[from, to, relay]: [&str; 3], time| map! { "from" => from, "to" => or_null(to), "relay" => or_null(relay), "ms" => time };
    let steps = steps(&trace);
    let data = map! {
        "agent" => &trace.agent,
        "answered" => trace.problem.is_empty(),
        "ms" => total,
        "hops" => steps.iter().map(|(ends, time)| step(ends.each_ref().map(String::as_str), *time)).collect::<Value>(),
        "problem" => or_null(&trace.problem),
    };
    session.report(flags, data, || {
        let mut columns = Columns::new(&["FROM", "TO", "RELAY", "THERE AND BACK"]);
        steps.iter().for_each(|(ends, time)| columns.push(ends.iter().chain([&format!("{time} ms")]), None));
        let verdict = if trace.problem.is_empty() {
            format!("{} answered in {total} ms", trace.agent)
        } else {
            trace.problem.clone()
        };
        format!("{}\n\n{verdict}", columns.render(session.printer.palette()))
    })?;
    Ok(Exit::failed_if(!trace.problem.is_empty()))
}

/// Each hop's start, end and relay, with the time that was not spent further down.
fn steps(trace: &Trace) -> Vec<([String; 3], f64)> {
    let mut stops =
        Vec::from_iter(trace.hops.iter().map(|hop| (format!("{}/{}", hop.site, hop.master), hop.elapsed_us)));
    stops.push((if trace.problem.is_empty() { trace.agent.clone() } else { String::new() }, 0));
    let step = |(pair, hop): (&[(String, u64)], &brine_proto::wire::Hop)| {
        (
            [pair[0].0.clone(), pair[1].0.clone(), hop.relay.clone()],
            milliseconds(pair[0].1.saturating_sub(pair[1].1)),
        )
    };
    stops.windows(2).zip(&trace.hops).map(step).collect()
}
