//! `slsutil`: helpers for templates.

use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value};
use brine_sls::data::{self, Strategy};
use brine_sls::jinja::Template;
use brine_sls::{python, render, roots};

use crate::source::Source;
use crate::{Arguments, Context, Function, Result, function, serializers};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    UPDATE, MERGE, MERGE_ALL, RENDERER, SERIALIZE, DESERIALIZE, BANNER, BOOLSTR, FILE_EXISTS, DIR_EXISTS, PATH_EXISTS,
    FINDUP,
];

/// Merges `upd` over `dest`. In a template, the result also replaces `dest`.
#[function(quick)]
fn update(
    mut dest: Map,
    upd: Map,
    #[arg(default = true)] recursive_update: bool,
    #[arg(default)] merge_lists: bool,
) -> Map {
    data::merge(
        &mut dest,
        upd,
        if recursive_update { Strategy::Recurse } else { Strategy::Overwrite },
        merge_lists,
    );
    dest
}

#[derive(Arguments)]
struct Merging {
    /// `smart`, `recurse`, `overwrite`, `aggregate`, `list` or `none`.
    #[arg(default = "smart")]
    strategy: String,
    /// With `yamlex`, `smart` means `aggregate`.
    #[arg(default = "yaml")]
    renderer: String,
    #[arg(default)]
    merge_lists: bool,
}

impl Merging {
    fn fold(&self, mut merged: Map, layers: impl IntoIterator<Item = Map>) -> Result<Map> {
        let strategy = Strategy::parse(&self.strategy, &self.renderer)?;
        layers.into_iter().for_each(|layer| data::merge(&mut merged, layer, strategy, self.merge_lists));
        Ok(merged)
    }
}

/// A copy of one dictionary with another merged over it.
#[function(quick)]
fn merge(obj_a: Map, obj_b: Map, #[arg(flatten)] merging: Merging) -> Result<Map> {
    merging.fold(obj_a, [obj_b])
}

/// A list of dictionaries, merged in order.
#[function(quick)]
fn merge_all(lst: Vec<Map>, #[arg(flatten)] merging: Merging) -> Result<Map> {
    merging.fold(Map::new(), lst)
}

/// Renders a file or a string, as an SLS file would be.
#[function(reads_content)]
fn renderer(
    context: &Context,
    /// A `salt://` or web address, or a path.
    path: Option<String>,
    string: Option<String>,
    /// The renderers for text that has no `#!` line.
    #[arg(default = "jinja|yaml")]
    default_renderer: String,
    /// Variables for the template. `saltenv` is also the environment of `path`.
    #[arg(extra)]
    kwargs: Map,
) -> Result<Value> {
    let env = kwargs.get("saltenv").map_or_else(|| "base".to_owned(), python::str);
    let render = |template: &Template| {
        anyhow::Ok(render::render(template, &context.scope()?, Some(&default_renderer), &kwargs)?)
    };
    let address = match (path, string) {
        (Some(address), None) => address,
        (None, Some(text)) => return render(&Template { env: &env, path: None, text: &text }),
        _ => bail!("give either `path` or `string`"),
    };
    let source = Source::parse(&address, &env)?;
    let text =
        std::fs::read_to_string(source.fetch(context)?).with_context(|| format!("cannot read {address}"))?;
    match &source {
        Source::Root { env, path } => render(&Template { env, path: Some(path), text: &text }),
        _ => render(&Template { env: &env, path: None, text: &text })
            .with_context(|| format!("cannot render {address}")),
    }
}

/// Data as `yaml`, `json`, `toml`, `python`, `configparser` or `keyvalue` text.
#[function(quick)]
fn serialize(
    serializer: String,
    obj: Value,
    /// Options of the format, such as `default_flow_style` or `indent`.
    #[arg(extra)]
    mod_kwargs: Map,
) -> Result<String> {
    serializers::serialize(&serializer, &obj, mod_kwargs)
}

/// The reverse of `slsutil.serialize`.
#[function(quick)]
fn deserialize(serializer: String, stream_or_string: String) -> Result<Value> {
    serializers::deserialize(&serializer, &stream_or_string, "<string>")
}

