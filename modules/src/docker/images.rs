//! Finding, pulling, loading, building and removing images.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use brine_proto::{Map, Value, map};
use brine_sls::python;

use super::{Engine, Route, build, list_at, logins, text_at};
use crate::disk::Doing;
use crate::{Context, Result};

/// How long unpacking a layer, or one step of a build, may go without a word.
const WORK_MAX: Duration = Duration::from_secs(3600);
const ARCHIVE: (&str, &str) = ("Content-Type", "application/x-tar");

pub fn inspect(engine: &Engine, name: &str) -> Result<Option<Value>> {
    engine.find(Route::of("images", name, "json")?)
}

pub fn id(engine: &Engine, name: &str) -> Result<Option<String>> {
    Ok(inspect(engine, name)?.map(|image| text_at(&image, "Id")))
}

pub fn list(engine: &Engine, all: bool) -> Result<Vec<Value>> {
    Ok(engine.get(Route::new("images/json").with("all", all))?.as_list().unwrap_or_default().to_vec())
}

pub fn tags_of(image: &Value) -> Vec<String> {
    list_at(image, "RepoTags").iter().map(python::str).filter(|tag| tag != "<none>:<none>").collect()
}

/// The repository, and the tag or digest. Asked for neither, the engine would pull every tag.
fn split(image: &str) -> (&str, &str) {
    let tagged = || image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    image.split_once('@').or_else(tagged).unwrap_or((image, "latest"))
}

/// The events of a long operation. The engine reports a failure among them, after it has answered `200`.
fn events(answer: impl Read) -> Result<Vec<Value>> {
    let mut kept = Vec::new();
    for event in serde_json::Deserializer::from_reader(BufReader::new(answer)).into_iter::<Value>() {
        let event = event.context("Docker's answer broke off")?;
        if let Some(error) =
            event.get("error").or(event.get("errorDetail").and_then(|detail| detail.get("message")))
        {
            bail!("{}", python::str(error).trim());
        }
        kept.extend(event.get("progress").is_none().then_some(event));
    }
    Ok(kept)
}

/// Salt's report: `Layers`, `Status` and `Time_Elapsed`.
pub fn pull(context: &Context, engine: &Engine, image: &str) -> Result<Map> {
    let ((repository, tag), start) = (split(image), Instant::now());
    let route = Route::new("images/create").with("fromImage", repository).with("tag", tag);
    let login = logins::header_for(context, image)?;
    let events = events(engine.patient(WORK_MAX).send("POST", route, &[("X-Registry-Auth", &login)], "")?)?;
    let with_status = |status| -> Value {
        events
            .iter()
            .filter(|event| text_at(event, "status") == status)
            .map(|event| text_at(event, "id"))
            .collect()
    };
    let mut layers =
        map! { "Already_Pulled" => with_status("Already exists"), "Pulled" => with_status("Pull complete") };
    layers.retain(|_, ids| ids.is_truthy());
    let status =
        events.iter().find_map(|event| Some(text_at(event, "status").strip_prefix("Status: ")?.to_owned()));
    let mut report = map! { "Layers" => layers, "Status" => status };
    report.retain(|_, part| part.is_truthy());
    report.extend(map! { "Time_Elapsed" => start.elapsed().as_secs_f64(), "retcode" => 0 });
    Ok(report)
}

pub fn tag(engine: &Engine, source: &str, target: &str) -> Result<()> {
    let (repository, tag) = split(target);
    engine.post(Route::of("images", source, "tag")?.with("repo", repository).with("tag", tag), None).map(drop)
}

/// Loads what `docker save` wrote, and names it.
pub fn load(engine: &Engine, archive: &Path, image: &str) -> Result<()> {
    let (file, route) =
        (File::open(archive).doing("open", archive)?, Route::new("images/load").with("quiet", true));
    let events = events(engine.patient(WORK_MAX).send("POST", route, &[ARCHIVE], file)?)?;
    let said: String = events.iter().map(|event| text_at(event, "stream")).collect();
    let loaded: Vec<_> =
        said.lines().filter_map(|line| line.strip_prefix("Loaded image")?.split_once(": ")).collect();
    match loaded[..] {
        _ if loaded.iter().any(|(_, name)| *name == image) => Ok(()),
        [(_, only)] => tag(engine, only, image),
        _ => bail!("the archive holds {} images, and none is {image}", loaded.len()),
    }
}

pub fn build(
    context: &Context,
    engine: &Engine,
    folder: &Path,
    dockerfile: Option<&str>,
    arguments: &Map,
    image: &str,
) -> Result<()> {
    let arguments: Map =
        arguments.iter().map(|(name, value)| (python::str(name), python::str(value))).collect();
    let route =
        Route::new("build").with("t", image).with("dockerfile", dockerfile).with("buildargs", arguments);
    let (archive, logins) =
        (build::pack(folder, dockerfile.unwrap_or("Dockerfile"))?, logins::header_for_all(context)?);
    let headers = [ARCHIVE, ("X-Registry-Config", &logins)];
    events(engine.patient(WORK_MAX).send("POST", route.with("forcerm", true), &headers, archive)?).map(drop)
}

/// Removes names, and the images that have no other. Salt's report: `Layers`, `Tags` and any `Errors`.
pub fn remove(engine: &Engine, names: &[String], force: bool, prune: bool) -> Result<Map> {
    let (mut layers, mut tags, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        match engine.delete(Route::of("images", name, "")?.with("force", force).with("noprune", !prune)) {
            Ok(steps) => {
                let steps = steps.as_list().unwrap_or_default();
                layers.extend(steps.iter().filter_map(|step| step.get("Deleted").cloned()));
                tags.extend(
                    steps
                        .iter()
                        .map(|step| text_at(step, "Untagged"))
                        .filter(|tag| !tag.is_empty() && !tag.contains('@')),
                );
            }
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    let mut report = map! { "Layers" => layers, "Tags" => tags, "retcode" => i32::from(!errors.is_empty()) };
    report.extend((!errors.is_empty()).then(|| ("Errors".into(), errors.into())));
    Ok(report)
}
