//! Salt's run order: of the steps whose requisites are done, the one with the lowest `order` goes next.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use brine_proto::Value;

use super::chunk::Chunk;
use super::graph::Graph;
use super::keywords::Kind;
use super::plan::Step;
use crate::{Error, Errors, python};

/// How far beyond every numbered state `last` is, and negative orders count back from.
const LAST: i128 = 1_000_000;

/// The `names` of one state are this far apart, as a fraction of one `order`.
const NAMES_PER_ORDER: f64 = 10_000.0;

/// How many links of a cycle are printed.
const CYCLE_SHOWN_MAX: usize = 20;

pub(super) struct Sorted {
    /// Without those that wait for a cycle.
    pub steps: Vec<Step>,
    /// Each chunk's `order` as a number.
    pub orders: Vec<Value>,
    pub cycles: Errors,
}

pub(super) fn sort(graph: &Graph, chunks: &[Chunk]) -> Sorted {
    let settled = vec![None; chunks.len()];
    let mut ranker = Ranker { graph, chunks, settled, unnumbered: order_of_unnumbered(chunks) };
    let mut waiting: Vec<_> = graph.nodes.iter().map(|node| node.before.len()).collect();
    let free = (0..waiting.len()).filter(|node| waiting[*node] == 0);
    let mut ready: BinaryHeap<_> = free.map(|node| Reverse(ranker.rank(node))).collect();
    let mut steps = Vec::with_capacity(waiting.len());
    while let Some(Reverse(Rank { node, .. })) = ready.pop() {
        steps.push(graph.nodes[node].step);
        for (next, kinds) in &graph.nodes[node].after {
            waiting[*next] -= kinds.len();
            if waiting[*next] == 0 {
                ready.push(Reverse(ranker.rank(*next)));
            }
        }
    }
    let cycles = cycles(graph, &waiting).iter().map(|cycle| describe(cycle, graph, chunks)).collect();
    Sorted { steps, orders: ranker.settled.into_iter().map(Value::from).collect(), cycles }
}

/// States without a number come a little after all that have one.
fn order_of_unnumbered(chunks: &[Chunk]) -> i128 {
    let numbers = chunks.iter().filter_map(|chunk| chunk.order.as_i64().map(i128::from));
    numbers.fold(1, |cap, order| if order >= cap { order + 100 } else { cap })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Its own order, or that of a state which waits for it, if that is lower.
    urgency: Number,
    order: Number,
    label: String,
    tag: String,
    node: usize,
}

#[derive(PartialEq)]
struct Number(f64);

impl Eq for Number {}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

struct Ranker<'a> {
    graph: &'a Graph,
    chunks: &'a [Chunk],
    /// The final order of each chunk that has been ready to run.
    settled: Vec<Option<Value>>,
    unnumbered: i128,
}

impl Ranker<'_> {
    fn rank(&mut self, node: usize) -> Rank {
        let index = self.graph.nodes[node].step.chunk();
        let order = self.settle(index);
        let chunk = &self.chunks[index];
        Rank {
            urgency: Number(order.min(self.lowest_waiting(node))),
            order: Number(order),
            label: format!("{}{}{}", chunk.state, python::str(&chunk.name), chunk.function),
            tag: chunk.tag(),
            node,
        }
    }

    fn number(&self, order: &Value) -> Value {
        match order {
            Value::Int(_) | Value::Float(_) => order.clone(),
            Value::Bool(flag) => i128::from(*flag).into(),
            Value::Str(word) if word == "first" => 0.into(),
            Value::Str(word) if word == "last" => (self.unnumbered + LAST).into(),
            _ => self.unnumbered.into(),
        }
    }

    fn settle(&mut self, index: usize) -> f64 {
        let chunk = &self.chunks[index];
        let mut order = self.number(&chunk.order);
        if let (position @ 1.., Some(number)) = (chunk.name_order, order.as_f64()) {
            order = (number + position as f64 / NAMES_PER_ORDER).into();
        }
        let order = match order {
            Value::Int(number @ ..0) => (number + self.unnumbered + LAST).into(),
            Value::Float(number) if number < 0.0 => (number + (self.unnumbered + LAST) as f64).into(),
            order => order,
        };
        self.settled[index].insert(order).as_f64().unwrap_or_default()
    }

    /// As in Salt, a state that waits by a weaker kind of requisite than one listed before it is passed over.
    fn lowest_waiting(&self, node: usize) -> f64 {
        let (mut strongest, mut lowest) = (None, f64::INFINITY);
        for (next, kinds) in &self.graph.nodes[node].after {
            let (kind, index) = (kinds.iter().max(), self.graph.nodes[*next].step.chunk());
            let order = self.settled[index].as_ref().unwrap_or(&self.chunks[index].order);
            if kind >= strongest {
                strongest = kind;
                let number = self.number(order).as_f64().filter(|_| !order.is_null());
                lowest = lowest.min(number.unwrap_or(f64::INFINITY));
            }
        }
        lowest
    }
}

/// A node, and how it waits for the next in its cycle.
type Link = (usize, Kind);

/// Every node that still waits does so for another such node, so a walk along them must end in a cycle.
fn cycles(graph: &Graph, waiting: &[usize]) -> Vec<Vec<Link>> {
    let mut visited = vec![false; waiting.len()];
    let mut cycles = Vec::new();
    for start in (0..waiting.len()).filter(|node| waiting[*node] > 0) {
        let (mut node, mut walk) = (start, Vec::new());
        while !std::mem::replace(&mut visited[node], true)
            && let Some((next, kind)) = graph.nodes[node].before.iter().find(|(next, _)| waiting[*next] > 0)
        {
            walk.push((node, *kind));
            node = *next;
        }
        cycles.extend(walk.iter().position(|(walked, _)| *walked == node).map(|first| walk.split_off(first)));
    }
    cycles
}

fn describe(cycle: &[Link], graph: &Graph, chunks: &[Chunk]) -> Error {
    let chunk_at = |position: usize| &chunks[graph.nodes[cycle[position % cycle.len()].0].step.chunk()];
    let shown = cycle.len().min(CYCLE_SHOWN_MAX);
    let mut ids: Vec<_> = (0..shown).map(|position| chunk_at(position).id.clone()).collect();
    ids.extend((shown < cycle.len()).then(|| format!("({} more)", cycle.len() - shown)));
    ids.push(chunk_at(0).id.clone());
    let mut hint = "remove one of these requisites".to_owned();
    for (position, (_, kind)) in cycle.iter().enumerate().take(shown) {
        let (chunk, next) = (chunk_at(position), chunk_at(position + 1));
        let sls = chunk.sls.as_deref().unwrap_or_default();
        let place =
            chunk.location_of(kind.keyword()).map_or(sls.to_owned(), |at| format!("{}:{}", at.file, at.line));
        hint +=
            &format!("\n    {place}: {} has `{}` on {}: {}", chunk.id, kind.keyword(), next.state, next.id);
    }
    let error = Error::new(format!("Recursive requisites were found: {}", ids.join(" -> "))).hint(hint);
    Error { at: chunk_at(0).location_of(cycle[0].1.keyword()), ..error }
}
