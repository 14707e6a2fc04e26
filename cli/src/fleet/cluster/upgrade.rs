//! `brine cluster upgrade`: which feature level the masters speak, and raising the cluster to it.

use anyhow::Result;
use brine_proto::wire::{ClusterReport, Empty, Finalized, MasterReport};
use brine_proto::{Value, level, map};

use super::status;
use crate::exit::Exit;
use crate::fleet::{Session, SessionFlags};
use crate::operator::Operator;
use crate::output::{Columns, Palette, say};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show each master's version and feature level, and what is left to do
    Status,
    /// Raise the cluster to the level that all its masters speak; older programs cannot come back after this
    Finalize,
}

pub async fn run(session: &Session, flags: &SessionFlags, action: Action) -> Result<Exit> {
    match action {
        Action::Status => show(session, flags).await?,
        Action::Finalize => finalize(&session.operator).await?,
    }
    Ok(Exit::OK)
}

async fn finalize(operator: &Operator) -> Result<()> {
    let Finalized { before, after } =
        operator.call(|mut client| async move { client.finalize(Empty {}).await }).await?;
    // A master that answers has applied it, and so marked its data.
    operator.survey().await;
    say(&match before == after {
        true => {
            format!("The cluster is at feature level {after} already, the highest that its masters speak.")
        }
        false => format!("The cluster has risen from feature level {before} to {after}."),
    })
}

/// A master of the first level does not pass on what newer ones say of themselves, so a newer one is asked.
pub async fn informed_report(operator: &Operator) -> Result<ClusterReport> {
    let report = status::fetch(operator).await?;
    if report.level > 0 {
        return Ok(report);
    }
    let others = operator.survey().await.into_iter().map(|master| master.report);
    Ok(others.into_iter().find(|other| other.level > 0).unwrap_or(report))
}

fn spoken(master: &MasterReport) -> Option<u32> {
    master.state.as_ref().map(|state| level::stated(state.level))
}

/// The level that `finalize` would raise the cluster to.
fn within_reach(report: &ClusterReport) -> Option<u32> {
    report.masters.iter().map(spoken).min().flatten().filter(|lowest| *lowest > level::stated(report.level))
}

/// Whether some master speaks a higher level than the cluster has.
pub fn is_under_way(report: &ClusterReport) -> bool {
    report.masters.iter().any(|master| spoken(master) > Some(level::stated(report.level)))
}

/// Where the upgrade stands, in a sentence or two.
pub fn advice(report: &ClusterReport) -> String {
    let level = level::stated(report.level);
    let highest = report.masters.iter().filter_map(spoken).max().unwrap_or(level);
    let lagging = report.masters.iter().filter(|master| spoken(master) < Some(highest));
    let lagging = lagging.map(|master| master.name.as_str()).collect::<Vec<_>>().join(", ");
    let next = match within_reach(report) {
        Some(next) => format!(
            "Every master speaks level {next}. The earlier program can come back until `brine cluster upgrade finalize`."
        ),
        None if highest > level => {
            format!("Level {highest} needs these to be upgraded and running: {lagging}.")
        }
        None => "There is nothing to finalize.".to_owned(),
    };
    format!("The cluster is at feature level {level}. {next}")
}

async fn show(session: &Session, flags: &SessionFlags) -> Result<()> {
    let report = informed_report(&session.operator).await?;
    let master_data = |master: &MasterReport| {
        let version = master.state.as_ref().map(|state| &state.version);
        map! { "name" => &master.name, "version" => version, "level" => spoken(master) }
    };
    let data = map! {
        "level" => level::stated(report.level),
        "can_finalize" => within_reach(&report).is_some(),
        "masters" => report.masters.iter().map(master_data).collect::<Value>(),
    };
    session.report(flags, data, || readable(&report, session.printer.palette()))
}

fn readable(report: &ClusterReport, palette: Palette) -> String {
    let mut masters = Columns::new(&["MASTER", "VERSION", "LEVEL"]);
    for master in &report.masters {
        let version = master.state.as_ref().map_or("unreachable", |state| &state.version);
        masters.push(
            [&master.name, version, &spoken(master).map_or(String::new(), |level| level.to_string())],
            None,
        );
    }
    format!("{}\n\n{}", masters.render(palette), palette.guarded(&advice(report)))
}
