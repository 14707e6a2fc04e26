//! Files and pillar from roots that are at hand: a masterless machine's own, or a master's.

use std::io;
use std::sync::Arc;

use brine_proto::{Map, Settings, Value, map};
use brine_sls::roots::{LocalRoots, Tree};
use brine_sls::{Files, pillar, python};
use parking_lot::Mutex;

use crate::fleet::Fleet;
use crate::{Bridge, Context, Machine, PillarQuery, Upstream, template_functions};

/// The settings of a master that shape its agents' state runs. None is a secret.
const SHARED_SETTINGS: &[&str] = &[
    "default_top",
    "env_order",
    "failhard",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "state_auto_order",
    "state_events",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
];

/// What [`Upstream::master_settings`] returns for a master with these settings.
pub fn shared_settings(settings: &Settings) -> Map {
    SHARED_SETTINGS.iter().filter_map(|&name| Some((name, settings.get(name)?.clone()))).collect()
}

/// What pillar templates can reach.
pub struct PillarSources {
    pub pillar_roots: Arc<dyn Files>,
    pub file_roots: Arc<dyn Files>,
    pub fleet: Option<Arc<dyn Fleet>>,
}

/// What is made of the sources: the pillar, or the merged top file.
pub type PillarWork = fn(&pillar::Request) -> Map;

/// Compiles one agent's pillar, with any problems under `_errors`.
///
/// `id` is the one on the agent's key, and replaces whatever id the agent's grains claim.
pub fn compile_pillar(
    settings: &Arc<Settings>,
    id: &str,
    query: &PillarQuery,
    PillarSources { pillar_roots, file_roots, fleet }: PillarSources,
    work: PillarWork,
) -> Map {
    let mut settings = Settings::clone(settings);
    settings.0.insert("id", id);
    if let Err(refusal) = add_sources(&mut settings, &query.external) {
        return map! { "_errors" => vec![refusal] };
    }
    let mut grains = query.grains.clone();
    grains.insert("id", id);
    let machine = Machine {
        settings: Arc::new(settings),
        grains: Arc::new(grains),
        upstream: Arc::new(Confined {
            who: "a pillar template",
            file_roots: Some(file_roots),
            pillar_roots: Some(pillar_roots.clone()),
            fleet,
        }),
    };
    let bridge = Bridge::new(&machine.settings);
    let request = pillar::Request {
        id,
        settings: &machine.settings,
        roots: pillar_roots,
        grains: &machine.grains,
        saltenv: query.saltenv.as_deref(),
        pillarenv: query.pillarenv.as_deref(),
        overrides: &query.overrides,
        functions: &|pillar| template_functions(Context::with_bridge(&machine, None, bridge.clone()), pillar),
    };
    work(&request)
}

/// An agent chooses these sources' options, so each must have been allowed by name.
fn add_sources(settings: &mut Settings, external: &Map) -> Result<(), String> {
    let list = |name| settings.get(name).and_then(Value::as_list).unwrap_or_default().to_vec();
    let (allowed, mut sources) = (list("on_demand_ext_pillar"), list("ext_pillar"));
    if let Some(other) = external.keys().find(|kind| !allowed.contains(kind)) {
        return Err(format!(
            "the source {} is not among those of `on_demand_ext_pillar`",
            python::repr(other)
        ));
    }
    sources.extend((!external.is_empty()).then(|| external.clone().into()));
    settings.0.insert("ext_pillar", sources);
    Ok(())
}

/// The upstream of a masterless machine.
pub struct LocalUpstream {
    settings: Arc<Settings>,
    file_roots: Arc<dyn Files>,
    pillar_roots: Arc<dyn Files>,
    current_pillar: Mutex<Option<Arc<Map>>>,
}

impl LocalUpstream {
    pub fn new(settings: Arc<Settings>) -> Result<Self, brine_sls::Error> {
        Ok(Self {
            file_roots: Arc::new(LocalRoots::new(&settings, Tree::Files)?),
            pillar_roots: Arc::new(LocalRoots::new(&settings, Tree::Pillar)?),
            settings,
            current_pillar: Mutex::default(),
        })
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name)?.as_str()
    }
}

impl Upstream for LocalUpstream {
    fn files(&self) -> io::Result<Arc<dyn Files>> {
        Ok(self.file_roots.clone())
    }

    fn pillar_files(&self) -> io::Result<Arc<dyn Files>> {
        Ok(self.pillar_roots.clone())
    }

    fn pillar(&self, query: &PillarQuery) -> io::Result<Map> {
        let id = self.setting("id").unwrap_or_default();
        let (pillar_roots, file_roots) = (self.pillar_roots.clone(), self.file_roots.clone());
        let sources = PillarSources { pillar_roots, file_roots, fleet: None };
        Ok(compile_pillar(&self.settings, id, query, sources, pillar::for_agent))
    }

    fn current_pillar(&self, grains: &Map) -> io::Result<Arc<Map>> {
        let mut current = self.current_pillar.lock();
        if let Some(pillar) = &*current {
            return Ok(pillar.clone());
        }
        let pillar = self.pillar(&PillarQuery::new(&self.settings, grains))?;
        Ok(current.insert(Arc::new(pillar)).clone())
    }

    fn master_settings(&self) -> io::Result<Map> {
        Ok(Map::new())
    }

    fn grains_changed(&self, _: &Map) -> io::Result<()> {
        self.refresh_pillar()
    }

    fn refresh_pillar(&self) -> io::Result<()> {
        *self.current_pillar.lock() = None;
        Ok(())
    }
}

/// The upstream of code that runs outside any job, such as a pillar template.
pub(crate) struct Confined {
    pub who: &'static str,
    pub file_roots: Option<Arc<dyn Files>>,
    pub pillar_roots: Option<Arc<dyn Files>>,
    pub fleet: Option<Arc<dyn Fleet>>,
}

impl Confined {
    fn refuse<T>(&self, action: &str) -> io::Result<T> {
        Err(io::Error::other(format!("{} cannot {action}", self.who)))
    }
}

impl Upstream for Confined {
    fn files(&self) -> io::Result<Arc<dyn Files>> {
        self.file_roots.clone().map_or_else(|| self.refuse("read the file roots"), Ok)
    }

    fn pillar_files(&self) -> io::Result<Arc<dyn Files>> {
        self.pillar_roots.clone().map_or_else(|| self.refuse("read the pillar roots"), Ok)
    }

    fn fleet(&self) -> io::Result<Arc<dyn Fleet>> {
        self.fleet.clone().map_or_else(|| self.refuse("reach other machines"), Ok)
    }

    fn pillar(&self, _: &PillarQuery) -> io::Result<Map> {
        self.refuse("compile pillar; use `pillar.get`")
    }

    fn current_pillar(&self, _: &Map) -> io::Result<Arc<Map>> {
        Ok(Arc::default())
    }

    fn master_settings(&self) -> io::Result<Map> {
        Ok(Map::new())
    }

    fn grains_changed(&self, _: &Map) -> io::Result<()> {
        self.refuse("change grains")
    }

    fn refresh_pillar(&self) -> io::Result<()> {
        self.refuse("refresh pillar")
    }
}
