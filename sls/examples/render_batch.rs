//! Brine's side of the differential test in `tests/differential`.
//!
//! Its argument is the file root. It reads a JSON list of cases, and writes a JSON list of outcomes.

use std::error::Error;
use std::io;
use std::sync::Arc;

use brine_proto::{Args, Map, Settings, Value};
use brine_sls::Functions;
use brine_sls::jinja::{self, Scope, Template};
use brine_sls::roots::LocalRoots;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Case {
    text: String,
    variables: Map,
    settings: Map,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Output(String),
    Error(String),
}

/// The generated templates call no execution function.
struct NoFunctions;

impl Functions for NoFunctions {
    fn exists(&self, _: &str) -> bool {
        false
    }

    fn call(&self, name: &str, _: Args) -> Result<Value, String> {
        Err(format!("'{name}' is not available"))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let root = std::env::args().nth(1).ok_or("give the file root as the argument")?;
    let files = Arc::new(LocalRoots::single("base", root.as_ref()));
    let mut scope = Scope::new(files, Arc::new(NoFunctions), Arc::default(), Arc::default(), Arc::default());
    let cases: Vec<Case> = serde_json::from_reader(io::stdin().lock())?;
    let outcomes = Vec::from_iter(cases.into_iter().map(|case| {
        scope.settings = Arc::new(Settings(case.settings));
        let template = Template { env: "base", path: Some("app/init.sls"), text: &case.text };
        match jinja::render(&template, &scope, &case.variables) {
            Ok(rendered) => Outcome::Output(rendered.text),
            Err(error) => Outcome::Error(error.to_string()),
        }
    }));
    Ok(serde_json::to_writer(io::stdout().lock(), &outcomes)?)
}
