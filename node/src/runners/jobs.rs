//! The `jobs` runners: the job cache, in Salt's shapes.

use brine_modules::Arguments;
use brine_proto::wire::{Job, TargetReport, TargetStatus};
use brine_proto::{Jid, Map, Return, Value, map};
use brine_sls::python;
use brine_store::{Read, View};
use chrono::{NaiveDate, NaiveDateTime};
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, runner};

pub(super) const RUNNERS: &[Entry] = &[
    runner::<Active>(&["jobs.active"]),
    runner::<ExitSuccess>(&["jobs.exit_success"]),
    runner::<LastRun>(&["jobs.last_run"]),
    runner::<ListJob>(&["jobs.list_job"]),
    runner::<ListJobs>(&["jobs.list_jobs"]),
    runner::<ListJobsFilter>(&["jobs.list_jobs_filter"]),
    runner::<LookupJid>(&["jobs.lookup_jid"]),
    runner::<PrintJob>(&["jobs.print_job"]),
];

const TIME_FORMAT: &str = "%Y, %b %d %H:%M:%S%.6f";

fn show_time(micros: u64) -> String {
    Jid(micros).time().format(TIME_FORMAT).to_string()
}

fn summary(job: &Job) -> Map {
    let targeting = job.targeting.clone().unwrap_or_default();
    let mut summary = map! {
        "Function" => &job.function,
        "Arguments" => Value::decode(&job.args).unwrap_or_default(),
        "Target" => targeting.expression(),
        "Target-type" => targeting.kind,
        "User" => &job.user,
        "StartTime" => show_time(job.jid),
    };
    if let Some(metadata) = Value::decode(&job.metadata).ok().filter(Value::is_truthy) {
        summary.insert("Metadata", metadata);
    }
    summary
}

/// A job with all its targets as they stand.
struct Cached {
    job: Job,
    reports: Vec<TargetReport>,
    on_master: bool,
}

impl Cached {
    async fn load(context: &Context, jid: &str) -> Result<Option<Self>, Status> {
        let Jid(jid) = jid.parse().map_err(|error| Status::invalid_argument(format!("{error}")))?;
        let node = context.node.clone();
        let load = move |view: View| {
            let on_master = view.progress(jid)?.is_some_and(|progress| progress.on_master);
            view.job(jid)?
                .map(|job| Ok(Self { job, on_master, reports: crate::jobs::reports(&node, &view, jid)? }))
                .transpose()
        };
        context.node.read(load).await
    }

    fn returns(&self) -> impl Iterator<Item = (&String, Option<Return>)> {
        // As in Salt, a runner's result comes with its call.
        let with_call = |returned: Return| match self.on_master {
            true => Return {
                value: crate::events::of_run(&self.job, Some(returned.clone())).into(),
                outputter: None,
                ..returned
            },
            false => returned,
        };
        let returned = move |report: &TargetReport| report.ending.as_ref()?.to_return().map(with_call);
        self.reports.iter().map(move |report| (&report.agent, returned(report)))
    }

    /// Salt's description, and under `Missing` the status of each target that has not returned.
    fn details(&self) -> Map {
        let (mut results, mut missing) = (Map::new(), Map::new());
        for (report, (agent, returned)) in self.reports.iter().zip(self.returns()) {
            if let Some(Return { value, retcode, success, outputter }) = returned {
                let mut result = map! { "return" => value, "retcode" => retcode, "success" => success };
                result.extend(outputter.map(|name| ("out".into(), name.into())));
                results.insert(agent, result);
            } else if let Some(ending) = &report.ending {
                let last_seen = (report.last_seen != 0).then(|| show_time(report.last_seen));
                let status = ending.status().to_string();
                missing.insert(
                    agent,
                    map! { "status" => status, "reason" => &ending.reason, "last_seen" => last_seen },
                );
            }
        }
        let mut details = summary(&self.job);
        details.insert("Minions", self.reports.iter().map(|report| &report.agent).collect::<Value>());
        details.insert("Result", results);
        if !missing.is_empty() {
            details.insert("Missing", missing);
        }
        details
    }
}

async fn details(context: &Context, jid: &str) -> Result<Map, Status> {
    let unknown = || map! { "Error" => "The job cache has no job with this id", "Result" => Map::new() };
    Ok(Cached::load(context, jid).await?.map_or_else(unknown, |cached| cached.details()))
}

/// Shows a job, its returns, and the status of every target that has not returned.
#[derive(Arguments)]
#[arguments(lacks = "ext_source display_progress")]
struct ListJob {
    /// The job's id.
    jid: String,
}

