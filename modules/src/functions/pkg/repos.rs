//! `pkg`: the repositories.

use anyhow::Context as _;
use brine_proto::{Map, map};

use crate::system::repositories::{self, Definition};
use crate::{Context, Function, Result, function};

pub const FUNCTIONS: &[Function] = &[LIST_REPOS, GET_REPO, MOD_REPO, DEL_REPO];

/// Every repository, enabled or not.
#[function(read_only, lacks = "basedir root")]
fn list_repos(context: &Context) -> Result<Map> {
    repositories::of(context)?.list()
}

/// What is known of a repository, or an empty dictionary.
#[function(read_only, lacks = "basedir root ppa_auth")]
fn get_repo(context: &Context, repo: String) -> Result<Map> {
    repositories::of(context)?.get(&repo)
}

/// Adds or changes a repository, as `pkgrepo.managed` does.
#[function(reads_content)]
fn mod_repo(context: &Context, repo: String, #[arg(flatten)] definition: Definition) -> Result<Map> {
    let all = repositories::of(context)?;
    if let Some(amendment) = all.define(&repo, &definition)? {
        amendment.commit(&definition, context)?;
        all.follow_up(&repo, &definition, context)?;
    }
    Ok(map! { &repo => all.get(&repo).unwrap_or_default() })
}

/// Removes a repository.
#[function]
fn del_repo(context: &Context, repo: String, #[arg(flatten)] definition: Definition) -> Result<String> {
    let amendment = repositories::of(context)?.remove(&repo, &definition)?;
    amendment.with_context(|| format!("Repo {repo} doesn't exist"))?.commit(&definition, context)?;
    Ok(format!("Repo '{repo}' has been removed."))
}
