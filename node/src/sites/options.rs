//! The settings for sites.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brine_proto::net::Address;
use brine_proto::{AgentId, Settings};
use serde::Deserialize;

use super::profile::{ADDRESSES_MAX, PARENTS_MAX};

#[derive(Deserialize)]
struct Written {
    id: String,
    cluster_id: Option<String>,
    syndic_master: Option<Vec<String>>,
    syndic_master_port: u16,
    syndic_finger: Option<Vec<String>>,
    syndic_functions: Option<Vec<String>>,
    syndic_inherit_file_roots: bool,
    mesh_port: u16,
    mesh_advertise: Vec<String>,
    mesh_timeout: f64,
}

pub struct Options {
    pub name: String,
    pub parents: Vec<Address>,
    pub fingerprints: Vec<String>,
    pub functions: Option<Vec<String>>,
    pub inherits: bool,
    pub port: u16,
    pub advertised: Vec<Address>,
    /// How long a link may be silent before it counts as down.
    pub silence: Duration,
}

impl Options {
    pub fn read(settings: &Settings) -> Result<Self> {
        let written: Written = settings.view()?;
        let filled = |list: Option<Vec<String>>| {
            Vec::from_iter(list.into_iter().flatten().filter(|it| !it.is_empty()))
        };
        let addresses = |list: &[String], port, setting: &str, most: usize| {
            ensure!(list.len() <= most, "`{setting}` has more than {most} addresses");
            let parsed = list.iter().map(|address| Address::parse(address, port));
            parsed.collect::<Result<Vec<_>, _>>().with_context(|| format!("the setting `{setting}` is wrong"))
        };
        let parents = addresses(
            &filled(written.syndic_master),
            written.syndic_master_port,
            "syndic_master",
            PARENTS_MAX,
        )?;
        let name = written.cluster_id.filter(|name| !name.is_empty()).unwrap_or(written.id);
        if !parents.is_empty() {
            name.parse::<AgentId>().context("`cluster_id` is this site's name at its parent")?;
        }
        ensure!(
            !written.syndic_inherit_file_roots || !parents.is_empty(),
            "`syndic_inherit_file_roots` is set without `syndic_master`; name the parent to inherit from"
        );
        ensure!(
            (2.0..=600.0).contains(&written.mesh_timeout),
            "`mesh_timeout` must be between 2 and 600 seconds"
        );
        Ok(Self {
            name,
            parents,
            fingerprints: filled(written.syndic_finger),
            functions: written.syndic_functions,
            inherits: written.syndic_inherit_file_roots,
            port: written.mesh_port,
            advertised: addresses(
                &written.mesh_advertise,
                written.mesh_port,
                "mesh_advertise",
                ADDRESSES_MAX,
            )?,
            silence: Duration::from_secs_f64(written.mesh_timeout),
        })
    }
}
