//! `state`: running states.

pub mod control;
mod session;
pub mod show;
pub mod steering;

use anyhow::Context as _;
use brine_proto::{Map, Value, map};
use brine_sls::compile::{Chunk, High, Plan, Step};
use brine_sls::jinja::Template;
use brine_sls::{Error, render};

use crate::{Arguments, Context, FromValue, Function, Result, engine, function};
use session::{Failure, Session, Setup, Trimming};
pub(crate) use session::{Names, top_envs};

pub const FUNCTIONS: &[Function] =
    &[APPLY, TEST, HIGHSTATE, SLS, SLS_ID, TOP, SINGLE, LOW, HIGH, TEMPLATE, TEMPLATE_STR];

/// The options of the functions that run whole SLS files.
#[derive(Arguments)]
struct TreeRun {
    #[arg(flatten)]
    setup: Setup,
    #[arg(flatten)]
    trimming: Trimming,
    /// Kinds of Python module to sync first, such as `states,modules`, or `all`. A highstate syncs all.
    sync_mods: Option<Value>,
}

impl TreeRun {
    fn kinds_to_sync(&self, all_by_default: bool) -> Result<Vec<String>> {
        match self.sync_mods.clone().unwrap_or(all_by_default.into()) {
            Value::Bool(all) => Ok(Vec::from_iter(all.then(|| "all".to_owned()))),
            names => Ok(Names::from_value(names)?.0),
        }
    }
}

/// Applies SLS files or, if none is named, the highstate.
#[function(reads_content, lenient, outputter = "highstate")]
fn apply(context: &Context, #[arg(default)] mods: Names, #[arg(flatten)] options: TreeRun) -> Result<Value> {
    if mods.0.is_empty() { highstate(context, options) } else { sls(context, mods, options) }
}

/// `state.apply` with `test=True`.
#[function(reads_content, lenient, outputter = "highstate")]
fn test(
    context: &Context,
    #[arg(default)] mods: Names,
    #[arg(flatten)] mut options: TreeRun,
) -> Result<Value> {
    options.setup.test = Some(true);
    apply(context, mods, options)
}

/// Applies what the top file gives this machine.
#[function(reads_content, lenient, outputter = "highstate")]
fn highstate(context: &Context, #[arg(flatten)] options: TreeRun) -> Result<Value> {
    run_top(context, None, &options)
}

/// Applies what another top file gives this machine.
#[function(reads_content, lenient, outputter = "highstate")]
fn top(context: &Context, topfn: String, #[arg(flatten)] options: TreeRun) -> Result<Value> {
    run_top(context, Some(&topfn), &options)
}

fn run_top(context: &Context, file: Option<&str>, options: &TreeRun) -> Result<Value> {
    options.setup.change(context, |session| {
        control::refuse_disabled(context, &["highstate".to_owned()])?;
        let mut matches = session.top(file)?;
        if session.sync(&matches, &options.kinds_to_sync(context.is_set("autoload_dynamic_modules"))?)? {
            matches = session.top(file)?;
        }
        if matches.is_empty() {
            return Err(no_states(
                "No Top file or master_tops data matches found. Please see master log for details.",
            ));
        }
        let plan = session.plan(options.trimming.render(session, matches)?)?;
        if plan.chunks.is_empty() {
            return Err(no_states("No states found for this minion"));
        }
        Ok(options.trimming.returns(context, session.run(&plan)?).into())
    })
}

fn no_states(comment: &str) -> Failure {
    let result = map! {
        "result" => false, "comment" => comment, "name" => "No States", "changes" => Map::new(), "__run_num__" => 0,
    };
    Failure::Reported {
        value: map! { "no_|-states_|-states_|-None" => result }.into(),
        retcode: session::STATE_FAILED,
    }
}

/// Applies SLS files.
#[function(reads_content, lenient, outputter = "highstate")]
fn sls(context: &Context, mods: Names, #[arg(flatten)] options: TreeRun) -> Result<Value> {
    options.setup.in_one_env(context).change(context, |session| {
        control::refuse_disabled(context, &mods.0)?;
        session.sync(&session.named(&mods), &options.kinds_to_sync(false)?)?;
        let plan = session.plan(options.trimming.render(session, session.named(&mods))?)?;
        Ok(options.trimming.returns(context, session.run(&plan)?).into())
    })
}

