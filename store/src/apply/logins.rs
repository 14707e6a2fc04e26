//! Logins, which every master must know.

use std::io;
use std::ops::ControlFlow;

use brine_proto::wire::{ChangeLogins, Login};
use bytes::Bytes;

use super::{Applied, audit};
use crate::slots::{self, logins};
use crate::transaction::Transaction;
use crate::{Read, View};

/// Past this many, each new login ends the one that is next to expire.
const LOGINS_MAX: u64 = 100_000;
const FORGOTTEN_AT_ONCE: usize = 64;

pub fn change(state: &mut Transaction, change: ChangeLogins, now: u64) -> Applied {
    for token_hash in &change.forget {
        remove(state, token_hash)?;
    }
    if let Some(login) = remove(state, &change.log_out)? {
        audit::note(state, now, &login.user, "login.close", &login.eauth, &change.origin)?;
    }
    if let Some(login) = change.open
        && state.get(&logins::login(&login.token_hash))?.is_none()
    {
        audit::note(state, now, &login.user, "login.open", &login.eauth, &change.origin)?;
        state.put(logins::count(), &(count(state)? + 1));
        state.put(logins::expiry(&login), &login.token_hash);
        state.put(logins::login(&login.token_hash), &login);
    }
    Ok(None)
}

fn count(state: &impl Read) -> io::Result<u64> {
    Ok(state.get(&logins::count())?.unwrap_or(0))
}

fn remove(state: &mut Transaction, token_hash: &[u8]) -> io::Result<Option<Login>> {
    let login = state.get(&logins::login(token_hash))?;
    if let Some(login) = &login {
        state.put(logins::count(), &count(state)?.saturating_sub(1));
        state.delete(logins::expiry(login));
        state.delete(logins::login(token_hash));
    }
    Ok(login)
}

impl View {
    /// It may have expired.
    pub fn login(&self, token_hash: &[u8]) -> io::Result<Option<Login>> {
        self.get(&logins::login(token_hash))
    }

    /// The tokens that should go when the next one comes.
    pub fn logins_to_forget(&self, now: u64) -> io::Result<Vec<Bytes>> {
        let (excess, mut hashes) = ((count(self)? + 1).saturating_sub(LOGINS_MAX) as usize, Vec::new());
        self.visit_from(&logins::expiries().key, &[], |suffix, _| {
            let (expires, token_hash) = suffix.split_at_checked(size_of::<u64>()).unwrap_or_default();
            let stays = slots::number_in(expires) > now && hashes.len() >= excess;
            if stays || hashes.len() == FORGOTTEN_AT_ONCE {
                return Ok(ControlFlow::Break(()));
            }
            hashes.push(Bytes::copy_from_slice(token_hash));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(hashes)
    }
}
