//! Salt's lists of permissions: which functions, on which targets, with which arguments.

use brine_proto::{Args, Map, Value};
use brine_sls::data::listed;
use brine_sls::python::{self, Regex};

/// The two kinds of function that run on a master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Runner,
    Wheel,
}

impl Form {
    pub fn name(self) -> &'static str {
        if self == Self::Runner { "runner" } else { "wheel" }
    }
}

/// One entry of a list.
#[derive(Clone)]
pub struct Rule {
    scope: Scope,
    functions: Vec<Function>,
}

#[derive(Clone)]
enum Scope {
    /// A compound target.
    Agents(String),
    /// What follows an `@`: `runner`, `wheel`, or a module of either.
    Master(String),
}

#[derive(Clone)]
struct Function {
    name: Regex,
    /// One of these must fit.
    limits: Vec<Limit>,
}

/// Arguments that must be given. One without a pattern may have any value.
#[derive(Clone, Default)]
struct Limit {
    positional: Vec<Option<Regex>>,
    named: Vec<(Value, Option<Regex>)>,
}

pub const EVERY_AGENT: &str = "*";

impl Rule {
    /// The error says what is wrong with the entry, which must then grant nothing.
    pub fn parse(entry: &Value) -> Result<Self, String> {
        let (scope, functions) = match entry {
            Value::Str(module) if module.starts_with('@') => (module.clone(), &".*".into()),
            Value::Str(_) => (EVERY_AGENT.to_owned(), entry),
            _ => only_entry(entry).map(|(scope, functions)| (python::str(scope), functions))?,
        };
        Ok(Self {
            scope: scope
                .strip_prefix('@')
                .map_or(Scope::Agents(scope.clone()), |name| Scope::Master(name.into())),
            functions: listed(functions).iter().map(Function::parse).collect::<Result<_, _>>()?,
        })
    }

    /// The compound target that the rule is about, if it is about agents.
    pub fn target(&self) -> Option<&str> {
        if let Scope::Agents(target) = &self.scope { Some(target) } else { None }
    }

    /// Whether it lists this call, whatever its scope.
    pub fn lists(&self, function: &str, args: &Args) -> bool {
        let fits = |listed: &&Function| listed.limits.iter().any(|limit| limit.fits(args));
        self.functions.iter().filter(fits).any(|listed| starts(&listed.name, function))
    }

    pub fn allows_on_master(&self, form: Form, function: &str, args: &Args) -> bool {
        let (Scope::Master(scope), Some((module, short))) = (&self.scope, function.split_once('.')) else {
            return false;
        };
        let is_form = scope.strip_suffix('s').unwrap_or(scope) == form.name();
        (is_form && self.lists(function, args)) || (scope == module && self.lists(short, args))
    }
}

impl Function {
    fn parse(entry: &Value) -> Result<Self, String> {
        if entry.as_str().is_some() {
            return Ok(Self { name: pattern(entry)?, limits: vec![Limit::default()] });
        }
        let (name, limits) = only_entry(entry)?;
        Ok(Self {
            name: pattern(name)?,
            limits: listed(limits).iter().map(Limit::parse).collect::<Result<_, _>>()?,
        })
    }
}

impl Limit {
    fn parse(entry: &Value) -> Result<Self, String> {
        let optional = |value: &Value| (!value.is_null()).then(|| pattern(value)).transpose();
        let wrong = || "under a function, write `args` with a list or `kwargs` with a dictionary".to_owned();
        let mut limit = Self::default();
        for (key, value) in entry.as_map().ok_or_else(wrong)? {
            match (key.as_str(), value) {
                (Some("args"), Value::List(args)) => {
                    limit.positional = args.iter().map(optional).collect::<Result<_, _>>()?;
                }
                (Some("kwargs"), Value::Map(kwargs)) => {
                    for (name, value) in kwargs {
                        limit.named.push((name.clone(), optional(value)?));
                    }
                }
                _ => return Err(wrong()),
            }
        }
        Ok(limit)
    }

    fn fits(&self, args: &Args) -> bool {
        let fits = |pattern: &Option<Regex>, given: Option<&Value>| {
            given.is_some_and(|given| {
                pattern.as_ref().is_none_or(|pattern| starts(pattern, &python::str(given)))
            })
        };
        self.positional.iter().enumerate().all(|(place, pattern)| fits(pattern, args.positional.get(place)))
            && self.named.iter().all(|(name, pattern)| fits(pattern, args.named.get(name)))
    }
}

fn only_entry(value: &Value) -> Result<(&Value, &Value), String> {
    let entry = value.as_map().filter(|map| map.len() == 1).and_then(|map| map.first());
    entry.ok_or_else(|| "it must be text, or a dictionary with one key".to_owned())
}

fn pattern(value: &Value) -> Result<Regex, String> {
    Regex::new(&python::str(value)).map_err(|error| error.message)
}

