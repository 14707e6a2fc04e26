//! What all the `state` functions go through: the run lock, a run's own settings and pillar, exit codes.

use std::sync::Arc;

use anyhow::ensure;
use brine_proto::{Map, Settings, Value, settings};
use brine_sls::compile::{High, Plan};
use brine_sls::data::one_or_many;
use brine_sls::top::{self, Matches};
use brine_sls::{Errors, python, yaml};

use crate::engine::lock::{self, Turn};
use crate::engine::{self, Options};
use crate::functions::pillar::Overrides;
use crate::functions::refresh::refresh_grains;
use crate::functions::sync::Sync;
use crate::state::Mode;
use crate::{Arguments, Context, FromValue, PillarQuery, Result};

/// Salt's retcodes.
const NOT_COMPILED: i32 = 1;
pub const STATE_FAILED: i32 = 2;
const PILLAR_FAILED: i32 = 5;

/// Why no state was run.
pub enum Failure {
    /// It is the function's return, with this retcode.
    Reported {
        value: Value,
        retcode: i32,
    },
    Raised(anyhow::Error),
}

impl Failure {
    pub fn refused(reasons: Vec<String>) -> Self {
        Self::Reported { value: reasons.into(), retcode: NOT_COMPILED }
    }
}

impl From<Errors> for Failure {
    fn from(errors: Errors) -> Self {
        Self::refused(errors.iter().map(ToString::to_string).collect())
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Raised(error)
    }
}

/// A list, or text with commas between the names.
#[derive(Default)]
pub struct Names(pub Vec<String>);

impl FromValue for Names {
    fn from_value(value: Value) -> Result<Self> {
        let listed = Vec::<String>::from_value(value)?;
        let names = listed.iter().flat_map(|names| names.split(',')).map(str::trim);
        Ok(Self(names.filter(|name| !name.is_empty()).map(str::to_owned).collect()))
    }
}

#[derive(Arguments, Clone)]
#[arguments(lacks = "localconfig")]
pub struct Setup {
    /// Only show what would change.
    #[arg(alias = "Test", alias = "TEST")]
    pub test: Option<bool>,
    /// Wait for earlier runs instead of being refused. A number limits how many there may be, this one included.
    queue: Option<Value>,
    /// Run beside any other run.
    #[arg(default)]
    concurrent: bool,
    /// The environment of the SLS files.
    saltenv: Option<String>,
    /// The environment of the pillar.
    pillarenv: Option<String>,
    #[arg(flatten)]
    overrides: Overrides,
    /// Report success for each state without calling it.
    #[arg(default)]
    mock: bool,
}

impl Setup {
    /// For named SLS files, which come from `base` unless the call or the settings say otherwise.
    pub fn in_one_env(&self, context: &Context) -> Self {
        Self { saltenv: self.saltenv.clone().or_else(|| Some(context.saltenv().to_owned())), ..self.clone() }
    }

    /// Does work that runs states, when it is this job's turn.
    pub fn change(
        &self,
        context: &Context,
        work: impl FnOnce(&Session) -> Result<Value, Failure>,
    ) -> Result<Value> {
        let turn = if self.concurrent {
            Turn::Taken(None)
        } else {
            lock::take_turn(context, self.patience(context))?
        };
        match turn {
            Turn::Taken(_ticket) => self.inspect(context, work),
            Turn::Refused(runs) => conclude(context, Err(Failure::refused(runs))),
        }
    }

    /// Does work that only compiles, which needs no turn.
    pub fn inspect(
        &self,
        context: &Context,
        work: impl FnOnce(&Session) -> Result<Value, Failure>,
    ) -> Result<Value> {
        let done = self.open(context).and_then(|session| {
            let done = work(&session);
            context.set_retcode(session.context.retcode());
            done
        });
        conclude(context, done)
    }

    /// How many runs this one is willing to wait for.
    fn patience(&self, context: &Context) -> usize {
        match self.queue.as_ref().or(context.settings().get("state_queue")) {
            Some(Value::Bool(true) | Value::Int(0)) => lock::QUEUE_MAX,
            Some(Value::Int(runs)) => usize::try_from(runs - 1).unwrap_or_default(),
            _ => 0,
        }
    }

    fn open(&self, context: &Context) -> Result<Session, Failure> {
        let mut settings = self.settings(context)?;
        let query = PillarQuery {
            overrides: self.overrides.read(context)?,
            ..PillarQuery::new(&settings, &context.grains())
        };
        let pillar = context.upstream().pillar(&query).map_err(anyhow::Error::from)?;
        if let Some(problems) = pillar.get("_errors") {
            let heading = Value::from("Pillar failed to render with the following messages:");
            let problems = one_or_many(problems);
            let value = [heading].into_iter().chain(problems.iter().cloned()).collect();
            return Err(Failure::Reported { value, retcode: PILLAR_FAILED });
        }
        let is_on = |data: &Map| data.get("test") == Some(&Value::Bool(true));
        let test =
            self.test.unwrap_or_else(|| context.is_set("test") || is_on(&context.grains()) || is_on(&pillar));

        settings.0.insert("test", test);
        let context = context.for_run(settings);
        context.set_pillar(Arc::new(pillar));
        let mode = if test { Mode::Test } else { Mode::Apply };
        Ok(Session { context, options: Options { mode, mock: self.mock, pillar: query } })
    }

