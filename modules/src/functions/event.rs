//! `event`: sending events to the masters.

use std::io::ErrorKind;

use brine_proto::{Event, Map, Value, map};

use crate::{Arguments, Caller, Context, Function, Result, environment, function};

pub const FUNCTIONS: &[Function] = &[SEND, FIRE_MASTER, FIRE];

/// `wanted` is `True` for all of a dictionary, or a list of its keys.
fn add_selection(
    data: &mut Map,
    key: &str,
    wanted: &Value,
    whole: impl FnOnce() -> Result<Map>,
) -> Result<()> {
    if wanted.is_truthy() {
        let mut chosen = whole()?;
        chosen.retain(|name, _| wanted.as_list().is_none_or(|names| names.contains(name)));
        data.insert(key, chosen);
    }
    Ok(())
}

/// What an event says.
#[derive(Arguments)]
pub(crate) struct Message {
    /// The event's data.
    pub data: Option<Map>,
    /// Entries for the payload itself, beside `data`. An `id` must be this machine's.
    #[arg(default)]
    preload: Map,
    /// Add the environment variables: `True`, or a list of names.
    #[arg(default)]
    with_env: Value,
    /// Add the grains: `True`, or a list of names.
    #[arg(default)]
    with_grains: Value,
    /// Add the pillar: `True`, or a list of keys.
    #[arg(default)]
    with_pillar: Value,
    /// Add `saltenv` and `pillarenv`.
    #[arg(default)]
    with_env_opts: bool,
}

impl Message {
    /// Says whether there are masters to send it to.
    pub fn send(&self, context: &Context, tag: &str, further: Map) -> Result<bool> {
        let mut data = Map::new();
        add_selection(&mut data, "environ", &self.with_env, || Ok(environment::all().into_iter().collect()))?;
        add_selection(&mut data, "grains", &self.with_grains, || Ok(Map::clone(&context.grains())))?;
        add_selection(&mut data, "pillar", &self.with_pillar, || Ok(Map::clone(&*context.pillar()?)))?;
        if self.with_env_opts {
            let setting = |name| context.text_setting(name);
            data.extend(map! { "saltenv" => setting("saltenv"), "pillarenv" => setting("pillarenv") });
        }
        data.extend(further.into_iter().chain(self.data.clone().unwrap_or_default()));
        fire_master(context, data.into(), tag.to_owned(), self.preload.clone())
    }
}

/// Sends an event to the masters, and returns once the cluster has it.
#[function]
fn send(
    context: &Context,
    tag: String,
    #[arg(flatten)] message: Message,
    /// Further entries of the data.
    #[arg(extra)]
    mut kwargs: Map,
) -> Result<bool> {
    if let Some(job) = context.job().filter(|_| context.caller() == Caller::Job) {
        kwargs.extend(map! {
            "__pub_fun" => &job.function,
            "__pub_arg" => job.args.to_list(),
            "__pub_tgt" => job.target.clone(),
            "__pub_jid" => job.jid.to_string(),
            "__pub_tgt_type" => &job.target_type,
            "__pub_user" => &job.user,
        });
    }
    message.send(context, &tag, kwargs)
}

/// Sends an event with data of any kind to the masters. Without masters it returns `False`.
#[function]
fn fire_master(
    context: &Context,
    data: Value,
    tag: String,
    /// Entries for the payload itself, beside `data`. An `id` must be this machine's.
    #[arg(default)]
    preload: Map,
) -> Result<bool> {
    let mut event = Event::sent(&tag, data);
    event.data.extend(preload);
    deliver(context, event)
}

/// On a master, fires an event. An agent has no bus of its own, so there it logs the tag and nobody hears it.
#[function]
fn fire(context: &Context, data: Map, tag: String) -> Result<bool> {
    if context.text_setting("__role") == Some("master") {
        return deliver(context, Event::new(tag, data));
    }
    tracing::warn!("nothing on an agent listens for the event {tag}; `event.send` reaches the masters");
    Ok(!super::mine::is_masterless(context))
}

fn deliver(context: &Context, event: Event) -> Result<bool> {
    let tag = event.tag.clone();
    match context.upstream().send_events(vec![event]) {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            tracing::warn!("the event {tag} is not sent: {error}");
            Ok(false)
        }
        sent => Ok(sent.map(|()| true)?),
    }
}