/// As in Salt, a pattern need only match the start of the text.
pub fn starts(pattern: &Regex, text: &str) -> bool {
    matches!(pattern.matches(text), Ok(Some(_)))
}

/// Whether `expression` is this name, a glob for it, or a pattern for all of it.
pub fn names(expression: &str, name: &str) -> bool {
    python::fnmatch(expression, name)
        || Regex::new(&format!(r"\A(?:{expression})\Z")).is_ok_and(|whole| starts(&whole, name))
}

/// The entries of a table under the keys that are `wanted`.
pub fn under(table: &Map, wanted: impl Fn(&str) -> bool) -> Vec<Value> {
    let lists = table.iter().filter(|(key, _)| wanted(&python::str(key)));
    lists.flat_map(|(_, entries)| listed(entries)).cloned().collect()
}

/// What one system's table in `external_auth` gives a user. `*` is for those whom no other key names.
pub fn of_login(table: &Map, user: &str, groups: &[String], is_permissive: bool) -> Vec<Value> {
    let is_own = |key: &str| key != "*" && !key.starts_with('^') && !key.ends_with('%') && names(key, user);
    let is_group =
        |key: &str| key.strip_suffix('%').is_some_and(|group| groups.iter().any(|own| own == group));
    let takes_default = is_permissive || !table.keys().any(|key| is_own(&python::str(key)));
    under(table, |key| is_own(key) || is_group(key) || (key == "*" && takes_default))
}

#[cfg(test)]
mod tests {
    use brine_proto::map;
    use brine_sls::yaml;

    use super::*;

    fn rule(text: &str) -> Result<Rule, String> {
        Rule::parse(&yaml::load(text, "rule").unwrap())
    }

    fn args(positional: &[&str], named: Map) -> Args {
        Args { positional: positional.iter().map(|word| (*word).into()).collect(), named }
    }

    #[test]
    fn arguments_must_be_given_and_match() {
        let rule = rule("'web*': [{cmd.run: {args: ['uptime$', null], kwargs: {runas: nobody$}}}]").unwrap();
        let nobody = map! { "runas" => "nobody" };
        assert_eq!(rule.target(), Some("web*"));
        assert!(rule.lists("cmd.run", &args(&["uptime", "/"], nobody.clone())));
        assert!(!rule.lists("cmd.run", &args(&["uptime; reboot", "/"], nobody.clone())));
        assert!(!rule.lists("cmd.run", &args(&["uptime"], nobody.clone())));
        assert!(!rule.lists("cmd.run", &args(&["uptime", "/"], map! { "runas" => "root" })));
        assert!(!rule.lists("cmd.run", &args(&["uptime", "/"], Map::new())));
        assert!(!rule.lists("state.cmd.run", &args(&["uptime", "/"], nobody)));
    }

    #[test]
    fn rights_on_agents_runners_and_the_wheel_are_apart() {
        let allows =
            |text, form, function| rule(text).unwrap().allows_on_master(form, function, &Args::default());
        assert!(!allows("'.*'", Form::Runner, "jobs.list_jobs"));
        assert!(allows("'@runners'", Form::Runner, "jobs.list_jobs"));
        assert!(!allows("'@runner'", Form::Wheel, "key.accept"));
        assert!(allows("'@jobs'", Form::Runner, "jobs.list_jobs"));
        assert!(!allows("'@jobs'", Form::Runner, "manage.up"));
        assert!(allows("'@key': [list]", Form::Wheel, "key.list_all"));
        assert!(!allows("'@wheel': [key.list]", Form::Wheel, "key.accept"));
        assert_eq!(rule("'@runner'").unwrap().target(), None);
    }

    #[test]
    fn a_mistake_grants_nothing() {
        for text in
            ["'*'", "{a: [x], b: [y]}", "'*': [{cmd.run: {arg: [ls]}}]", "'*': [{cmd.run: [ls]}]", "7"]
        {
            assert!(rule(text).is_err(), "{text}");
        }
        assert!(!rule("'*': [{cmd.run: }]").unwrap().lists("cmd.run", &Args::default()));
    }

    #[test]
    fn a_login_gets_its_own_rules_its_groups_and_else_the_default() {
        let table = "{^filename: f, ada|ops_.*: [own], admins%: [group], '*': [default]}";
        let table = yaml::load(table, "table").unwrap().into_map().unwrap();
        let given = |user, groups: &[String], is_permissive| {
            Value::from(of_login(&table, user, groups, is_permissive))
        };
        assert_eq!(given("ops_1", &["admins".into()], false), vec!["own", "group"].into());
        assert_eq!(given("ada", &[], true), vec!["own", "default"].into());
        for stranger in ["adam", ".*", "admins%", "filename"] {
            assert_eq!(given(stranger, &[], false), vec!["default"].into(), "{stranger}");
        }
    }
}
