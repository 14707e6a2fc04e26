//! `brine content`: the cluster's revisions of the file roots and pillar roots, and each master's folders.

use anyhow::Result;
use brine_proto::wire::{
    self, ContentChange, ContentChanges, ContentReport, Empty, FolderState, FolderStatus, MasterReport,
    PublishContentRequest, PullContentRequest, Revision, RollBackRequest, TREES, Tree,
};
use brine_proto::{Map, Value, map};

use super::words::{counted, or_null, size, timestamp};
use super::{Session, SessionFlags, block_on};
use crate::exit::Exit;
use crate::flags::Invocation;
use crate::output::{Colour, Columns, Palette};

/// How many changed paths are listed for people to read. `--out` gives them all.
const PATHS_SHOWN_MAX: usize = 50;

/// Look at and move the cluster's revisions of the file roots and the pillar roots.
#[derive(clap::Parser)]
struct Flags {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    session: SessionFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the current revisions, and how each master's folders stand to them
    Status,
    /// List the revisions that are kept, newest first
    Log(Trees),
    /// Make this master's folders the current revision
    Publish {
        /// Even if they are empty, or would undo changes made through another master
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        trees: Trees,
    },
    /// Make this master's folders match the current revision
    Pull(Trees),
    /// Make an earlier revision of the file roots the current one
    Rollback {
        /// Its number in the log; without one, the revision before the current one
        number: Option<u64>,
        /// Of the pillar roots instead
        #[arg(long)]
        pillar: bool,
    },
}

#[derive(clap::Args)]
struct Trees {
    /// Only the file roots
    #[arg(long, conflicts_with = "pillar")]
    files: bool,
    /// Only the pillar roots
    #[arg(long)]
    pillar: bool,
}

impl Trees {
    fn chosen(&self) -> Vec<i32> {
        let is_left_out = |tree: &Tree| if *tree == Tree::Files { self.pillar } else { self.files };
        TREES.into_iter().filter(|tree| !is_left_out(tree)).map(Into::into).collect()
    }
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let Flags { action, session: flags } = invocation.parse(&[])?;
    let session = flags.open(invocation)?;
    block_on(async {
        let (data, readable) = action.carry_out(&session).await?;
        session.report(&flags, data, || readable).map(|()| Exit::OK)
    })
}

impl Action {
    /// The answer as data, and as text to read.
    async fn carry_out(self, session: &Session) -> Result<(Value, String)> {
        let (operator, palette) = (&session.operator, session.printer.palette());
        Ok(match self {
            Self::Status => status(
                &operator.call(|mut client| async move { client.content_status(Empty {}).await }).await?,
                palette,
            ),
            Self::Log(trees) => {
                let mut log = operator
                    .call(|mut client| async move { client.content_log(Empty {}).await })
                    .await?
                    .revisions;
                log.retain(|revision| trees.chosen().contains(&revision.tree));
                (log.iter().map(revision_data).collect(), revision_columns(&log, palette))
            }
            Self::Publish { force, trees } => {
                let request =
                    PublishContentRequest { request_id: wire::request_id(), trees: trees.chosen(), force };
                changes(
                    &operator
                        .call_local(|mut client| async move { client.publish_content(request).await })
                        .await?,
                    "published",
                    palette,
                )
            }
            Self::Pull(trees) => {
                let request = PullContentRequest { trees: trees.chosen() };
                changes(
                    &operator
                        .call_local(|mut client| async move { client.pull_content(request).await })
                        .await?,
                    "pulled",
                    palette,
                )
            }
            Self::Rollback { number, pillar } => {
                let tree = if pillar { Tree::Pillar } else { Tree::Files };
                let request = &RollBackRequest { request_id: wire::request_id(), tree: tree.into(), number };
                let reply = operator
                    .call(|mut client| async move { client.roll_back_content(request.clone()).await })
                    .await?;
                changes(&reply, "rolled back", palette)
            }
        })
    }
}

fn status(report: &ContentReport, palette: Palette) -> (Value, String) {
    let current = |tree| report.current.iter().find(|revision| revision.tree() == tree).map(revision_data);
    let data = map! {
        "current" => Map::from_iter(TREES.map(|tree| (tree.to_string(), current(tree)))),
        "masters" => report.masters.iter().map(|master| (&master.name, folders_data(master))).collect::<Map>(),
    };
    let mut masters = Columns::new(&["MASTER", "FILES", "PILLAR"]);
    for master in &report.masters {
        let is_diverged = folders(master).iter().any(|folder| folder.state() == FolderState::Diverged);
        masters.push(
            [master.name.clone()].into_iter().chain(folder_cells(master)),
            is_diverged.then_some(Colour::Red),
        );
    }
    let notes = palette.guarded(&folder_notes(&report.masters)).into_owned();
    (data.into(), [revision_columns(&report.current, palette), masters.render(palette), notes].join("\n\n"))
}

