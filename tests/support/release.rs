//! Two releases to roll between: real builds where the environment names them, or else this one with a cap.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use nix::sys::signal::Signal;

use super::{Daemon, Fleet, Output};

#[derive(Clone, Copy, Debug)]
pub enum Release {
    /// The programs in the folder `$BRINE_EARLIER`, or these with `feature_level_max: 1`.
    Earlier,
    /// The programs in the folder `$BRINE_LATER`, or these.
    Later,
}

impl Release {
    fn programs(self) -> Option<PathBuf> {
        std::env::var_os(match self {
            Self::Earlier => "BRINE_EARLIER",
            Self::Later => "BRINE_LATER",
        })
        .map(PathBuf::from)
    }

    /// As a package would. It counts from the daemon's next start.
    pub fn install_on(self, daemon: &mut Daemon) {
        daemon.programs = self.programs();
        let is_capped = matches!(self, Self::Earlier) && daemon.programs.is_none();
        daemon.configure(if is_capped { "feature_level_max: 1\n" } else { "" });
    }
}

impl Fleet {
    /// Three masters of one release.
    pub fn start_with(release: Release, settings: &str) -> Self {
        let mut fleet = Self::plan(3, settings);
        for master in &mut fleet.masters {
            release.install_on(master);
            master.start();
        }
        fleet.settle();
        fleet
    }

    /// The first master's machine, with the later release's commands.
    pub fn console(&self) -> Daemon {
        let mut console = self.masters[0].console();
        console.programs = Release::Later.programs();
        console
    }

    /// Runs `brine cluster roll`, and restarts each master with `release` when it says so. Returns their order.
    pub fn roll_to(&mut self, release: Release) -> Vec<usize> {
        let (mut roll, mut order) =
            (self.console().spawn(&["cluster", "roll", "--timeout", "90"]), Vec::new());
        for line in BufReader::new(roll.stdout.take().unwrap()).lines().map(Result::unwrap) {
            eprintln!("{line}");
            let is_due = |master: &Daemon| line.contains(&format!("{}: restart it now", master.name));
            if let Some(number) = self.masters.iter().position(is_due) {
                assert_eq!(self.masters[number].stop(Signal::SIGTERM), Some(0));
                release.install_on(&mut self.masters[number]);
                self.masters[number].start();
                order.push(number);
            }
        }
        Output::of(roll).succeeded();
        order
    }
}
