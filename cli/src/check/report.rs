//! Collects findings, so that each is printed once however many agents share it.

use std::sync::Arc;

use brine_sls::Error;
use brine_sls::roots::Tree;
use indexmap::{IndexMap, IndexSet};

use super::agents::Agent;
use super::examine::Unreached;
use super::guard::WatchedRoots;
use super::site::Site;

/// How many agents a finding names.
const AGENTS_NAMED_MAX: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

pub struct Finding {
    pub tree: Tree,
    pub severity: Severity,
    pub error: Error,
}

pub struct Report {
    files: Arc<WatchedRoots>,
    pillar_files: Arc<WatchedRoots>,
    /// The agents that have each finding, by its text.
    findings: IndexMap<(Severity, String), IndexSet<String>>,
    agents: usize,
    states: usize,
    unreached: usize,
}

impl Report {
    pub fn new(site: &Site, agents: usize) -> Self {
        let (files, pillar_files) = (site.files.clone(), site.pillar_files.clone());
        Self { files, pillar_files, findings: IndexMap::new(), agents, states: 0, unreached: 0 }
    }

    pub fn add(&mut self, agent: &Agent, findings: Vec<Finding>, states: usize) {
        self.states += states;
        findings.into_iter().for_each(|finding| _ = self.entry(finding).insert(agent.id.clone()));
    }

    pub fn add_unreached(&mut self, unreached: Unreached) {
        self.unreached += unreached.count;
        unreached.findings.into_iter().for_each(|finding| _ = self.entry(finding));
    }

    fn entry(&mut self, Finding { tree, severity, error }: Finding) -> &mut IndexSet<String> {
        let roots = if tree == Tree::Pillar { &self.pillar_files } else { &self.files };
        let error = Error { at: error.at.map(|at| roots.on_disk(at)), ..error };
        self.findings.entry((severity, error.to_string())).or_default()
    }

    pub fn fails(&self, on_warnings: bool) -> bool {
        self.count(Severity::Error) > 0 || on_warnings && !self.findings.is_empty()
    }

    /// Each finding as a paragraph.
    pub fn findings(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(|((severity, text), agents)| {
            let label = if *severity == Severity::Error { "error" } else { "warning" };
            format!("{label}: {text}\n{}", self.audience(agents))
        })
    }

    fn audience(&self, agents: &IndexSet<String>) -> String {
        let named: Vec<_> = agents.iter().take(AGENTS_NAMED_MAX).map(String::as_str).collect();
        match agents.len() - named.len() {
            _ if agents.is_empty() || self.agents == 1 => String::new(),
            0 => format!("for: {}\n", named.join(", ")),
            more => format!("for: {} and {more} more\n", named.join(", ")),
        }
    }

    pub fn summary(&self) -> String {
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        let checked =
            format!("Checked {} for {}", counted(self.states, "state"), counted(self.agents, "agent"));
        let unreached = match self.unreached {
            0 => String::new(),
            count => format!(", and only the syntax of {} that none of them gets", counted(count, "file")),
        };
        format!("{checked}{unreached}: {}, {}.", counted(errors, "error"), counted(warnings, "warning"))
    }

    fn count(&self, wanted: Severity) -> usize {
        self.findings.keys().filter(|(severity, _)| *severity == wanted).count()
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
