//! Faults of the network. All but resets are silent: packets vanish or are late, and nobody is told.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Blow;
use crate::lab::network::{InForce, Rule};
use crate::lab::{Host, pick};
use crate::sandbox::{finish, tool};

const DELAYS_MILLIS: [u64; 4] = [20, 80, 250, 800];
const RESET_INTERVAL: Duration = Duration::from_millis(700);

fn rule(from: &[&Host], to: &[&Host], delay: Option<Duration>) -> Rule {
    let addresses = |hosts: &[&Host]| hosts.iter().map(|host| host.address).collect();
    Rule { from: addresses(from), to: addresses(to), delay }
}

fn both_ways(these: &[&Host], those: &[&Host], delay: Option<Duration>) -> [Rule; 2] {
    [rule(these, those, delay), rule(those, these, delay)]
}

impl<'a> Blow<'a> {
    fn hold_rules(&self, rules: impl IntoIterator<Item = Rule>, note: String) -> Result<String> {
        let _rules = self.lab.network.impose(rules);
        self.hold();
        Ok(note)
    }

    fn hosts(&self, wanted: impl Fn(&Host) -> bool) -> Vec<&'a Host> {
        self.lab.hosts.iter().filter(|host| wanted(host)).collect()
    }

    fn other_masters(&self) -> Vec<&'a Host> {
        self.hosts(|host| {
            host.site == self.step.site && host.role.is_master() && host.name != self.victims[0].name
        })
    }

    pub(super) fn isolate(&self, hosts: &[&Host]) -> InForce {
        self.lab.network.impose(both_ways(hosts, &self.hosts(|_| true), None))
    }

    pub(super) fn partition(&mut self) -> Result<String> {
        self.hold_rules(both_ways(&self.victims, &self.other_masters(), None), String::new())
    }

    pub(super) fn one_way(&mut self) -> Result<String> {
        let [outgoing, incoming] = both_ways(&self.victims, &self.other_masters(), None);
        let (rule, note) =
            if self.rng.bool() { (outgoing, "cannot send") } else { (incoming, "cannot hear") };
        self.hold_rules([rule], note.to_owned())
    }

    pub(super) fn bridge(&mut self) -> Result<String> {
        let others = self.other_masters();
        self.victims.push(pick(&mut self.rng, &others));
        self.hold_rules(both_ways(&self.victims[..1], &self.victims[1..], None), String::new())
    }

    pub(super) fn black_hole(&mut self) -> Result<String> {
        let _rules = self.isolate(&self.victims);
        self.hold();
        Ok(String::new())
    }

    pub(super) fn delay(&mut self) -> Result<String> {
        let delay = Duration::from_millis(pick(&mut self.rng, &DELAYS_MILLIS));
        self.hold_rules(
            both_ways(&self.victims, &self.hosts(|_| true), Some(delay)),
            format!("{delay:?} each way"),
        )
    }

    pub(super) fn reset(&mut self) -> Result<String> {
        let end = Instant::now() + self.step.lasts;
        loop {
            for victim in &self.victims {
                victim.enter()?;
                let own = victim.address.to_string();
                finish(tool("ss").args([
                    "--kill",
                    "--tcp",
                    "--numeric",
                    "state",
                    "established",
                    "src",
                    &own,
                ]))?;
            }
            self.lab.pause_until(end.min(Instant::now() + RESET_INTERVAL));
            if Instant::now() >= end || self.lab.is_winding_down() {
                return Ok(String::new());
            }
        }
    }

    pub(super) fn cut_site(&mut self) -> Result<String> {
        self.cut_from(|site| *site != self.step.site)
    }

    pub(super) fn cut_link(&mut self) -> Result<String> {
        let own = self.lab.plan.scenario.sites.iter().filter(|site| site.name == self.step.site);
        self.cut_from(|site| own.clone().any(|own| own.parents.contains(site)))
    }

    fn cut_from(&self, is_lost: impl Fn(&String) -> bool) -> Result<String> {
        let (inside, outside) =
            (self.hosts(|host| host.site == self.step.site), self.hosts(|host| is_lost(&host.site)));
        self.hold_rules(both_ways(&inside, &outside, None), String::new())
    }
}
