//! Examines one agent's pillar and states, and the files that no agent reaches.

use anyhow::ensure;
use brine_modules::Context;
use brine_proto::{Map, Value};
use brine_sls::compile::{Chunk, High};
use brine_sls::data::one_or_many;
use brine_sls::jinja::Scope;
use brine_sls::roots::{ANY_ENV, Tree};
use brine_sls::top::{self, Matches, Query};
use brine_sls::{Error, Errors, Files, render, tree};

use super::agents::Agent;
use super::functions::Census;
use super::report::{Finding, Severity};
use super::site::Site;
use super::{graph, guard};
use crate::settings;

/// Which states to compile.
pub struct Selection {
    runs: Runs,
    with_graph: bool,
}

enum Runs {
    Top,
    Named(Matches),
    /// A tree without a top file, such as a formula: every SLS by itself.
    Each(Vec<Matches>),
}

#[derive(Default)]
pub struct Examination {
    pub findings: Vec<Finding>,
    pub states: usize,
    pub functions: Census,
    pub graph: Option<String>,
    pillar_is_partial: bool,
}

impl Selection {
    pub fn new(site: &Site, names: Vec<String>, with_graph: bool) -> anyhow::Result<Self> {
        let env = site.saltenv().unwrap_or("base");
        let run = |names| Matches::from([(env.to_owned(), names)]);
        let runs = if !names.is_empty() {
            Runs::Named(run(names))
        } else if has_top_file(site)? {
            Runs::Top
        } else {
            let mut names = tree::available(&*site.files, env)?;
            // Formulas keep sample pillar among their states, in folders such as test/salt/pillar.
            names.retain(|name| name.split('.').all(|part| part != "pillar"));
            ensure!(
                !names.is_empty(),
                "the environment `{env}` has no SLS files\nhint: name the folder that holds them"
            );
            ensure!(!with_graph, "there is no top file, so --graph needs --sls");
            Runs::Each(names.into_iter().map(|name| run(vec![name])).collect())
        };
        Ok(Self { runs, with_graph })
    }

    pub fn is_whole_tree(&self) -> bool {
        !matches!(self.runs, Runs::Named(_))
    }
}

fn has_top_file(site: &Site) -> anyhow::Result<bool> {
    let name = top::path(settings::text(&site.settings, "state_top"));
    let envs = site.saltenv().map_or_else(|| site.files.envs(), |env| Ok(vec![env.to_owned()]))?;
    Ok(envs.iter().any(|env| matches!(site.files.stat(env, name), Ok(Some(_)))))
}

pub fn examine(site: &Site, agent: &Agent, selection: &Selection) -> Examination {
    let mut examination = Examination::default();
    let pillar = site.compile_pillar(agent);
    examination.pillar_is_partial = !pillar.errors.is_empty();
    examination.note(Tree::Pillar, Severity::Error, pillar.errors);
    examination.note(Tree::Pillar, Severity::Warning, pillar.warnings);

    let scope = site.scope(agent, site.files.clone(), pillar.data);
    let context = site.context(agent);
    match &selection.runs {
        Runs::Top => match top::states(&scope, &agent.id, &Query { saltenv: site.saltenv(), file: None }) {
            Ok(matches) => examination.compile(&context, &scope, &matches, selection),
            Err(errors) => examination.note_rendering(&scope, errors),
        },
        Runs::Named(matches) => examination.compile(&context, &scope, matches, selection),
        Runs::Each(runs) => {
            runs.iter().for_each(|matches| examination.compile(&context, &scope, matches, selection))
        }
    }
    examination
}

