//! Who owns a file, and who may use it.

use std::fmt;
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, lchown};
use std::path::Path;

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value};

use super::Doing;
use crate::{Arguments, FromValue, Result, accounts};

/// Permission bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    pub const PRIVATE: Self = Self(0o600);

    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.mode() & 0o7777)
    }

    /// The mode for a folder of files with this mode: whoever has any right may also enter.
    pub fn for_folder(self) -> Self {
        let classes = [0o700, 0o070, 0o007].into_iter().filter(|class| self.0 & class != 0);
        Self(classes.map(|class| (self.0 | 0o111) & class).sum())
    }
}

/// The digits are octal, whether YAML has made a number of them or not.
impl FromValue for Mode {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let digits = text.trim().trim_matches(['"', '\'']).trim_start_matches("0o");
        let bits = u32::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o7777);
        bits.map(Self).context("expected up to four octal digits, such as 0644")
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:04o}", self.0)
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Self {
        mode.to_string().into()
    }
}

/// A user or group as it was given. It may not exist yet in a test run, since an earlier state makes it.
#[derive(Clone, Debug)]
pub struct Account {
    pub given: Value,
    pub id: Option<u32>,
}

impl Account {
    pub fn user(given: &Value) -> Result<Self> {
        Self::find(given, |name| Ok(accounts::user(name)?.map(|user| user.uid.as_raw())))
    }

    pub fn group(given: &Value) -> Result<Self> {
        Self::find(given, |name| Ok(accounts::group(name)?.map(|group| group.gid.as_raw())))
    }

    /// A number needs no entry in the machine's lists.
    fn find(given: &Value, look_up: impl Fn(&str) -> Result<Option<u32>>) -> Result<Self> {
        let name = String::from_value(given.clone())?;
        Ok(Self { given: given.clone(), id: look_up(&name)?.or(name.parse().ok()) })
    }

    fn numbered(id: u32) -> Self {
        Self { given: id.into(), id: Some(id) }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&brine_sls::python::str(&self.given))
    }
}

/// The arguments that name an owner.
#[derive(Arguments, Clone, Default)]
pub struct Owner {
    /// The user to own it, by name or number.
    #[arg(alias = "owner")]
    pub user: Option<Value>,
    /// The group to own it, by name or number.
    pub group: Option<Value>,
}

impl Owner {
    pub fn with_mode(&self, mode: Option<Mode>) -> Result<Access> {
        let named = |given: &&Value| given.is_truthy() || given.as_i64() == Some(0);
        let user = self.user.as_ref().filter(named).map(Account::user).transpose()?;
        let group = self.group.as_ref().filter(named).map(Account::group).transpose()?;
        Ok(Access { user, group, mode })
    }

    /// The same, with the running user and the owner's main group where none is named.
    pub fn or_running_user(&self) -> Result<Self> {
        let uid = nix::unistd::geteuid().as_raw();
        let user = self.user.clone().unwrap_or_else(|| Self::user_label(uid));
        let main_group = accounts::user(&String::from_value(user.clone())?)?.map(|user| user.gid.as_raw());
        Ok(Self { user: Some(user), group: self.group.clone().or(main_group.map(Self::group_label)) })
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self { user: Some(Self::user_label(metadata.uid())), group: Some(Self::group_label(metadata.gid())) }
    }

    /// The user's name, or the number if it has none.
    pub fn user_label(uid: u32) -> Value {
        accounts::user_name(uid).map_or(uid.into(), Value::Str)
    }

    pub fn group_label(gid: u32) -> Value {
        accounts::group_name(gid).map_or(gid.into(), Value::Str)
    }
}

/// The owner and mode that a file should have. What is `None` stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub mode: Option<Mode>,
}

impl Access {
    /// What an existing file has.
    pub fn of(metadata: &Metadata) -> Self {
        let [user, group] = [metadata.uid(), metadata.gid()].map(|id| Some(Account::numbered(id)));
        Self { user, group, mode: Some(Mode::of(metadata)) }
    }

    pub fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// The same, with its gaps filled from `other`.
    pub fn or(&self, other: Self) -> Self {
        let Self { user, group, mode } = self.clone();
        Self { user: user.or(other.user), group: group.or(other.group), mode: mode.or(other.mode) }
    }

    /// Whether it names another user or group than `other` does.
    pub fn overrides(&self, other: &Self) -> bool {
        let id = |account: &Option<Account>| account.as_ref().and_then(|account| account.id);
        let differs = |ours, theirs| id(ours).is_some() && id(ours) != id(theirs);
        differs(&self.user, &other.user) || differs(&self.group, &other.group)
    }

    /// Fails if the user or group does not exist.
    pub fn verify(&self) -> Result<()> {
        for (kind, account) in [("User", &self.user), ("Group", &self.group)] {
            if let Some(account @ Account { id: None, .. }) = account {
                bail!("{kind} {account} is not available");
            }
        }
        Ok(())
    }

    /// What must change for a file to match, under the keys of a state's `changes`.
    pub fn differences(&self, found: &Metadata) -> Map {
        // A link has no mode of its own.
        self.differences_from(found.uid(), found.gid(), (!found.is_symlink()).then(|| Mode::of(found)))
    }

    pub fn differences_from(&self, uid: u32, gid: u32, mode: Option<Mode>) -> Map {
        let mut changes = Map::new();
        for (key, account, id) in [("user", &self.user, uid), ("group", &self.group, gid)] {
            if let Some(account) = account.as_ref().filter(|account| account.id != Some(id)) {
                changes.insert(key, account.given.clone());
            }
        }
        if let Some(wanted) = self.mode.filter(|wanted| mode.is_some_and(|mode| mode != *wanted)) {
            changes.insert("mode", wanted);
        }
        changes
    }

    /// Makes what is at `path` match. A link there is changed itself, and not followed.
    pub fn apply(&self, path: &Path) -> Result<()> {
        let found = fs::symlink_metadata(path).doing("inspect", path)?;
        let chown = |uid, gid| lchown(path, uid, gid);
        self.set(&found, chown, |mode| fs::set_permissions(path, mode))
            .doing("set the owner and mode of", path)
    }

    pub fn apply_to(&self, file: &File) -> Result<()> {
        self.set(&file.metadata()?, |uid, gid| fchown(file, uid, gid), |mode| file.set_permissions(mode))
    }

    fn set(
        &self,
        found: &Metadata,
        chown: impl Fn(Option<u32>, Option<u32>) -> std::io::Result<()>,
        chmod: impl Fn(Permissions) -> std::io::Result<()>,
    ) -> Result<()> {
        self.verify()?;
        let other_than = |account: &Option<Account>, id| account.as_ref()?.id.filter(|new| *new != id);
        let (uid, gid) = (other_than(&self.user, found.uid()), other_than(&self.group, found.gid()));
        let new_owner = uid.or(gid).is_some();
        if new_owner {
            chown(uid, gid)?;
        }
        // A new owner clears the set-id bits, so the mode comes second.
        let mode = self.mode.unwrap_or(Mode::of(found));
        if !found.is_symlink() && (new_owner || mode != Mode::of(found)) {
            chmod(Permissions::from_mode(mode.0))?;
        }
        Ok(())
    }
}
