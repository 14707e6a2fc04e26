//! Counting outcomes: the progress bar while they arrive, and the summary after.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::exit::Exit;
use crate::fleet::job::Outcome;

const RULE: &str = "-------------------------------------------";
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

pub struct Tally {
    bar: ProgressBar,
    pub returned: usize,
    failed: Vec<String>,
    not_connected: Vec<String>,
    not_responding: Vec<String>,
    /// The highest of the codes, where not returning counts as 1.
    pub worst: Exit,
}

impl Tally {
    /// The bar goes to standard error, and only if that is a terminal.
    pub fn new(targets: usize, wants_bar: bool) -> Self {
        let place = if wants_bar { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len} agents, {elapsed}{msg}");
        let bar = ProgressBar::with_draw_target(Some(targets as u64), place)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(REDRAW_INTERVAL);
        }
        Self {
            bar,
            returned: 0,
            failed: Vec::new(),
            not_connected: Vec::new(),
            not_responding: Vec::new(),
            worst: Exit::OK,
        }
    }

    pub fn count(&mut self, outcome: &Outcome) {
        self.returned += usize::from(outcome.result.is_ok());
        self.worst = self.worst.max(Exit::from_retcode(outcome.retcode()));
        let agent = outcome.agent.clone();
        match &outcome.result {
            Ok(returned) if returned.retcode == 0 => {}
            Ok(_) => {
                self.failed.push(agent);
                self.bar.set_message(format!(", {} failed", self.failed.len()));
            }
            Err(silence) if silence.has_started() => self.not_responding.push(agent),
            Err(_) => self.not_connected.push(agent),
        }
        self.bar.inc(1);
    }

    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    /// Prints above the bar.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    pub fn clear_bar(&self) {
        self.bar.finish_and_clear();
    }

    pub fn summary(&self, with_names: bool) -> String {
        let silent = self.not_connected.len() + self.not_responding.len();
        let mut lines = vec![
            format!("\n\n{RULE}\nSummary\n{RULE}"),
            format!("# of minions targeted: {}", self.returned + silent),
            format!("# of minions returned: {}", self.returned),
            format!("# of minions that did not return: {silent}"),
            format!("# of minions with errors: {}", self.failed.len()),
        ];
        let groups = [
            ("not connected", &self.not_connected),
            ("not responding", &self.not_responding),
            ("with failures", &self.failed),
        ];
        let named = groups.into_iter().filter(|(_, agents)| with_names && !agents.is_empty());
        lines.extend(named.map(|(label, agents)| format!("Minions {label}: {}", agents.join(" "))));
        lines.push(RULE.to_owned());
        lines.join("\n")
    }
}