impl Runner for ListJob {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let mut job = map! { "jid" => &self.jid };
        job.extend(details(&context, &self.jid).await?);
        Ok(Return::ok(job))
    }
}

/// As `jobs.list_job`, under the job's id.
#[derive(Arguments)]
#[arguments(lacks = "ext_source")]
struct PrintJob {
    /// The job's id.
    jid: String,
}

impl Runner for PrintJob {
    async fn run(self, context: Context) -> Result<Return, Status> {
        Ok(Return::ok(map! { &self.jid => details(&context, &self.jid).await? }))
    }
}

/// Shows what each agent returned for a job.
#[derive(Arguments)]
#[arguments(lacks = "ext_source display_progress")]
struct LookupJid {
    /// The job's id.
    jid: String,
    /// Show the agents that returned.
    #[arg(default = true)]
    returned: bool,
    /// Show those that did not.
    #[arg(default = false)]
    missing: bool,
}

impl Runner for LookupJid {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let (cached, mut data, mut outputter) = (Cached::load(&context, &self.jid).await?, Map::new(), None);
        for (agent, returned) in cached.iter().flat_map(Cached::returns) {
            match returned {
                Some(returned) if self.returned => {
                    outputter = outputter.or(returned.outputter.filter(|name| name == "highstate"));
                    data.insert(agent, returned.value);
                }
                None if self.missing => _ = data.insert(agent, "Minion did not return"),
                _ => {}
            }
        }
        Ok(Return::ok(match outputter {
            Some(outputter) => map! { "outputter" => outputter, "data" => data },
            None => data,
        }))
    }
}

/// Says for each target of a job whether it returned something true.
#[derive(Arguments)]
#[arguments(lacks = "ext_source")]
struct ExitSuccess {
    /// The job's id.
    jid: String,
}

impl Runner for ExitSuccess {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let cached = Cached::load(&context, &self.jid).await?;
        let returns = cached.iter().flat_map(Cached::returns);
        let truths = returns
            .map(|(agent, returned)| (agent, returned.is_some_and(|returned| returned.value.is_truthy())));
        Ok(Return::ok(truths.collect::<Map>()))
    }
}

/// Which jobs to list. Each part that is given must match.
struct Filter {
    metadata: Option<Map>,
    functions: Option<Vec<String>>,
    targets: Option<Vec<String>>,
}

impl Filter {
    fn passes(&self, job: &Job) -> bool {
        let any_glob = |globs: &Option<Vec<String>>, texts: &[String]| {
            let matches = |glob: &str| texts.iter().any(|text| python::fnmatch(glob.trim(), text));
            globs.as_ref().is_none_or(|globs| globs.iter().flat_map(|globs| globs.split(',')).any(matches))
        };
        let targets = match job.targeting.clone().unwrap_or_default().expression() {
            Value::List(targets) => targets.iter().map(python::str).collect(),
            target => vec![python::str(&target)],
        };
        let has_metadata = |wanted: &Map| {
            let metadata = Map::decode(&job.metadata).unwrap_or_default();
            wanted.iter().any(|(key, value)| metadata.get(key) == Some(value))
        };
        any_glob(&self.functions, std::slice::from_ref(&job.function))
            && any_glob(&self.targets, &targets)
            && self.metadata.as_ref().is_none_or(has_metadata)
    }
}

/// The summaries of the latest `count` cached jobs that `wanted` passes, oldest first.
async fn find(
    context: &Context,
    count: usize,
    wanted: impl Fn(&Job) -> bool + Send + 'static,
) -> Result<Vec<(Jid, Map)>, Status> {
    let find = move |view: View| {
        Ok(view.newest_jobs(count, wanted)?.iter().rev().map(|job| (Jid(job.jid), summary(job))).collect())
    };
    context.node.read(find).await
}

fn parse_time(text: &str) -> Result<u64, Status> {
    let formats = [
        "%Y, %b %d %H:%M:%S%.f",
        "%Y, %b %d %H:%M",
        "%Y-%m-%d %H:%M:%S%.f",
        "%Y-%m-%dT%H:%M:%S%.f",
        "%Y-%m-%d %H:%M",
    ];
    let day =
        || ["%Y-%m-%d", "%Y, %b %d"].iter().find_map(|format| NaiveDate::parse_from_str(text, format).ok());
    let time = formats
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
        .or_else(|| Some(day()?.into()));
    let time = time.ok_or_else(|| {
        Status::invalid_argument(format!("{text:?} is not a time such as `2026-01-31 09:30`"))
    })?;
    Ok(time.and_utc().timestamp_micros().max(0) as u64)
}

