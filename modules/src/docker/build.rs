//! Packing a folder for a build, without what its `.dockerignore` names.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use anyhow::Context as _;
use brine_proto::disk::read_if_present;
use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use crate::Result;
use crate::disk::Doing;

/// Each pattern, with whether it leaves out or brings back. The last that matches a path or its folders counts.
struct Rules(Vec<(Pattern, bool)>);

impl Rules {
    fn parse(text: &str) -> Result<Self> {
        let lines =
            text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).map(str::trim);
        let rule = |line: &str| {
            let (pattern, leaves_out) =
                line.strip_prefix('!').map_or((line, true), |rest| (rest.trim(), false));
            let parts: Vec<_> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
            let pattern = Pattern::new(&parts.join("/").replace("[^", "[!"));
            Ok((pattern.with_context(|| format!("`{line}` in .dockerignore is not valid"))?, leaves_out))
        };
        lines.filter(|line| !line.is_empty()).map(rule).collect::<Result<_>>().map(Self)
    }

    fn leave_out(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let named = || path.ancestors().filter(|each| !each.as_os_str().is_empty());
        let applies =
            |(pattern, _): &&(Pattern, bool)| named().any(|each| pattern.matches_path_with(each, options));
        self.0.iter().rfind(applies).is_some_and(|(_, leaves_out)| *leaves_out)
    }
}

/// A tar archive in a file that has no name.
pub fn pack(folder: &Path, dockerfile: &str) -> Result<File> {
    let ignore = folder.join(".dockerignore");
    let rules = Rules::parse(&String::from_utf8_lossy(
        &read_if_present(&ignore).doing("read", &ignore)?.unwrap_or_default(),
    ))?;
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    archive.follow_symlinks(false);
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder)?;
        if name == Path::new(dockerfile) || !rules.leave_out(name) {
            archive.append_path_with_name(entry.path(), name).doing("pack", entry.path())?;
        }
    }
    let mut file = archive.into_inner()?;
    file.rewind()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rule_for_a_path_or_its_folders_counts() {
        let rules = Rules::parse("\u{feff}/secrets/\r\n# note\r\n*.md\r\n!README.md\r\n**/*.key").unwrap();
        let paths = ["secrets/a/b", "NEWS.md", "README.md", "docs/a.md", "a.key", "a/b/c.key", "main.c"];
        let kept: Vec<_> = paths.into_iter().filter(|path| !rules.leave_out(Path::new(path))).collect();
        assert_eq!(kept, ["README.md", "docs/a.md", "main.c"]);
    }
}
