//! File roots, pillar, top files and renderers.

use super::Setting;

pub const SETTINGS: &[Setting] = &[];
