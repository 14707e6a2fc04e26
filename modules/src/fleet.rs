//! What a function can ask of the other machines, through their cluster.

use std::io;

use brine_proto::{Args, Map, Value, map};
use brine_sls::python;

/// Every method may block, and its errors are messages for the user.
pub trait Fleet: Send + Sync {
    fn read_mine(&self, query: &MineQuery) -> io::Result<Map>;

    fn change_mine(&self, change: MineChange) -> io::Result<()>;

    /// Runs a job on other agents, and gives `{ret, out}` for each that returned in time.
    fn publish(&self, job: &PeerJob) -> io::Result<Map>;

    /// Calls a runner.
    fn run(&self, function: &str, args: Args) -> io::Result<Value>;

    /// Whether this is code on a master, which needs no `peer_run` to call a runner.
    fn is_master(&self) -> bool;
}

#[derive(Clone, Debug)]
pub struct MineQuery {
    pub target: Value,
    pub target_type: String,
    /// A name, names with commas between, or a list.
    pub functions: Value,
}

impl MineQuery {
    pub fn names(&self) -> Vec<String> {
        match &self.functions {
            Value::List(names) => names.iter().map(python::str).collect(),
            names => python::str(names).split(',').map(str::to_owned).collect(),
        }
    }

    /// The answer, given the results by agent of each function. For a lone name it leaves out that level.
    pub fn answer(&self, found: impl IntoIterator<Item = (String, Map)>) -> Map {
        let mut found = found.into_iter().filter(|(_, results)| !results.is_empty());
        match self.is_by_function() {
            true => found.collect(),
            false => found.next().map(|(_, results)| results).unwrap_or_default(),
        }
    }

    pub fn is_by_function(&self) -> bool {
        self.functions.as_list().is_some() || self.names().len() > 1
    }
}

/// A change to one agent's mine, in the order of the fields.
#[derive(Clone, Debug, Default)]
pub struct MineChange {
    pub clear: bool,
    pub forget: Vec<String>,
    /// By function, each as [`Mined::into_value`] gives it.
    pub entries: Map,
}

/// A result in the mine, and who may read it.
pub struct Mined {
    pub result: Value,
    /// `allow_tgt` and its type. With `None`, everyone may.
    pub readers: Option<(Value, String)>,
}

/// Salt's mark on a result that has an `allow_tgt`.
const GUARDED: &str = "__saltmine_acl__";
const RESULT: &str = "__data__";

impl Mined {
    pub fn into_value(self) -> Value {
        let Some((target, kind)) = self.readers else { return self.result };
        map! { RESULT => self.result, GUARDED => 1, "allow_tgt" => target, "allow_tgt_type" => kind }.into()
    }
}

impl From<Value> for Mined {
    fn from(value: Value) -> Self {
        match value {
            Value::Map(mut entry) if entry.contains_key(GUARDED) => {
                let kind = entry.get("allow_tgt_type").map_or("glob".to_owned(), python::str);
                let readers = entry.remove("allow_tgt").map(|target| (target, kind));
                Self { result: entry.remove(RESULT).unwrap_or_default(), readers }
            }
            result => Self { result, readers: None },
        }
    }
}

/// A job that one agent asks for on others.
#[derive(Clone, Debug)]
pub struct PeerJob {
    pub target: Value,
    pub target_type: String,
    pub function: String,
    pub args: Args,
    /// Seconds to wait for returns.
    pub timeout: f64,
}
