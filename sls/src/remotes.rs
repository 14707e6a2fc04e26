//! The git remotes that the settings name, for files and for pillar, each with its options.

use brine_proto::manifest::HIDDEN_ENV;
use brine_proto::{Hash, Map, Settings, Value, suggest};

use crate::{Error, data, python, roots};

/// The options that a remote can have. Most have a setting of the same name for all remotes.
const SHARED: &str = "name all_saltenvs base fallback root mountpoint ref_types ssl_verify proxy user password \
                      insecure_auth privkey passphrase";
const OF_FILES: &str = "saltenv saltenv_whitelist saltenv_blacklist disable_saltenv_mapping update_interval";
const OF_PILLAR: &str = "env";
/// Salt's, which change nothing that is served.
const INERT: &str = "pubkey depth";

/// It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Remote {
    /// It may start with a user and a password.
    pub url: String,
    /// For pillar, the one branch or tag that is used, or `__env__`.
    pub branch: String,
    options: Map,
    /// The `gitfs_saltenv` of all remotes.
    shared_envs: Map,
}

/// Those of `gitfs_remotes`.
pub fn of_files(settings: &Settings) -> Result<Vec<Remote>, Error> {
    let listed = settings.get("gitfs_remotes").unwrap_or(&Value::Null);
    parse(settings, "gitfs", OF_FILES, listed).map_err(|error| error.during("`gitfs_remotes` is wrong"))
}

/// Those of one `git` source in `ext_pillar`.
pub fn of_pillar(settings: &Settings, listed: &Value) -> Result<Vec<Remote>, Error> {
    let mut remotes = parse(settings, "git_pillar", OF_PILLAR, listed)?;
    for remote in &mut remotes {
        (remote.branch, remote.url) = match remote.url.split_once(char::is_whitespace) {
            Some((branch, url)) => (branch.to_owned(), url.trim().to_owned()),
            None => {
                (settings.get("git_pillar_branch").map(python::str).unwrap_or_default(), remote.url.clone())
            }
        };
    }
    Ok(remotes)
}

fn parse(settings: &Settings, prefix: &str, own: &str, listed: &Value) -> Result<Vec<Remote>, Error> {
    let known = Vec::from_iter([SHARED, own, INERT].into_iter().flat_map(str::split_whitespace));
    let shared =
        known.iter().filter_map(|name| Some((*name, settings.get(&format!("{prefix}_{name}"))?.clone())));
    let mut shared: Map = shared.collect();
    let shared_envs = joined(&shared.remove("saltenv").unwrap_or_default());
    let remote = |entry: &Value| {
        let (url, given) = match entry {
            Value::Str(url) => (url.clone(), Map::new()),
            Value::Map(one) if one.len() == 1 => {
                one.first().map(|(url, given)| (python::str(url), joined(given))).unwrap_or_default()
            }
            _ => {
                return Err(Error::new(
                    "a remote is a URL, or a URL with a colon and a list of options under it",
                ));
            }
        };
        if let Some(stray) = given.keys().map(python::str).find(|name| !known.contains(&name.as_str())) {
            let error = Error::new(format!("a remote has no option `{stray}`"));
            let meant = suggest::closest(&stray, known.iter().copied());
            return Err(error.hint(meant.map_or(format!("there are {}", known.join(", ")), |meant| {
                format!("did you mean `{meant}`?")
            })));
        }
        let options = shared.clone().into_iter().chain(given).collect();
        Ok(Remote {
            url: url.trim().to_owned(),
            branch: String::new(),
            options,
            shared_envs: shared_envs.clone(),
        })
    };
    data::listed(listed).iter().map(remote).collect()
}

/// Salt writes a dictionary as a list of small ones.
fn joined(value: &Value) -> Map {
    data::listed(value).iter().filter_map(Value::as_map).flat_map(Map::clone).collect()
}

impl Remote {
    /// An option as text, unless it is unset or empty.
    pub fn text(&self, option: &str) -> Option<String> {
        self.options
            .get(option)
            .filter(|value| !value.is_null())
            .map(python::str)
            .filter(|text| !text.is_empty())
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(Value::is_truthy)
    }

    pub fn list(&self, option: &str) -> Vec<String> {
        self.options.get(option).map_or(&[][..], data::listed).iter().map(python::str).collect()
    }

    /// The environments that have options of their own.
    pub fn named_envs(&self) -> Vec<String> {
        let own = self.options.get("saltenv").map(joined).unwrap_or_default();
        own.keys().chain(self.shared_envs.keys()).map(python::str).collect()
    }

    /// The `ref`, `root` or `mountpoint` of one environment.
    pub fn text_for(&self, env: &str, option: &str) -> Option<String> {
        let own = self.options.get("saltenv").map(joined).unwrap_or_default();
        let of_env = |envs: &Map| {
            let (_, options) = envs.iter().find(|(name, _)| python::str(name) == env)?;
            joined(options).get(option).map(python::str)
        };
        of_env(&own).or_else(|| of_env(&self.shared_envs)).or_else(|| self.text(option))
    }

    /// The `root` or `mountpoint` of one environment, as a path with no slash at either end.
    pub fn folder_for(&self, env: &str, option: &str) -> Result<String, Error> {
        let given = self.text_for(env, option).unwrap_or_default();
        roots::normalize(given.trim_start_matches("salt://").trim_start_matches('/'))
            .ok_or_else(|| Error::new(format!("the `{option}` {given} leads out of the tree")))
    }

    /// The URL without a user and password for HTTP, and those.
    pub fn split_url(&self) -> (String, Option<&str>) {
        let with_login = || {
            let (scheme, rest) =
                self.url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"))?;
            let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
            Some((format!("{scheme}://{}", &rest[login.len() + 1..]), Some(login)))
        };
        with_login().unwrap_or_else(|| (self.url.clone(), None))
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        format!("{} {}", self.branch, self.split_url().0).trim_start().to_owned()
    }

    /// What starts the name of each of its environments in a manifest. A new password does not change it.
    pub fn prefix(&self) -> String {
        let shape = ["name", "root", "mountpoint"].map(|option| self.text(option).unwrap_or_default());
        let hash = Hash::of([&[self.label()][..], &shape].concat().join("\n").as_bytes());
        format!("{HIDDEN_ENV}{hash:.16}{HIDDEN_ENV}")
    }
}
