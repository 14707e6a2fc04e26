//! The graph of what must happen before what. Its nodes are steps.

use indexmap::IndexMap;

use super::chunk::Requisite;
use super::keywords::Kind;
use super::plan::Step;

pub(super) struct Node {
    pub step: Step,
    /// The nodes that it waits for.
    pub before: Vec<(usize, Kind)>,
    /// The nodes that wait for it, in the order in which they said so.
    pub after: IndexMap<usize, Vec<Kind>>,
    /// The node of its dry run, if it is a run that some `prereq` names.
    probe: Option<usize>,
}

/// The first nodes are the chunks' runs, at the chunks' own indexes. Dry runs follow them.
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    edge_count: usize,
}

impl Node {
    fn new(step: Step) -> Self {
        Self { step, before: Vec::new(), after: IndexMap::new(), probe: None }
    }
}

impl Graph {
    pub fn new(chunk_count: usize) -> Self {
        Self { nodes: (0..chunk_count).map(Step::Run).map(Node::new).collect(), edge_count: 0 }
    }

    pub fn edge_count(&self) -> usize {
        self.edge_count
    }

    /// Records that the chunk `dependent` lists the chunk `on` under `kind`.
    pub fn depend(&mut self, dependent: usize, kind: Kind, on: usize) {
        let awaited = if kind == Kind::Prereq { self.probe(on) } else { on };
        if let Some(probe) = self.nodes[dependent].probe {
            self.link(awaited, probe, kind);
        }
        self.link(awaited, dependent, kind);
        if kind == Kind::Prereq {
            self.link(dependent, on, Kind::Require);
        }
    }

    /// The requisites of a chunk's run, and of its dry run if it has one.
    pub fn requisites(&self, chunk: usize) -> (Vec<Requisite>, Option<Vec<Requisite>>) {
        let of = |node: usize| {
            let requisite =
                |(on, kind): &(usize, Kind)| Requisite { kind: *kind, on: self.nodes[*on].step.chunk() };
            self.nodes[node].before.iter().map(requisite).collect()
        };
        (of(chunk), self.nodes[chunk].probe.map(of))
    }

    /// A chunk's dry run waits for all that the chunk does.
    fn probe(&mut self, chunk: usize) -> usize {
        if let Some(probe) = self.nodes[chunk].probe {
            return probe;
        }
        let probe = self.nodes.len();
        self.nodes.push(Node::new(Step::Probe(chunk)));
        self.nodes[chunk].probe = Some(probe);
        for (awaited, kind) in self.nodes[chunk].before.clone() {
            self.link(awaited, probe, kind);
        }
        probe
    }

    fn link(&mut self, first: usize, then: usize, kind: Kind) {
        let kinds = self.nodes[first].after.entry(then).or_default();
        if !kinds.contains(&kind) {
            kinds.push(kind);
            self.nodes[then].before.push((first, kind));
            self.edge_count += 1;
        }
    }
}
