//! `test`: functions for trying out the connection, arguments and outputs.

use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use brine_proto::{Args, Map, SALT_VERSION, VERSION as BRINE_VERSION, Value, map};
use brine_sls::python;

use crate::{Context, Function, Result, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    PING, ECHO, OUTPUTTER, ALWAYS_TRUE, ALWAYS_FALSE, ARG, KWARG, ARG_TYPE, SLEEP, RAND_SLEEP, FIB, RETCODE,
    EXCEPTION, ASSERTION, CROSS_TEST, TRY, VERSION, VERSIONS_INFORMATION, VERSIONS_REPORT, GET_OPTS, PROVIDER,
];

/// Answers `True`, to show that the agent is there.
#[function(quick)]
fn ping() -> bool {
    true
}

/// Returns its argument.
#[function(quick)]
fn echo(text: Value) -> Value {
    text
}

/// Returns its argument, for trying an outputter on.
#[function(quick)]
fn outputter(data: Value) -> Value {
    data
}

/// Answers `True`.
#[function(quick, name = "true")]
fn always_true() -> bool {
    true
}

/// Answers `False`.
#[function(quick, name = "false")]
fn always_false() -> bool {
    false
}

/// Returns its arguments as they arrived.
#[function(quick, alias = "arg_clean")]
fn arg(#[arg(rest)] args: Vec<Value>, #[arg(extra)] kwargs: Map) -> Map {
    map! { "args" => args, "kwargs" => kwargs }
}

/// Returns its named arguments as they arrived.
#[function(quick)]
fn kwarg(#[arg(extra)] kwargs: Map) -> Map {
    kwargs
}

/// Returns the types that its arguments were read as.
#[function(quick)]
fn arg_type(#[arg(rest)] args: Vec<Value>, #[arg(extra)] kwargs: Map) -> Map {
    let class = |value: &Value| Value::from(format!("<class '{}'>", python::type_name(value)));
    arg(
        args.iter().map(class).collect(),
        kwargs.iter().map(|(name, value)| (name.clone(), class(value))).collect(),
    )
}

/// Waits for some seconds, then answers `True`.
#[function(read_only)]
fn sleep(length: Duration) -> bool {
    std::thread::sleep(length);
    true
}

/// Waits for a random number of seconds, then answers `True`.
#[function(read_only)]
fn rand_sleep(#[arg(default = 60)] max: u64) -> bool {
    sleep(Duration::from_secs(fastrand::u64(..=max)))
}

/// A Fibonacci number, and the seconds that it took.
#[function(quick)]
fn fib(num: u32) -> Result<Vec<Value>> {
    let start = Instant::now();
    let pair = (0..num).try_fold((0i128, 1i128), |(this, next), _| Some((next, this.checked_add(next)?)));
    let (number, _) = pair.context("that number does not fit in 128 bits")?;
    Ok(vec![number.into(), start.elapsed().as_secs_f64().into()])
}

/// Ends the job with this retcode.
#[function(quick)]
fn retcode(context: &Context, #[arg(default = 42)] code: i32) -> bool {
    context.set_retcode(code);
    true
}

/// Fails with this message.
#[function(quick)]
fn exception(#[arg(default = "Test Exception")] message: String) -> Result<()> {
    bail!(message)
}

/// Fails unless its argument is true.
#[function(quick)]
fn assertion(assertion: bool) -> Result<()> {
    assertion.then_some(()).context("the assertion is false")
}

/// Calls another function.
#[function(reads_content)]
fn cross_test(context: &Context, func: String, #[arg(default)] args: Vec<Value>) -> Result<Value> {
    context.call(&func, Args { positional: args, named: Map::new() })
}

/// Calls another function, and answers `None` if it fails.
#[function(reads_content)]
fn r#try(
    context: &Context,
    module: String,
    /// Answer with the error instead.
    #[arg(default)]
    return_try_exception: bool,
    #[arg(extra)] kwargs: Map,
) -> Value {
    let called = context.call(&module, Args { positional: Vec::new(), named: kwargs });
    called.unwrap_or_else(|error| return_try_exception.then(|| format!("{error:#}")).into())
}

/// The Salt release whose behaviour Brine follows.
#[function(quick)]
fn version() -> &'static str {
    SALT_VERSION
}

/// The versions of Brine and of the system.
#[function(quick)]
fn versions_information(context: &Context) -> Map {
    let grains = context.grains();
    let grain = |name| grains.get(name).map(python::str).unwrap_or_default();
    map! {
        "Salt Version" => map! { "Salt" => SALT_VERSION, "Brine" => BRINE_VERSION },
        "System Versions" => map! {
            "dist" => ["os", "osrelease", "oscodename"].map(grain).join(" "),
            "machine" => grain("cpuarch"),
            "release" => grain("kernelrelease"),
            "system" => grain("kernel"),
        },
    }
}

/// The versions of Brine and of the system, as text.
#[function(quick, alias = "versions")]
fn versions_report(context: &Context) -> String {
    let section = |(title, versions): (Value, Value)| {
        let lines = versions.into_map().unwrap_or_default().into_iter();
        let lines =
            lines.map(|(name, version)| format!("{:>14}: {}\n", python::str(&name), python::str(&version)));
        format!("{}:\n{}", python::str(&title), lines.collect::<String>())
    };
    versions_information(context).into_iter().map(section).collect::<Vec<_>>().join("\n")
}

/// All the settings.
#[function(quick)]
fn get_opts(context: &Context) -> Map {
    context.settings().0.clone()
}

/// The name of the module that Salt would use for `pkg`, `service` or another module on this machine.
#[function(quick)]
fn provider(context: &Context, module: String) -> String {
    let grains = context.grains();
    let grain = |name| grains.get(name).and_then(Value::as_str).unwrap_or_default();
    let provider = match (module.as_str(), grain("os_family")) {
        ("service", _) if grain("init") == "systemd" => "systemd_service",
        ("service", "Debian") => "debian_service",
        ("service", "RedHat" | "Suse") => "rh_service",
        ("service", "Alpine" | "Gentoo") => "gentoo_service",
        ("pkg", "Debian") => "aptpkg",
        ("pkg", "RedHat") => "yumpkg",
        ("pkg", "Suse") => "zypperpkg",
        ("pkg", "Alpine") => "apkpkg",
        ("pkg", "Arch") => "pacmanpkg",
        ("user", _) => "useradd",
        ("group", _) => "groupadd",
        ("cmd", _) => "cmdmod",
        ("sys", _) => "sysmod",
        ("log", _) => "logmod",
        (other, _) if super::FUNCTIONS.module(other).next().is_some() => other,
        _ => "",
    };
    provider.to_owned()
}
