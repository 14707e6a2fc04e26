//! The roots and settings under examination, and an agent's view of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use brine_modules::{Bridge, Machine, shared_settings, template_functions};
use brine_proto::settings::Role;
use brine_proto::{Map, Settings, Value, map};
use brine_sls::jinja::Scope;
use brine_sls::roots::{LocalRoots, Tree};
use brine_sls::{Files, Functions, Location, pillar, render, yaml};

use super::agents::Agent;
use super::guard::{Frozen, Permissions, WatchedRoots};
use crate::flags::{Invocation, Overrides, SettingsFlags, Voice};
use crate::settings;

/// What an agent takes from a master's settings here, besides those that masters share.
const FROM_MASTER: [&str; 13] = [
    "python_executable",
    "python_use_salt",
    "python_timeout",
    "module_dirs",
    "utils_dirs",
    "config_dir",
    "conf_file",
    "file_roots",
    "pillar_roots",
    "saltenv",
    "pillarenv",
    "allow_undefined",
    render::KEEP_ENCRYPTED,
];

#[derive(clap::Args)]
pub struct SiteFlags {
    /// A folder of the base file root, such as a formula; may be repeated
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// A folder of the base pillar root; may be repeated
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// Use only this environment's states
    #[arg(long, value_name = "ENV")]
    saltenv: Option<String>,
    /// Use only this environment's pillar
    #[arg(long, value_name = "ENV")]
    pillarenv: Option<String>,
    /// Pillar that wins over the files, as on a command line
    #[arg(long, value_name = "YAML")]
    pillar: Option<String>,
    #[command(flatten)]
    settings: SettingsFlags,
}

pub struct Site {
    /// The master's, or the agent's on a machine that has only those.
    pub settings: Arc<Settings>,
    pub role: Role,
    pub files: Arc<WatchedRoots>,
    pub pillar_files: Arc<WatchedRoots>,
    for_agents: Settings,
    overrides: Map,
    permissions: Permissions,
    bridge: Arc<Bridge>,
}

impl SiteFlags {
    pub fn open(
        &self,
        invocation: &Invocation,
        path: Option<&Path>,
        permissions: Permissions,
    ) -> anyhow::Result<Site> {
        let role = if self.settings.has("minion") && !self.settings.has("master") {
            Role::Agent
        } else {
            Role::Master
        };
        let settings = self.settings.load(invocation, role, Voice::Operator, self.overrides(path)?)?;
        let overrides = self.pillar.as_deref().map(|text| yaml::load(text, "--pillar")).transpose()?;
        let overrides =
            overrides.map_or(Some(Map::new()), Value::into_map).context("--pillar takes a dictionary")?;
        Site::new(role, settings, overrides, permissions)
    }

    /// Folders on the command line replace the settings' roots. A path replaces both kinds.
    fn overrides(&self, path: Option<&Path>) -> anyhow::Result<Overrides> {
        let (states, pillar) = path.map(layout).unzip();
        let base = |first: Option<PathBuf>, more: &[PathBuf]| {
            let folders = first.iter().chain(more).map(|folder| {
                ensure!(folder.is_dir(), "{} is not a folder", folder.display());
                Ok(settings::path_value(&folder.canonicalize()?))
            });
            let folders = folders.collect::<anyhow::Result<Value>>()?;
            anyhow::Ok((path.is_some() || folders.is_truthy()).then(|| map! { "base" => folders }))
        };
        Ok(Overrides::default()
            .with("file_roots", base(states, &self.file_root)?)
            .with(
                "pillar_roots",
                base(pillar.flatten().filter(|_| self.pillar_root.is_empty()), &self.pillar_root)?,
            )
            .with("saltenv", self.saltenv.as_ref())
            .with("pillarenv", self.pillarenv.as_ref()))
    }
}

/// The file root that `path` is or holds, and the pillar root beside that, if there is one.
fn layout(path: &Path) -> (PathBuf, Option<PathBuf>) {
    let inner =
        ["salt", "states"].iter().map(|name| path.join(name)).find(|inner| inner.join("top.sls").is_file());
    let states = inner.filter(|_| !path.join("top.sls").exists()).unwrap_or_else(|| path.to_owned());
    let pillar = Some(states.join("../pillar")).filter(|pillar| pillar.is_dir());
    (states, pillar)
}