fn changes(reply: &ContentChanges, verb: &str, palette: Palette) -> (Value, String) {
    let data = |change: &ContentChange| {
        let fields = map! {
            "revision" => change.revision.as_ref().map(revision_data),
            "changed" => change.changed.clone(),
            "notes" => change.notes.clone(),
        };
        (change.tree().to_string(), fields)
    };
    let text: Vec<_> = reply.changes.iter().flat_map(|change| change_lines(change, verb)).collect();
    (reply.changes.iter().map(data).collect::<Map>().into(), palette.guarded(&text.join("\n")).into_owned())
}

fn change_lines(change: &ContentChange, verb: &str) -> Vec<String> {
    let done = match change.changed.len() {
        0 => "nothing to do".to_owned(),
        count => format!("{verb} {}", counted(count as u64, "change")),
    };
    let revision =
        change.revision.as_ref().map(|revision| format!("; the current revision is {}", revision.number));
    let mut lines = vec![format!("{}: {done}{}", change.tree(), revision.unwrap_or_default())];
    lines.extend(change.changed.iter().take(PATHS_SHOWN_MAX).map(|path| format!("  {path}")));
    lines.extend(
        change
            .changed
            .get(PATHS_SHOWN_MAX..)
            .filter(|rest| !rest.is_empty())
            .map(|rest| format!("  and {} more", rest.len())),
    );
    lines.extend(change.notes.iter().map(|note| format!("note: {note}")));
    lines
}

fn revision_data(revision: &Revision) -> Map {
    map! {
        "tree" => revision.tree().to_string(),
        "number" => revision.number,
        "time" => timestamp(revision.time),
        "master" => &revision.master,
        "user" => or_null(&revision.user),
        "note" => or_null(&revision.note),
        "files" => revision.files,
        "bytes" => revision.bytes,
        "manifest" => hex::encode(&revision.manifest),
    }
}

fn revision_columns(revisions: &[Revision], palette: Palette) -> String {
    if revisions.is_empty() {
        return "No revision yet.".to_owned();
    }
    let mut columns = Columns::new(&["TREE", "REVISION", "TIME", "FILES", "SIZE", "MASTER", "BY", "NOTE"]);
    for revision @ Revision { number, time, master, user, note, files, bytes, .. } in revisions {
        let (tree, time) = (revision.tree().to_string(), timestamp(*time).unwrap_or_default());
        let user = if user.is_empty() { "(automatic)" } else { user };
        columns.push(
            [&tree, &number.to_string(), &time, &files.to_string(), &size(*bytes), master, user, note],
            None,
        );
    }
    columns.render(palette)
}

fn folders(master: &MasterReport) -> &[FolderStatus] {
    master.state.as_ref().map_or(&[], |state| &state.folders)
}

/// The state of each of a master's trees, or nothing if it is out of reach.
pub(super) fn folders_data(master: &MasterReport) -> Option<Map> {
    let entry = |folder: &FolderStatus| {
        (
            folder.tree().to_string(),
            map! { "state" => folder.state().to_string(), "detail" => or_null(&folder.detail) },
        )
    };
    master.state.is_some().then(|| folders(master).iter().map(entry).collect())
}

pub(super) fn folder_cells(master: &MasterReport) -> [String; 2] {
    let folder = |tree| folders(master).iter().find(|folder| folder.tree() == tree);
    TREES.map(|tree| folder(tree).map_or("unknown".to_owned(), |folder| folder.state().to_string()))
}

/// A line for each folder that has something to explain.
pub(super) fn folder_notes(masters: &[MasterReport]) -> String {
    let mut notes = String::new();
    for master in masters {
        for folder in folders(master).iter().filter(|folder| !folder.detail.is_empty()) {
            notes += &format!("{}, {} {}: {}\n", master.name, folder.tree(), folder.state(), folder.detail);
            if folder.state() == FolderState::Diverged {
                notes += "hint: on that master, `brine content pull` takes the cluster's and `brine content publish --force` keeps its own\n";
            }
        }
    }
    notes
}
