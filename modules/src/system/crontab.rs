//! A user's crontab, in the layout that Salt gives it, so that either can take over from the other.

use std::fmt::Write;
use std::ops::RangeInclusive;

use anyhow::ensure;
use brine_proto::{Map, map};
use nix::unistd::geteuid;

use super::{one_line, one_word, tool};
use crate::edit::{Encoding, Unencodable};
use crate::process::{Command, which};
use crate::{Result, accounts};

/// What comes before this line is the user's own.
const BOUNDARY: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

/// The fields of a time, and what `random` may choose for each.
const FIELDS: [(&str, RangeInclusive<u8>); 5] =
    [("minute", 0..=59), ("hour", 0..=23), ("daymonth", 1..=28), ("month", 1..=12), ("dayweek", 0..=6)];

#[derive(Clone, PartialEq, Eq)]
pub struct Job {
    /// The five fields of a time, or one word such as `@daily`.
    pub when: Vec<String>,
    pub cmd: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub commented: bool,
}

impl Job {
    fn parse(line: &str) -> Option<Self> {
        let mut rest = line.strip_prefix(DISABLED).unwrap_or(line);
        let mut when = Vec::new();
        for _ in 0..if rest.starts_with('@') { 1 } else { FIELDS.len() } {
            let field;
            (field, rest) = rest.trim_start().split_once([' ', '\t'])?;
            when.push(field.to_owned());
        }
        let (cmd, commented) = (rest.trim().to_owned(), line.starts_with(DISABLED));
        let is_job = when[0].starts_with(|first: char| first.is_ascii_digit() || "*@-~".contains(first));
        is_job.then_some(Self { when, cmd, identifier: None, comment: None, commented })
    }

    pub fn is_special(&self) -> bool {
        self.when.len() == 1
    }

    /// A job is known by its identifier, and only for lack of one by its command.
    pub fn is(&self, cmd: &str, identifier: Option<&str>) -> bool {
        self.identifier.as_deref().map_or(self.cmd == cmd, |own| Some(own) == identifier)
    }

    fn render(&self, text: &mut String) {
        let comment = self.comment.iter().filter(|comment| !comment.is_empty());
        let comment = comment.map(|comment| format!(" {}", comment.replace('\n', "\n# ")));
        let heading: String =
            comment.chain(self.identifier.iter().map(|id| format!(" {IDENTIFIER}{id}"))).collect();
        if !heading.is_empty() {
            _ = writeln!(text, "#{heading}");
        }
        _ = writeln!(
            text,
            "{}{} {}",
            if self.commented { DISABLED } else { "" },
            self.when.join(" "),
            self.cmd
        );
    }

    pub fn describe(&self) -> Map {
        let names = if self.is_special() { vec!["spec"] } else { FIELDS.map(|(name, _)| name).into() };
        let mut described: Map = names.into_iter().zip(&self.when).collect();
        described.extend(map! {
            "identifier" => self.identifier.clone(),
            "cmd" => &self.cmd,
            "comment" => self.comment.clone(),
            "commented" => self.commented,
        });
        described
    }

    /// Replaces `random` and `LOW:HIGH` with a number: the one that `old` has, if that will do.
    fn settle_time(&mut self, old: Option<&Self>) {
        for (at, (field, (_, all))) in self.when.iter_mut().zip(FIELDS).enumerate() {
            let bounds = field.split_once(':').and_then(|(a, b)| a.parse::<u8>().ok().zip(b.parse().ok()));
            let Some(choices) =
                bounds.map(|(a, b)| a.min(b)..=a.max(b)).or((field == "random").then_some(all))
            else {
                continue;
            };
            let will_do = |kept: &&String| match bounds {
                Some(_) => kept.parse().is_ok_and(|number| choices.contains(&number)),
                None => *kept != "*",
            };
            let kept = old.filter(|old| !old.is_special()).map(|old| &old.when[at]).filter(will_do).cloned();
            *field = kept.unwrap_or_else(|| fastrand::u8(choices).to_string());
        }
    }
}

/// What became of a job or a variable, in the words that Salt's functions return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Present,
    New,
    Updated,
    Absent,
    Removed,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["present", "new", "updated", "absent", "removed"][self as usize]
    }

    pub fn is_change(self) -> bool {
        !matches!(self, Self::Present | Self::Absent)
    }
}

#[derive(Default)]
pub struct Crontab {
    user: String,
    pub own_lines: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub jobs: Vec<Job>,
    /// Lines below the boundary that are neither. They stay, at the end.
    strays: Vec<String>,
}

/// Only root may name a user, even its own.
fn crontab(user: &str) -> Result<Command> {
    let is_own = accounts::user(user)?.is_some_and(|user| user.uid == geteuid());
    Ok(tool("crontab")?.args((!is_own).then_some(["-u", user]).into_iter().flatten()))
}

