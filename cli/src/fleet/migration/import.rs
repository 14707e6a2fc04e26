//! `brine import salt`.

use std::path::PathBuf;

use anyhow::Result;
use brine_compat::import::merge::{Merged, merge};
use brine_proto::net::PublicKey;
use brine_proto::wire::{KeyState, SaltExport, SaltImport, SetStockIdentity, StockIdentity};
use brine_proto::{Map, Value, map};

use super::caches::Carrier;
use super::source::Source;
use super::{System, read_cluster, send};
use crate::exit::Exit;
use crate::flags::Invocation;
use crate::fleet::{SessionFlags, block_on};
use crate::operator::Operator;
use crate::output::{Outputter, complain};
use crate::settings;

const KEYS_PER_BATCH: usize = 1000;

/// Take a Salt master's key and its minions' keys into the cluster. Salt's files are only read.
#[derive(clap::Parser)]
struct Flags {
    from: System,
    /// The folder with a Salt master's settings; several are merged
    #[arg(value_name = "DIR", default_value = settings::DEFAULT_FOLDER)]
    folders: Vec<PathBuf>,
    /// Show what would be taken and what will not carry over, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take the cached grains too
    #[arg(long)]
    grains: bool,
    /// Take the job cache too
    #[arg(long)]
    jobs: bool,
    /// Take the master's key although the cluster has another; minions that pinned that one are locked out
    #[arg(long)]
    replace_master_key: bool,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let flags: Flags = invocation.parse(&[])?;
    let (session, mut left_out) = (flags.session.open(invocation)?, Vec::new());
    let sources =
        flags.folders.iter().map(|folder| Source::read(folder, &mut left_out)).collect::<Result<Vec<_>>>()?;
    block_on(async {
        let cluster = match read_cluster(&session.operator, false).await {
            Err(error) if flags.dry_run => {
                complain(&format!("warning: no cluster answers, so this is for an empty one: {error}"));
                SaltExport::default()
            }
            read => read?,
        };
        let plan = Plan::new(&sources, &cluster, flags.replace_master_key);
        let operator = Some(&session.operator).filter(|_| !flags.dry_run);
        if let Some(operator) = operator {
            plan.commit(operator).await?;
        }
        let mut report = plan.describe(flags.dry_run);
        report.extend(carry_caches(&flags, &sources, Carrier::new(operator, &mut left_out)).await?);
        let of_all =
            |list: fn(&Source) -> &Vec<String>| Vec::from_iter(sources.iter().flat_map(list).cloned());
        let lists = [
            ("conflicts", plan.merged.conflicts.clone()),
            ("left out", left_out),
            ("settings that do not carry over", of_all(|source| &source.settings)),
            ("functions that are not built in", of_all(|source| &source.functions)),
        ];
        report.extend(lists.into_iter().filter(|(_, lines)| !lines.is_empty()).collect::<Map>());
        session.printer.print(&report.into(), Outputter::Nested, false)?;
        Ok(Exit::failed_if(!plan.merged.conflicts.is_empty()))
    })
}

async fn carry_caches(flags: &Flags, sources: &[Source], mut carrier: Carrier<'_>) -> Result<Map> {
    let (mut grains, mut jobs) = (flags.grains.then_some(0), flags.jobs.then_some(0));
    for source in sources {
        if let Some(count) = &mut grains {
            *count += carrier.grains(source).await?;
        }
        if let Some(count) = &mut jobs {
            *count += carrier.jobs(source).await?;
        }
    }
    Ok([("grains", grains), ("jobs", jobs)]
        .into_iter()
        .filter_map(|(name, count)| Some((name, count?)))
        .collect())
}

struct Plan {
    /// `None` if the cluster's stays.
    identity: Option<SetStockIdentity>,
    /// That of the key which minions will be shown.
    fingerprint: String,
    merged: Merged,
}

fn fingerprint(identity: &StockIdentity) -> String {
    PublicKey::from_salt(&identity.public_key).unwrap_or_default().fingerprint()
}

impl Plan {
    fn new(sources: &[Source], cluster: &SaltExport, replace: bool) -> Self {
        let keys = Vec::from_iter(sources.iter().map(|source| (source.name.clone(), source.keys.clone())));
        let (mut merged, offered) = (merge(&cluster.keys, &keys), &sources[0].identity);
        // A minion pins the master's key only once it is accepted.
        let is_pinned =
            cluster.keys.iter().any(|key| key.state() == KeyState::Accepted && key.rsa().is_some());
        let kept = cluster.identity.as_ref().filter(|own| {
            fingerprint(own) == fingerprint(offered) || !replace && (is_pinned || !own.generated)
        });
        let shown = fingerprint(kept.unwrap_or(offered));
        for source in sources.iter().filter(|source| fingerprint(&source.identity) != shown) {
            merged.conflicts.push(format!(
                "{} has another master key: its minions need their minion_master.pub deleted, or import it first, \
                 with --replace-master-key",
                source.name
            ));
        }
        let replaces = cluster.identity.as_ref().map(|own| own.public_key.clone()).unwrap_or_default();
        let identity = SetStockIdentity { identity: Some(offered.clone()), replaces, user: String::new() };
        Self { identity: kept.is_none().then_some(identity), fingerprint: shown, merged }
    }

    /// The master's key comes last. It lets minions in, and those should not find themselves unknown.
    async fn commit(&self, operator: &Operator) -> Result<()> {
        for keys in self.merged.new.chunks(KEYS_PER_BATCH) {
            send(operator, &SaltImport { keys: keys.to_vec(), ..SaltImport::default() }).await?;
        }
        send(operator, &SaltImport { identity: self.identity.clone(), ..SaltImport::default() }).await
    }

    fn describe(&self, dry_run: bool) -> Map {
        let count = |state| self.merged.new.iter().filter(|key| key.state() == state).count();
        let states = [KeyState::Accepted, KeyState::Pending, KeyState::Rejected, KeyState::Denied];
        map! {
            "dry run" => dry_run,
            "master key" => map! { "fingerprint" => &self.fingerprint, "new" => self.identity.is_some() },
            "new keys" => states.into_iter().map(|state| (state.to_string(), Value::from(count(state)))).collect::<Map>(),
            "known keys" => self.merged.known,
        }
    }
}
