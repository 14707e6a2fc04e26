//! State runs, grains and execution modules.

use super::Setting;

pub const SETTINGS: &[Setting] = &[];
