//! An orchestration's steps, noted as they begin and end, so that another master can go on and repeat none.

use brine_sls::compile::Chunk;

use super::report::Report;
use crate::conductor::Conductor;
use crate::{Outcome, Result};

/// The modules whose states can be called again: `salt` takes up what it had begun, and `test` does nothing.
const REPLAYABLE: &[&str] = &["salt", "test"];

const CUT_OFF: &str =
    "The master was lost while it ran this state, which may have done its work. It is not repeated.";

/// Takes a step unless an earlier master has. `take` is given the step's key.
pub fn once(conductor: &dyn Conductor, chunk: &Chunk, take: impl FnOnce(String) -> Report) -> Report {
    try_once(conductor, chunk, take)
        .unwrap_or_else(|error| Report::skipped(chunk, Outcome::failed(format!("{error:#}"))))
}

fn try_once(conductor: &dyn Conductor, chunk: &Chunk, take: impl FnOnce(String) -> Report) -> Result<Report> {
    let key = conductor.next_key(&chunk.tag());
    let (begun, ended) = (format!("{key} begun"), format!("{key} ended"));
    if let Some(noted) = conductor.recall(&ended)? {
        return Report::from_note(chunk, &noted);
    }
    let report = if REPLAYABLE.contains(&chunk.state.as_str()) {
        take(key)
    } else if conductor.recall(&begun)?.is_some() {
        Report::timed(chunk, || Outcome::failed(CUT_OFF))
    } else {
        conductor.note(&begun, true.into())?;
        take(key)
    };
    conductor.note(&ended, report.to_note())?;
    Ok(report)
}