/// A boxed comment that tells readers not to edit a file.
#[function(quick)]
fn banner(
    #[arg(default = 72)] width: u16,
    #[arg(default = "#")] commentchar: String,
    #[arg(default = "#")] borderchar: String,
    /// A line before the box, such as `/*`.
    blockstart: Option<String>,
    /// A line after it.
    blockend: Option<String>,
    title: Option<String>,
    text: Option<String>,
    /// End with a line break.
    #[arg(default)]
    newline: bool,
) -> Result<String> {
    // Files that Salt wrote hold these words, and other words would change every one of them.
    let title = title.as_deref().unwrap_or("THIS FILE IS MANAGED BY SALT - DO NOT EDIT");
    let text = text.as_deref().unwrap_or(
        "The contents of this file are managed by Salt. Any changes to this file may be overwritten \
         automatically and without warning.",
    );
    let (left, right) = (commentchar.trim_end(), commentchar.trim());
    let inside = |edges: [&str; 2]| usize::from(width).saturating_sub(edges.concat().chars().count());
    let room = inside([left, right]).saturating_sub(2);
    ensure!(room > 0, "Width is too small to render banner");

    let rule: String = borderchar.chars().take(1).cycle().take(room + 2).collect();
    let border = format!("{commentchar}{rule}{right}");
    let gap = format!("{commentchar}{}{commentchar}", " ".repeat(inside([&commentchar, &commentchar])));
    let mut lines: Vec<_> = blockstart.into_iter().chain([border.clone(), gap.clone()]).collect();
    lines.extend(python::wrap::fill(title, room).iter().map(|line| {
        // As Python centres: the odd space goes to the left only where the room is odd.
        let spare = room.saturating_sub(line.chars().count());
        format!("{left} {:room$} {right}", " ".repeat(spare / 2 + (spare & room & 1)) + line)
    }));
    lines.push(gap);
    lines.extend(python::wrap::fill(text, room).iter().map(|line| format!("{left} {line:room$} {right}")));
    lines.extend([border].into_iter().chain(blockend).chain(newline.then(String::new)));
    Ok(lines.join("\n"))
}

/// One of two words, by a value's truth.
#[function(quick)]
fn boolstr(
    value: bool,
    #[arg(name = "true", default = "true")] if_true: Value,
    #[arg(name = "false", default = "false")] if_false: Value,
) -> Value {
    if value { if_true } else { if_false }
}

/// Whether the file roots have this file.
#[function(read_only, reads_content)]
fn file_exists(context: &Context, path: String, #[arg(default = "base")] saltenv: String) -> Result<bool> {
    Ok(context.files()?.stat(&saltenv, &path)?.is_some())
}

/// Whether the file roots have this folder.
#[function(read_only, reads_content)]
fn dir_exists(context: &Context, path: String, #[arg(default = "base")] saltenv: String) -> Result<bool> {
    Ok(context.files()?.list(&saltenv, &path)?.iter().any(|entry| entry.is_dir && entry.path == path))
}

/// Whether the file roots have this file or folder.
#[function(read_only, reads_content)]
fn path_exists(context: &Context, path: String, #[arg(default = "base")] saltenv: String) -> Result<bool> {
    Ok(file_exists(context, path.clone(), saltenv.clone())? || dir_exists(context, path, saltenv)?)
}

/// The nearest of these names in a folder of the file roots, or in one above it.
#[function(read_only, reads_content)]
fn findup(
    context: &Context,
    startpath: Option<String>,
    filenames: Vec<String>,
    #[arg(default = "base")] saltenv: String,
) -> Result<String> {
    let exists = |path: &str| path_exists(context, path.to_owned(), saltenv.clone());
    let given = startpath.unwrap_or_default();
    let start = roots::normalize(&given).unwrap_or_default();
    ensure!(
        given.is_empty() || given == "." || exists(&start)?,
        "Starting path not found in the state tree: {given}"
    );
    for folder in Path::new(&start).ancestors() {
        for candidate in filenames.iter().map(|name| folder.join(name).display().to_string()) {
            if exists(&candidate)? {
                return Ok(candidate);
            }
        }
    }
    bail!("File pattern(s) not found in path ancestry")
}
