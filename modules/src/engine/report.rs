//! What the engine records of a state, and how Salt's clients expect it.

use std::time::{Duration, Instant};

use brine_proto::{Map, Value, map};
use brine_sls::compile::Chunk;
use chrono::{Local, NaiveTime};

use crate::Outcome;
use crate::functions::pillar::masked;

#[derive(Clone)]
pub struct Report {
    pub outcome: Outcome,
    /// Its requisites let it be called.
    pub ran: bool,
    /// It is from an earlier master's notes.
    pub is_recalled: bool,
    pub id: Option<String>,
    name: Value,
    sls: Option<String>,
    /// `no_log`: its name, comment and changes are hidden.
    secret: bool,
    parallel: bool,
    started: NaiveTime,
    duration: Duration,
}

impl Report {
    /// A result that belongs to no state.
    pub fn detached(name: impl Into<Value>, outcome: Outcome) -> Self {
        let (started, duration) = (Local::now().time(), Duration::ZERO);
        Self {
            outcome,
            ran: false,
            is_recalled: false,
            id: None,
            name: name.into(),
            sls: None,
            secret: false,
            parallel: false,
            started,
            duration,
        }
    }

    pub fn skipped(chunk: &Chunk, outcome: Outcome) -> Self {
        Self {
            id: Some(chunk.id.clone()),
            sls: chunk.sls.clone(),
            secret: super::flag(chunk, "no_log") == Some(true),
            ..Self::detached(chunk.name.clone(), outcome)
        }
    }

    pub fn timed(chunk: &Chunk, work: impl FnOnce() -> Outcome) -> Self {
        let (report, start) = (Self::skipped(chunk, Outcome::default()), Instant::now());
        let outcome = work();
        let parallel = super::flag(chunk, "parallel") == Some(true);
        Self { outcome, ran: true, parallel, duration: start.elapsed(), ..report }
    }

    /// What another master needs to go on after this state.
    pub fn to_note(&self) -> Value {
        let Outcome { result, comment, changes, warnings, extra } = self.outcome.clone();
        let (started, seconds) = (self.started.to_string(), self.duration.as_secs_f64());
        let outcome: [Value; 5] =
            [result.into(), comment.into(), changes.into(), warnings.into(), extra.into()];
        outcome.into_iter().chain([started.into(), seconds.into()]).collect()
    }

    pub fn from_note(chunk: &Chunk, note: &Value) -> crate::Result<Self> {
        let (result, comment, changes, warnings, extra, started, seconds): (_, _, _, _, _, String, f64) =
            note.parse()?;
        let report = Self::timed(chunk, || Outcome { result, comment, changes, warnings, extra });
        Ok(Self {
            is_recalled: true,
            started: started.parse()?,
            duration: Duration::try_from_secs_f64(seconds)?,
            ..report
        })
    }

    pub fn failed(&self) -> bool {
        self.outcome.result == Some(false)
    }

    pub fn changed(&self) -> bool {
        !self.outcome.changes.is_empty()
    }

    pub fn into_return(self, run_number: usize) -> Map {
        let Outcome { result, comment, changes, warnings, mut extra } = self.outcome;
        let shown = |value: Value| if self.secret { masked(value) } else { value };
        let mut returned = map! {
            "name" => shown(extra.remove("name").unwrap_or(self.name)),
            "changes" => shown(changes.into()),
            "result" => result,
            "comment" => shown(comment.into()),
        };
        returned.extend(extra);
        if !warnings.is_empty() {
            returned.insert("warnings", shown(warnings.into()));
        }
        let Some(id) = self.id else {
            returned.insert("__run_num__", run_number);
            return returned;
        };
        if !self.ran {
            returned.insert("__state_ran__", false);
        }
        if self.parallel {
            returned.insert("__parallel__", true);
        }
        returned.extend(map! {
            "__sls__" => self.sls,
            "__run_num__" => run_number,
            "start_time" => self.started.format("%H:%M:%S%.6f").to_string(),
            "duration" => self.duration.as_micros() as f64 / 1000.0,
            "__id__" => id,
        });
        returned
    }
}
