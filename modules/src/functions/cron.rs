//! `cron`: users' crontabs.

use brine_proto::{Map, Value, map};

use crate::system::crontab::{self, Crontab, Job, Verdict};
use crate::{Arguments, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[
    RAW_CRON,
    LIST_TAB,
    GET_ENTRY,
    SET_JOB,
    SET_SPECIAL,
    RM_JOB,
    RM_SPECIAL,
    SET_ENV,
    RM_ENV,
    WRITE_CRON_FILE,
];

#[derive(Arguments)]
pub struct Time {
    /// As in a crontab, or `random`, or `LOW:HIGH` for a random one of those. So are the other four. A choice is kept.
    #[arg(default = "*")]
    minute: String,
    #[arg(default = "*")]
    hour: String,
    #[arg(default = "*")]
    daymonth: String,
    #[arg(default = "*")]
    month: String,
    #[arg(default = "*")]
    dayweek: String,
}

impl Time {
    pub fn fields(&self) -> Vec<String> {
        [&self.minute, &self.hour, &self.daymonth, &self.month, &self.dayweek].map(String::clone).into()
    }
}

#[derive(Arguments)]
struct Task {
    cmd: String,
    /// Keeps the job in the crontab, but switched off.
    #[arg(default)]
    commented: bool,
    comment: Option<String>,
    /// A name by which the job is known when its command changes.
    identifier: Option<String>,
}

impl Task {
    fn at(self, when: Vec<String>) -> Job {
        Job {
            when,
            cmd: self.cmd,
            identifier: self.identifier,
            comment: self.comment,
            commented: self.commented,
        }
    }
}

fn edit(user: &str, change: impl FnOnce(&mut Crontab) -> Result<Verdict>) -> Result<&'static str> {
    let mut tab = Crontab::open(user)?;
    let verdict = change(&mut tab)?;
    if verdict.is_change() {
        tab.save()?;
    }
    Ok(verdict.word())
}

/// A user's crontab, as text.
#[function(read_only)]
fn raw_cron(user: String) -> Result<String> {
    crontab::read(&user)
}

/// A user's own lines, and the managed jobs and variables.
#[function(read_only, alias = "ls")]
fn list_tab(user: String) -> Result<Map> {
    let tab = Crontab::open(&user)?;
    let jobs = |special| {
        Value::from_iter(tab.jobs.iter().filter(|job| job.is_special() == special).map(Job::describe))
    };
    let variables = tab.variables.iter().map(|(name, value)| map! { "name" => name, "value" => value });
    Ok(
        map! { "pre" => tab.own_lines.clone(), "crons" => jobs(false), "special" => jobs(true), "env" => Value::from_iter(variables) },
    )
}

/// The job with this identifier or else this command, or `False`.
#[function(read_only)]
fn get_entry(user: String, identifier: Option<String>, cmd: Option<String>) -> Result<Value> {
    let is_meant = |job: &&Job| {
        if identifier.is_some() { job.identifier == identifier } else { Some(&job.cmd) == cmd.as_ref() }
    };
    Ok(Crontab::open(&user)?.jobs.iter().find(is_meant).map_or(false.into(), |job| job.describe().into()))
}

/// Adds or changes a job. Returns `new`, `updated` or `present`.
#[function]
fn set_job(user: String, #[arg(flatten)] time: Time, #[arg(flatten)] task: Task) -> Result<&'static str> {
    edit(&user, |tab| tab.set_job(task.at(time.fields())))
}

/// The same, for a time such as `@daily` or `@reboot`.
#[function]
fn set_special(user: String, special: String, #[arg(flatten)] task: Task) -> Result<&'static str> {
    edit(&user, |tab| tab.set_job(task.at(vec![special])))
}

/// Removes a job, if it has those fields of a time that are given. Returns `removed` or `absent`.
#[function(alias = "rm")]
fn rm_job(
    user: String,
    cmd: String,
    #[arg(flatten)] time: Time,
    identifier: Option<String>,
) -> Result<&'static str> {
    let has_time =
        |job: &Job| time.fields().iter().zip(&job.when).all(|(given, own)| given == "*" || given == own);
    edit(&user, |tab| {
        Ok(tab.remove_job(|job| !job.is_special() && job.is(&cmd, identifier.as_deref()) && has_time(job)))
    })
}

/// The same, for a time such as `@daily` or `@reboot`.
#[function]
fn rm_special(
    user: String,
    cmd: String,
    special: Option<String>,
    identifier: Option<String>,
) -> Result<&'static str> {
    let has_time =
        |job: &Job| job.is_special() && special.as_ref().is_none_or(|special| job.when[0] == *special);
    edit(&user, |tab| Ok(tab.remove_job(|job| job.is(&cmd, identifier.as_deref()) && has_time(job))))
}

/// Sets a variable for the jobs. Returns `new`, `updated` or `present`.
#[function]
fn set_env(user: String, name: String, value: Option<String>) -> Result<&'static str> {
    edit(&user, |tab| tab.set_variable(&name, value.as_deref()))
}

/// Removes a variable. Returns `removed` or `absent`.
#[function]
fn rm_env(user: String, name: String) -> Result<&'static str> {
    edit(&user, |tab| Ok(tab.remove_variable(&name)))
}

/// Replaces a user's whole crontab with a file of this machine.
#[function]
fn write_cron_file(user: String, path: std::path::PathBuf) -> Result<bool> {
    crontab::write(&user, &crate::edit::Document::open(&path, None)?.text).map(|()| true)
}
