//! The events that tell of a state's result: `fire_event`, and the `state_events` setting.

use std::io::ErrorKind;

use brine_proto::{Event, Value, map};
use brine_sls::compile::{Chunk, Plan, Step};
use brine_sls::python;

use super::report::Report;
use crate::Context;

/// An event that cannot be sent does not fail its state.
pub fn result(context: &Context, plan: &Plan, index: usize, report: &Report) {
    let chunk: &Chunk = &plan.chunks[index];
    let asked = chunk.args.get("fire_event").filter(|asked| asked.is_truthy());
    let Some(job) = context.job().filter(|_| asked.is_some() || context.is_set("state_events")) else {
        return;
    };
    let runs = plan.steps.iter().filter(|step| matches!(step, Step::Run(_)));
    let (jid, id, number) = (job.jid, context.id(), runs.take_while(|step| step.chunk() != index).count());
    let mut data = map! { "ret" => report.clone().into_return(number) };
    let tag = match asked {
        Some(Value::Bool(_)) => format!("salt/state_result/{jid}/{id}/{}", python::str(&chunk.name)),
        Some(name) => format!("salt/state_result/{jid}/{id}/{}", python::str(name)),
        None => {
            data.insert("len", plan.chunks.len());
            format!("salt/job/{jid}/prog/{id}/{number}")
        }
    };
    let mut event = Event::sent(&tag.replace(char::is_control, " "), data.into());
    event.data.insert("jid", jid.to_string());
    match context.upstream().send_events(vec![event]) {
        Err(error) if error.kind() != ErrorKind::Unsupported => {
            tracing::warn!("the event for state {} was not sent: {error}", chunk.id);
        }
        _ => {}
    }
}
