//! Where the token of a login is kept between commands.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use brine_proto::{Settings, disk};

use crate::settings;

pub struct TokenFile(pub PathBuf);

impl TokenFile {
    pub fn of(settings: &Settings) -> Self {
        let path = settings::text(settings, "token_file");
        Self(match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((relative, home)) => home.join(relative),
            None => PathBuf::from(".").join(path),
        })
    }

    pub fn read(&self) -> Option<String> {
        Some(fs::read_to_string(&self.0).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
    }

    pub fn age(&self) -> Option<Duration> {
        fs::metadata(&self.0).ok()?.modified().ok()?.elapsed().ok()
    }

    pub fn write(&self, token: &str) -> Result<()> {
        disk::write_durably(&self.0, token.as_bytes())
            .with_context(|| format!("cannot keep the token in {}; check `token_file`", self.0.display()))
    }
}
