//! Resolves requisites and listeners to the chunks that they name.

use brine_proto::Value;

use super::chunk::Chunk;
use super::graph::Graph;
use super::high::Reference;
use super::index::Index;
use super::keywords::Kind;
use super::plan::{Findings, Listener, Step, Unheard};
use crate::{Error, python};

/// How many pairs of states may depend on each other. `sls:` and globs multiply them.
const EDGES_MAX: usize = 5_000_000;

pub(super) struct Resolver<'a> {
    pub chunks: &'a [Chunk],
    pub index: Index<'a>,
    pub findings: &'a mut Findings,
}

impl Resolver<'_> {
    pub fn graph(&mut self, disabled: &[String]) -> Graph {
        let mut graph = Graph::new(self.chunks.len());
        let enabled = |kind: &Kind| !disabled.iter().any(|keyword| keyword == kind.keyword());
        let kinds: Vec<_> = Kind::ALL.into_iter().filter(enabled).collect();
        for (dependent, chunk) in self.chunks.iter().enumerate() {
            for kind in &kinds {
                for reference in chunk.references.get(kind.keyword()).into_iter().flatten() {
                    self.targets(chunk, *kind, reference)
                        .into_iter()
                        .for_each(|on| graph.depend(dependent, *kind, on));
                    if graph.edge_count() > EDGES_MAX {
                        let error = reference
                            .place
                            .error(format!("the states have more than {EDGES_MAX} requisites"));
                        self.findings
                            .errors
                            .push(error.hint("require one state that itself requires the `sls:`"));
                        return graph;
                    }
                }
            }
        }
        graph
    }

    fn targets(&mut self, chunk: &Chunk, kind: Kind, reference: &Reference) -> Vec<usize> {
        let (module, name) = split(reference);
        let found = match name {
            Value::Null => Some(Vec::new()),
            name => self.index.find(module, &python::str(name)),
        };
        found.unwrap_or_else(|| {
            self.findings.missing(|hinted| {
                dangling(&self.index, self.chunks, chunk, kind.keyword(), reference, hinted)
            });
            Vec::new()
        })
    }

    /// Who listens to whom, in the order in which the states that say so run.
    pub fn listeners(&mut self, steps: &[Step]) -> (Vec<Listener>, Vec<Unheard>) {
        let (mut listeners, mut unheard) = (Vec::new(), Vec::new());
        let runs =
            steps.iter().filter_map(|step| if let Step::Run(index) = step { Some(*index) } else { None });
        let runs: Vec<_> = runs.collect();
        let mut positions = vec![0; self.chunks.len()];
        runs.iter().enumerate().for_each(|(position, index)| positions[*index] = position);
        for own in runs {
            let chunk = &self.chunks[own];
            for keyword in ["listen", "listen_in"] {
                let pair = |other| match keyword {
                    "listen" => Listener { chunk: own, to: other },
                    _ => Listener { chunk: other, to: own },
                };
                for reference in chunk.references.get(keyword).into_iter().flatten() {
                    let (module, name) = split(reference);
                    let name = python::str(name);
                    if let Some(mut others) = self.index.find(module, &name) {
                        others.sort_by_key(|other| positions[*other]);
                        listeners.extend(others.into_iter().map(pair));
                        continue;
                    }
                    self.findings.ignored(|hinted| {
                        dangling(&self.index, self.chunks, chunk, keyword, reference, hinted)
                    });
                    if reference.value.as_map().is_some() {
                        let if_changed = (keyword == "listen_in").then_some(own);
                        unheard.push(Unheard { state: module.to_owned(), name, if_changed });
                    }
                }
            }
        }
        (listeners, unheard)
    }
}

fn split(reference: &Reference) -> (&str, &Value) {
    let (kind, name) = reference.parts();
    (kind.and_then(|kind| kind.split('.').next()).unwrap_or("id"), name)
}

fn dangling(
    index: &Index,
    chunks: &[Chunk],
    chunk: &Chunk,
    keyword: &str,
    reference: &Reference,
    hinted: bool,
) -> Error {
    let (module, name) = split(reference);
    let name = python::str(name);
    let error = reference.place.error(format!(
        "Referenced state does not exist for requisite [{keyword}: ({module}: {name})] in state [{}] in SLS [{}]",
        python::str(&chunk.name),
        chunk.sls.as_deref().unwrap_or("None"),
    ));
    let known = index.names(module).take_while(|_| hinted);
    match index.exact("id", &name).first() {
        _ if module == "sls" => error.hint(format!("add `{name}` to `include`")).suggest(&name, known),
        Some(other) => error.hint(format!("did you mean `{}: {name}`?", chunks[*other].state)),
        None => error.hint("add the SLS that declares it to `include`").suggest(&name, known),
    }
}
