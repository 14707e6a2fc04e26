//! The part of `user.present` that is about `/etc/shadow`.

use brine_proto::{Map, Value};
use brine_sls::python;

use crate::functions::users::shadow::{self, Days};
use crate::{Arguments, Result};

const REDACTED: &str = "XXX-REDACTED-XXX";

#[derive(Arguments)]
pub struct Password {
    /// The hash for `/etc/shadow`.
    password: Option<String>,
    /// Take `password` as plain text, and hash it with `openssl`.
    #[arg(default)]
    hash_password: bool,
    /// Replace a password that is already set.
    #[arg(default = true)]
    enforce_password: bool,
    /// Allow logging in with no password.
    #[arg(default)]
    empty_password: bool,
    /// Keep the password from working, or with `False` let it work again.
    password_lock: Option<bool>,
    /// The day on which the password was last changed, counted from 1970.
    date: Option<Days>,
    /// How many days must pass between changes of the password.
    mindays: Option<Days>,
    /// How many days a password lasts.
    maxdays: Option<Days>,
    /// How many days after its password has run out the account is locked.
    inactdays: Option<Days>,
    /// How many days before that the user is warned.
    warndays: Option<Days>,
    /// The day on which the account ends, counted from 1970. -1 is never.
    expire: Option<Days>,
}

/// What is to change in a user's entry.
#[derive(Default)]
pub struct Amendment {
    hash: Option<String>,
    /// The argument, the name in `shadow.info`, and the value.
    ages: Vec<(&'static str, &'static str, Days)>,
}

impl Password {
    /// The hash for the password, with the scheme and salt of `old` if they are known, so that it can stay.
    fn hash(&self, password: &str, old: &str) -> Result<String> {
        let (algorithm, salt) = match Vec::from_iter(old.split('$'))[..] {
            ["", "6", salt, _] => ("sha512", Some(salt)),
            ["", "5", salt, _] => ("sha256", Some(salt)),
            ["", "1", salt, _] => ("md5", Some(salt)),
            _ => ("sha512", None),
        };
        let again = shadow::gen_password(password.into(), salt.map(Into::into), algorithm.into())?;
        if again == old || salt.is_none() {
            Ok(again)
        } else {
            shadow::gen_password(password.into(), None, "sha512".into())
        }
    }

    fn wanted_hash(&self, old: &str) -> Result<String> {
        let wanted = match &self.password {
            _ if self.empty_password => String::new(),
            Some(password) if self.enforce_password || old == "!" => match self.hash_password {
                true => self.hash(password, old.trim_start_matches('!'))?,
                false => password.clone(),
            },
            _ => old.into(),
        };
        anyhow::ensure!(!wanted.contains([':', '\n']), "`password` is not a hash");
        Ok(match self.password_lock {
            Some(true) if !wanted.starts_with('!') => format!("!{wanted}"),
            // Unlocking an account that has no password would let anyone in.
            Some(false) if !wanted.trim_start_matches('!').is_empty() => {
                wanted.trim_start_matches('!').into()
            }
            _ => wanted,
        })
    }

    pub fn amendment(&self, name: &str, exists: bool) -> Result<Amendment> {
        let ages = [
            ("date", "lstchg", self.date),
            ("mindays", "min", self.mindays),
            ("maxdays", "max", self.maxdays),
            ("inactdays", "inact", self.inactdays),
            ("warndays", "warn", self.warndays),
            ("expire", "expire", self.expire),
        ];
        let mut ages = Vec::from_iter(
            ages.into_iter().filter_map(|(argument, field, days)| Some((argument, field, days?))),
        );
        if ages.is_empty() && self.password.is_none() && !self.empty_password && self.password_lock.is_none()
        {
            return Ok(Amendment::default());
        }
        let old = if exists { shadow::info(name.into())? } else { Map::new() };
        let old_hash = old
            .get("passwd")
            .filter(|_| old.get("name").is_some_and(Value::is_truthy))
            .map_or("!".into(), python::str);
        let hash = Some(self.wanted_hash(&old_hash)?).filter(|hash| *hash != old_hash);
        // A new hash sets the date, so one that is asked for must be set again.
        ages.retain(|(_, field, days)| {
            old.get(*field) != Some(&days.0.into()) || (*field == "lstchg" && hash.is_some())
        });
        Ok(Amendment { hash, ages })
    }
}

impl Amendment {
    /// Salt uses the arguments' names for a new user, and those of `shadow.info` for an old one.
    pub fn changes(&self, is_new: bool) -> Map {
        let hash = self.hash.iter().map(|hash| {
            (
                if is_new { "password" } else { "passwd" },
                Value::from(if hash.is_empty() { "" } else { REDACTED }),
            )
        });
        let ages = self
            .ages
            .iter()
            .map(|(argument, field, days)| (if is_new { *argument } else { *field }, days.0.into()));
        hash.chain(ages).collect()
    }

    pub fn commit(&self, name: &str) -> Result<()> {
        self.hash.clone().map(|hash| shadow::set_password(name.into(), hash)).transpose()?;
        self.ages.iter().try_for_each(|(_, field, days)| shadow::set_age(name, field, *days).map(drop))
    }
}
