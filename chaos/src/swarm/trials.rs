//! The measurements, one after another on one fleet. Every command's answer is checked.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::Signal;
use serde_json::{Map, Value, json};

use super::{Swarm, usage};
use crate::cli::{Format, say};
use crate::lab::{Host, Lab, members};
use crate::recovery::await_masters;
use crate::scenario::Role;

const PINGS: usize = 5;
const LOOK_UPS: usize = 11;
/// Commands at once, under sustained load.
const CLIENTS: usize = 8;
const PROBE_PAUSE: Duration = Duration::from_millis(50);
const SOAK_PING_PAUSE: Duration = Duration::from_secs(2);
const SOAK_SAMPLES: u32 = 20;
/// How long no master may have compiled a pillar before the fleet counts as settled.
const QUIET: Duration = Duration::from_secs(1);

const PILLAR_TOP: &str = "base:\n  '*': [common]\n";
const PILLAR: &str = "node: {{ grains.id }}\nusers:\n{% for n in range(20) %}  user{{ n }}: {uid: {{ 1000 + n }}}\n{% endfor %}";

type Gauge = fn(&Host) -> Result<f64>;

struct Trials<'a> {
    swarm: &'a Swarm,
    lab: &'a Lab<'a>,
    /// Those of the first site, which commands all agents.
    masters: Vec<&'a Host>,
    /// A real agent, which waits behind no simulated one.
    probe: &'a Host,
    figures: Map<String, Value>,
}

impl Swarm {
    /// Leaves the figures in `folder`, those of a run that got stuck too.
    pub fn measure(&self, lab: &Lab, folder: &Path) -> Result<()> {
        let (masters, probe) =
            (lab.of(&lab.plan.scenario.sites[0].name, Role::Master), lab.all(Role::Guest)[0]);
        let mut trials = Trials { swarm: self, lab, masters, probe, figures: Map::new() };
        let ended = trials.run();
        let figures = serde_json::to_string_pretty(&trials.figures)?;
        std::fs::write(folder.join("figures.json"), &figures)?;
        (self.out == Format::Json).then(|| say(figures));
        ended
    }
}

fn seconds_of(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64())
}

/// Sorted.
fn times_of(rounds: usize, work: impl Fn() -> Result<()>) -> Result<Vec<f64>> {
    let mut times = (0..rounds).map(|_| seconds_of(&work)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times)
}

fn median(sorted: &[f64]) -> f64 {
    sorted[sorted.len() / 2]
}

fn cpu_seconds(hosts: &[&Host]) -> Result<f64> {
    hosts.iter().map(|host| usage::cpu_seconds(host)).sum()
}