fn agent_settings_from(master: &Settings) -> anyhow::Result<Settings> {
    let mut agent = settings::defaults(Role::Agent)?;
    agent.0.extend(shared_settings(master));
    agent.0.extend(FROM_MASTER.iter().filter_map(|name| Some(((*name).into(), master.get(name)?.clone()))));
    agent.0.extend(map! { "__role" => "minion", "__cli" => "salt-minion" });
    Ok(agent)
}

impl Site {
    pub fn new(
        role: Role,
        mut settings: Settings,
        overrides: Map,
        permissions: Permissions,
    ) -> anyhow::Result<Self> {
        settings.0.insert(render::KEEP_ENCRYPTED, !permissions.allow("gpg"));
        let watched = |tree| LocalRoots::new(&settings, tree).map(WatchedRoots::new).map(Arc::new);
        Ok(Self {
            role,
            files: watched(Tree::Files)?,
            pillar_files: watched(Tree::Pillar)?,
            for_agents: if role == Role::Agent { settings.clone() } else { agent_settings_from(&settings)? },
            overrides,
            settings: Arc::new(settings),
            permissions,
            bridge: Bridge::for_check(),
        })
    }

    pub fn own_id(&self) -> &str {
        let id = settings::text(&self.settings, "id");
        id.strip_suffix("_master").filter(|_| self.role == Role::Master).unwrap_or(id)
    }

    pub fn saltenv(&self) -> Option<&str> {
        self.settings.get("saltenv")?.as_str()
    }

    pub fn agent_settings(&self, id: &str) -> Settings {
        with_id(&self.for_agents, id)
    }

    pub fn compile_pillar(&self, agent: &Agent) -> pillar::Compiled {
        let settings = Arc::new(with_id(&self.settings, &agent.id));
        pillar::compile(&pillar::Request {
            id: &agent.id,
            settings: &settings,
            roots: self.pillar_files.clone(),
            grains: &agent.grains,
            saltenv: None,
            pillarenv: None,
            overrides: &self.overrides,
            functions: &|pillar| self.functions(agent, &settings, pillar),
        })
    }

    /// What the agent's templates see when they are read from `files`.
    pub fn scope(&self, agent: &Agent, files: Arc<WatchedRoots>, pillar: Map) -> Scope {
        let (settings, pillar) = (Arc::new(self.agent_settings(&agent.id)), Arc::new(pillar));
        let functions = self.functions(agent, &settings, Arc::clone(&pillar));
        Scope::new(files, functions, settings, Arc::clone(&agent.grains), pillar)
    }

    fn functions(&self, agent: &Agent, settings: &Arc<Settings>, pillar: Arc<Map>) -> Arc<dyn Functions> {
        self.permissions.guard(template_functions(self.context_with(agent, settings, &pillar), pillar))
    }

    /// For asking who provides a function on this agent.
    pub fn context(&self, agent: &Agent) -> brine_modules::Context {
        self.context_with(agent, &Arc::new(self.agent_settings(&agent.id)), &Arc::default())
    }

    fn context_with(
        &self,
        agent: &Agent,
        settings: &Arc<Settings>,
        pillar: &Arc<Map>,
    ) -> brine_modules::Context {
        let upstream = Arc::new(Frozen {
            files: self.files.clone(),
            pillar_files: self.pillar_files.clone(),
            pillar: Arc::clone(pillar),
        });
        let machine = Machine { settings: Arc::clone(settings), grains: Arc::clone(&agent.grains), upstream };
        brine_modules::Context::with_bridge(&machine, None, self.bridge.clone())
    }
}

impl WatchedRoots {
    /// `at` with a path that an editor can open. Of several environments, that whose file has the line.
    pub fn on_disk(&self, at: Location) -> Location {
        let has_line = |file: &PathBuf| {
            let text = std::fs::read_to_string(file).unwrap_or_default();
            text.lines().nth(at.line.saturating_sub(1)).is_some_and(|line| line.ends_with(&at.text))
        };
        let envs = self.roots.envs().unwrap_or_default();
        let files: Vec<_> =
            envs.iter().filter_map(|env| self.roots.fetch(env, &at.file).ok().flatten()).collect();
        match files.iter().find(|file| files.len() == 1 || has_line(file)) {
            Some(file) => Location { file: short_path(file), ..at },
            None => at,
        }
    }
}

/// `file` relative to the current folder, if it lies below that.
pub fn short_path(file: &Path) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    here.and_then(|here| file.strip_prefix(here).ok()).unwrap_or(file).display().to_string()
}

fn with_id(settings: &Settings, id: &str) -> Settings {
    let mut settings = settings.clone();
    settings.0.insert("id", id);
    settings
}