/// Lists the jobs in the cache.
#[derive(Arguments)]
#[arguments(lacks = "ext_source display_progress")]
struct ListJobs {
    /// The outputter to print with.
    outputter: Option<String>,
    /// Only jobs whose metadata has one of these entries.
    search_metadata: Option<Map>,
    /// Only jobs whose function matches one of these globs.
    search_function: Option<Vec<String>>,
    /// Only jobs whose target matches one of these globs.
    search_target: Option<Vec<String>>,
    /// Only jobs from this time on, in UTC.
    start_time: Option<String>,
    /// Only jobs up to this time, in UTC.
    end_time: Option<String>,
}

impl Runner for ListJobs {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let filter = Filter {
            metadata: self.search_metadata,
            functions: self.search_function,
            targets: self.search_target,
        };
        let period = self.start_time.as_deref().map_or(Ok(0), parse_time)?
            ..=self.end_time.as_deref().map_or(Ok(u64::MAX), parse_time)?;
        let found =
            find(&context, usize::MAX, move |job| period.contains(&job.jid) && filter.passes(job)).await?;
        let jobs: Map = found.into_iter().map(|(jid, summary)| (jid.to_string(), summary)).collect();
        Ok(Return { outputter: self.outputter, ..Return::ok(jobs) })
    }
}

/// Lists the latest jobs.
#[derive(Arguments)]
#[arguments(lacks = "ext_source display_progress")]
struct ListJobsFilter {
    /// How many.
    count: usize,
    /// Leave out `saltutil.find_job`.
    #[arg(default = true)]
    filter_find_job: bool,
    /// The outputter to print with.
    outputter: Option<String>,
}

impl Runner for ListJobsFilter {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let is_wanted = move |job: &Job| !self.filter_find_job || job.function != "saltutil.find_job";
        let latest = find(&context, self.count, is_wanted).await?.into_iter().map(|(jid, mut summary)| {
            summary.insert("JID", jid.to_string());
            summary
        });
        Ok(Return { outputter: self.outputter, ..Return::ok(latest.collect::<Value>()) })
    }
}

/// Shows the latest job that matches, as `jobs.print_job` does.
#[derive(Arguments)]
#[arguments(lacks = "ext_source display_progress")]
struct LastRun {
    /// The outputter to print with.
    outputter: Option<String>,
    /// Entries, one of which its metadata must have.
    metadata: Option<Map>,
    /// Globs for its function.
    function: Option<Vec<String>>,
    /// Globs for its target.
    target: Option<Vec<String>>,
}

impl Runner for LastRun {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let filter = Filter { metadata: self.metadata, functions: self.function, targets: self.target };
        let Some((jid, _)) = find(&context, 1, move |job| filter.passes(job)).await?.pop() else {
            return Ok(Return::ok(false));
        };
        Ok(Return { outputter: self.outputter, ..PrintJob { jid: jid.to_string() }.run(context).await? })
    }
}

/// Asks the agents which jobs they are running.
#[derive(Arguments)]
#[arguments(lacks = "display_progress")]
struct Active {}

impl Runner for Active {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let everyone = context.everyone().await?;
        let mut active = Map::new();
        for (agent, running) in
            context.ask(context.in_contact(&everyone), "saltutil.running", &Timeouts::default()).await?
        {
            for process in running.as_list().unwrap_or_default() {
                let field = |name| process.get(name).cloned().unwrap_or_default();
                if !active.contains_key(&field("jid")) {
                    active.insert(field("jid"), describe_active(&context, process).await?);
                }
                if let Some(Value::List(on)) =
                    active[&field("jid")].as_map_mut().and_then(|job| job.get_mut("Running"))
                {
                    on.push(map! { agent.clone() => field("pid") }.into());
                }
            }
        }
        Ok(Return::ok(active))
    }
}

/// From the agent's own account, since a `salt-call` that is running is not in the cache yet.
async fn describe_active(context: &Context, process: &Value) -> Result<Map, Status> {
    let field = |name| process.get(name).cloned().unwrap_or_default();
    let Jid(jid) = python::str(&field("jid")).parse().unwrap_or(Jid(0));
    let targets = context.node.read(move |view| view.targets(jid)).await?;
    let returned = targets.into_iter().filter(|(_, target)| target.status() == TargetStatus::Returned);
    Ok(map! {
        "Function" => field("fun"),
        "Arguments" => field("arg"),
        "Target" => field("tgt"),
        "Target-type" => field("tgt_type"),
        "User" => field("user"),
        "StartTime" => show_time(jid),
        "Running" => Value::List(Vec::new()),
        "Returned" => returned.map(|(name, target)| crate::jobs::shown(&name, &target)).collect::<Value>(),
    })
}
