//! Unified diffs with the same hunks as Python's, since Salt's users compare and store them.
//!
//! That takes Ratcliff and Obershelp's method, the longest common run first, where most libraries find
//! the shortest edit.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use similar::{DiffOp, DiffTag, group_diff_ops};

/// Files larger than this are reported as changed, without their lines.
pub const DIFF_SIZE_MAX: usize = 8 << 20;

/// How many comparisons a diff may take. What is unmatched by then shows as replaced.
const STEPS_MAX: usize = 20_000_000;

const CONTEXT_LINES: usize = 3;

/// How much of a file tells whether it is text.
const SAMPLE_SIZE: usize = 512;

/// What a state reports for a change from `old` to `new`. Of a larger file, it is enough to pass more than
/// [`DIFF_SIZE_MAX`] bytes.
pub fn describe(old: &[u8], new: &[u8]) -> String {
    match (is_binary(old), is_binary(new)) {
        (true, true) => "Replace binary file".into(),
        (true, false) => "Replace binary file with text file".into(),
        (false, true) => "Replace text file with binary file".into(),
        _ if old.len().max(new.len()) > DIFF_SIZE_MAX => "Replace large text file".into(),
        _ => unified(&String::from_utf8_lossy(old), &String::from_utf8_lossy(new)),
    }
}

fn is_binary(contents: &[u8]) -> bool {
    let sample = &contents[..contents.len().min(SAMPLE_SIZE)];
    let undecodable: usize = sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    sample.contains(&0) || undecodable * 10 > sample.len() * 3
}

pub fn unified(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    unified_lines(&old, &new).concat()
}

/// The diff line by line. Its headers end in a newline, and the rest as they were given.
pub fn unified_lines(old: &[&str], new: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    for hunk in group_diff_ops(operations(old, new), CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        if lines.is_empty() {
            lines.extend(["--- \n".into(), "+++ \n".into()]);
        }
        let before = span(first.old_range().start..last.old_range().end);
        let after = span(first.new_range().start..last.new_range().end);
        lines.push(format!("@@ -{before} +{after} @@\n"));
        for (tag, removed, added) in hunk.iter().map(DiffOp::as_tag_tuple) {
            let mut show =
                |sign, shown: &[&str]| lines.extend(shown.iter().map(|line| format!("{sign}{line}")));
            if tag == DiffTag::Equal {
                show(' ', &old[removed]);
            } else {
                show('-', &old[removed]);
                show('+', &new[added]);
            }
        }
    }
    lines
}

fn span(lines: Range<usize>) -> String {
    let mut text = (lines.start + usize::from(!lines.is_empty())).to_string();
    if lines.len() != 1 {
        _ = write!(text, ",{}", lines.len());
    }
    text
}

/// Lines that both sides have in a row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    old: usize,
    new: usize,
    len: usize,
}

fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut operations = Vec::new();
    let (mut old_index, mut new_index) = (0, 0);
    let end = Run { old: old.len(), new: new.len(), len: 0 };
    for run in Matcher::new(old, new).runs().into_iter().chain([end]) {
        let (old_len, new_len) = (run.old - old_index, run.new - new_index);
        if old_len + new_len > 0 {
            operations.push(DiffOp::Replace { old_index, old_len, new_index, new_len });
        }
        match operations.last_mut() {
            Some(DiffOp::Equal { len, .. }) => *len += run.len,
            _ if run.len > 0 => {
                operations.push(DiffOp::Equal { old_index: run.old, new_index: run.new, len: run.len })
            }
            _ => {}
        }
        (old_index, new_index) = (run.old + run.len, run.new + run.len);
    }
    operations
}

struct Matcher<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    /// Where each line is in `new`, but for very common ones, which cannot anchor a run.
    places: HashMap<&'a str, Vec<usize>>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    fn new(old: &'a [&'a str], new: &'a [&'a str]) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for (index, line) in new.iter().enumerate() {
            places.entry(*line).or_default().push(index);
        }
        places.retain(|_, found| new.len() < 200 || found.len() <= new.len() / 100 + 1);
        Self { old, new, places, steps: 0 }
    }

    fn runs(mut self) -> Vec<Run> {
        let mut runs = Vec::new();
        let mut unmatched = vec![(0..self.old.len(), 0..self.new.len())];
        while let Some((old, new)) = unmatched.pop() {
            let run = self.longest(&old, &new);
            if run.len > 0 {
                runs.push(run);
                unmatched.push((old.start..run.old, new.start..run.new));
                unmatched.push((run.old + run.len..old.end, run.new + run.len..new.end));
            }
        }
        runs.sort();
        runs
    }

    /// The earliest of the longest runs within these lines.
    fn longest(&mut self, old: &Range<usize>, new: &Range<usize>) -> Run {
        let mut best = Run { old: old.start, new: new.start, len: 0 };
        // The runs that end at the previous old line: their last new line and their length, in order.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for line in old.clone() {
            if self.steps > STEPS_MAX {
                break;
            }
            let places = self.places.get(self.old[line]).map_or(&[][..], Vec::as_slice);
            self.steps += 1 + places.len();
            let extend = |&place: &usize| {
                let before = open.binary_search_by_key(&place, |(end, _)| end + 1);
                (place, before.map_or(1, |found| open[found].1 + 1))
            };
            open = places.iter().filter(|place| new.contains(place)).map(extend).collect();
            for &(end, len) in &open {
                if len > best.len {
                    best = Run { old: line + 1 - len, new: end + 1 - len, len };
                }
            }
        }
        self.widen(best, old, new)
    }

    /// Takes in the common lines at both ends of a run.
    fn widen(&self, run: Run, old: &Range<usize>, new: &Range<usize>) -> Run {
        let same = |(old, new): &(usize, usize)| self.old[*old] == self.new[*new];
        let before = (old.start..run.old).rev().zip((new.start..run.new).rev()).take_while(same).count();
        let after = (run.old + run.len..old.end).zip(run.new + run.len..new.end).take_while(same).count();
        Run { old: run.old - before, new: run.new - before, len: before + run.len + after }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Command;

    #[test]
    fn random_edits_give_the_diffs_that_python_gives() {
        const ORACLE: &str = "import difflib, json, sys
json.dump([''.join(difflib.unified_diff(a.splitlines(True), b.splitlines(True)))
           for a, b in json.load(sys.stdin)], sys.stdout)";
        let mut random = fastrand::Rng::with_seed(7);
        let mut pair = |_| {
            let (variety, size) = (random.usize(2..200), random.usize(0..20).pow(2));
            let old: Vec<_> = (0..size).map(|_| format!("{}\n", random.usize(..variety))).collect();
            let mut new = old.clone();
            for _ in 0..random.usize(..8) {
                let at = random.usize(..=new.len());
                let gone = at..new.len().min(at + random.usize(..3));
                new.splice(gone, random.bool().then(|| format!("{}\n", random.usize(..variety))));
            }
            (old.concat(), new.concat())
        };
        let pairs: Vec<_> = (0..300).map(&mut pair).collect();
        let python = Command::new("python3").args(["-c", ORACLE]).stdin(serde_json::to_vec(&pairs).unwrap());
        let expected: Vec<String> = serde_json::from_str(&python.checked().unwrap()).unwrap();
        assert_eq!(pairs.iter().map(|(old, new)| unified(old, new)).collect::<Vec<_>>(), expected);
    }
}
