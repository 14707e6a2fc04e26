//! `cron`: jobs and variables in users' crontabs.

use std::path::Path;

use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::edit::{self, Encoding, diff};
use crate::functions::cron::Time;
use crate::source::template::{Language, Variables};
use crate::source::{Candidates, Reuse, Trust};
use crate::system::crontab::{self, Crontab, Job, Verdict};
use crate::{Arguments, Context, FromValue, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] = &[
    state::<Present>("present"),
    state::<Absent>("absent"),
    state::<EnvPresent>("env_present"),
    state::<EnvAbsent>("env_absent"),
    state::<File>("file"),
];

#[derive(Arguments)]
struct Line {
    name: String,
    /// Whose crontab it is in.
    #[arg(default = "root")]
    user: String,
}

/// The edited crontab, and what to report once it is saved.
type Edit = (Crontab, Outcome);

impl Line {
    fn name(&self) -> &str {
        self.name.trim()
    }

    /// `kind` is what the comments call it.
    fn plan(&self, kind: &str, tab: Crontab, verdict: Verdict) -> Plan<Edit> {
        let (subject, user) = (format!("{kind} {}", self.name()), &self.user);
        let (planned, done) = match verdict {
            Verdict::Present | Verdict::Absent => {
                return Plan::done(format!("{subject} already {}", verdict.word()));
            }
            Verdict::New => ("added", format!("added to {user}'s crontab")),
            Verdict::Updated => ("updated", "updated".into()),
            Verdict::Removed => ("removed", format!("removed from {user}'s crontab")),
        };
        let done = Outcome::ok(format!("{subject} {done}")).with_changes(map! { user => self.name() });
        Plan::change((tab, done), format!("{subject} is set to be {planned}"), Map::new())
    }

    /// `False` stands for the command itself.
    fn identifier(&self, given: &Value) -> Option<String> {
        match given {
            Value::Bool(false) => Some(self.name().into()),
            given => given.is_truthy().then(|| python::str(given)),
        }
    }
}

fn save((tab, done): Edit) -> Result<Outcome> {
    tab.save().map(|()| done)
}

/// Keeps a job, whose command is `name`, in a user's crontab.
#[derive(Arguments)]
struct Present {
    #[arg(flatten)]
    line: Line,
    #[arg(flatten)]
    time: Time,
    comment: Option<String>,
    /// Keeps the job in the crontab, but switched off.
    #[arg(default)]
    commented: bool,
    /// A name by which the job is known when its command changes.
    #[arg(default = Value::Bool(false))]
    identifier: Value,
    /// A time such as `@daily` or `@reboot`, instead of the five fields.
    special: Option<String>,
}

impl State for Present {
    type Seen = Crontab;
    type Change = Edit;

    fn observe(&self, _: &Context) -> Result<Crontab> {
        Crontab::open(&self.line.user)
    }

    fn plan(&self, mut tab: Crontab) -> Result<Plan<Edit>> {
        let verdict = tab.set_job(Job {
            when: self.special.clone().map_or_else(|| self.time.fields(), |special| vec![special]),
            cmd: self.line.name().into(),
            identifier: self.line.identifier(&self.identifier),
            comment: self.comment.clone(),
            commented: self.commented,
        })?;
        Ok(self.line.plan("Cron", tab, verdict))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Removes a job from a user's crontab, whatever its time.
#[derive(Arguments)]
#[arguments(lenient)]
struct Absent {
    #[arg(flatten)]
    line: Line,
    #[arg(default = Value::Bool(false))]
    identifier: Value,
    /// Only a job with this time, such as `@daily`.
    special: Option<String>,
}

impl State for Absent {
    type Seen = Crontab;
    type Change = Edit;

    fn observe(&self, _: &Context) -> Result<Crontab> {
        Crontab::open(&self.line.user)
    }

    fn plan(&self, mut tab: Crontab) -> Result<Plan<Edit>> {
        let identifier = self.line.identifier(&self.identifier);
        let has_time = |job: &Job| self.special.as_ref().is_none_or(|special| job.when[0] == *special);
        let verdict = tab.remove_job(|job| job.is(self.line.name(), identifier.as_deref()) && has_time(job));
        Ok(self.line.plan("Cron", tab, verdict))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Keeps a variable in a user's crontab.
#[derive(Arguments)]
struct EnvPresent {
    #[arg(flatten)]
    line: Line,
    value: Option<String>,
}

impl State for EnvPresent {
    type Seen = Crontab;
    type Change = Edit;

    fn observe(&self, _: &Context) -> Result<Crontab> {
        Crontab::open(&self.line.user)
    }

    fn plan(&self, mut tab: Crontab) -> Result<Plan<Edit>> {
        let verdict = tab.set_variable(self.line.name(), self.value.as_deref())?;
        Ok(self.line.plan("Cron env", tab, verdict))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Removes a variable from a user's crontab.
#[derive(Arguments)]
struct EnvAbsent {
    #[arg(flatten)]
    line: Line,
}

impl State for EnvAbsent {
    type Seen = Crontab;
    type Change = Edit;

    fn observe(&self, _: &Context) -> Result<Crontab> {
        Crontab::open(&self.line.user)
    }

    fn plan(&self, mut tab: Crontab) -> Result<Plan<Edit>> {
        let verdict = tab.remove_variable(self.line.name());
        Ok(self.line.plan("Cron env", tab, verdict))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Makes a user's whole crontab the file whose address is `name`.
#[derive(Arguments)]
#[arguments(lenient, lacks = "backup")]
struct File {
    #[arg(flatten)]
    line: Line,
    #[arg(default)]
    template: Language,
    #[arg(flatten)]
    variables: Variables,
    /// With `False`, a user who has a crontab keeps it.
    #[arg(default = true)]
    replace: bool,
    #[arg(flatten)]
    trust: Trust,
}

impl State for File {
    type Seen = [String; 2];
    type Change = (String, Map);

    fn observe(&self, context: &Context) -> Result<[String; 2]> {
        let address = Candidates::from_value(self.line.name().into())?;
        let chosen = self.trust.choose(context, &address, Path::new(self.line.name()))?;
        let file = chosen.fetch(context, Reuse::Never)?;
        let bytes =
            self.template.render_file(context, &chosen.source, &file, self.variables.over(Map::new()))?;
        // cron wants a newline at the end, and would take a CR for part of a command.
        let new = edit::terminated(Encoding::Utf8.decode(&bytes)?.trim_start_matches('\u{feff}').lines());
        Ok([crontab::read(&self.line.user)?, new])
    }

    fn plan(&self, [old, new]: [String; 2]) -> Result<Plan<Self::Change>> {
        let user = &self.line.user;
        if !self.replace && !old.is_empty() {
            return Ok(Plan::done(format!("User {user} already has a crontab. No changes made")));
        }
        if old == new {
            return Ok(Plan::done(format!("Crontab for user {user} is in the correct state")));
        }
        let changes = map! { "diff" => diff::unified(&old, &new) };
        Ok(Plan::change(
            (new, changes.clone()),
            format!("Crontab for user {user} is set to be updated"),
            changes,
        ))
    }

    fn apply(&self, (text, changes): Self::Change, _: &Context) -> Result<Outcome> {
        crontab::write(&self.line.user, &text)?;
        Ok(Outcome::ok(format!("Crontab for user {} was updated", self.line.user)).with_changes(changes))
    }
}