impl Trials<'_> {
    fn run(&mut self) -> Result<()> {
        self.note("agents", "Agents", self.swarm.agents.into());
        self.start()?;
        let term = self.term()?;
        self.idle()?;
        self.ping()?;
        self.refresh()?;
        self.sustain()?;
        self.look_up()?;
        self.swarm.soak.map_or(Ok(()), |span| self.soak(span))?;
        self.note("peak_mib", "Most memory of a master so far, MiB", self.most(usage::peak_memory_mib)?);
        if self.masters.len() >= 3 {
            self.kill("follower")?;
        }
        self.note("needless_elections", "Elections while the leader lived", self.term()? - term);
        if self.masters.len() >= 3 {
            self.kill("leader")?;
        }
        Ok(())
    }

    fn note(&mut self, key: &str, label: &str, value: f64) {
        let value = (value * 100.0).round() / 100.0;
        (self.swarm.out == Format::Text).then(|| say(format!("{label:64}{value:>10}")));
        self.figures.insert(key.to_owned(), value.into());
    }

    fn most(&self, gauge: Gauge) -> Result<f64> {
        let running = self.masters.iter().filter(|master| master.pid().is_some());
        running.map(|master| gauge(master)).try_fold(0.0, |most: f64, value| Ok(most.max(value?)))
    }

    fn status(&self) -> Result<Value> {
        self.lab.insist(self.masters[0], &["cluster", "status"])
    }

    fn term(&self) -> Result<f64> {
        self.status()?["term"].as_f64().context("the status has no term")
    }

    /// The swarm and the probe.
    fn fleet_size(&self) -> u64 {
        u64::from(self.swarm.agents) + 1
    }

    fn ping_all(&self, master: &Host) -> Result<Result<(), String>> {
        let output = master.run(&["exec", "--timeout=60", "*", "test.ping"])?;
        let answers = output.stdout.lines().filter(|line| line.ends_with(": true}")).count() as u64;
        let shortfall = || format!("{answers} of {} agents answered", self.fleet_size());
        Ok(if answers == self.fleet_size() { Ok(()) } else { Err(output.error.unwrap_or_else(shortfall)) })
    }

    fn must_ping_all(&self, master: &Host) -> Result<()> {
        self.ping_all(master)?.map_err(|why| anyhow!("a ping of all agents failed: {why}"))
    }

    fn ping_probe(&self) -> Result<()> {
        let answer = self.masters[0].run(&["exec", "--timeout=60", &self.probe.name, "test.ping"])?.json();
        ensure!(answer[&self.probe.name] == true, "{} answered a ping with {answer}", self.probe.name);
        Ok(())
    }

    fn await_sessions(&self) -> Result<()> {
        self.lab.until("every agent is connected", || {
            let mut sessions = 0;
            for site in &self.lab.plan.scenario.sites {
                let status = self.lab.status(&site.name)?;
                sessions +=
                    members(&status).iter().filter_map(|master| master["agents"].as_u64()).sum::<u64>();
            }
            for host in self.lab.all(Role::Agent) {
                ensure!(host.reap().is_none(), "{} has ended; see {}", host.name, host.log.display());
            }
            Ok(if sessions >= self.fleet_size() { Ok(()) } else { Err(format!("{sessions} are")) })
        })
    }

    /// Agents fetch their pillar after a start or a refresh has been reported.
    fn await_quiet(&self) -> Result<()> {
        let mut busy = Instant::now();
        self.lab.until("the masters have compiled all pillars", || {
            if self.lab.all(Role::Master).into_iter().any(usage::compiles_pillar) {
                busy = Instant::now();
            }
            Ok(if busy.elapsed() >= QUIET { Ok(()) } else { Err("they are still at it".to_owned()) })
        })
    }

    fn start(&mut self) -> Result<()> {
        let lab = self.lab;
        for master in lab.all(Role::Master) {
            master.write("pillar/base/top.sls", PILLAR_TOP)?;
            master.write("pillar/base/common.sls", PILLAR)?;
            master.start()?;
        }
        await_masters(lab)?;
        let start_all = || lab.hosts.iter().try_for_each(Host::start).and_then(|()| self.await_sessions());
        let first_contact = seconds_of(start_all)?;
        lab.until("every agent answers", || {
            self.masters[0].run(&["key", "-y", "-A"])?;
            self.ping_all(self.masters[0])
        })?;
        lab.hosts.iter().try_for_each(|host| lab.stop(host, Signal::SIGKILL))?;
        let cold_start = seconds_of(start_all)?;
        self.note("first_contact_s", "All new keys accepted and connected, s", first_contact);
        self.note("cold_start_s", "All connected after a cold start of masters and agents, s", cold_start);
        lab.until("every agent answers", || self.ping_all(self.masters[0]))
    }

    fn idle(&mut self) -> Result<()> {
        self.await_quiet()?;
        let used =
            || self.masters.iter().map(|master| usage::cpu_seconds(master)).collect::<Result<Vec<_>>>();
        let before = used()?;
        thread::sleep(self.swarm.duration);
        let most = used()?.iter().zip(before).map(|(after, before)| after - before).fold(0.0, f64::max);
        let share = 100.0 * most / self.swarm.duration.as_secs_f64();
        self.note("idle_cpu_percent", "Busiest idle master, % of a core", share);
        self.note("idle_mib", "Largest idle master, MiB", self.most(usage::memory_mib)?);
        Ok(())
    }

    fn ping(&mut self) -> Result<()> {
        let (masters, simulators) = (self.lab.all(Role::Master), self.lab.all(Role::Agent));
        let before = (cpu_seconds(&masters)?, cpu_seconds(&simulators)?);
        let times = times_of(PINGS, || self.must_ping_all(self.masters[0]))?;
        let micros_each = 1e6 / (PINGS as u64 * self.fleet_size()) as f64;
        self.note("ping_all_s", "A ping of all, median, s", median(&times));
        self.note("ping_all_worst_s", "  worst, s", times[PINGS - 1]);
        let used = (cpu_seconds(&masters)? - before.0, cpu_seconds(&simulators)? - before.1);
        self.note("masters_cpu_us", "  CPU of all masters for each return, µs", used.0 * micros_each);
        self.note("swarm_cpu_us", "  CPU of the swarm for each return, µs", used.1 * micros_each);
        Ok(())
    }

    /// Pings one agent again and again, until all have compiled their pillar anew.
    fn refresh(&mut self) -> Result<()> {
        let calm = times_of(LOOK_UPS, || self.ping_probe())?;
        let is_over = AtomicBool::new(false);
        let probe = || {
            let mut times = Vec::new();
            while times.is_empty() || !is_over.load(Ordering::Relaxed) {
                times.push(seconds_of(|| self.ping_probe())?);
                thread::sleep(PROBE_PAUSE);
            }
            anyhow::Ok(times)
        };
        let refresh_all = || {
            let output = self.masters[0].run(&["exec", "--timeout=60", "*", "saltutil.refresh_pillar"])?;
            output.result().map_err(|why| anyhow!("the refresh failed: {why}"))?;
            self.await_quiet()
        };
        let (took, probed) = thread::scope(|scope| {
            let (probing, took) = (scope.spawn(probe), seconds_of(refresh_all));
            is_over.store(true, Ordering::Relaxed);
            (took, probing.join())
        });
        let mut busy = probed.map_err(|_| anyhow!("a thread panicked"))??;
        busy.sort_by(f64::total_cmp);
        self.note("ping_one_ms", "A ping of one, median, ms", 1e3 * median(&calm));
        self.note(
            "ping_one_in_refresh_ms",
            "  during a pillar refresh on all, median, ms",
            1e3 * median(&busy),
        );
        self.note("ping_one_in_refresh_worst_ms", "  worst, ms", 1e3 * busy[busy.len() - 1]);
        self.note("refresh_s", "  that refresh, until all is compiled, s", took? - QUIET.as_secs_f64());
        Ok(())
    }

    fn sustain(&mut self) -> Result<()> {
        let (began, returns) = (Instant::now(), AtomicU64::new(0));
        let client = |master: &Host| {
            while began.elapsed() < self.swarm.duration
                || returns.load(Ordering::Relaxed) < self.swarm.returns
            {
                self.must_ping_all(master)?;
                returns.fetch_add(self.fleet_size(), Ordering::Relaxed);
            }
            anyhow::Ok(())
        };
        thread::scope(|scope| {
            let masters = self.masters.iter().cycle().take(CLIENTS);
            let clients: Vec<_> = masters.map(|master| scope.spawn(|| client(master))).collect();
            clients
                .into_iter()
                .try_for_each(|client| client.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;
        let returns = returns.into_inner() as f64;
        self.note(
            "returns_per_s",
            "Sustained returns a second",
            (returns / began.elapsed().as_secs_f64()).round(),
        );
        self.note("returns", "  over this many returns", returns);
        Ok(())
    }

    fn look_up(&mut self) -> Result<()> {
        self.ping_probe()?;
        let ask =
            |args: &[&str]| self.masters[0].run(args)?.result().map_err(|why| anyhow!("{args:?}: {why}"));
        let latest = || ask(&["run", "jobs.list_jobs_filter", "20"]);
        let listed = latest()?;
        let ping = listed.as_array().into_iter().flatten().find(|job| job["Target"] == self.probe.name);
        let jid = ping.and_then(|job| job["JID"].as_str()).context("the latest jobs lack the last ping")?;
        let one = times_of(LOOK_UPS, || {
            let returns = ask(&["run", "jobs.lookup_jid", jid])?;
            ensure!(returns[&self.probe.name] == true, "job {jid} has {returns}");
            Ok(())
        })?;
        let all = times_of(LOOK_UPS, || latest().map(drop))?;
        self.note("look_up_ms", "Then, a look-up of one job, median, ms", 1e3 * median(&one));
        self.note("latest_jobs_ms", "  the latest 20 jobs, median, ms", 1e3 * median(&all));
        self.note("job_cache_mib", "  the job cache, MiB", self.job_cache_mib()?);
        self.note("disk_mib", "  the most that a master has on disk, MiB", self.most(usage::disk_mib)?);
        Ok(())
    }

    fn job_cache_mib(&self) -> Result<f64> {
        Ok(self.status()?["job_cache_bytes"].as_f64().unwrap_or_default() / f64::from(1 << 20))
    }

    fn soak(&mut self, span: Duration) -> Result<()> {
        let (began, mut samples) = (Instant::now(), Vec::new());
        for sample in 1..=SOAK_SAMPLES {
            while began.elapsed() < span * sample / SOAK_SAMPLES {
                self.must_ping_all(self.masters[0])?;
                thread::sleep(SOAK_PING_PAUSE);
            }
            let sample = json!({
                "at_s": began.elapsed().as_secs(),
                "memory_mib": self.most(usage::memory_mib)?.round(),
                "descriptors": self.most(usage::descriptors)?,
                "disk_mib": self.most(usage::disk_mib)?.round(),
                "job_cache_mib": self.job_cache_mib()?.round(),
            });
            (self.swarm.out == Format::Text).then(|| say(format!("Soak {sample}")));
            samples.push(sample);
        }
        self.figures.insert("soak".to_owned(), samples.into());
        Ok(())
    }

    /// The victim is the master of its role that holds the most agents. It is started again afterwards.
    fn kill(&mut self, role: &str) -> Result<()> {
        let status = self.status()?;
        let fitting = members(&status).iter().filter(|master| master["role"] == role);
        let name =
            &fitting.max_by_key(|master| master["agents"].as_u64()).context("none has its role")?["name"];
        let (victims, survivors): (Vec<&Host>, Vec<_>) =
            self.masters.iter().partition(|master| *name == master.name);
        let took = seconds_of(|| {
            self.lab.stop(victims[0], Signal::SIGKILL)?;
            self.lab.until("every agent answers again", || self.ping_all(survivors[0]))
        })?;
        self.note(
            &format!("{role}_killed_s"),
            &format!("All have answered after the death of the {role}, s"),
            took,
        );
        let peak = self.most(usage::peak_memory_mib)?;
        self.note(&format!("{role}_killed_peak_mib"), "  most memory of a survivor, MiB", peak);
        victims[0].start()?;
        await_masters(self.lab)
    }
}
