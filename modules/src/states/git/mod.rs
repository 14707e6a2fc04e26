//! `git`: repositories and their settings.

mod checkout;
mod config;
mod latest;
mod origin;

use crate::{StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<latest::Latest>("latest"),
    state::<checkout::Cloned>("cloned"),
    state::<checkout::Detached>("detached"),
    state::<checkout::Present>("present"),
    state::<config::Set>("config_set"),
    state::<config::Unset>("config_unset"),
];
