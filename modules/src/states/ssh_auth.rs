//! `ssh_auth`: the keys that may log in as a user.

use brine_proto::{Map, map};

use crate::functions::ssh::KeysFile;
use crate::system::ssh::authorized::{Authorized, Key, Standing, Traits};
use crate::{Arguments, Context, Outcome, Plan, Result, State, StateEntry, state};

pub const STATES: &[StateEntry] =
    &[state::<Present>("present"), state::<Absent>("absent"), state::<Manage>("manage")];

#[derive(Arguments)]
struct Grant {
    /// The key alone, or its whole line.
    name: String,
    user: String,
    #[arg(flatten)]
    traits: Traits,
    /// The address of a file of keys, instead of `name`.
    #[arg(default)]
    source: String,
    #[arg(flatten)]
    file: KeysFile,
}

/// The user's file, and the keys that the state names.
type Seen = (Authorized, Vec<Key>);

/// The edited file, and what to report once it is saved.
type Edit = (Authorized, Outcome);

impl Grant {
    /// The keys in `source`, or else those in `texts`.
    fn observe(&self, context: &Context, texts: &[String]) -> Result<Seen> {
        let keys = match self.source.is_empty() {
            true => texts.iter().map(|text| self.traits.key(text)).collect(),
            false => self.traits.keys_in(context, &self.source),
        };
        Ok((self.file.open(&self.user)?, keys?))
    }

    /// What `changes` and comments call the keys.
    fn label<'a>(&'a self, keys: &'a [Key]) -> &'a String {
        keys.first().filter(|_| self.source.is_empty()).map_or(&self.name, |key| &key.key)
    }
}

fn save((file, done): Edit) -> Result<Outcome> {
    file.0.save().map(|()| done)
}

/// What `changes` and comments say of a key that stood so.
fn words(standing: Standing) -> Option<[&'static str; 2]> {
    match standing {
        Standing::Same => None,
        Standing::Missing => Some(["New", "added"]),
        Standing::Different => Some(["Updated", "updated"]),
    }
}

/// Lets a key log in as a user.
#[derive(Arguments)]
#[arguments(lenient)]
struct Present {
    #[arg(flatten)]
    grant: Grant,
}

impl State for Present {
    type Seen = Seen;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Seen> {
        self.grant.observe(context, std::slice::from_ref(&self.grant.name))
    }

    fn plan(&self, (mut file, keys): Seen) -> Result<Plan<Edit>> {
        let (label, user) = (self.grant.label(&keys), &self.grant.user);
        let worst = keys.iter().map(|key| file.set(key)).collect::<Result<Vec<_>>>()?.into_iter().max();
        let Some([change, done]) = worst.and_then(words) else {
            return Ok(Plan::done(format!(
                "The authorized host key {label} is already present for user {user}"
            )));
        };
        let outcome = Outcome::ok(format!("The authorized host key {label} for user {user} was {done}"));
        let edit = (file, outcome.with_changes(map! { label => change }));
        Ok(Plan::change(edit, format!("Key {label} for user {user} is set to be {done}"), Map::new()))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Keeps a key, or every key in `source`, from logging in as a user.
#[derive(Arguments)]
struct Absent {
    #[arg(flatten)]
    grant: Grant,
}

impl State for Absent {
    type Seen = Seen;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Seen> {
        self.grant.observe(context, std::slice::from_ref(&self.grant.name))
    }

    fn plan(&self, (mut file, keys): Seen) -> Result<Plan<Edit>> {
        if keys.iter().filter(|key| file.remove(&key.key)).count() == 0 {
            return Ok(Plan::done("Key not present"));
        }
        let (label, user) = (self.grant.label(&keys), &self.grant.user);
        let edit = (file, Outcome::ok("Key removed").with_changes(map! { label => "Removed" }));
        Ok(Plan::change(edit, format!("Key {label} for user {user} is set for removal"), Map::new()))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}

/// Lets these keys and no others log in as a user.
#[derive(Arguments)]
#[arguments(lenient)]
struct Manage {
    #[arg(flatten)]
    grant: Grant,
    /// A list of keys, each alone or as its whole line.
    ssh_keys: Vec<String>,
}

impl State for Manage {
    type Seen = Seen;
    type Change = Edit;

    fn observe(&self, context: &Context) -> Result<Seen> {
        self.grant.observe(context, &self.ssh_keys)
    }

    fn plan(&self, (mut file, keys): Seen) -> Result<Plan<Edit>> {
        let (user, mut changes) = (&self.grant.user, Map::new());
        for old in file.keys().into_iter().filter(|old| keys.iter().all(|key| key.key != old.key)) {
            file.remove(&old.key);
            changes.insert(old.key, "Key removed");
        }
        for key in &keys {
            changes.extend(words(file.set(key)?).map(|[change, _]| ((&key.key).into(), change.into())));
        }
        if changes.is_empty() {
            return Ok(Plan::done(format!("The authorized keys of user {user} are in the correct state")));
        }
        let done =
            Outcome::ok(format!("The authorized keys of user {user} were updated")).with_changes(changes);
        Ok(Plan::change(
            (file, done),
            format!("The authorized keys of user {user} are set to be updated"),
            Map::new(),
        ))
    }

    fn apply(&self, edit: Edit, _: &Context) -> Result<Outcome> {
        save(edit)
    }
}
