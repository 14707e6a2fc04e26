//! The arguments that relate one state to another.

/// Every such argument. The compiler takes them, so no state function sees one.
pub const KEYWORDS: &[&str] = &[
    "require",
    "require_any",
    "require_in",
    "watch",
    "watch_any",
    "watch_in",
    "onchanges",
    "onchanges_any",
    "onchanges_in",
    "onfail",
    "onfail_any",
    "onfail_all",
    "onfail_in",
    "prereq",
    "prereq_in",
    "listen",
    "listen_in",
    "use",
    "use_in",
];

/// How a state depends on another. Where states wait on the same one, later kinds draw it forward first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    OnFail,
    OnFailAny,
    OnFailAll,
    Require,
    RequireAny,
    OnChanges,
    OnChangesAny,
    Watch,
    WatchAny,
    /// It runs first, and only if a dry run of the other state predicts changes.
    Prereq,
}

impl Kind {
    /// In the order in which a state's requisites are resolved.
    pub(super) const ALL: [Self; 10] = [
        Self::Require,
        Self::RequireAny,
        Self::Watch,
        Self::WatchAny,
        Self::Prereq,
        Self::OnFail,
        Self::OnFailAny,
        Self::OnFailAll,
        Self::OnChanges,
        Self::OnChangesAny,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::OnFail => "onfail",
            Self::OnFailAny => "onfail_any",
            Self::OnFailAll => "onfail_all",
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::OnChanges => "onchanges",
            Self::OnChangesAny => "onchanges_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Prereq => "prereq",
        }
    }
}

/// Whether `key` lists what its own state depends on. Such lists grow under `extend`, where others are replaced.
pub(super) fn is_direct(key: &str) -> bool {
    KEYWORDS.contains(&key) && key != "use" && !key.ends_with("_in")
}