/// Empty if there is no such user or no cron, either of which an earlier state of a dry run may be going to add.
pub fn read(user: &str) -> Result<String> {
    if which("crontab").is_none() || accounts::user(user)?.is_none() {
        return Ok(String::new());
    }
    let output = crontab(user)?.arg("-l").run()?;
    let complaint = output.stderr_text();
    let has_none = ["no crontab", "No such file"].iter().any(|words| complaint.contains(words));
    ensure!(output.succeeded() || has_none, "cannot read the crontab of {user}: {complaint}");
    Ok(Encoding::Utf8.decode(&output.stdout)?.to_string())
}

pub fn write(user: &str, text: &str) -> Result<()> {
    crontab(user)?.arg("-").stdin(Encoding::Utf8.encode(text, Unencodable::Strict)?).checked()?;
    Ok(())
}

impl Crontab {
    pub fn open(user: &str) -> Result<Self> {
        let text = read(user)?;
        let mut lines = text.lines();
        let own_lines = lines.by_ref().take_while(|line| *line != BOUNDARY).map(Into::into).collect();
        let mut tab = Self { user: user.into(), own_lines, ..Self::default() };
        let mut heading = Vec::new();
        for line in lines.filter(|line| !line.trim().is_empty()) {
            match (Job::parse(line), line.split_once('=')) {
                (Some(job), _) => tab.jobs.push(with_heading(job, &std::mem::take(&mut heading))),
                _ if line.starts_with('#') => heading.push(line),
                (_, Some((name, value))) => {
                    tab.variables.push((name.trim().into(), value.trim_start().into()))
                }
                _ => tab.strays.push(line.into()),
            }
        }
        tab.strays.extend(heading.into_iter().map(Into::into));
        Ok(tab)
    }

    pub fn save(&self) -> Result<()> {
        let mut text = crate::edit::terminated(self.own_lines.iter().map(String::as_str).chain([BOUNDARY]));
        text.extend(self.variables.iter().map(|(name, value)| format!("{name}={value}\n")));
        for is_special in [false, true] {
            self.jobs
                .iter()
                .filter(|job| job.is_special() == is_special)
                .for_each(|job| job.render(&mut text));
        }
        write(&self.user, &(text + &crate::edit::terminated(self.strays.iter().map(String::as_str))))
    }

    /// Adds a job or replaces its old self, whose comment stays unless it has a new one.
    pub fn set_job(&mut self, mut job: Job) -> Result<Verdict> {
        job.when = job.when.iter().map(|field| field.replace(' ', "").to_lowercase()).collect();
        job.cmd = job.cmd.trim().into();
        job.comment =
            job.comment.map(|comment| Vec::from_iter(comment.trim().lines().map(comment_text)).join("\n"));
        one_line(
            "name",
            &[job.when.concat(), job.cmd.clone(), job.identifier.clone().unwrap_or_default()].concat(),
        )?;
        let at = self.jobs.iter().position(|known| known.is(&job.cmd, job.identifier.as_deref()));
        let old = at.map(|at| &self.jobs[at]);
        job.settle_time(old);
        job.comment = job.comment.or_else(|| old?.comment.clone());
        let text_of =
            |job: &Job| Job { comment: job.comment.clone().filter(|text| !text.is_empty()), ..job.clone() };
        if old.map(text_of) == Some(text_of(&job)) {
            return Ok(Verdict::Present);
        }
        at.map(|at| self.jobs.remove(at));
        self.jobs.push(job);
        Ok(if at.is_some() { Verdict::Updated } else { Verdict::New })
    }

    pub fn remove_job(&mut self, is_unwanted: impl Fn(&Job) -> bool) -> Verdict {
        let removed = self.jobs.iter().position(is_unwanted).map(|at| self.jobs.remove(at));
        if removed.is_some() { Verdict::Removed } else { Verdict::Absent }
    }

    pub fn set_variable(&mut self, name: &str, value: Option<&str>) -> Result<Verdict> {
        let value = value.filter(|value| !value.is_empty()).unwrap_or("\"\"");
        one_word("variable name", name)?;
        one_line("value", value)?;
        if self.variables.iter().any(|(known, old)| known == name && old == value) {
            return Ok(Verdict::Present);
        }
        let existed = self.remove_variable(name) == Verdict::Removed;
        self.variables.push((name.into(), value.into()));
        Ok(if existed { Verdict::Updated } else { Verdict::New })
    }

    pub fn remove_variable(&mut self, name: &str) -> Verdict {
        let count = self.variables.len();
        self.variables.retain(|(known, _)| known != name);
        if self.variables.len() < count { Verdict::Removed } else { Verdict::Absent }
    }
}

fn comment_text(line: &str) -> &str {
    line.trim_start_matches(['#', ' ']).trim_end()
}

/// Gives a job the comment and identifier in the lines above it.
fn with_heading(job: Job, lines: &[&str]) -> Job {
    let heading = Vec::from_iter(lines.iter().map(|line| comment_text(line))).join("\n");
    let (comment, identifier) = match heading.split_once(IDENTIFIER) {
        Some((comment, identifier)) => (comment, identifier.lines().next().map(Into::into)),
        None => (heading.as_str(), None),
    };
    Job { comment: (!lines.is_empty()).then(|| comment.trim_end().into()), identifier, ..job }
}
