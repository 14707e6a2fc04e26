//! Rotations and join tokens.

use brine_proto::hash::pem_fingerprint;
use brine_proto::net::{EndorsedKey, PublicKey};
use brine_proto::wire::custody::Change as Asked;
use brine_proto::wire::{
    Credentials, Custody, JoinToken, Key, KeyState, Redeem, Refusal, ReplaceKey, SetStockIdentity,
};

use super::{Answer, Applied, audit, keys, refuse};
use crate::transaction::Transaction;
use crate::{Change, Read, slots};

const TOKENS_MAX: usize = 10_000;
/// A lapsed token stays listed this long, so that a late agent is told what became of it.
const LAPSED_STAYS: u64 = 7 * 86_400 * 1_000_000;

pub fn apply(state: &mut Transaction, custody: Custody, now: u64) -> Applied {
    let user = custody.user.as_str();
    match custody.change.ok_or_else(super::from_newer_release)? {
        Asked::Note(note) => {
            audit::note(state, now, user, &note.event, &note.subject, &note.detail).map(|()| None)
        }
        Asked::RotateRoot(root) => rotate_root(state, root, user, now),
        Asked::RetireRoot(_) => update(state, |credentials| credentials.retiring = false),
        Asked::SetSecret(secret) => {
            audit::note(state, now, user, "secret.rotate", "cluster_secret", "")?;
            update(state, |credentials| credentials.secret = secret)
        }
        Asked::AddToken(token) => add_token(state, token, user, now),
        Asked::RevokeToken(name) => revoke_token(state, &name, user, now),
        Asked::Redeem(redeem) => redeem_token(state, redeem, now),
        Asked::ReplaceKey(replace) => replace_key(state, replace, now),
    }
}

pub(crate) fn update(state: &mut Transaction, change: impl FnOnce(&mut Credentials)) -> Applied {
    let mut credentials = state.credentials()?;
    change(&mut credentials);
    state.put(slots::credentials(), &credentials);
    state.announce(Change::Credentials);
    Ok(None)
}

pub fn set_stock_identity(state: &mut Transaction, change: SetStockIdentity, now: u64) -> Applied {
    let Some(identity) = change.identity else { return refuse(Refusal::Malformed) };
    if state.stock_identity()?.unwrap_or_default().public_key == change.replaces {
        let event = if identity.generated { "salt.generate" } else { "salt.import" };
        audit::note(state, now, &change.user, event, "master.pem", &pem_fingerprint(&identity.public_key))?;
        state.put(slots::stock_identity(), &identity);
        state.announce(Change::Credentials);
    }
    Ok(None)
}

/// Two successors of one root would split the fleet, so only the first to arrive counts.
fn rotate_root(state: &mut Transaction, root: String, user: &str, now: u64) -> Applied {
    let Some(new) = EndorsedKey::from_pem(&root) else { return refuse(Refusal::Malformed) };
    let stored = state.credentials()?;
    if stored.retiring || EndorsedKey::from_pem(&stored.root).is_some_and(|old| !new.succeeds(&old)) {
        return refuse(Refusal::RootMoved);
    }
    audit::note(state, now, user, "root.rotate", "master.pub", &new.public().fingerprint())?;
    update(state, |credentials| (credentials.root, credentials.retiring) = (root, true))
}

fn add_token(state: &mut Transaction, token: JoinToken, user: &str, now: u64) -> Applied {
    let (mut tokens, mut lapsed) = (state.tokens()?, 0);
    let is_crowded = tokens.len() >= TOKENS_MAX;
    tokens.retain(|old| {
        old.lapse(now).is_some() && (is_crowded || old.expires.saturating_add(LAPSED_STAYS) < now)
    });
    for old in tokens {
        state.delete(slots::tokens().id(&old.name()));
        lapsed += 1;
    }
    if is_crowded && lapsed == 0 {
        return refuse(Refusal::TooManyTokens);
    }
    let detail = format!("for {}, at most {} times", token.pattern, token.uses);
    audit::note(state, now, user, "token.create", &token.name(), &detail)?;
    let token =
        JoinToken { created: now, expires: now.saturating_add(token.expires), user: user.into(), ..token };
    state.put(slots::tokens().id(&token.name()), &token);
    Ok(None)
}

fn revoke_token(state: &mut Transaction, name: &str, user: &str, now: u64) -> Applied {
    if state.token(name)?.is_none() {
        return refuse(Refusal::NoSuchToken);
    }
    state.delete(slots::tokens().id(name));
    audit::note(state, now, user, "token.revoke", name, "").map(|()| None)
}

/// A use is counted only if it is what gets the key accepted.
fn redeem_token(state: &mut Transaction, redeem: Redeem, now: u64) -> Applied {
    let key = Key { state: KeyState::Accepted.into(), ..redeem.key.unwrap_or_default() };
    let (to, is_news) = keys::enrolment(state, &key)?;
    if to == KeyState::Accepted && is_news {
        let Some(token) = state.token(&redeem.token)?.filter(|token| token.lapse(now).is_none()) else {
            return refuse(Refusal::NoSuchToken);
        };
        let how = format!("by token {} of {}", redeem.token, token.user);
        state.put(slots::tokens().id(&redeem.token), &JoinToken { used: token.used + 1, ..token });
        keys::unlist_request(state, &key, now)?;
        audit::key(state, now, "", &key, Some(to), &how)?;
        keys::insert(state, key, to, now)?;
    }
    Ok(Some(Answer::KeyState(to.into())))
}

/// It is the same machine, so its grains and open jobs stay.
fn replace_key(state: &mut Transaction, replace: ReplaceKey, now: u64) -> Applied {
    let lineage = replace.lineage.unwrap_or_default();
    let accepted = state.key(KeyState::Accepted, &replace.id)?;
    let Some(old) = accepted.filter(|old| lineage.descends_from(&PublicKey(old.public_key.clone()))) else {
        return refuse(Refusal::KeyNotAccepted);
    };
    let new = lineage.current();
    if new.0 != old.public_key {
        audit::note(state, now, "", "key.rotate", &old.id, &new.fingerprint())?;
        // A machine that has just changed over can go back to its salt-minion.
        let salt_key =
            Some(old.public_key.clone()).filter(|key| PublicKey(key.clone()).is_rsa()).unwrap_or_default();
        let key = Key { public_key: new.0, salt_key, since: now, ..old };
        keys::unlist_request(state, &key, now)?;
        state.put(slots::keys(KeyState::Accepted).id(&key.id), &key);
        state.announce(Change::Key(key.id));
    }
    Ok(None)
}
