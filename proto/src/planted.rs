//! Bugs planted on purpose, to show that `brine chaos` finds them.
//!
//! Only the tests turn the feature `planted-bugs` on, and an optimised build ignores it. Anywhere else
//! [`is_on`] is the constant `false`.

/// Whether `BRINE_PLANTED_BUG` names this bug.
#[cfg(all(feature = "planted-bugs", debug_assertions))]
pub fn is_on(bug: &str) -> bool {
    std::env::var_os("BRINE_PLANTED_BUG").is_some_and(|chosen| chosen == bug)
}

#[cfg(not(all(feature = "planted-bugs", debug_assertions)))]
pub const fn is_on(_bug: &str) -> bool {
    false
}
