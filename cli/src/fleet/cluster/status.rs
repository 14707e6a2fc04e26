//! `brine cluster status`: the masters, and whether the cluster can take commands.

use anyhow::Result;
use brine_proto::wire::{ClusterReport, Empty, MasterReport};
use brine_proto::{Map, Value, map};

use crate::exit::Exit;
use crate::fleet::words::{counted, or_null, size};
use crate::fleet::{Session, SessionFlags, content};
use crate::output::{Colour, Columns, Palette};

pub async fn show(session: &Session, flags: &SessionFlags) -> Result<Exit> {
    let report =
        session.operator.call(|mut client| async move { client.cluster_status(Empty {}).await }).await?;
    session.report(flags, data(&report), || readable(&report, session.printer.palette()))?;
    Ok(Exit::failed_if(!report.problem.is_empty()))
}

fn data(report: &ClusterReport) -> Map {
    map! {
        "cluster_id" => or_null(&report.cluster_id),
        "asked" => &report.asked,
        "available" => report.problem.is_empty(),
        "problem" => or_null(&report.problem),
        "leader" => or_null(&report.leader),
        "term" => report.term,
        "level" => brine_proto::level::stated(report.level),
        "failures_tolerated" => report.failures_tolerated,
        "root_fingerprint" => or_null(&report.root_fingerprint),
        "job_cache_bytes" => report.job_cache_bytes,
        "masters" => report.masters.iter().map(master_data).collect::<Value>(),
    }
}

fn master_data(master: &MasterReport) -> Map {
    let state = master.state.as_ref();
    map! {
        "name" => &master.name,
        "address" => &master.address,
        "role" => &master.role,
        "reachable" => master.reachable,
        "version" => state.map(|state| &state.version),
        "applied" => state.map(|state| state.applied),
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
    let mut masters = Columns::new(&[
        "MASTER",
        "ADDRESS",
        "ROLE",
        "APPLIED",
        "AGENTS",
        "FREE DISK",
        "VERSION",
        "FILES",
        "PILLAR",
    ]);
    for master in &report.masters {
        let role = if master.reachable { &master.role } else { "unreachable" };
        let mut cells = vec![master.name.clone(), master.address.clone(), role.to_owned()];
        if let Some(state) = &master.state {
            cells.extend([
                state.applied.to_string(),
                state.agents.to_string(),
                size(state.free_disk_bytes),
                state.version.clone(),
            ]);
            cells.extend(content::folder_cells(master));
        }
        masters.push(cells, (!master.reachable).then_some(Colour::Red));
    }
    let facts = format!(
        "Asked:      {}\nTerm:       {}\nJob cache:  {}\nRoot key:   {}",
        report.asked,
        report.term,
        size(report.job_cache_bytes),
        report.root_fingerprint
    );
    let notes = content::folder_notes(&report.masters);
    [
        palette.paint(colour, &format!("{name} {health}")),
        masters.render(palette),
        palette.guarded(&format!("{facts}\n\n{notes}")).into(),
    ]
    .join("\n\n")
}
