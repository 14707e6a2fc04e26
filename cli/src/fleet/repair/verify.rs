//! `brine cluster verify`.

use anyhow::Result;
use brine_proto::wire::{Empty, Inspection, Verification};
use brine_proto::{Hash, Map, Value, map};

use crate::exit::Exit;
use crate::fleet::words::or_null;
use crate::fleet::{Session, SessionFlags};
use crate::output::{Colour, Columns, Palette};

pub(super) async fn run(session: &Session, flags: &SessionFlags) -> Result<Exit> {
    let report = session.operator.repair(|mut client| async move { client.verify(Empty {}).await }).await?;
    let data = map! {
        "agreed" => agreed(&report),
        "index" => report.index,
        "masters" => report.masters.iter().map(master_data).collect::<Value>(),
    };
    session.report(flags, data, || readable(&report, session.printer.palette()))?;
    Ok(Exit::failed_if(!is_sound(&report)))
}

fn hash_of(master: &Inspection) -> Option<Hash> {
    Hash::from_slice(&master.hash)
}

/// Whether the masters that gave a hash all gave the same.
fn agreed(report: &Verification) -> bool {
    let mut hashes = report.masters.iter().filter_map(hash_of);
    hashes.next().is_some_and(|first| hashes.all(|hash| hash == first))
}

fn is_sound(report: &Verification) -> bool {
    agreed(report) && report.masters.iter().all(|master| master.problems.is_empty())
}

/// Whether at least as many masters have another hash as have this one's.
fn is_outvoted(report: &Verification, master: &Inspection) -> bool {
    let (same, other): (Vec<_>, Vec<_>) =
        report.masters.iter().filter_map(hash_of).partition(|hash| Some(*hash) == hash_of(master));
    !same.is_empty() && same.len() <= other.len()
}

fn master_data(master: &Inspection) -> Map {
    map! {
        "name" => &master.master,
        "hash" => hash_of(master).map(|hash| hash.to_string()),
        "records" => master.records,
        "problem" => or_null(&master.problems.join("\n")),
        "mended" => master.mended.clone(),
    }
}

fn readable(report: &Verification, palette: Palette) -> String {
    let (colour, verdict) = match is_sound(report) {
        true => (Colour::Green, "the masters agree, and their data is sound"),
        false => (Colour::Red, "not every master is known to be sound"),
    };
    let (mut table, mut notes) =
        (Columns::new(&["MASTER", "RECORDS", "SHA-256 OF THE STATE"]), String::new());
    for master in &report.masters {
        let differs =
            "its state differs from the others'; stop it, run `brine cluster rebuild` there, and start it";
        let differs = is_outvoted(report, master).then(|| differs.to_owned());
        let cells = hash_of(master)
            .map_or(["-".into(), "-".into()], |hash| [master.records.to_string(), hash.to_string()]);
        let is_well = differs.is_none() && master.problems.is_empty();
        table.push([&master.master].into_iter().chain(&cells), (!is_well).then_some(Colour::Red));
        let mended =
            master.mended.iter().map(|file| format!("replaced {file}, which was damaged or missing"));
        for note in differs.into_iter().chain(master.problems.iter().cloned()).chain(mended) {
            notes += &format!("{}: {note}\n", master.master);
        }
    }
    let headline = palette.paint(colour, &format!("At entry {}, {verdict}", report.index));
    [headline, table.render(palette), palette.guarded(&notes).into()].join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_replica_that_differs_from_the_majority_is_the_one_that_is_named() {
        let master =
            |state: &str| Inspection { hash: Hash::of(state.as_bytes()).into(), ..Inspection::default() };
        let report = Verification { index: 1, masters: vec![master("a"), master("b"), master("a")] };
        assert!(!agreed(&report));
        assert_eq!(
            report.masters.iter().map(|one| is_outvoted(&report, one)).collect::<Vec<_>>(),
            [false, true, false]
        );
    }
}
