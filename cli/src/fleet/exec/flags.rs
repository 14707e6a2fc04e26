//! The command line of `salt`.

use std::time::Duration;

use brine_proto::Jid;

use super::batch::BatchSize;
use crate::flags::{self, ArgumentFlags, Foreign, Invocation, refused};
use crate::fleet::SessionFlags;
use crate::fleet::target::TargetFlags;
use crate::fleet::words::parse_span;

/// Run a function on the agents that match a target.
#[derive(clap::Parser)]
pub struct Flags {
    /// The agents to run on, such as 'web*'
    #[arg(required_unless_present_any = ["doc", "config_dump", "resume"])]
    pub target: Option<String>,
    /// The function, such as state.apply, or several with commas between them
    #[arg(required_unless_present_any = ["doc", "config_dump", "preview_target", "resume"])]
    pub function: Option<String>,
    /// Its arguments, read as YAML; name=value gives one by name
    pub arguments: Vec<String>,
    /// How long to wait for agents to start; those that have started are waited for
    #[arg(short, long, value_name = "SECONDS", value_parser = parse_span)]
    pub timeout: Option<Duration>,
    /// Let agents that are away start the job for this long, such as 8h
    #[arg(long, value_name = "SPAN", value_parser = parse_span, conflicts_with_all = ["batch", "batch_safe_limit"])]
    pub deliver_within: Option<Duration>,
    /// If the cluster has no quorum, run on the agents of this machine's master all the same
    #[arg(long, conflicts_with_all = ["batch", "batch_safe_limit", "deliver_within", "preview_target"])]
    pub no_quorum: bool,
    /// Print the job's id and do not wait
    #[arg(long = "async", conflicts_with_all = ["batch", "is_static"])]
    pub is_async: bool,
    /// Print all results together, at the end
    #[arg(short = 's', long = "static")]
    pub is_static: bool,
    /// Run on only this many of the matches, chosen at random
    #[arg(long, value_name = "COUNT", default_value_t = 0, hide_default_value = true)]
    pub subset: u32,
    /// Run on this many agents at a time, or this share of them, such as 10%
    #[arg(short, long, alias = "batch-size", value_name = "SIZE")]
    pub batch: Option<BatchSize>,
    /// Pause this long before an agent's place in the batch goes to the next
    #[arg(long, value_name = "SECONDS", value_parser = parse_span)]
    pub batch_wait: Option<Duration>,
    /// Switch to batches if at least this many agents match
    #[arg(long, value_name = "COUNT")]
    pub batch_safe_limit: Option<usize>,
    /// The size of those batches
    #[arg(long, value_name = "SIZE", default_value = "8")]
    pub batch_safe_size: BatchSize,
    /// In batches, start no more agents after one has failed
    #[arg(long)]
    pub failhard: bool,
    /// Run on this many agents first, or this share of them, and go on only if all of those succeed
    #[arg(long, value_name = "SIZE", conflicts_with_all = UNBATCHED)]
    pub canary: Option<BatchSize>,
    /// Start no more agents once more than this many have failed, or this share of them
    #[arg(long, value_name = "SIZE", conflicts_with_all = UNBATCHED)]
    pub max_failures: Option<BatchSize>,
    /// Go on with a rollout that had --canary or --max-failures, and was stopped
    #[arg(long, value_name = "ID", conflicts_with_all = UNBATCHED, conflicts_with_all = ["target", "doc", "subset", "preview_target"])]
    pub resume: Option<Jid>,
    /// With --resume, also run again on the agents that failed
    #[arg(long, requires = "resume")]
    pub retry_failed: bool,
    /// List the agents that match, and run nothing
    #[arg(long)]
    pub preview_target: bool,
    /// Print the job's id first, and names in the summary
    #[arg(short, long)]
    pub verbose: bool,
    /// Print the job's id first
    #[arg(long)]
    pub show_jid: bool,
    /// Leave out agents that did not return
    #[arg(long)]
    pub hide_timeout: bool,
    /// End with how many agents returned, did not, and failed
    #[arg(long = "summary")]
    pub cli_summary: bool,
    /// Show the progress bar even when the results go to a pipe or a file, and end with the summary
    #[arg(short, long)]
    pub progress: bool,
    /// Data to keep with the job in the job cache
    #[arg(long, value_name = "YAML")]
    pub metadata: Option<String>,
    /// What separates the arguments of several functions
    #[arg(long, value_name = "WORD", default_value = ",", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub args_separator: String,
    /// Print the documentation of the function, of a module or of everything
    #[arg(short, long, alias = "documentation")]
    pub doc: bool,
    /// Print the master's settings
    #[arg(long)]
    pub config_dump: bool,
    #[command(flatten)]
    pub typing: ArgumentFlags,
    #[command(flatten)]
    pub targets: TargetFlags,
    #[command(flatten)]
    pub(in crate::fleet) session: SessionFlags,
}

const UNBATCHED: [&str; 3] = ["is_async", "deliver_within", "no_quorum"];

const FOREIGN: &[Foreign] = &[
    flags::HARD_CRASH,
    refused("--return=", "there are no returners"),
    refused("--return_config=", "there are no returners"),
    refused("--return_kwargs=", "there are no returners"),
    refused("--start-event", "`salt-run jobs.active` shows who has started"),
];

impl Flags {
    /// Whether the cluster keeps what is left to do.
    pub fn is_resumable(&self) -> bool {
        self.canary.is_some() || self.max_failures.is_some()
    }

    pub fn read(invocation: &Invocation) -> anyhow::Result<Self> {
        invocation.parse(&[FOREIGN, &flags::EXECUTORS, &flags::OTHER_TARGETS].concat())
    }
}
