//! `brine cluster status`: the masters, and whether the cluster can take commands.

use anyhow::{Context, Result};
use brine_proto::wire::{ClusterReport, Empty, MasterReport};
use brine_proto::{Map, Value, level, map};

use super::{health, upgrade};
use crate::exit::Exit;
use crate::fleet::words::{counted, or_null, size};
use crate::fleet::{Session, SessionFlags, content};
use crate::operator::Operator;
use crate::output::{Colour, Columns, Palette};

pub async fn show(session: &Session, flags: &SessionFlags) -> Result<Exit> {
    let report = fetch(&session.operator).await?;
    session.report(flags, data(&report), || readable(&report, session.printer.palette()))?;
    Ok(Exit::failed_if(!report.problem.is_empty()))
}

pub async fn fetch(operator: &Operator) -> Result<ClusterReport> {
    operator.call(|mut client| async move { client.cluster_status(Empty {}).await }).await
}

pub fn named<'a>(report: &'a ClusterReport, name: &str) -> Result<&'a MasterReport> {
    let names = || report.masters.iter().map(|master| master.name.as_str()).collect::<Vec<_>>().join(", ");
    let found = report.masters.iter().find(|master| master.name == name);
    found.with_context(|| format!("no master is called {name}; the cluster has {}", names()))
}

fn data(report: &ClusterReport) -> Map {
    map! {
        "cluster_id" => or_null(&report.cluster_id),
        "asked" => &report.asked,
        "available" => report.problem.is_empty(),
        "problem" => or_null(&report.problem),
        "leader" => or_null(&report.leader),
        "term" => report.term,
        "level" => level::stated(report.level),
        "failures_tolerated" => report.failures_tolerated,
        "root_fingerprint" => or_null(&report.root_fingerprint),
        "job_cache_bytes" => report.job_cache_bytes,
        "warnings" => Value::from_iter(&report.warnings),
        "masters" => report.masters.iter().map(|master| master_data(master, health::furthest(report))).collect::<Value>(),
    }
}

fn master_data(master: &MasterReport, furthest: u64) -> Map {
    let state = master.state.as_ref();
    map! {
        "name" => &master.name,
        "address" => &master.address,
        "role" => &master.role,
        "reachable" => master.reachable,
        "version" => state.map(|state| &state.version),
        "applied" => state.map(|state| state.applied),
        "lag" => state.map(|state| furthest - state.applied),
        "level" => state.map(|state| level::stated(state.level)),
        "in_step" => state.map(|state| !state.behind),
        "draining" => state.map(|state| state.draining),
        "compacted" => state.map(|state| state.compacted),
        "agents" => state.map(|state| state.agents),
        "free_disk_bytes" => state.map(|state| state.free_disk_bytes),
        "folders" => content::folders_data(master),
    }
}

fn readable(report: &ClusterReport, palette: Palette) -> String {
    let name = if report.cluster_id.is_empty() {
        "The cluster".to_owned()
    } else {
        format!("Cluster {}", report.cluster_id)
    };
    let (colour, health) = match report.failures_tolerated {
        _ if !report.problem.is_empty() => (Colour::Red, format!("cannot take commands: {}", report.problem)),
        0 => (Colour::LightYellow, "is available, but cannot lose a master".to_owned()),
        spare => (Colour::Green, format!("is available, and can lose {}", counted(spare.into(), "master"))),
    };
    let facts = format!(
        "Asked:      {}\nTerm:       {}\nLevel:      {}\nJob cache:  {}\nRoot key:   {}",
        report.asked,
        report.term,
        level::stated(report.level),
        size(report.job_cache_bytes),
        report.root_fingerprint
    );
    let warnings = report.warnings.iter().map(|warning| format!("Warning: {warning}\n"));
    let advice = upgrade::is_under_way(report).then(|| upgrade::advice(report) + "\n");
    let notes: String = warnings.chain(advice).chain([content::folder_notes(&report.masters)]).collect();
    [
        palette.paint(colour, &format!("{name} {health}")),
        table(report).render(palette),
        palette.guarded(&format!("{facts}\n\n{notes}")).into(),
    ]
    .join("\n\n")
}

fn table(report: &ClusterReport) -> Columns {
    let mut table = Columns::new(&[
        "MASTER",
        "ADDRESS",
        "ROLE",
        "APPLIED",
        "LAG",
        "AGENTS",
        "FREE DISK",
        "VERSION",
        "LEVEL",
        "FILES",
        "PILLAR",
    ]);
    for master in &report.masters {
        let role = if master.reachable { &master.role } else { "unreachable" };
        let mut cells = vec![master.name.clone(), master.address.clone(), role.to_owned()];
        if let Some(state) = &master.state {
            cells.extend([
                state.applied.to_string(),
                (health::furthest(report) - state.applied).to_string(),
                state.agents.to_string(),
                size(state.free_disk_bytes),
                state.version.clone(),
                level::stated(state.level).to_string(),
            ]);
            cells.extend(content::folder_cells(master));
        }
        let colour = if master.reachable { Colour::LightYellow } else { Colour::Red };
        table.push(cells, health::ailment(master).map(|_| colour));
    }
    table
}
