//! `shadow`: passwords and their ageing.

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value};
use chrono::NaiveDate;

use crate::system::{one_line, one_word, tool, valued};
use crate::{FromValue, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    INFO, LIST_USERS, DEFAULT_HASH, GEN_PASSWORD, SET_PASSWORD, DEL_PASSWORD, LOCK_PASSWORD, UNLOCK_PASSWORD, SET_DATE,
    SET_MINDAYS, SET_MAXDAYS, SET_WARNDAYS, SET_INACTDAYS, SET_EXPIRE,
];

/// The fields after the password, in order: the name in `shadow.info`, and the option of `chage`.
const AGES: [(&str, &str); 6] =
    [("lstchg", "-d"), ("min", "-m"), ("max", "-M"), ("warn", "-W"), ("inact", "-I"), ("expire", "-E")];

/// A number of days, or a date as `YYYY-MM-DD`, which counts from 1970. -1 is never.
#[derive(Clone, Copy)]
pub struct Days(pub i64);

impl FromValue for Days {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str().and_then(|text| text.parse::<NaiveDate>().ok()) {
            Some(date) => Ok(Self((date - NaiveDate::default()).num_days())),
            None => {
                i64::from_value(value).map(Self).context("expected a number of days, or a date as YYYY-MM-DD")
            }
        }
    }
}

fn table() -> Result<String> {
    std::fs::read_to_string("/etc/shadow").context("cannot read /etc/shadow")
}

/// A user's hash, and its ages in days. Every value is empty if there is no such user.
#[function(read_only, lacks = "root")]
pub fn info(name: String) -> Result<Map> {
    let table = table()?;
    let entry = table.lines().find(|line| line.split(':').next() == Some(&name));
    let names = ["name", "passwd"].into_iter().chain(AGES.map(|(name, _)| name));
    let fields = entry.unwrap_or_default().split(':').chain(std::iter::repeat("")).enumerate();
    let typed = |(at, field): (usize, &str)| match at < 2 || entry.is_none() {
        true => Value::from(field),
        false => field.parse::<i64>().unwrap_or(-1).into(),
    };
    Ok(names.zip(fields.map(typed)).collect())
}

/// The names of the users who have entries.
#[function(read_only, lacks = "root")]
fn list_users() -> Result<Value> {
    let table = table()?;
    Ok(std::collections::BTreeSet::from_iter(table.lines().filter_map(|line| line.split(':').next()))
        .into_iter()
        .collect())
}

/// The hash of an account that has no password.
#[function(quick)]
fn default_hash() -> &'static str {
    "!"
}

/// A hash of a password, for `/etc/shadow`. It takes the `openssl` program.
#[function(read_only)]
pub fn gen_password(
    password: String,
    /// The default is a random one.
    crypt_salt: Option<String>,
    /// `sha512`, `sha256` or `md5`.
    #[arg(default = "sha512")]
    algorithm: String,
) -> Result<String> {
    one_line("password", &password)?;
    let scheme = match algorithm.as_str() {
        "sha512" => "-6",
        "sha256" => "-5",
        "md5" => "-1",
        other => bail!("`algorithm` is sha512, sha256 or md5, and not {other}"),
    };
    let passwd =
        tool("openssl")?.args(["passwd", scheme, "-stdin"]).args(valued([("-salt", crypt_salt.as_ref())]));
    Ok(passwd.stdin(password + "\n").checked()?)
}

/// Sets a user's hash.
#[function(lacks = "use_usermod root")]
pub fn set_password(name: String, password: String) -> Result<bool> {
    one_word("user name", &name)?;
    ensure!(!password.contains([':', '\n']) && !name.contains(':'), "`password` is not a hash");
    // On standard input, since anyone can read a command line.
    tool("chpasswd")?.arg("-e").stdin(format!("{name}:{password}\n")).checked()?;
    Ok(true)
}

fn passwd(option: &str, name: &str) -> Result<bool> {
    tool("passwd")?.args([option, "--", name]).checked()?;
    Ok(true)
}

/// Lets a user log in with no password.
#[function(lacks = "root")]
fn del_password(name: String) -> Result<bool> {
    passwd("-d", &name)
}

/// Keeps a user's password from working, without losing it.
#[function(lacks = "root")]
fn lock_password(name: String) -> Result<bool> {
    passwd("-l", &name)
}

/// Lets a locked password work again.
#[function(lacks = "root")]
fn unlock_password(name: String) -> Result<bool> {
    passwd("-u", &name)
}

/// Sets the age that `shadow.info` calls `field`.
pub fn set_age(name: &str, field: &str, Days(days): Days) -> Result<bool> {
    let (_, option) = AGES.into_iter().find(|(known, _)| *known == field).context("no such age")?;
    tool("chage")?.args([option, &days.to_string(), "--", name]).checked()?;
    Ok(true)
}

/// Sets the day on which the password was last changed.
#[function(lacks = "root")]
fn set_date(name: String, date: Days) -> Result<bool> {
    set_age(&name, "lstchg", date)
}

/// Sets how many days must pass between changes of the password.
#[function(lacks = "root")]
fn set_mindays(name: String, mindays: Days) -> Result<bool> {
    set_age(&name, "min", mindays)
}

/// Sets how many days a password lasts.
#[function(lacks = "root")]
fn set_maxdays(name: String, maxdays: Days) -> Result<bool> {
    set_age(&name, "max", maxdays)
}

/// Sets how many days before that the user is warned.
#[function(lacks = "root")]
fn set_warndays(name: String, warndays: Days) -> Result<bool> {
    set_age(&name, "warn", warndays)
}

/// Sets how many days after its password has run out the account is locked.
#[function(lacks = "root")]
fn set_inactdays(name: String, inactdays: Days) -> Result<bool> {
    set_age(&name, "inact", inactdays)
}

/// Sets the day on which the account ends.
#[function(lacks = "root")]
fn set_expire(name: String, expire: Days) -> Result<bool> {
    set_age(&name, "expire", expire)
}
