//! `salt-run state.event`: printing events as they come.

use std::io::{self, Write};

use anyhow::{Context, Result};
use brine_modules::Arguments;
use brine_modules::runners::Listening;
use brine_proto::wire::{FollowEventsRequest, NewEvent};
use brine_proto::{Args, Map};
use brine_sls::python::{JsonStyle, json};

use super::Session;
use crate::exit::Exit;

pub(super) async fn print_events(session: &Session, args: Args) -> Result<Exit> {
    let Listening { tagmatch, mut count, quiet, pretty, cursor } =
        bind(args).context("Passed invalid arguments to state.event")?;
    let style = JsonStyle { indent: pretty.then_some(4), sort_keys: pretty, ensure_ascii: false };
    let print = |place: u64, NewEvent { tag, data }: NewEvent| {
        let mut data = Map::decode(&data)?;
        data.extend(cursor.map(|_| ("_cursor".into(), place.into())));
        let payload = json::dumps(&data.into(), &style);
        let line = format!("{tag}\t{}\n", session.printer.palette().guarded(&payload));
        count -= i64::from(count > 0);
        match if quiet { Ok(()) } else { io::stdout().write_all(line.as_bytes()) } {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => Ok(written.map(|()| count != 0)?),
        }
    };
    session.operator.follow_events(FollowEventsRequest { after: cursor, tags: tagmatch }, print).await?;
    Ok(Exit::OK)
}

fn bind(args: Args) -> Result<Listening> {
    Listening::SIGNATURE.check_count(args.positional.len())?;
    Listening::SIGNATURE.strays(&args.named, &[])?;
    Listening::bind(&mut args.into())
}
