//! Draws a plan as a Mermaid flowchart. Arrows point the way of the run.

use brine_sls::compile::{Chunk, Kind, Plan};
use brine_sls::python;
use indexmap::IndexMap;

/// How many characters of an ID or a name a box shows.
const LABEL_MAX: usize = 60;

pub fn mermaid(plan: &Plan) -> String {
    let mut by_sls: IndexMap<_, Vec<_>> = IndexMap::new();
    for (index, chunk) in plan.chunks.iter().enumerate() {
        by_sls.entry(chunk.sls.as_deref().unwrap_or_default()).or_default().push((index, chunk));
    }
    let mut lines = vec!["flowchart LR".to_owned()];
    for (number, (sls, chunks)) in by_sls.into_iter().enumerate() {
        lines.push(format!("  subgraph sls{number}[\"{}\"]", escape(sls)));
        lines.extend(chunks.into_iter().map(|(index, chunk)| format!("    s{index}[\"{}\"]", label(chunk))));
        lines.push("  end".to_owned());
    }
    for (index, chunk) in plan.chunks.iter().enumerate() {
        // A `prereq` is drawn once, as the order that it imposes: from the state that declares it.
        for requisite in chunk.requisites.iter().filter(|requisite| requisite.kind != Kind::Prereq) {
            let is_prereq = chunk.is_probed() && !chunk.probe_requisites().contains(requisite);
            let kind = if is_prereq { Kind::Prereq } else { requisite.kind };
            lines.push(format!("  s{} -->|{}| s{index}", requisite.on, kind.keyword()));
        }
    }
    lines.extend(
        plan.listeners.iter().map(|listener| format!("  s{} -.->|listen| s{}", listener.to, listener.chunk)),
    );
    lines.join("\n")
}

fn label(chunk: &Chunk) -> String {
    let name = Some(python::str(&chunk.name)).filter(|name| *name != chunk.id);
    let lines = [chunk.id.clone(), format!("{}.{}", chunk.state, chunk.function)].into_iter().chain(name);
    lines.map(|line| escape(&line)).collect::<Vec<_>>().join("<br/>")
}

/// Shortens `text`, and writes what Mermaid would interpret as character codes.
fn escape(text: &str) -> String {
    let shown = text.chars().take(LABEL_MAX).map(|letter| match letter {
        '"' | '#' | '<' | '>' | '&' | '`' | '%' | '\\' | '$' => format!("#{};", u32::from(letter)),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    });
    shown.chain(text.chars().nth(LABEL_MAX).map(|_| "…".to_owned())).collect()
}
