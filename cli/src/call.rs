//! `salt-call`: one function on this machine, with files and pillar from its cluster or its own roots.

use std::path::PathBuf;
use std::sync::Arc;

use brine_modules::{Job, Machine};
use brine_proto::settings::Role;
use brine_proto::{Args, Jid, Map, Return, Settings, Value, map};
use brine_sls::{python, yaml};

use crate::exit::{Exit, Stop};
use crate::flags::{
    self, ArgumentFlags, Foreign, Invocation, OutputFlags, Overrides, SettingsFlags, Voice, needless, refused,
};
use crate::output::{Outputter, Printer, complain};
use crate::{account, settings};

/// Run a function on this machine.
#[derive(clap::Parser)]
struct Flags {
    /// The function, such as state.apply
    #[arg(required_unless_present_any = ["grains_run", "doc"])]
    function: Option<String>,
    /// Its arguments, read as YAML; name=value gives one by name
    arguments: Vec<String>,
    /// Use no master: take files and pillar from this machine's own roots
    #[arg(long)]
    local: bool,
    /// With --local, a folder of the base file root
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// With --local, a folder of the base pillar root
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// A further folder of Python execution modules
    #[arg(short = 'm', long = "module-dirs", value_name = "DIR", value_delimiter = ',')]
    module_dirs: Vec<PathBuf>,
    /// A further folder of Python state modules
    #[arg(long, value_name = "DIR")]
    states_dir: Vec<PathBuf>,
    /// Use this master
    #[arg(long, value_name = "HOST")]
    master: Option<String>,
    /// Use this id
    #[arg(long)]
    id: Option<String>,
    /// Use this folder as `cachedir`
    #[arg(long, value_name = "DIR")]
    cachedir: Option<PathBuf>,
    /// Run as this user
    #[arg(long = "priv", value_name = "USER")]
    user: Option<String>,
    /// How long to try to get in to a master
    #[arg(short = 't', long = "timeout", value_name = "SECONDS")]
    auth_timeout: Option<f64>,
    /// Exit with the function's own code instead of 0 or 1
    #[arg(long)]
    retcode_passthrough: bool,
    /// Print the job's id, function and code along with its result
    #[arg(long = "metadata")]
    print_metadata: bool,
    /// Data for --metadata to print
    #[arg(long = "set-metadata", value_name = "YAML")]
    metadata: Option<String>,
    /// Print the grains
    #[arg(short, long = "grains", conflicts_with_all = ["function", "doc"])]
    grains_run: bool,
    /// With --local, gather no grains
    #[arg(long)]
    skip_grains: bool,
    /// Print the documentation of the function, of a module or of everything
    #[arg(short, long, alias = "documentation", conflicts_with = "arguments")]
    doc: bool,
    #[command(flatten)]
    typing: ArgumentFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    settings: SettingsFlags,
}

const FOREIGN: &[Foreign] = &[
    flags::HARD_CRASH,
    needless("--refresh-grains-cache", "grains are gathered afresh for every call"),
    needless("--no-return-event", "a call's result is not sent to the masters"),
    refused("--return=", "there are no returners"),
    refused("--proxyid=", "there are no proxy minions"),
    refused("--resources -r", "there are no managed resources"),
    refused("--tgt=", "there are no managed resources"),
    refused("--tgt-type=", "there are no managed resources"),
];

pub fn run(invocation: &Invocation) -> anyhow::Result<Exit> {
    let flags: Flags = invocation.parse(&[FOREIGN, &flags::EXECUTORS, &flags::PROFILING].concat())?;
    let settings = flags.settings.load(invocation, Role::Agent, Voice::Call, flags.overrides()?)?;
    let is_local = settings::text(&settings, "file_client") == "local"
        || settings::text(&settings, "master_type") == "disable";
    if !is_local && flags.skip_grains {
        return Err(invocation
            .misuse("--skip-grains needs --local, since the masters compile pillar from the grains"));
    }
    if !is_local && flags.file_root.len() + flags.pillar_root.len() > 0 {
        complain(
            "Warning: --file-root and --pillar-root are ignored without --local: the files come from the masters",
        );
    }
    let job = flags.job();
    let printer = Printer::new(&settings)?.filtered_by(&job.args.named);
    account::become_user(&settings)?;
    let id = settings::text(&settings, "id").to_owned();
    let returned = if is_local || flags.doc || flags.grains_run {
        run_locally(settings, &job, flags.skip_grains)?
    } else {
        brine_agent::call(settings, job.clone())?
    };
    if brine_modules::is_unavailable(&job, &returned) {
        return Err(Stop::new(Exit::NO_FUNCTION, python::str(&returned.value)).into());
    }
    if let Some(message) = failure_to_run(&job, &returned) {
        return Err(Stop::new(Exit::FAILED, message).into());
    }
    let retcode = returned.retcode;
    flags.print(returned, &job, &id, &printer)?;
    Ok(if flags.retcode_passthrough { Exit::from_retcode(retcode) } else { Exit::failed_if(retcode != 0) })
}

