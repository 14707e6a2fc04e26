//! What a function or state can reach while it runs.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::Context as _;
use brine_proto::{Args, Map, Settings, Value};
use brine_sls::Files;
use parking_lot::Mutex;

use crate::functions::FUNCTIONS;
use crate::state::Running;
use crate::{Job, Machine, Result, Upstream};

/// Cheap to clone. Clones share one job's grains, pillar and retcode.
#[derive(Clone)]
pub struct Context {
    shared: Arc<Shared>,
    state: Option<Arc<Running>>,
    caller: Caller,
}

/// Who called the running function. Some of Salt's defaults depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The job itself, so a person reads the result.
    Job,
    Template,
    /// Another function, or a state.
    Module,
}

struct Shared {
    settings: Arc<Settings>,
    upstream: Arc<dyn Upstream>,
    job: Option<Job>,
    grains: Mutex<Arc<Map>>,
    pillar: Mutex<Option<Arc<Map>>>,
    files: Mutex<Option<Arc<dyn Files>>>,
    memos: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    retcode: AtomicI32,
}

impl Context {
    /// `job` is `None` where templates are rendered outside any job, as for pillar.
    pub fn new(machine: &Machine, job: Option<&Job>) -> Self {
        let shared = Shared {
            settings: machine.settings.clone(),
            upstream: machine.upstream.clone(),
            job: job.cloned(),
            grains: Mutex::new(machine.grains.clone()),
            pillar: Mutex::default(),
            files: Mutex::default(),
            memos: Mutex::default(),
            retcode: AtomicI32::new(0),
        };
        Self { shared: Arc::new(shared), state: None, caller: Caller::Job }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.shared.settings
    }

    pub fn upstream(&self) -> &Arc<dyn Upstream> {
        &self.shared.upstream
    }

    pub fn job(&self) -> Option<&Job> {
        self.shared.job.as_ref()
    }

    /// The state that is being run, if any.
    pub fn state(&self) -> Option<&Running> {
        self.state.as_deref()
    }

    pub fn in_state(&self, state: Running) -> Self {
        Self { shared: self.shared.clone(), state: Some(Arc::new(state)), caller: Caller::Module }
    }

    pub fn caller(&self) -> Caller {
        self.caller
    }

    pub fn grains(&self) -> Arc<Map> {
        self.shared.grains.lock().clone()
    }

    pub fn pillar(&self) -> Result<Arc<Map>> {
        let mut pillar = self.shared.pillar.lock();
        match &*pillar {
            Some(pillar) => Ok(pillar.clone()),
            None => Ok(pillar.insert(self.upstream().current_pillar(&self.grains())?).clone()),
        }
    }

    /// The file roots.
    pub fn files(&self) -> Result<Arc<dyn Files>> {
        let mut files = self.shared.files.lock();
        match &*files {
            Some(files) => Ok(files.clone()),
            None => Ok(files.insert(self.upstream().files()?).clone()),
        }
    }

    /// The environment that a `salt://` address means when it names none.
    pub fn saltenv(&self) -> &str {
        let of_state = self.state().and_then(|state| state.env.as_deref());
        of_state.or_else(|| self.settings().get("saltenv")?.as_str()).unwrap_or("base")
    }

    /// The one `T` of this job, for what states pass to each other or should read only once.
    pub fn memo<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut memos = self.shared.memos.lock();
        let memo = memos.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        memo.clone().downcast().expect("a memo is filed under its own type")
    }

    pub fn retcode(&self) -> i32 {
        self.shared.retcode.load(Ordering::Relaxed)
    }

    /// Marks the job as failed even though the function returns a value.
    pub fn set_retcode(&self, retcode: i32) {
        self.shared.retcode.store(retcode, Ordering::Relaxed);
    }

    /// Calls an execution function by its full name.
    pub fn call(&self, name: &str, args: Args) -> Result<Value> {
        let function = FUNCTIONS.get(name).with_context(|| crate::job::unavailable(name))?;
        function.invoke(&Self { caller: Caller::Module, ..self.clone() }, args)
    }
}
