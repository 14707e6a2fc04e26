//! What a function or state can reach while it runs.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Weak};

use anyhow::{Context as _, ensure};
use brine_proto::{Args, Map, Settings, Value};
use brine_sls::functions::Rendering;
use brine_sls::jinja::Scope;
use brine_sls::{Error, Files, Functions};
use parking_lot::Mutex;

use crate::bridge::{self, Bridge, Kind, Origin};
use crate::functions::FUNCTIONS;
use crate::job::without_panic;
use crate::state::Running;
use crate::{Job, Machine, Result, Upstream, dispatch};

/// How deep functions may call functions, as when a template renders another with `slsutil.renderer`.
const CALL_DEPTH_MAX: usize = 12;

thread_local! {
    static CALL_DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Cheap to clone. Clones share one job's grains, pillar and retcode.
#[derive(Clone)]
pub struct Context {
    shared: Arc<Shared>,
    state: Option<Arc<Running>>,
    caller: Caller,
    retcode: Arc<AtomicI32>,
}

/// Who called the running function. Some of Salt's defaults depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The job itself, so a person reads the result.
    Job,
    Template,
    /// Another function, or a state.
    Module,
    Python,
}

struct Shared {
    settings: Arc<Settings>,
    upstream: Arc<dyn Upstream>,
    job: Option<Job>,
    bridge: Arc<Bridge>,
    grains: Mutex<Arc<Map>>,
    pillar: Mutex<Option<Arc<Map>>>,
    files: Mutex<Option<Arc<dyn Files>>>,
    template_cache: brine_sls::jinja::Cache,
    memos: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Context {
    /// `job` is `None` where templates are rendered outside any job, as for pillar.
    pub fn new(machine: &Machine, job: Option<&Job>) -> Self {
        Self::with_bridge(machine, job, Bridge::new(&machine.settings))
    }

    /// A context that shares Python's workers with others.
    pub fn with_bridge(machine: &Machine, job: Option<&Job>, bridge: Arc<Bridge>) -> Self {
        let shared = Shared {
            bridge,
            settings: machine.settings.clone(),
            upstream: machine.upstream.clone(),
            job: job.cloned(),
            grains: Mutex::new(machine.grains.clone()),
            pillar: Mutex::default(),
            files: Mutex::default(),
            template_cache: Default::default(),
            memos: Mutex::default(),
        };
        Self::of(Arc::new(shared), Caller::Job)
    }

    fn of(shared: Arc<Shared>, caller: Caller) -> Self {
        Self { shared, state: None, caller, retcode: Arc::default() }
    }

    /// A context for one state run of this job, with its own settings, pillar and memos.
    pub fn for_run(&self, settings: Settings) -> Self {
        let machine = Machine {
            settings: Arc::new(settings),
            grains: self.grains(),
            upstream: self.upstream().clone(),
        };
        Self::with_bridge(&machine, self.job(), self.shared.bridge.clone())
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.shared.settings
    }

    /// Whether a setting is there and true.
    pub fn is_set(&self, setting: &str) -> bool {
        self.settings().get(setting).is_some_and(Value::is_truthy)
    }

    pub fn text_setting(&self, setting: &str) -> Option<&str> {
        self.settings().get(setting)?.as_str()
    }

    /// This machine's id.
    pub fn id(&self) -> &str {
        self.text_setting("id").unwrap_or_default()
    }

    /// A path under `cachedir`.
    pub fn cache_path(&self, name: &str) -> Result<PathBuf> {
        Ok(PathBuf::from(self.text_setting("cachedir").context("`cachedir` is not set")?).join(name))
    }

    pub fn upstream(&self) -> &Arc<dyn Upstream> {
        &self.shared.upstream
    }

    pub(crate) fn bridge(&self) -> &Bridge {
        &self.shared.bridge
    }

    pub fn job(&self) -> Option<&Job> {
        self.shared.job.as_ref()
    }

    /// The state that is being run, if any.
    pub fn state(&self) -> Option<&Running> {
        self.state.as_deref()
    }

    pub fn in_state(&self, state: Running) -> Self {
        Self { state: Some(Arc::new(state)), ..Self::of(self.shared.clone(), Caller::Module) }
    }

    pub fn caller(&self) -> Caller {
        self.caller
    }

    pub fn grains(&self) -> Arc<Map> {
        self.shared.grains.lock().clone()
    }

    /// Replaces the grains for the rest of this job.
    pub fn set_grains(&self, grains: Map) {
        *self.shared.grains.lock() = Arc::new(grains);
    }

    pub fn pillar(&self) -> Result<Arc<Map>> {
        let mut pillar = self.shared.pillar.lock();
        match &*pillar {
            Some(pillar) => Ok(pillar.clone()),
            None => Ok(pillar.insert(self.upstream().current_pillar(&self.grains())?).clone()),
        }
    }

    /// Replaces the pillar for the rest of this job.
    pub fn set_pillar(&self, pillar: Arc<Map>) {
        *self.shared.pillar.lock() = Some(pillar);
    }

    /// The file roots.
    pub fn files(&self) -> Result<Arc<dyn Files>> {
        let mut files = self.shared.files.lock();
        match &*files {
            Some(files) => Ok(files.clone()),
            None => Ok(files.insert(self.upstream().files()?).clone()),
        }
    }

    /// What templates see at this moment.
    pub fn scope(&self) -> Result<Scope> {
        Ok(Scope {
            files: self.files()?,
            functions: Arc::new(TemplateFunctions { shared: Arc::downgrade(&self.shared), _owner: None }),
            settings: self.settings().clone(),
            grains: self.grains(),
            pillar: self.pillar()?,
            cache: self.shared.template_cache.clone(),
            seal: None,
        })
    }

    /// The environment that a `salt://` address means when it names none.
    pub fn saltenv(&self) -> &str {
        let of_state = self.state().and_then(|state| state.env.as_deref());
        of_state.or_else(|| self.text_setting("saltenv")).unwrap_or("base")
    }

    /// The one `T` of this job, for what states pass to each other or should read only once.
    pub fn memo<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut memos = self.shared.memos.lock();
        let memo = memos.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        memo.clone().downcast().expect("a memo is filed under its own type")
    }

