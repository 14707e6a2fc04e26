//! Folders, logging and output.

use super::Setting;

pub const SETTINGS: &[Setting] = &[];
