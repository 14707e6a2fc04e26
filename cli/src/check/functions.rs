//! Which functions a tree uses, and whether each is native, bridged or missing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use brine_modules::{Context, Kind, Support};
use brine_sls::Files;
use brine_sls::compile::Chunk;
use brine_sls::roots::ANY_ENV;
use regex::Regex;

/// Files that may call functions whether or not anything has read them.
const TEMPLATE_SUFFIXES: [&str; 4] = [".sls", ".jinja", ".j2", ".tmpl"];

/// Each function with the most that any use of it asks for.
#[derive(Default)]
pub struct Census(BTreeMap<(Kind, String), Support>);

impl Census {
    fn note(&mut self, kind: Kind, name: &str, support: Support) {
        let known = self.0.entry((kind, name.to_owned())).or_insert(Support::Native);
        *known = support.max(known.clone());
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|((kind, name), support)| self.note(kind, &name, support));
    }

    pub fn add_chunk(&mut self, context: &Context, chunk: &Chunk) {
        self.note(
            Kind::State,
            &format!("{}.{}", chunk.state, chunk.function),
            Support::of_chunk(context, chunk),
        );
        for name in functions_called_by(chunk) {
            self.note(Kind::Function, name, Support::of(context, Kind::Function, name));
        }
    }

    /// Adds what the files name in any branch, such as those for other systems.
    pub fn add_written(
        &mut self,
        context: &Context,
        files: &dyn Files,
        with_states: bool,
    ) -> anyhow::Result<()> {
        let mut names = BTreeSet::new();
        for env in files.envs()?.iter().filter(|env| *env != ANY_ENV) {
            for entry in files.list(env, "")? {
                if TEMPLATE_SUFFIXES.iter().any(|suffix| entry.path.ends_with(suffix)) {
                    let bytes = files.read(env, &entry.path)?.unwrap_or_default();
                    let is_state_file = with_states && holds_states(&entry.path);
                    names.extend(written(&String::from_utf8_lossy(&bytes), is_state_file));
                }
            }
        }
        names.into_iter().for_each(|(kind, name)| self.note(kind, &name, Support::of(context, kind, &name)));
        Ok(())
    }

    /// A line for each function that is not native, or for every one, and then the totals.
    pub fn describe(&self, with_native: bool) -> String {
        let mut rows: Vec<_> =
            self.0.iter().filter(|(_, support)| with_native || **support != Support::Native).collect();
        rows.sort_by_key(|(_, support)| {
            ["native", "bridged", "missing"].iter().position(|word| *word == verdict(support))
        });
        let width = rows.iter().map(|((_, name), _)| name.len()).max().unwrap_or_default();
        let lines = rows.into_iter().map(|((kind, name), support)| {
            let remark = match support {
                Support::Native => String::new(),
                Support::Tree => "the tree's own Python".to_owned(),
                Support::Salt(remark) if remark.is_empty() => "Salt".to_owned(),
                Support::Salt(remark) => format!("Salt, {remark}"),
                Support::Missing(remedy) => remedy.clone(),
            };
            let kind = if *kind == Kind::State { "state" } else { "function" };
            format!("{:7}  {kind:8}  {name:width$}  {remark}", verdict(support)).trim_end().to_owned() + "\n"
        });
        let count = |word| self.0.values().filter(|support| verdict(support) == word).count();
        let (native, bridged, missing) = (count("native"), count("bridged"), count("missing"));
        format!(
            "{}Functions: {native} native, {bridged} bridged, {missing} missing.",
            lines.collect::<String>()
        )
    }
}

fn verdict(support: &Support) -> &'static str {
    match support {
        Support::Native => "native",
        Support::Tree | Support::Salt(_) => "bridged",
        Support::Missing(_) => "missing",
    }
}

/// Formulas keep sample pillar among their states.
fn holds_states(path: &str) -> bool {
    path.ends_with(".sls") && path.split('/').all(|part| part != "pillar" && part != "top.sls")
}

/// The execution functions of a `module` state and of any state's conditions.
fn functions_called_by(chunk: &Chunk) -> Vec<&str> {
    let conditions =
        ["onlyif", "unless"].iter().filter_map(|name| chunk.args.get(*name)?.as_list()).flatten();
    let mut names: Vec<_> = conditions.filter_map(|condition| condition.get("fun")?.as_str()).collect();
    if chunk.state == "module" {
        let keys = chunk.args.keys().filter_map(|key| key.as_str()?.split(':').next());
        let listed: Vec<_> = keys.filter(|key| key.contains('.')).collect();
        names.extend(if listed.is_empty() { Vec::from_iter(chunk.name.as_str()) } else { listed });
    }
    names
}

/// The functions that a template calls by name, and the states that stand directly under an id.
fn written(text: &str, is_state_file: bool) -> Vec<(Kind, String)> {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\b_*salt_*(?:\[\s*["'](\w+\.\w+)["']\s*\]|\.(\w+\.\w+))\s*\("#));
    static STATE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^ {1,4}([a-z][a-z0-9_]*\.[a-z][a-z0-9_]*):?\s*$"));
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{#.*?#\}|\{%.*?%\}"));

    let calls = CALL.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    let mut names: Vec<_> = calls.map(|name| (Kind::Function, name.as_str().to_owned())).collect();
    let yaml = COMMENT.replace_all(if is_state_file { text } else { "" }, "");
    // The indentation of the first line under the current id.
    let mut depth = None;
    for line in yaml.lines().filter(|line| !line.trim_start().starts_with('#') && !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        depth = if indent == 0 { None } else { depth.or(Some(indent)) };
        let state = STATE.captures(line).filter(|_| depth == Some(indent));
        names.extend(state.map(|found| (Kind::State, found[1].to_owned())));
    }
    names
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed, and tested")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_in_every_branch_but_not_in_a_states_data() {
        let text = "{% if salt['grains.get']('os') %}\r\nweb:\r\n  {% if x %}\r\n  lvm.lv_present:\r\n  {% endif %}\r\n    \
                    - contents:\r\n        nginx.conf:\r\n  test.nop\r\n{% endif %}{{ salt.mysql.query('x') }}";
        let names: Vec<_> = written(text, true).into_iter().map(|(_, name)| name).collect();
        assert_eq!(names, ["grains.get", "mysql.query", "lvm.lv_present", "test.nop"]);
    }
}