impl Flags {
    fn overrides(&self) -> anyhow::Result<Overrides> {
        let listed = |folders: &[PathBuf]| {
            let absolute = folders
                .iter()
                .map(|folder| std::path::absolute(folder).map(|path| settings::path_value(&path)));
            absolute.collect::<Result<Value, _>>().map(|paths| paths.is_truthy().then_some(paths))
        };
        let base = |folders| listed(folders).map(|paths| paths.map(|paths| map! { "base" => paths }));
        Ok(self
            .output
            .overrides()?
            .with("local", Some(self.local))
            .with("file_client", self.local.then_some("local"))
            .with("file_roots", base(&self.file_root)?)
            .with("pillar_roots", base(&self.pillar_root)?)
            .with("module_dirs", listed(&self.module_dirs)?)
            .with("states_dirs", listed(&self.states_dir)?)
            .with("master", self.master.as_ref())
            .with("id", self.id.as_ref())
            .with("user", self.user.as_ref())
            .with("auth_timeout", self.auth_timeout)
            .with_path("cachedir", self.cachedir.as_ref()))
    }

    fn job(&self) -> Job {
        let typed = self.function.as_deref().unwrap_or_default();
        let (function, args) = if self.grains_run {
            ("grains.items", Args::default())
        } else if self.doc {
            ("sys.doc", Args::from_list([format!("{typed}*").into()]))
        } else {
            (typed, self.typing.typed(&self.arguments))
        };
        Job {
            jid: Jid::now(),
            function: function.to_owned(),
            args,
            target: "salt-call".into(),
            target_type: "glob".to_owned(),
            user: account::current_name(),
        }
    }

    fn print(&self, returned: Return, job: &Job, id: &str, printer: &Printer) -> anyhow::Result<()> {
        let Return { value, retcode, outputter, .. } = returned;
        if self.doc {
            return printer.print_docs(&value.into_map().unwrap_or_default());
        }
        if !self.print_metadata {
            return printer.print(
                &map! { "local" => value }.into(),
                Outputter::preferred(outputter.as_deref()),
                retcode != 0,
            );
        }
        let mut whole = map! { "jid" => job.jid.to_string(), "return" => value, "retcode" => retcode };
        whole.extend(outputter.map(|name| ("out".into(), name.into())));
        whole.extend(map! { "id" => id, "fun" => &job.function, "fun_args" => self.arguments.clone() });
        whole.extend(self.metadata.as_deref().map(|text| ("metadata".into(), yaml::argument(text))));
        printer.print(&map! { "local" => whole }.into(), Outputter::Nested, retcode != 0)
    }
}

fn run_locally(settings: Settings, job: &Job, skip_grains: bool) -> anyhow::Result<Return> {
    let settings = Arc::new(settings);
    let grains = if skip_grains { Map::new() } else { brine_modules::grains::gather(&settings)? };
    let upstream = Arc::new(brine_modules::LocalUpstream::new(settings.clone())?);
    Ok(brine_modules::run(&Machine { settings, grains: Arc::new(grains), upstream }, job))
}

/// The complaint of a function that gave no result. An agent returns it; `salt-call` puts it on standard error.
fn failure_to_run(job: &Job, returned: &Return) -> Option<String> {
    let text = returned
        .value
        .as_str()
        .filter(|_| !returned.success && returned.outputter.as_deref() == Some("nested"))?;
    Some(
        text.strip_prefix("ERROR: ")
            .map_or_else(|| text.to_owned(), |why| format!("Error running '{}': {why}", job.function)),
    )
}
