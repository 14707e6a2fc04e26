//! Showing a run: results as they arrive or all at the end, then the summary and the exit code.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdout};

use anyhow::Result;
use brine_proto::{Jid, Map, Value, map};

use super::flags::Flags;
use super::tally::Tally;
use crate::exit::{Exit, Stop};
use crate::fleet::Session;
use crate::fleet::job::{Outcome, Silence};
use crate::fleet::words::{age, counted, timestamp};
use crate::output::{Outputter, Printer, complain, say};
use crate::settings::is_on;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Streamed,
    Batched,
    Static,
    /// The agents' answers to `sys.doc`, merged.
    Docs,
}

pub struct Screen<'a> {
    mode: Mode,
    flags: &'a Flags,
    session: &'a Session,
    tally: Tally,
    held: BTreeMap<String, Value>,
    held_outputter: Outputter,
    /// For each site that is out of contact: since when, how many targets it has, and the job.
    unreachable: BTreeMap<String, (u64, u64, Jid)>,
}

impl<'a> Screen<'a> {
    pub fn new(mode: Mode, flags: &'a Flags, session: &'a Session, targets: usize) -> Self {
        let tally = Tally::new(targets, flags.progress || stdout().is_terminal());
        Self {
            mode,
            flags,
            session,
            tally,
            held: BTreeMap::new(),
            held_outputter: Outputter::Nested,
            unreachable: BTreeMap::new(),
        }
    }

    /// Prints a remark. One that Salt does not make goes to standard error, to leave what scripts read alone.
    pub fn remark(&self, text: &str, is_salts: bool) -> Result<()> {
        self.tally.aside(|| {
            if is_salts {
                return say(text);
            }
            complain(text);
            Ok(())
        })
    }

    pub fn announce(&self, jid: Jid) -> Result<()> {
        let is_salts = matches!(self.mode, Mode::Streamed | Mode::Docs);
        if self.flags.verbose {
            let heading = format!("Executing job with jid {jid}");
            self.remark(&format!("{heading}\n{}\n", "-".repeat(heading.len())), is_salts)
        } else if self.flags.show_jid || is_on(&self.session.settings, "show_jid") {
            self.remark(&format!("jid: {jid}"), is_salts)
        } else {
            Ok(())
        }
    }

    /// Tells of a batch's progress, unless the results are to stand alone.
    pub fn narrate(&self, text: &str) -> Result<()> {
        self.remark(text, self.mode == Mode::Batched)
    }

    fn hides_silence(&self) -> bool {
        !self.flags.verbose && (self.flags.hide_timeout || !is_on(&self.session.settings, "show_timeout"))
    }

    pub fn show(&mut self, outcome: Outcome) -> Result<()> {
        self.tally.count(&outcome);
        if let Err(Silence { unreachable: Some((site, since)), .. }) = &outcome.result {
            self.unreachable.entry(site.clone()).or_insert((*since, 0, outcome.jid)).1 += 1;
            if !self.flags.verbose {
                return Ok(());
            }
        }
        if outcome.result.is_err() && self.hides_silence() {
            return Ok(());
        }
        let (jid, retcode, outputter) = (outcome.jid, outcome.retcode(), outcome.outputter());
        let (agent, value) = outcome.into_entry();
        let data = match self.mode {
            Mode::Streamed => map! { agent => value },
            Mode::Docs if retcode != 0 => map! { agent => value },
            Mode::Batched => map! { "retcode" => retcode, "jid" => jid.to_string(), agent => value },
            Mode::Static | Mode::Docs => {
                if outputter == Outputter::Highstate {
                    self.held_outputter = outputter;
                }
                self.held.insert(agent, value);
                return Ok(());
            }
        };
        self.tally.aside(|| self.session.printer.print(&data.into(), outputter, retcode != 0))
    }

    pub fn finish(mut self) -> Result<Exit> {
        self.tally.clear_bar();
        let (flags, printer, held) = (self.flags, &self.session.printer, std::mem::take(&mut self.held));
        match self.mode {
            Mode::Streamed | Mode::Batched => {}
            Mode::Static => printer.print(&Map::from_iter(held).into(), self.held_outputter, false)?,
            Mode::Docs => {
                print_docs(held.into_values().filter_map(Value::into_map).flatten().collect(), printer)?
            }
        }
        for (site, (since, agents, jid)) in &self.unreachable {
            let since =
                timestamp(*since).map(|time| format!(" since {time} ({})", age(*since))).unwrap_or_default();
            let agents = counted(*agents, "agent");
            complain(&format!(
                "Site {site} is unreachable{since}: {agents} unknown; see salt-run jobs.list_job {jid}"
            ));
        }
        if flags.cli_summary || flags.progress || is_on(&self.session.settings, "cli_summary") {
            let is_salts = self.mode == Mode::Streamed && flags.session.output.output.is_none();
            self.remark(&self.tally.summary(flags.verbose), is_salts)?;
        }
        self.exit()
    }

    fn exit(&self) -> Result<Exit> {
        let failed =
            if self.hides_silence() { self.tally.has_failures() } else { self.tally.worst != Exit::OK };
        let exit = match self.mode {
            Mode::Batched => return Ok(self.tally.worst),
            Mode::Static | Mode::Docs if self.tally.returned == 0 => return Err(no_return()),
            // Salt gives 0 here whatever the results, and scripts that parse them count on it.
            Mode::Static | Mode::Docs => Exit::OK,
            Mode::Streamed => Exit::failed_if(failed),
        };
        if failed {
            complain("ERROR: Minions returned with non-zero exit code");
        }
        Ok(exit)
    }
}

fn print_docs(docs: Map, printer: &Printer) -> Result<()> {
    match printer.chosen() {
        Some(_) => docs
            .into_iter()
            .try_for_each(|doc| printer.print(&Map::from_iter([doc]).into(), Outputter::Nested, false)),
        None => printer.print_docs(&docs),
    }
}

pub fn no_return() -> anyhow::Error {
    Stop::new(Exit::NO_RETURN, "ERROR: No return received").into()
}
