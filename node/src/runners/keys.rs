//! `manage.key_regen`: new keys for the cluster and its agents, with nothing to accept again.

use brine_modules::Arguments;
use brine_proto::wire::{RotateRootRequest, request_id};
use brine_proto::{Map, Return, Value, map};
use brine_store::Read;
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, runner};
use crate::repair;

pub(super) const RUNNERS: &[Entry] = &[runner::<Regenerate>(&["manage.key_regen"])];

/// Each agent connects anew with its key, so they take turns.
const AGENTS_AT_ONCE: usize = 100;

/// Rotates the cluster's root key, and then the key of each agent that is in contact.
#[derive(Arguments)]
struct Regenerate {}

impl Runner for Regenerate {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let request = RotateRootRequest { request_id: request_id(), force: false };
        let root = repair::rotate_root(&context.node, &context.user, request).await?;
        let (mut rotated, mut left) = (Vec::new(), Map::new());
        let (stock, agents) = context.node.read(stock_and_agents).await?;
        left.extend(stock.iter().map(|id| (id.into(), "a stock minion cannot endorse a new key".into())));
        for batch in agents.chunks(AGENTS_AT_ONCE) {
            let answers =
                context.ask(context.in_contact(batch), "saltutil.regen_keys", &Timeouts::default()).await?;
            for id in batch {
                match answers.get(id.as_str()) {
                    Some(Value::Null) => rotated.push(id.clone()),
                    answer => {
                        _ = left.insert(id.as_str(), answer.cloned().unwrap_or("it did not answer".into()))
                    }
                }
            }
        }
        let retcode = i32::from(!left.is_empty());
        let report =
            map! { "root_fingerprint" => root.fingerprint, "rotated" => rotated, "not_rotated" => left };
        Ok(Return { retcode, ..Return::ok(report) })
    }
}

/// `saltutil.regen_keys` would lock a stock minion out.
fn stock_and_agents(view: brine_store::View) -> std::io::Result<(Vec<String>, Vec<String>)> {
    let (mut stock, mut agents) = (Vec::new(), Vec::new());
    for id in view.accepted_ids()? {
        if crate::agents::stock::is_stock(&view, &id)? { &mut stock } else { &mut agents }.push(id);
    }
    Ok((stock, agents))
}
