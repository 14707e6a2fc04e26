//! `brine audit`: who accepted, published or changed what.

use std::time::Duration;

use anyhow::Result;
use brine_proto::wire::{AuditQuery, AuditRecord};
use brine_proto::{Jid, Map, Value, map};

use crate::exit::Exit;
use crate::flags::Invocation;
use crate::fleet::words::{or_null, parse_span, timestamp};
use crate::fleet::{SessionFlags, block_on};
use crate::output::Columns;

/// Show the cluster's audit trail, oldest first.
#[derive(clap::Parser)]
struct Flags {
    /// Show the newest this many matches
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
    limit: u64,
    /// Only what happened within this span, such as 30m, 8h or 2d
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    since: Option<Duration>,
    /// Only what these users did
    #[arg(long, value_name = "GLOB")]
    user: Option<String>,
    /// Only these events, such as `key.accept`, or `key` for all that start so
    #[arg(long, value_name = "GLOB")]
    event: Option<String>,
    /// Only what concerns these ids, functions or other subjects
    #[arg(long, value_name = "GLOB")]
    subject: Option<String>,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let Flags { limit, since, user, event, subject, session: flags } = invocation.parse(&[])?;
    let session = flags.open(invocation)?;
    let since = since.map_or(0, |span| Jid::now().0.saturating_sub(span.as_micros() as u64));
    let [user, event, subject] = [user, event, subject].map(Option::unwrap_or_default);
    let query = &AuditQuery { limit, since, user, event, subject };
    block_on(async {
        let trail = session
            .operator
            .repair(|mut client| async move { client.read_audit(query.clone()).await })
            .await?;
        let readable = || {
            let mut table = Columns::new(&["TIME", "USER", "EVENT", "SUBJECT", "DETAIL"]);
            for AuditRecord { time, user, event, subject, detail, .. } in &trail.records {
                let user = if user.is_empty() { "-" } else { user };
                table.push([&timestamp(*time).unwrap_or_default(), user, event, subject, detail], None);
            }
            table.render(session.printer.palette())
        };
        session.report(&flags, trail.records.iter().map(data).collect::<Value>(), readable).map(|()| Exit::OK)
    })
}

fn data(record: &AuditRecord) -> Map {
    map! {
        "number" => record.number,
        "time" => timestamp(record.time),
        "user" => or_null(&record.user),
        "event" => &record.event,
        "subject" => &record.subject,
        "detail" => or_null(&record.detail),
    }
}