impl Examination {
    fn compile(&mut self, context: &Context, scope: &Scope, matches: &Matches, selection: &Selection) {
        let (high, unreadable) = High::gather(scope, matches);
        let (plan, invalid) =
            high.draft(&scope.settings, &|module| brine_modules::has_watch(context, module));
        let callable = plan.chunks.iter().filter(|chunk| !chunk.function.is_empty());
        callable.clone().for_each(|chunk| self.functions.add_chunk(context, chunk));
        let miscalled = callable.flat_map(|chunk| brine_modules::check_chunk(context, chunk)).collect();
        let unserved = plan.chunks.iter().filter_map(|chunk| missing_source(&*scope.files, chunk)).collect();
        self.note_rendering(scope, [unreadable, invalid].concat());
        self.note(Tree::Files, Severity::Error, miscalled);
        self.note(
            Tree::Files,
            Severity::Warning,
            [matches.warnings.clone(), plan.warnings.clone(), unserved].concat(),
        );
        self.states += plan.chunks.len();
        self.graph = selection.with_graph.then(|| graph::mermaid(&plan));
    }

    /// Without the whole pillar, only the errors of files with bad syntax are certain.
    fn note_rendering(&mut self, scope: &Scope, errors: Errors) {
        for mut error in errors {
            let is_certain =
                !self.pillar_is_partial || error.at.as_ref().is_none_or(|at| has_bad_syntax(scope, &at.file));
            if !is_certain && !guard::is_refusal(&error) {
                error.message += " (perhaps only because the pillar is incomplete)";
            }
            self.note(Tree::Files, if is_certain { Severity::Error } else { Severity::Warning }, vec![error]);
        }
    }

    fn note(&mut self, tree: Tree, severity: Severity, errors: Errors) {
        self.findings.extend(errors.into_iter().map(|error| {
            let severity = if guard::is_refusal(&error) { Severity::Warning } else { severity };
            Finding { tree, severity, error }
        }));
    }
}

fn has_bad_syntax(scope: &Scope, path: &str) -> bool {
    let envs = scope.files.envs().unwrap_or_default();
    let mut holders = envs.iter().filter(|env| matches!(scope.files.stat(env, path), Ok(Some(_))));
    holders.any(|env| render::check_syntax(scope, env, path).is_err())
}

/// A complaint if every `source` of the chunk is a `salt://` path with nothing at it.
fn missing_source(files: &dyn Files, chunk: &Chunk) -> Option<Error> {
    let source = chunk.args.get("source")?;
    let urls = one_or_many(source);
    let own_env =
        chunk.args.get("saltenv").and_then(Value::as_str).or(chunk.env.as_deref()).unwrap_or("base");
    let is_missing = |url: &Value| {
        let Some(url) = url.as_str().and_then(|url| url.strip_prefix("salt://")) else { return false };
        let (path, env) = url.split_once("?saltenv=").unwrap_or((url, own_env));
        let folder = brine_sls::roots::normalize(path.trim_start_matches('/')).unwrap_or_default();
        !folder.is_empty()
            && matches!(files.stat(env, &folder), Ok(None))
            && files.list(env, &folder).is_ok_and(|entries| entries.iter().all(|entry| entry.path != folder))
    };
    let first = urls.first()?.as_str().filter(|_| urls.iter().all(is_missing))?;
    let message = format!("the source {first} of state '{}' is not in the file roots", chunk.id);
    Some(Error { at: chunk.location_of("source"), ..Error::new(message) })
}

/// The SLS files that nothing read, which are checked for syntax alone.
#[derive(Default)]
pub struct Unreached {
    pub count: usize,
    pub findings: Vec<Finding>,
}

pub fn unreached(site: &Site, any_agent: &Agent) -> anyhow::Result<Unreached> {
    let mut unreached = Unreached::default();
    for (tree, files) in [(Tree::Pillar, &site.pillar_files), (Tree::Files, &site.files)] {
        let scope = site.scope(any_agent, files.clone(), Map::new());
        for env in files.envs()?.iter().filter(|env| *env != ANY_ENV) {
            let entries = files.list(env, "")?.into_iter().filter(|entry| !entry.is_dir);
            for entry in
                entries.filter(|entry| entry.path.ends_with(".sls") && !files.was_read(env, &entry.path))
            {
                unreached.count += 1;
                let error = render::check_syntax(&scope, env, &entry.path).err();
                unreached.findings.extend(error.map(|error| Finding {
                    tree,
                    severity: Severity::Error,
                    error,
                }));
            }
        }
    }
    Ok(unreached)
}