/// Applies one state of some SLS files, and the states that it depends on.
#[function(reads_content, lenient, outputter = "highstate")]
fn sls_id(
    context: &Context,
    #[arg(name = "id_")] id: String,
    mods: Names,
    #[arg(flatten)] setup: Setup,
) -> Result<Value> {
    setup.in_one_env(context).change(context, |session| {
        let plan = session.plan(session.render(&session.named(&mods))?)?.only(&id);
        if plan.steps.is_empty() {
            let (mods, env) = (mods.0.join(","), session.context.saltenv());
            return Err(anyhow::anyhow!(
                "No matches for ID '{id}' found in SLS '{mods}' within saltenv '{env}'"
            )
            .into());
        }
        Ok(session.run(&plan)?.into())
    })
}

/// Applies one state function, such as `state.single file.absent name=/tmp/old`.
#[function(reads_content, outputter = "highstate")]
fn single(
    context: &Context,
    fun: String,
    name: String,
    #[arg(flatten)] setup: Setup,
    /// The state's arguments.
    #[arg(extra)]
    kwargs: Map,
) -> Result<Value> {
    let (state, function) = fun.split_once('.').context("a state function is written `module.function`")?;
    let chunk = lone_chunk(state.to_owned(), function.to_owned(), name, kwargs);
    setup.change(context, |session| Ok(run_alone(session, chunk)?.into()))
}

/// Applies one state, given as a dictionary of `state`, `fun`, `name` and its arguments.
#[function(reads_content)]
fn low(context: &Context, mut data: Map, #[arg(flatten)] setup: Setup) -> Result<Value> {
    let mut take =
        |key| String::from_value(data.remove(key).with_context(|| format!("Missing \"{key}\" data"))?);
    let (state, function, name) = (take("state")?, take("fun")?, take("name")?);
    let chunk = lone_chunk(state, function, name, data);
    setup.change(context, |session| Ok(run_alone(session, chunk)?.pop().unwrap_or_default().1))
}

fn lone_chunk(state: String, function: String, name: String, args: Map) -> Chunk {
    let mut chunk = Chunk::default();
    (chunk.id, chunk.name, chunk.state, chunk.function, chunk.args) =
        (name.clone(), name.into(), state, function, args);
    chunk
}

fn run_alone(session: &Session, chunk: Chunk) -> Result<Map, Failure> {
    if let Some(refusal) = engine::refusal(&session.context, &chunk) {
        return Err(vec![refusal].into());
    }
    session.run(&Plan { chunks: vec![chunk], steps: vec![Step::Run(0)], ..Plan::default() })
}

/// Applies states that are given as data, in the shape that `state.show_sls` prints.
#[function(reads_content, outputter = "highstate")]
fn high(context: &Context, data: Value, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.change(context, |session| run_data(session, data, "state.high"))
}

fn run_data(session: &Session, data: Value, origin: &str) -> Result<Value, Failure> {
    Ok(session.run(&session.plan(High::from_value(data, origin)?)?)?.into())
}

/// Applies an SLS file that lies on this machine, outside the file roots.
#[function(reads_content, outputter = "highstate")]
fn template(context: &Context, tem: String, #[arg(flatten)] setup: Setup) -> Result<Value> {
    let path = format!("{}.sls", tem.trim_end_matches(".sls"));
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    setup.change(context, |session| run_text(session, &text, &path))
}

/// Applies the text of an SLS file.
#[function(reads_content, outputter = "highstate")]
fn template_str(context: &Context, tem: String, #[arg(flatten)] setup: Setup) -> Result<Value> {
    setup.change(context, |session| run_text(session, &tem, "<template-str>"))
}

fn run_text(session: &Session, text: &str, origin: &str) -> Result<Value, Failure> {
    let template = Template { env: session.context.saltenv(), path: None, text };
    let data = render::render(&template, &session.context.scope()?, None, &Map::new());
    let failed = |error| vec![Error::new(format!("Rendering SLS '{origin}' failed: {error}"))];
    run_data(session, data.map_err(failed)?, origin)
}
