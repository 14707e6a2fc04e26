//! The fast-forward rule: what a master may do about its folders, so that a standby never rolls the fleet back.

use brine_proto::wire::{FolderBase, Mark};

/// What a scan found.
pub struct Found<'a> {
    pub manifest: &'a [u8],
    pub has_files: bool,
    /// The roots in the settings. One that was taken out of them has not gone missing.
    pub roots: &'a [String],
    pub populated: &'a [String],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    InStep,
    FastForward,
    Stale,
    Diverged,
    /// There is nothing in the folders, and there never was.
    Unused,
    /// This root has gone missing or been emptied.
    Emptied(String),
}

/// Revisions are compared by number too: after a rollback, the same tree is a decision not to be undone.
pub fn judge(base: &FolderBase, found: &Found, current: Option<&Mark>) -> Standing {
    if current.is_some_and(|current| current.manifest == found.manifest) {
        return Standing::InStep;
    }
    let is_untouched = base.held.as_ref().is_none_or(|held| held.manifest == found.manifest);
    let has_gone =
        |root: &&String| found.roots.contains(root) && !(found.has_files && found.populated.contains(root));
    match base.populated.iter().find(has_gone) {
        Some(root) if !is_untouched => Standing::Emptied(root.clone()),
        _ if !found.has_files => Standing::Unused,
        _ if current.is_none() || current == base.held.as_ref() || current == base.proposed.as_ref() => {
            Standing::FastForward
        }
        _ if is_untouched => Standing::Stale,
        _ => Standing::Diverged,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(manifest: &'static str, number: u64) -> Option<Mark> {
        Some(Mark { manifest: manifest.into(), number })
    }

    fn judged(held: Option<Mark>, found: &str, current: Option<Mark>) -> Standing {
        let roots = ["/srv/salt".to_owned()];
        let base = FolderBase { populated: roots[..held.iter().len()].into(), held, proposed: None };
        let has_files = found != "empty";
        let populated = &roots[..usize::from(has_files)];
        judge(
            &base,
            &Found { manifest: found.as_bytes(), has_files, roots: &roots, populated },
            current.as_ref(),
        )
    }

    #[test]
    fn only_an_edit_of_the_current_revision_is_a_fast_forward() {
        assert_eq!(judged(None, "a", None), Standing::FastForward);
        assert_eq!(judged(mark("a", 1), "b", mark("a", 1)), Standing::FastForward);
        assert_eq!(judged(mark("a", 1), "b", mark("b", 2)), Standing::InStep);
        assert_eq!(judged(mark("a", 1), "a", mark("b", 2)), Standing::Stale);
        assert_eq!(judged(None, "a", mark("b", 2)), Standing::Stale);
        assert_eq!(judged(mark("a", 1), "c", mark("b", 2)), Standing::Diverged);
    }

    #[test]
    fn a_master_that_missed_a_rollback_does_not_undo_it() {
        assert_eq!(judged(mark("a", 1), "b", mark("a", 3)), Standing::Diverged);
    }

    #[test]
    fn an_empty_root_is_never_a_fast_forward() {
        assert_eq!(judged(None, "empty", None), Standing::Unused);
        assert_eq!(judged(None, "empty", mark("a", 1)), Standing::Unused);
        assert_eq!(judged(mark("a", 1), "empty", mark("a", 1)), Standing::Emptied("/srv/salt".to_owned()));
    }

    #[test]
    fn a_commit_whose_answer_was_lost_still_counts_as_the_base() {
        let base = FolderBase { held: mark("a", 1), proposed: mark("b", 2), populated: vec![] };
        let found = Found { manifest: b"c", has_files: true, roots: &[], populated: &[] };
        assert_eq!(judge(&base, &found, mark("b", 2).as_ref()), Standing::FastForward);
    }
}
