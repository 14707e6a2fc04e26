//! Help text, made from the declarations: for `sys.doc` and for the reference page.

use crate::arguments::{Need, Parameter, Signature};

fn heading(parameter: &Parameter) -> String {
    let name = parameter.names[0];
    match parameter.need {
        Need::Required => name.to_owned(),
        Need::Optional(default) => format!("{name}={}", default.map_or("None", python_literal)),
        Need::Rest => format!("*{name}"),
        Need::Extra => format!("**{name}"),
    }
}

/// A default as Salt's users write it. Rust's wrapping, as in `Toss(true)`, says nothing to them.
pub fn python_literal(rust: &str) -> &str {
    let wrapped =
        rust.strip_suffix(')').and_then(|call| call.split_once('(')).filter(|_| !rust.starts_with('"'));
    match wrapped.map_or(rust, |(_, inner)| inner) {
        "true" => "True",
        "false" => "False",
        other => other,
    }
}

/// The call with its arguments, what it does, and a list of the arguments that need explaining. It is Markdown.
pub fn describe(name: &str, signature: &Signature) -> String {
    let parameters = signature.parameters();
    let headings: Vec<_> = parameters.iter().map(|parameter| heading(parameter)).collect();
    format!("`{name}({})`\n\n{}\n{}", headings.join(", "), signature.about, notes(signature))
}

fn notes(signature: &Signature) -> String {
    let explained = signature.parameters().into_iter().filter(|parameter| !parameter.about.is_empty());
    let note = |parameter: &Parameter| {
        format!("- `{}`: {}\n", parameter.names.join("`, `"), parameter.about.replace('\n', " "))
    };
    let mut notes: String = explained.map(note).collect();
    let lacking = signature.lacking();
    if !lacking.is_empty() {
        notes += &format!("- Refused: `{}`.\n", lacking.join("`, `"));
    }
    if notes.is_empty() { notes } else { format!("\n{notes}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Arguments;
    use crate::engine::Keywords;
    use crate::functions::FUNCTIONS;
    use crate::states::STATES;
    use crate::table::{Entry, Table};

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/modules.md");
    const MARK: &str =
        "<!-- Generated from here on: UPDATE_DOCS=1 cargo test -p brine-modules reference -->\n";

    fn chapter<E: Entry>(kind: &str, table: &Table<E>) -> String {
        let mut text = String::new();
        let all = table.all();
        for entries in all.chunk_by(|(a, _), (b, _)| a.split('.').next() == b.split('.').next()) {
            let module = entries[0].0.split('.').next().unwrap();
            text += &format!("\n### {module} {kind}\n");
            for (name, entry) in entries {
                let own_name = format!("{module}.{}", entry.names().next().unwrap());
                text += &match *name == own_name {
                    true => format!("\n#### {name}\n\n{}", describe(name, entry.signature())),
                    false => format!("\n#### {name}\n\nAnother name for `{own_name}`.\n"),
                };
            }
        }
        text
    }

    #[test]
    fn the_reference_page_is_current() {
        let page = std::fs::read_to_string(PAGE).unwrap();
        let (introduction, _) = page.split_once(MARK).unwrap();
        let keywords = Keywords::SIGNATURE;
        let current = format!(
            "{introduction}{MARK}\n## Arguments of every state\n\n{}\n{}\n## States\n{}\n## Execution functions\n{}",
            keywords.about,
            notes(&keywords),
            chapter("states", &STATES),
            chapter("functions", &FUNCTIONS),
        );
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PAGE, current).unwrap();
        } else {
            assert!(
                page == current,
                "docs/modules.md is stale; run UPDATE_DOCS=1 cargo test -p brine-modules reference"
            );
        }
    }

    fn assert_well_declared<E: Entry>(table: &Table<E>) {
        let all = table.all();
        assert!(all.is_sorted_by(|(a, _), (b, _)| a < b), "a name is in the table twice");
        for (name, entry) in all {
            assert!(!entry.signature().about.is_empty(), "{name} has no description");
            let parameters = entry.signature().parameters();
            let extra = parameters.iter().position(|parameter| parameter.need == Need::Extra);
            assert!(
                extra.is_none_or(|at| at + 1 == parameters.len()),
                "{name} has arguments after its `extra`"
            );
            let mut names: Vec<_> = parameters.iter().flat_map(|parameter| parameter.names).collect();
            names.sort();
            assert!(names.is_sorted_by(|a, b| a < b), "{name} has two arguments of one name: {names:?}");
        }
    }

    #[test]
    fn every_entry_is_described_and_has_distinct_arguments() {
        assert_well_declared(&FUNCTIONS);
        assert_well_declared(&STATES);
    }
}
