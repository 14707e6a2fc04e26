//! `tpldir`, `slspath` and the other variables that say where a template is.

use brine_proto::{Map, map};

/// The folder part of a path within an environment. It is empty at the top.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

/// The variables of the template that a render starts with.
pub fn of_top_template(sls: &str, path: Option<&str>) -> Map {
    let named = sls.replace('.', "/");
    let named = named.trim_end_matches('/');
    let Some(path) = path else { return of_sls_folder(named) };
    let file = if sls.is_empty() {
        path.rsplit('/').next()
    } else {
        let spellings = [format!("{named}.sls"), format!("{named}/init.sls")];
        spellings.iter().find(|file| path.ends_with(*file)).map(|file| &path[path.len() - file.len()..])
    };
    let Some(file) = file else {
        return map! { "tplpath" => path, "tplfile" => sls, "tpldir" => or_dot(folder(sls)) };
    };
    let mut variables = of_sls_folder(folder(file));
    variables.extend(Place::new(file, folder(file)).variables());
    variables.insert("tplpath", path);
    variables
}

fn of_sls_folder(folder: &str) -> Map {
    map! {
        "slspath" => folder,
        "slsdotpath" => folder.replace('/', "."),
        "slscolonpath" => folder.replace('/', ":"),
        "sls_path" => folder.replace('/', "_"),
    }
}

fn or_dot(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}

/// What a template is told of its own file.
#[derive(Clone)]
pub struct Place {
    pub file: String,
    pub folder: String,
    pub dotted: String,
}

impl Place {
    /// The variables that hold the fields, in their order.
    pub const NAMES: [&str; 3] = ["tplfile", "tpldir", "tpldot"];

    pub fn new(file: &str, folder: &str) -> Self {
        Self { file: file.into(), folder: or_dot(folder).into(), dotted: folder.replace('/', ".") }
    }

    pub fn variables(self) -> Map {
        Self::NAMES.into_iter().zip([self.file, self.folder, self.dotted]).collect()
    }
}