    pub fn retcode(&self) -> i32 {
        self.retcode.load(Ordering::Relaxed)
    }

    /// Marks the job as failed even though the function returns a value. States and templates have retcodes
    /// of their own, which do not reach the job.
    pub fn set_retcode(&self, retcode: i32) {
        self.retcode.store(retcode, Ordering::Relaxed);
    }

    /// Calls an execution function by its full name.
    pub fn call(&self, name: &str, args: Args) -> Result<Value> {
        self.call_as(Caller::Module, name, args)
    }

    pub(crate) fn call_as(&self, caller: Caller, name: &str, args: Args) -> Result<Value> {
        Self { caller, ..self.clone() }.dispatch(name, args)
    }

    fn dispatch(&self, name: &str, args: Args) -> Result<Value> {
        let function = dispatch::function(self, name, &args)?;
        let depth = CALL_DEPTH.get();
        ensure!(depth < CALL_DEPTH_MAX, "{name}: functions call each other more than {CALL_DEPTH_MAX} deep");
        CALL_DEPTH.set(depth + 1);
        let returned = without_panic(|| function.invoke(self, name, args));
        CALL_DEPTH.set(depth);
        returned
    }
}

/// What `salt` is in a template that is rendered outside any job.
pub fn template_functions(context: Context, pillar: Arc<Map>) -> Arc<dyn Functions> {
    context.set_pillar(pillar);
    Arc::new(TemplateFunctions { shared: Arc::downgrade(&context.shared), _owner: Some(context) })
}

struct TemplateFunctions {
    /// Weak, because a context's template cache may hold on to its functions.
    shared: Weak<Shared>,
    _owner: Option<Context>,
}

impl TemplateFunctions {
    fn context(&self) -> Result<Context, Error> {
        let shared = self.shared.upgrade().ok_or_else(|| Error::new("the job has ended"))?;
        Ok(Context::of(shared, Caller::Template))
    }
}

impl Functions for TemplateFunctions {
    fn exists(&self, name: &str) -> bool {
        self.context().is_ok_and(|context| dispatch::has_function(&context, name))
    }

    fn has_module(&self, module: &str) -> bool {
        self.context().is_ok_and(|context| dispatch::has_module(&context, module))
    }

    fn names(&self) -> Vec<String> {
        FUNCTIONS.all().into_iter().map(|(name, _)| name).collect()
    }

    fn remedy(&self, name: &str) -> Option<String> {
        let context = self.context().ok()?;
        let refusal = |origin| bridge::look_up(&context, Kind::Function, origin, name).refusal;
        [Origin::Tree, Origin::Salt].into_iter().find_map(refusal).or_else(|| {
            let is_native = FUNCTIONS.module(bridge::module_of(name)).next().is_some();
            bridge::remedy(&context, Kind::Function, name)
                .filter(|_| !is_native || FUNCTIONS.hint(name).is_empty())
        })
    }

    fn call(&self, name: &str, args: Args) -> Result<Value, String> {
        let context = self.context().map_err(|error| error.message)?;
        context.dispatch(name, args).map_err(|error| format!("{error:#}"))
    }

    fn render(&self, step: &Rendering) -> Result<Option<Value>, Error> {
        bridge::calls::render(&self.context()?, step)
    }

    fn external_pillar(&self, name: &str, options: &Value) -> Result<Option<Value>, Error> {
        bridge::calls::external_pillar(&self.context()?, name, options)
            .map_err(|error| Error::new(format!("{error:#}")))
    }
}
