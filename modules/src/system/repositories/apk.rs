//! apk's repositories, which are named by their lines in its list.

use brine_proto::{Map, map};

use super::{Amendment, Definition, Repositories};
use crate::Result;
use crate::system::{one_line, read_table, with_line, write_table};

const FILE: &str = "/etc/apk/repositories";

pub struct Apk;

fn address(line: &str) -> &str {
    line.trim_start_matches('#').trim()
}

fn describe(line: &str) -> Map {
    map! { "file" => FILE, "uri" => address(line), "enabled" => !line.starts_with('#') }
}

impl Apk {
    fn amend(&self, name: &str, line: Option<String>) -> Result<Option<Amendment>> {
        one_line("name", name)?;
        let (old, new) = (self.get(name)?, line.as_deref().map(describe).unwrap_or_default());
        let text = with_line(&read_table(FILE)?, |known| address(known) == name, line.as_deref());
        Ok((old != new).then(|| Amendment::new(old, new, move |_, _| write_table(FILE, &text))))
    }
}

impl Repositories for Apk {
    fn list(&self) -> Result<Map> {
        Ok(read_table(FILE)?
            .lines()
            .filter(|line| line.contains('/'))
            .map(|line| (address(line), describe(line)))
            .collect())
    }

    fn get(&self, name: &str) -> Result<Map> {
        Ok(read_table(FILE)?.lines().find(|line| address(line) == name).map(describe).unwrap_or_default())
    }

    fn define(&self, name: &str, definition: &Definition) -> Result<Option<Amendment>> {
        self.amend(name, Some(if definition.is_enabled()? { name.into() } else { format!("#{name}") }))
    }

    fn remove(&self, name: &str, _: &Definition) -> Result<Option<Amendment>> {
        self.amend(name, None)
    }
}
