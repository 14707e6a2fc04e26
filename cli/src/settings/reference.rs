//! Writes the tables of docs/settings.md, and fails when they are stale.

use std::fmt::Write;

use brine_proto::settings::{Kind, Role, Setting, TOPICS};

use super::foreign::{NEEDLESS, UNSAFE};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
const MARK: &str = "<!-- Generated from here on: UPDATE_DOCS=1 cargo test -p brine-cli reference -->\n";

fn row(setting: &Setting) -> String {
    let file = match setting.role {
        Role::Master => "master",
        Role::Agent => "minion",
        Role::Both => "both",
    };
    let note = match setting.kind {
        Kind::RootedPath => " Rooted.".to_owned(),
        Kind::Choice(words) => format!(" One of `{}`.", words.join("`, `")),
        _ => String::new(),
    };
    let cells = [
        &format!("`{}`", setting.name),
        file,
        &format!("`{}`", setting.default),
        &format!("{}{note}", setting.about),
    ];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn tables() -> Result<String, std::fmt::Error> {
    let mut page = String::new();
    for (topic, settings) in TOPICS {
        writeln!(page, "\n## {topic}\n\n| setting | file | default | meaning |\n| --- | --- | --- | --- |")?;
        page.extend(settings.iter().map(row));
    }
    let foreign = [("Refused when on", "what to do", UNSAFE), ("Not needed", "why", NEEDLESS)];
    for (title, column, table) in foreign {
        writeln!(page, "\n## {title}\n\n| setting | {column} |\n| --- | --- |")?;
        for (names, why) in table {
            writeln!(page, "| `{}` | {why} |", names.split_whitespace().collect::<Vec<_>>().join("`, `"))?;
        }
    }
    Ok(page)
}

#[test]
fn the_settings_page_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let current = [introduction, MARK, &tables().unwrap()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, current).unwrap();
    } else {
        assert!(
            page == current,
            "docs/settings.md is stale; run UPDATE_DOCS=1 cargo test -p brine-cli reference"
        );
    }
}
