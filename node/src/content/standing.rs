//! The fast-forward rule: what a master may do about its folders, so that a standby never rolls the fleet back.

use brine_proto::wire::FolderBase;

/// What a scan found.
pub struct Found<'a> {
    pub manifest: &'a [u8],
    pub has_files: bool,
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

/// `current` is the manifest of the cluster's current revision.
pub fn judge(base: &FolderBase, found: &Found, current: Option<&[u8]>) -> Standing {
    if current == Some(found.manifest) {
        return Standing::InStep;
    }
    let emptied = base.populated.iter().find(|root| !found.has_files || !found.populated.contains(root));
    match (emptied, current) {
        (Some(root), Some(_)) if base.manifest != found.manifest => Standing::Emptied(root.clone()),
        _ if !found.has_files => Standing::Unused,
        (_, None) => Standing::FastForward,
        (_, Some(current)) if base.manifest == current || base.proposed == current => Standing::FastForward,
        _ if base.manifest.is_empty() || base.manifest == found.manifest => Standing::Stale,
        _ => Standing::Diverged,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(base: &'static str, found: &str, current: Option<&str>) -> Standing {
        let populated = if base.is_empty() { vec![] } else { vec!["/srv/salt".to_owned()] };
        let base = FolderBase { manifest: base.into(), populated, ..FolderBase::default() };
        let populated = if found == "empty" { vec![] } else { vec!["/srv/salt".to_owned()] };
        let found = Found { manifest: found.as_bytes(), has_files: found != "empty", populated: &populated };
        judge(&base, &found, current.map(str::as_bytes))
    }

    #[test]
    fn only_an_edit_of_the_current_revision_is_a_fast_forward() {
        assert_eq!(judged("", "one", None), Standing::FastForward);
        assert_eq!(judged("one", "two", Some("one")), Standing::FastForward);
        assert_eq!(judged("one", "two", Some("two")), Standing::InStep);
        assert_eq!(judged("one", "one", Some("two")), Standing::Stale);
        assert_eq!(judged("", "one", Some("two")), Standing::Stale);
        assert_eq!(judged("one", "three", Some("two")), Standing::Diverged);
    }

    #[test]
    fn an_empty_root_is_never_a_fast_forward() {
        assert_eq!(judged("", "empty", None), Standing::Unused);
        assert_eq!(judged("", "empty", Some("one")), Standing::Unused);
        assert_eq!(judged("one", "empty", Some("one")), Standing::Emptied("/srv/salt".to_owned()));
    }

    #[test]
    fn a_commit_whose_answer_was_lost_still_counts_as_the_base() {
        let base = FolderBase { manifest: "one".into(), proposed: "two".into(), populated: vec![] };
        let found = Found { manifest: b"three", has_files: true, populated: &[] };
        assert_eq!(judge(&base, &found, Some(b"two")), Standing::FastForward);
    }
}
