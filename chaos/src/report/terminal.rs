//! Reports as text.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::{Evidence, Report, Summary, Verdict};
use crate::faults::Kind;
use crate::history::seconds;
use crate::words::counted;

impl Display for Verdict {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Passed => "passed",
            Self::Incomplete => "INCOMPLETE",
            Self::Violated => "VIOLATED",
        })
    }
}

impl Report {
    pub fn headline(&self) -> String {
        let Self { scenario, seed, verdict, seconds, .. } = self;
        let (operations, faults) =
            (counted(self.operation_count(), "operation"), counted(self.faults.len(), "fault"));
        let recovery =
            self.recovery_seconds.map(|took| format!(", well again in {took:.1} s")).unwrap_or_default();
        format!("{scenario}, seed {seed}: {verdict} ({seconds:.0} s, {operations}, {faults}{recovery})")
    }
}

fn tally(faults: &BTreeMap<Kind, usize>) -> String {
    faults.iter().map(|(kind, count)| format!("{kind} {count}")).collect::<Vec<_>>().join(", ")
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}\n", self.headline())?;
        for trouble in &self.troubles {
            writeln!(out, "  error: {trouble}")?;
        }
        for promise in self.promises.iter().filter(|_| self.troubles.is_empty()) {
            let status = if promise.violations.is_empty() { promise.status } else { "VIOLATED" };
            writeln!(out, "  {status:10}{:48}{}", promise.promise, promise.detail)?;
        }
        for violation in self.promises.iter().filter_map(|promise| promise.violations.first()) {
            writeln!(out, "\n  At {:.2} s, {}", seconds(violation.at), violation.message)?;
            for Evidence { via, began, ended, asked, answered, .. } in &violation.proof {
                let (began, ended) = (seconds(*began), seconds(*ended));
                writeln!(out, "    {began:6.2} to {ended:6.2} s  on {via}: {asked} -> {answered}")?;
            }
        }
        writeln!(out)?;
        for (kind, need) in &self.left_out {
            writeln!(out, "  Left out: `{kind}`, which needs {need}")?;
        }
        writeln!(out, "  Report:   {}", self.folder.join("report.html").display())?;
        if self.verdict != Verdict::Passed {
            writeln!(out, "  Repeat:   {}", self.repeat)?;
        }
        Ok(())
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let passed = self.runs.iter().filter(|run| run.verdict == Verdict::Passed).count();
        let (runs, minutes) = (counted(self.runs.len(), "run"), self.run_seconds / 60.0);
        writeln!(out, "\n{passed} of {runs} passed, in {minutes:.1} minutes of run time")?;
        writeln!(out, "  Operations:       {}", self.operations)?;
        writeln!(
            out,
            "  Faults:           {} ({})",
            self.faults.values().sum::<usize>(),
            tally(&self.faults)
        )?;
        writeln!(out, "  Longest recovery: {:.1} s", self.longest_recovery_seconds)?;
        for (kind, need) in BTreeMap::from_iter(self.runs.iter().flat_map(|run| &run.left_out)) {
            writeln!(out, "  Left out:         `{kind}`, which needs {need}")?;
        }
        for run in self.runs.iter().filter(|run| run.verdict != Verdict::Passed) {
            writeln!(out, "  {:18}{}", format!("{}:", run.verdict), run.repeat)?;
        }
        Ok(())
    }
}
