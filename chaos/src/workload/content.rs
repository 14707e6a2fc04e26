//! Edits of pillar and files on any master, and reads of them on any agent. Each tree holds one version number,
//! and each agent's pillar a secret that names it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use walkdir::WalkDir;

use super::{Client, jobs};
use crate::history::{Action, Tree, one_line};
use crate::lab::{Host, Lab, pick};
use crate::scenario::Role;

const EDIT_ONE_IN: u8 = 3;

pub fn install(lab: &Lab, master: &Host) -> Result<()> {
    if let Some(tree) = &lab.plan.scenario.workload.tree {
        // Copies, since `brine content pull` writes to a master's folders.
        copy(&tree.states, &master.home.join("salt"))?;
        tree.pillar.iter().try_for_each(|pillar| copy(pillar, &master.home.join("pillar/base")))?;
    }
    let mut top = "chaos:\n  '*': [version]\n".to_owned();
    for Host { name, .. } in lab.of(&master.site, Role::Agent) {
        top += &format!("  {name}: [{name}]\n");
        master
            .write(&format!("pillar/chaos/{name}.sls"), &format!("chaos: {{secrets: {{{name}: true}}}}\n"))?;
    }
    master.write("pillar/chaos/top.sls", &top)?;
    write_version(master, Tree::Pillar, 0)?;
    write_version(master, Tree::Files, 0)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in
        WalkDir::new(from).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != ".git")
    {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)
        } else {
            fs::copy(entry.path(), copy).map(drop)
        }
        .with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

fn write_version(master: &Host, tree: Tree, version: u64) -> Result<()> {
    match tree {
        Tree::Pillar => master.write("pillar/chaos/version.sls", &format!("chaos: {{version: {version}}}\n")),
        Tree::Files => master.write("salt/chaos/version", &version.to_string()),
    }
}

impl Client<'_, '_> {
    pub(super) fn touch_content(&mut self, via: &Host, tree: Tree) -> Result<()> {
        // After an edit that failed, the master refuses most jobs until one succeeds.
        let is_unpublished = via.unpublished.try_lock().is_some_and(|trees| trees.contains(&tree));
        if is_unpublished || self.rng.u8(..EDIT_ONE_IN) == 0 {
            return self.edit(via, tree, self.fresh_number()).map(drop);
        }
        let agent = pick(&mut self.rng, &self.lab.commanded_by(&via.site));
        self.read(via, agent, tree).map(drop)
    }

    /// Makes the first version the cluster's, so that the history starts with a known one.
    pub fn publish_first_version(&self, master: &Host) -> Result<()> {
        let publish = |tree| self.lab.until("the first content is published", || self.edit(master, tree, 0));
        [Tree::Pillar, Tree::Files].into_iter().try_for_each(publish)
    }

    fn edit(&self, via: &Host, tree: Tree, version: u64) -> Result<Result<(), String>> {
        let Some(mut unpublished) = via.unpublished.try_lock() else {
            return Ok(Err("another edit is under way".to_owned()));
        };
        // The master may commit the edit by itself, before it is asked to.
        let began = self.now();
        write_version(via, tree, version)?;
        let output = via.run(&["content", "publish", "--force", &format!("--{tree}")])?;
        _ = if output.error.is_some() { unpublished.insert(tree) } else { unpublished.remove(&tree) };
        self.record(via, began, Action::Edit { tree, version }, output.error)
    }

    fn read(&mut self, via: &Host, agent: &Host, tree: Tree) -> Result<Result<(), String>> {
        let call: &[&str] = match tree {
            Tree::Files => &["cp.get_file_str", "salt://chaos/version"],
            // One takes the agent's cached pillar if that is current, and the other has it compiled.
            Tree::Pillar if self.rng.bool() => &["pillar.get", "chaos", "unmask=True"],
            Tree::Pillar => &["pillar.items", "unmask=True"],
        };
        let began = self.now();
        let output = via.run(&[&["exec", "-L", &agent.name], call].concat())?;
        let value = output.json()[&agent.name].take();
        let pillar = value.get("chaos").unwrap_or(&value);
        let version = pillar["version"].as_u64().or_else(|| value.as_str()?.parse().ok());
        let secrets =
            pillar["secrets"].as_object().into_iter().flat_map(|secrets| secrets.keys().cloned()).collect();
        let error = version.is_none().then(|| failure(&value, output.error));
        let action =
            Action::Read { tree, agent: agent.name.clone(), site: agent.site.clone(), version, secrets };
        self.record(via, began, action, error)
    }

    pub(super) fn audit_content(&mut self, master: &Host) -> Result<()> {
        let lab = self.lab;
        // An edit that could not be published has left the folders diverged, and that fails jobs.
        lab.insist(master, &["content", "pull"])?;
        for tree in [Tree::Pillar, Tree::Files] {
            let agent = pick(&mut self.rng, &lab.of(&master.site, Role::Agent));
            lab.until(&format!("{} reads its {tree}", agent.name), || self.read(master, agent, tree))?;
        }
        Ok(())
    }

    pub(super) fn apply_users_tree(&mut self, via: &Host) -> Result<()> {
        let Some(tree) = &self.lab.plan.scenario.workload.tree else { return Ok(()) };
        let (agent, states) = (pick(&mut self.rng, &self.lab.commanded_by(&via.site)), tree.apply.join(","));
        let mut args = vec!["exec", "-L", &agent.name, "state.apply", "queue=True"];
        let named = format!("mods={states}");
        args.extend((!states.is_empty()).then_some(named.as_str()));
        let began = self.now();
        let output = via.run(&args)?;
        let value = output.json()[&agent.name].take();
        let failed = value.as_object().into_iter().flatten().find(|(_, state)| state["result"] == false);
        let failed = failed.map(|(id, state)| one_line(&format!("{id}: {}", state["comment"])));
        let error = failed.or_else(|| output.error.map(|error| failure(&value, Some(error))));
        self.record(via, began, Action::Apply { agent: agent.name.clone() }, error).map(drop)
    }
}

/// The most telling account of a call that gave no use: the agent's, or else the command's.
fn failure(value: &Value, said: Option<String>) -> String {
    let silence = jobs::silence(value).as_ref().and_then(jobs::complaint);
    silence.or(said.filter(|_| value.is_null())).unwrap_or_else(|| one_line(&format!("it returned {value}")))
}
