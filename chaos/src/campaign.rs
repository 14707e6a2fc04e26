//! Making runs, one or hundreds, each in a process and a folder of its own.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ChildStdin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{SigSet, Signal};
use parking_lot::Mutex;

use crate::plan::Plan;
use crate::report::{Report, Verdict};
use crate::sandbox;

pub struct Campaign<'a> {
    /// Gives the plan of the run with this number.
    pub plan: &'a (dyn Fn(u64) -> Result<Plan> + Sync),
    pub runs: u64,
    /// More runs than `runs` start until this much time has passed.
    pub at_least: Duration,
    pub side_by_side: u16,
    pub folder: &'a Path,
    pub on_report: &'a (dyn Fn(&Report) + Sync),
}

/// The standard input of each run under way. Nothing, once the campaign is called off, which ends them all.
type Leashes = Arc<Mutex<Option<HashMap<u64, Option<ChildStdin>>>>>;

impl Campaign<'_> {
    /// Gives the runs that ended, and whether a signal called the rest off.
    pub fn carry_out(&self) -> Result<(Vec<Report>, bool)> {
        let leashes: Leashes = Arc::new(Some(HashMap::new()).into());
        call_off_on_signal(leashes.clone())?;
        let (start, next, reports) = (Instant::now(), AtomicU64::new(0), Mutex::new(Vec::new()));
        let work = || loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            if number >= self.runs && start.elapsed() >= self.at_least {
                return anyhow::Ok(());
            }
            let Some(report) = self.run(number, &leashes).inspect_err(|_| *leashes.lock() = None)? else {
                return Ok(());
            };
            (self.on_report)(&report);
            reports.lock().push((number, report));
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.side_by_side).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;
        let mut reports = reports.into_inner();
        reports.sort_by_key(|(number, _)| *number);
        let is_called_off = leashes.lock().is_none();
        Ok((reports.into_iter().map(|(_, report)| report).collect(), is_called_off))
    }

    /// Nothing if the campaign was called off.
    fn run(&self, number: u64, leashes: &Leashes) -> Result<Option<Report>> {
        let plan = (self.plan)(number)?;
        let (folder, mut conductor) = {
            let Some(leashes) = &mut *leashes.lock() else { return Ok(None) };
            let folder = fresh_folder(self.folder, &format!("{}-{}", plan.name, plan.seed))?;
            plan.save(&folder)?;
            let mut conductor = sandbox::launch(&folder, &plan.means.powers)?;
            leashes.insert(number, conductor.stdin.take());
            (folder, conductor)
        };
        let status = conductor.wait()?;
        if leashes.lock().as_mut().map(|leashes| leashes.remove(&number)).is_none() {
            return Ok(None);
        }
        let report = Report::make(&folder)?;
        ensure!(
            status.success() || report.verdict != Verdict::Passed,
            "{} ended with {status}",
            folder.display()
        );
        Ok(Some(report))
    }
}

fn call_off_on_signal(leashes: Leashes) -> Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    signals.thread_block()?;
    std::thread::spawn(move || signals.wait().map(|_| *leashes.lock() = None));
    Ok(())
}

/// An earlier run of the same seed may hold the only trace of a rare failure, so it is never replaced.
pub fn fresh_folder(parent: &Path, name: &str) -> Result<PathBuf> {
    let cannot = || format!("cannot make a folder in {}; choose another with --dir", parent.display());
    fs::create_dir_all(parent).with_context(cannot)?;
    let (mut folder, mut attempt) = (parent.join(name), 1);
    loop {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            made => return made.map(|()| folder).with_context(cannot),
        }
        folder = parent.join(format!("{name}.{attempt}"));
    }
}
