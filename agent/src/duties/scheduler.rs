//! The schedule against this machine's clock.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brine_modules::schedule::{self, Task};
use brine_proto::{Map, map};
use chrono::{DateTime, Local, TimeDelta};

/// The clock may be set, or the machine suspended, during a sleep.
const SLEEP_MAX: Duration = Duration::from_secs(60);
/// A run that is later than this is judged by the time that it is, not the time that it was due.
const LATENESS_MAX: TimeDelta = TimeDelta::seconds(60);

struct Entry {
    task: Task,
    due: Option<DateTime<Local>>,
    last_run: Option<DateTime<Local>>,
}

#[derive(Default)]
pub struct Scheduler {
    entries: Vec<Entry>,
    last_look: DateTime<Local>,
}

impl Scheduler {
    /// Takes up a schedule. A task whose rhythm has not changed goes on as it was.
    pub fn load(&mut self, entries: &Map, whens: &Map) {
        let ((tasks, problems), now) = (schedule::parse(entries, whens), Local::now());
        problems.iter().for_each(|problem| tracing::error!("{problem}"));
        let before = std::mem::take(&mut self.entries);
        for task in tasks {
            let old = before.iter().find(|old| old.task.name == task.name);
            let due = match old.filter(|old| old.task.keeps_time_with(&task)) {
                Some(old) => old.due.into_iter().chain(task.next_irregular(&now)).min(),
                None => task.first(&now, fastrand::u64(..)),
            };
            self.entries.push(Entry { due, last_run: old.and_then(|old| old.last_run), task });
        }
        self.last_look = now;
    }

    /// Returns when something may be due.
    pub async fn wait(&self) {
        match self.entries.iter().filter_map(|entry| entry.due).min() {
            Some(due) => {
                tokio::time::sleep((due - Local::now()).to_std().unwrap_or_default().min(SLEEP_MAX)).await
            }
            None => std::future::pending().await,
        }
    }

    /// `start` says whether it started the function.
    pub fn start_due(&mut self, mut start: impl FnMut(&Task, &str) -> bool) {
        let now = Local::now();
        // A clock that is set back a little must not repeat a run, and one that is set back far must not stall all.
        let was_set_back = std::mem::replace(&mut self.last_look, now) - now > LATENESS_MAX;
        for Entry { task, due, last_run } in &mut self.entries {
            let has_come = due.filter(|due| *due <= now);
            if let Some(time) = has_come.map(|due| if now - due > LATENESS_MAX { now } else { due })
                && task.function_at(&time).is_some_and(|function| start(task, function))
            {
                *last_run = Some(now);
            }
            if has_come.is_some() || was_set_back {
                *due = task.next(&now, fastrand::u64(..));
            }
        }
    }

    pub fn start_now(&mut self, name: &str, start: impl FnOnce(&Task, &str) -> bool) -> Result<()> {
        let entry = self.entries.iter_mut().find(|entry| entry.task.name == name);
        let entry =
            entry.with_context(|| format!("the agent has not taken up the job {name}; its log says why"))?;
        ensure!(
            start(&entry.task, &entry.task.function),
            "the job {name} is running as often as `maxrunning` allows"
        );
        entry.last_run = Some(Local::now());
        Ok(())
    }

    pub fn progress(&self) -> Map {
        let describe = |Entry { due, last_run, .. }: &Entry| {
            let mut times = map! { "_next_fire_time" => due.map(|time| time.timestamp()) };
            times.extend(last_run.map(|time| ("_last_run".into(), time.timestamp().into())));
            times
        };
        self.entries.iter().map(|entry| (&entry.task.name, describe(entry))).collect()
    }
}
