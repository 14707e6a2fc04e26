//! Faults of a machine: its daemon, its clock, its disk and its power.

use std::fs;

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;

use super::Blow;
use crate::lab::{Host, kill_all_under, pick};

const JUMPS_SECONDS: [i64; 4] = [5, 90, 3600, 86_400];

impl Blow<'_> {
    pub(super) fn kill(&mut self) -> Result<String> {
        self.stop_for_a_while(Signal::SIGKILL)
    }

    pub(super) fn restart(&mut self) -> Result<String> {
        self.stop_for_a_while(Signal::SIGTERM)
    }

    fn stop_for_a_while(&mut self, signal: Signal) -> Result<String> {
        let _turns = self.seize();
        self.each(|victim| self.lab.stop(victim, signal))?;
        self.hold();
        self.each(Host::start).map(|()| String::new())
    }

    pub(super) fn freeze(&mut self) -> Result<String> {
        let _turns = self.seize();
        self.victims.iter().for_each(|victim| victim.signal(Signal::SIGSTOP));
        self.hold();
        self.victims.iter().for_each(|victim| victim.signal(Signal::SIGCONT));
        Ok(String::new())
    }

    pub(super) fn jump_clock(&mut self) -> Result<String> {
        let mut jumps = Vec::new();
        for victim in &self.victims {
            let seconds = pick(&mut self.rng, &JUMPS_SECONDS) * pick(&mut self.rng, &[-1, 1]);
            victim.set_clock(seconds)?;
            jumps.push(format!("{seconds:+} s"));
        }
        self.hold();
        self.each(|victim| victim.set_clock(0)).map(|()| jumps.join(", "))
    }

    pub(super) fn fill_disk(&mut self) -> Result<String> {
        let _turns = self.seize();
        let _fillers = self.victims.iter().map(|victim| victim.disk.fill()).collect::<Result<Vec<_>>>()?;
        self.hold();
        Ok(String::new())
    }

    pub(super) fn cut_power(&mut self) -> Result<String> {
        let _turns = self.seize();
        let canary = |victim: &Host| victim.disk.place.join("canary");
        // A machine without power does not close its connections.
        let _silence = self.isolate(&self.victims);
        for victim in &self.victims {
            kill_all_under(&victim.home);
            victim.stop(Signal::SIGKILL, self.lab.bound())?;
            fs::write(canary(victim), self.began.to_string())?;
            victim.disk.lose_power()?;
        }
        self.hold();
        for victim in &self.victims {
            // Clients go on starting commands there, which may have a file open for a moment.
            self.lab
                .until("a disk is free", || Ok(victim.disk.unmount().map_err(|error| error.to_string())))?;
            victim.disk.mount_image()?;
            let survived =
                fs::read_to_string(canary(victim)).is_ok_and(|text| text == self.began.to_string());
            ensure!(
                !survived,
                "a write that was not synced survived on {}, so this was no power cut",
                victim.name
            );
        }
        self.each(Host::start).map(|()| String::new())
    }
}
