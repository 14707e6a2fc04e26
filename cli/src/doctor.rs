//! `brine doctor`, and the daemons' `--check`: what is wrong with this machine's part, and what to do.

use anyhow::Result;
use brine_proto::settings::Role;
use brine_proto::wire::{Empty, Finding, Findings, Severity};
use brine_proto::{Map, Settings, Value, map};

use crate::exit::Exit;
use crate::flags::{Invocation, Overrides, SettingsFlags};
use crate::operator::Operator;
use crate::output::{Colour, Outputter, Palette, Printer};
use crate::{Master, account, settings};

pub type Examiner = fn(&Settings) -> Result<Findings>;

/// Walk through settings, keys, disk, name lookup, ports, TLS, acceptance and clock, and change nothing.
/// Exit with 1 if something stops the daemon from working.
#[derive(clap::Parser)]
struct Flags {
    /// Examine the master [default: each daemon that has settings here]
    #[arg(long)]
    master: bool,
    /// Examine the agent
    #[arg(long)]
    agent: bool,
    /// Print data instead, such as json or yaml
    #[arg(long = "out", visible_alias = "output", value_name = "OUTPUTTER")]
    output: Option<String>,
    #[command(flatten)]
    settings: SettingsFlags,
}

/// `master` is absent in `brine-agent`.
pub fn run(invocation: &Invocation, master: Option<&Master>) -> Result<Exit> {
    let flags: Flags = invocation.parse(&[])?;
    if flags.master && master.is_none() {
        return Err(invocation.misuse("this program holds no master; run `brine doctor`"));
    }
    let has = |name: &str| flags.settings.has(name);
    let (with_master, with_agent) = match (flags.master, flags.agent) {
        (false, false) => {
            (master.is_some() && has("master"), master.is_none() || has("minion") || !has("master"))
        }
        chosen => chosen,
    };
    let examine = |role, look: &dyn Fn(&Settings) -> Result<Findings>| {
        (role, examine(invocation, &flags.settings, role, Overrides::default(), look))
    };
    let mut reports = Vec::new();
    if let Some(master) = master.filter(|_| with_master) {
        reports.push(examine(Role::Master, &|settings| diagnose_master(settings, master)));
    }
    if with_agent {
        reports.push(examine(Role::Agent, &brine_agent::diagnose));
    }
    show(&reports, flags.output)
}

/// `--check`. It runs as the daemon's user, once that user has been given its folders.
pub fn preflight(
    invocation: &Invocation,
    flags: &SettingsFlags,
    (role, check): (Role, Examiner),
    overrides: Overrides,
    output: Option<String>,
) -> Result<Exit> {
    let look = |settings: &Settings| {
        if settings::path(settings, "data_dir").exists() {
            account::become_user(settings)?;
        }
        check(settings)
    };
    show(&[(role, examine(invocation, flags, role, overrides, &look))], output)
}

fn examine(
    invocation: &Invocation,
    flags: &SettingsFlags,
    role: Role,
    overrides: Overrides,
    look: &dyn Fn(&Settings) -> Result<Findings>,
) -> Findings {
    let mut findings = Findings::default();
    let Some(loaded) = findings.require("settings", flags.read(invocation, role, overrides), "") else {
        return findings;
    };
    findings.ok("settings", format!("read for {}", settings::text(&loaded.settings, "conf_file")));
    loaded.warnings.iter().for_each(|warning| findings.warn("settings", warning, ""));
    findings.require("settings", account::check_folders(&loaded.settings), "");
    let more = findings.require("settings", look(&loaded.settings), "");
    findings.extend(more.unwrap_or_default());
    findings
}

fn diagnose_master(settings: &Settings, master: &Master) -> Result<Findings> {
    let (mut findings, operator) = ((master.diagnose)(settings)?, Operator::new(settings)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer =
        runtime.block_on(operator.repair_local(|mut client| async move { client.diagnose(Empty {}).await }));
    if let Some(more) = findings.require("daemon", answer, "") {
        findings.ok("daemon", "the master is running");
        findings.extend(more);
    }
    Ok(findings)
}

fn name(role: Role) -> &'static str {
    if role == Role::Master { "master" } else { "agent" }
}

/// The settings may be what is wrong, so they have no say in how this is printed.
fn show(reports: &[(Role, Findings)], output: Option<String>) -> Result<Exit> {
    let mut plain = settings::defaults(Role::Agent)?;
    plain.0.insert("output", output.clone());
    let printer = Printer::new(&plain)?;
    if output.is_some() {
        let listed = |findings: &Findings| findings.findings.iter().map(data).collect::<Value>();
        let data: Map = reports.iter().map(|(role, findings)| (name(*role), listed(findings))).collect();
        printer.print(&data.into(), Outputter::Nested, false)?;
    } else {
        let sections: Vec<_> =
            reports.iter().map(|(role, findings)| readable(*role, findings, printer.palette())).collect();
        printer.print_text(&sections.join("\n\n"))?;
    }
    Ok(Exit::failed_if(reports.iter().any(|(_, findings)| findings.has_failed())))
}

fn data(finding: &Finding) -> Map {
    map! {
        "check" => &finding.topic,
        "result" => finding.severity().to_string(),
        "detail" => &finding.detail,
        "fix" => Some(&finding.fix).filter(|fix| !fix.is_empty()),
    }
}

fn readable(role: Role, findings: &Findings, palette: Palette) -> String {
    let mut text = String::new();
    for finding in &findings.findings {
        let colour = match finding.severity() {
            Severity::Ok => Colour::Green,
            Severity::Warning => Colour::LightYellow,
            Severity::Failed => Colour::Red,
        };
        let fix = if finding.fix.is_empty() { String::new() } else { format!("\nhint: {}", finding.fix) };
        let words = format!("{}{fix}", finding.detail).replace('\n', &format!("\n{:21}", ""));
        let result = palette.paint(colour, &format!("{:7}", finding.severity()));
        text += &format!("{result}  {:10}  {}\n", finding.topic, palette.guarded(&words));
    }
    let verdict = if findings.has_failed() { "needs attention" } else { "is in order" };
    format!("{text}\nThe {} {verdict}.", name(role))
}
