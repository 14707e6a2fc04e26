//! The systems of `external_auth`, which check a password and name the user's groups.

mod file;
mod ldap;
mod pam;

use anyhow::{Context, Result, bail};
use brine_proto::{Hash, Settings, Value};
use subtle::ConstantTimeEq;
use tokio::task::spawn_blocking;

use super::system_table;

pub const NAMES: [&str; 4] = ["file", "ldap", "pam", "sharedsecret"];

/// The user's groups, or `None` if the name or the password is wrong.
type Verdict = Option<Vec<String>>;

/// An error means that the system could not tell.
pub async fn check(settings: &Settings, eauth: &str, user: &str, password: &str) -> Result<Verdict> {
    let table =
        system_table(settings, eauth).with_context(|| format!("`external_auth` has no {eauth:.32}"))?;
    let text = |name| settings.get(name).and_then(Value::as_str).map(str::to_owned);
    let (user, password) = (user.to_owned(), password.to_owned());
    match eauth {
        "file" => {
            let passwords = table.parse::<file::Passwords>().context("`external_auth:file` is wrong")?;
            Ok(spawn_blocking(move || passwords.check(&user, &password)).await??.then(Vec::new))
        }
        "ldap" => settings.view::<ldap::Directory>()?.check(&user, &password).await,
        "pam" => {
            let service = text("auth.pam.service").unwrap_or_default();
            spawn_blocking(move || pam::check(&service, &user, &password)).await?
        }
        "sharedsecret" => {
            let secret = text("sharedsecret").context("the setting `sharedsecret` is missing")?;
            Ok(are_same(&secret, &password).then(Vec::new))
        }
        _ => bail!("there is no system `{eauth}`"),
    }
}

/// Takes a time that says nothing of either secret, nor of its length.
fn are_same(known: &str, given: &str) -> bool {
    Hash::of(known.as_bytes()).0.ct_eq(&Hash::of(given.as_bytes()).0).into()
}