    fn settings(&self, context: &Context) -> Result<Settings> {
        let mut own = Settings::clone(context.settings());
        for (name, value) in context.upstream().master_settings()? {
            if !is_masters_default(&python::str(&name), &value) {
                own.0.insert(name, value);
            }
        }
        if let Some(env) = &self.saltenv {
            let is_locked = context.is_set("lock_saltenv") && context.saltenv() != env;
            ensure!(!is_locked, "lock_saltenv is enabled, saltenv cannot be changed");
            own.0.insert("saltenv", env);
        }
        if let Some(env) = &self.pillarenv {
            own.0.insert("pillarenv", env);
        }
        Ok(own)
    }
}

/// The environments that the top file gives this machine, or else the current one.
pub fn top_envs(context: &Context) -> Vec<String> {
    // The top file or the pillar may fail for want of the very modules that are about to be synced.
    let session = Setup::bind(&mut Map::new().into()).ok().and_then(|setup| setup.open(context).ok());
    envs_of(context, &session.and_then(|session| session.top(None).ok()).unwrap_or_default())
}

fn envs_of(context: &Context, matches: &Matches) -> Vec<String> {
    if matches.is_empty() { vec![context.saltenv().to_owned()] } else { matches.keys().cloned().collect() }
}

/// A master's default does not undo what an agent has set for itself.
fn is_masters_default(name: &str, value: &Value) -> bool {
    let setting = settings::known_to(settings::Role::Master).find(|setting| setting.name == name);
    let default = setting.and_then(|setting| yaml::load(setting.default, name).ok());
    default.as_ref() == Some(value)
}

fn conclude(context: &Context, done: Result<Value, Failure>) -> Result<Value> {
    match done {
        Ok(value) => Ok(value),
        Err(Failure::Reported { value, retcode }) => {
            context.set_retcode(retcode);
            Ok(value)
        }
        Err(Failure::Raised(error)) => Err(error),
    }
}

/// One call's view of the trees, with a pillar that rendered without problems.
pub struct Session {
    pub context: Context,
    options: Options,
}

impl Session {
    pub fn top(&self, file: Option<&str>) -> Result<Matches, Failure> {
        let query = top::Query { saltenv: self.context.text_setting("saltenv"), file };
        Ok(top::states(&self.context.scope()?, self.context.id(), &query)?)
    }

    /// Syncs modules of these kinds from the environments of `matches`, and says whether that changed the grains.
    pub fn sync(&self, matches: &Matches, kinds: &[String]) -> Result<bool> {
        let context = &self.context;
        if !Sync::before_run(context, envs_of(context, matches), kinds)? {
            return Ok(false);
        }
        refresh_grains(context, None, None)?;
        engine::reload_pillar(context, &self.options)?;
        Ok(true)
    }

    pub fn named(&self, mods: &Names) -> Matches {
        Matches::from([(self.context.saltenv().to_owned(), mods.0.clone())])
    }

    pub fn render(&self, matches: &Matches) -> Result<High, Failure> {
        let render = || Ok(High::render(&self.context.scope()?, matches)?);
        let Some(conductor) = self.context.upstream().conductor() else { return render() };
        // Templates need not give the same states again, so a master that takes over does not render them.
        let key = conductor.next_key(&format!("render {matches:?}"));
        if let Some(noted) = conductor.recall(&key)? {
            return Ok(High::from_note(&noted)?);
        }
        let high = render()?;
        conductor.note(&key, high.to_note())?;
        Ok(high)
    }

    pub fn plan(&self, high: High) -> Result<Plan, Failure> {
        Ok(high.plan(self.context.settings(), &|module| engine::has_watch(&self.context, module))?)
    }

    pub fn run(&self, plan: &Plan) -> Result<Map, Failure> {
        let results = engine::run(plan, &self.context, &self.options)?;
        self.context.set_retcode(if results.succeeded { 0 } else { STATE_FAILED });
        Ok(results.returns)
    }
}

/// What to leave out of a run, or of its return.
#[derive(Arguments)]
#[arguments(lacks = "cache force")]
pub struct Trimming {
    /// SLS names to leave out, or a list of `sls:` and `id:` entries.
    #[arg(default)]
    exclude: Vec<Value>,
    /// Only these of the top file's SLS names.
    #[arg(default)]
    whitelist: Names,
    /// Leave states that succeeded without changes out of the return.
    #[arg(default)]
    terse: bool,
}

impl Trimming {
    pub fn render(&self, session: &Session, mut matches: Matches) -> Result<High, Failure> {
        if !self.whitelist.0.is_empty() {
            matches.values_mut().for_each(|names| names.retain(|name| self.whitelist.0.contains(name)));
        }
        let mut high = session.render(&matches)?;
        for entry in &self.exclude {
            match entry {
                Value::Map(_) => high.exclude(std::slice::from_ref(entry)),
                names => high.exclude(&Vec::from_value(Names::from_value(names.clone())?.0.into())?),
            }
        }
        Ok(high)
    }

    pub fn returns(&self, context: &Context, mut returns: Map) -> Map {
        if self.terse || context.text_setting("state_data") == Some("terse") {
            let holds = |state: &Value, key| state.get(key).is_some_and(Value::is_truthy);
            returns.retain(|_, state| !holds(state, "result") || holds(state, "changes"));
        }
        returns
    }
}
