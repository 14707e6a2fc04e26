//! `brine key token`.

use std::time::Duration;

use anyhow::Result;
use brine_proto::net::Token;
use brine_proto::wire::{AddTokenRequest, Empty, JoinToken, RevokeTokenRequest, request_id};
use brine_proto::{Jid, Map, Value, map};

use crate::fleet::words::{parse_span, timestamp};
use crate::fleet::{Session, SessionFlags};
use crate::output::Columns;

#[derive(clap::Subcommand)]
pub(in crate::fleet) enum Action {
    /// Print a new token, for an agent's `join_token`; it cannot be shown again
    Create {
        /// How long it lasts, such as 30m, 8h or 2d
        #[arg(long, value_name = "SPAN", default_value = "1h", value_parser = parse_span)]
        ttl: Duration,
        /// How many keys it admits
        #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
        uses: u64,
        /// The ids that it admits
        #[arg(long, value_name = "GLOB", default_value = "*")]
        id: String,
    },
    /// List the tokens by name
    List,
    /// End a token; the keys that it admitted stay
    Revoke {
        /// Its name in the list, or the token itself
        token: String,
    },
}

impl Action {
    pub(super) async fn run(self, session: &Session, flags: &SessionFlags) -> Result<()> {
        match self {
            Self::Create { ttl, uses, id } => create(session, flags, ttl, uses, id).await,
            Self::List => list(session, flags).await,
            Self::Revoke { token } => revoke(session, flags, token).await,
        }
    }
}

async fn create(
    session: &Session,
    flags: &SessionFlags,
    ttl: Duration,
    uses: u64,
    pattern: String,
) -> Result<()> {
    let (token, lifetime_us) = (Token::generate(), ttl.as_micros() as u64);
    let request = &AddTokenRequest {
        request_id: request_id(),
        public_key: token.public().0,
        pattern,
        lifetime_us,
        uses,
    };
    let added =
        session.operator.repair(|mut client| async move { client.add_token(request.clone()).await }).await?;
    let mut data = data(&added);
    data.insert("token", token.to_string());
    session.report(flags, data, || token.to_string())
}

async fn list(session: &Session, flags: &SessionFlags) -> Result<()> {
    let tokens =
        session.operator.repair(|mut client| async move { client.list_tokens(Empty {}).await }).await?.tokens;
    session.report(flags, tokens.iter().map(data).collect::<Value>(), || {
        let mut table = Columns::new(&["NAME", "STATUS", "IDS", "USED", "EXPIRES", "USER"]);
        for token in &tokens {
            let (used, expires) =
                (format!("{} of {}", token.used, token.uses), timestamp(token.expires).unwrap_or_default());
            table.push([&token.name(), status(token), &token.pattern, &used, &expires, &token.user], None);
        }
        table.render(session.printer.palette())
    })
}

async fn revoke(session: &Session, flags: &SessionFlags, given: String) -> Result<()> {
    let name = given.parse::<Token>().map_or(given, |token| token.name());
    let request = &RevokeTokenRequest { request_id: request_id(), name: name.clone() };
    session.operator.repair(|mut client| async move { client.revoke_token(request.clone()).await }).await?;
    session.report(flags, map! { "revoked" => &name }, || format!("Token {name} revoked."))
}

fn status(token: &JoinToken) -> &'static str {
    token.lapse(Jid::now().0).unwrap_or("live")
}

fn data(token: &JoinToken) -> Map {
    map! {
        "name" => token.name(),
        "status" => status(token),
        "id" => &token.pattern,
        "uses" => token.uses,
        "used" => token.used,
        "created" => timestamp(token.created),
        "expires" => timestamp(token.expires),
        "user" => &token.user,
    }
}
