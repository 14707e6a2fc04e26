//! `json_query`, which runs a JMESPath expression.

use std::sync::LazyLock;

use jpx_core::ast::Ast;
use jpx_core::{Context, Runtime};
use minijinja::Value;
use serde_json::Value as Json;

use crate::jinja::args::Builtin::Plain;
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, error};
use crate::jinja::values::{Python, from_data, to_data};

pub const FILTERS: Table = &[("json_query", Plain(query))];

const RESULT_BYTES_MAX: usize = 256 << 20;

/// The standard functions. The crate's arithmetic always gives floats, where Python's keeps whole numbers whole.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut runtime = Runtime::new();
    runtime.register_builtin_functions();
    for (name, rounds) in [("abs", false), ("sum", false), ("ceil", true), ("floor", true)] {
        let Some(function) = runtime.deregister_function(name) else { continue };
        let keeping_whole = move |args: &[Json], context: &mut Context| {
            let result = function.evaluate(args, context)?;
            let is_whole = rounds || !args.iter().any(has_float);
            Ok(result.as_f64().filter(|_| is_whole).map_or(result, |number| (number as i64).into()))
        };
        runtime.register_function(name, Box::new(keeping_whole));
    }
    runtime
});

fn has_float(value: &Json) -> bool {
    value.is_f64() || value.as_array().is_some_and(|items| items.iter().any(Json::is_f64))
}

/// How many times over an expression can repeat its input.
fn copies(ast: &Ast) -> usize {
    let together =
        |parts: &mut dyn Iterator<Item = &Ast>| parts.map(copies).fold(0, usize::saturating_add).max(1);
    match ast {
        Ast::MultiList { elements, .. } | Ast::Function { args: elements, .. } => {
            together(&mut elements.iter())
        }
        Ast::MultiHash { elements, .. } => together(&mut elements.iter().map(|pair| &pair.value)),
        Ast::Subexpr { lhs, rhs, .. } | Ast::Projection { lhs, rhs, .. } => {
            copies(lhs).saturating_mul(copies(rhs))
        }
        Ast::Comparison { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. } => copies(lhs).max(copies(rhs)),
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => copies(node),
        Ast::Identity { .. }
        | Ast::Field { .. }
        | Ast::Index { .. }
        | Ast::Slice { .. }
        | Ast::Literal { .. } => 1,
    }
}

fn query(value: &Value, args: &Args) -> Result<Value> {
    let expression = args.one("expr")?.text()?;
    let failed = |cause: &dyn std::fmt::Display| error(format!("the query `{expression}` failed: {cause}"));
    let data = serde_json::to_value(to_data(value)?).map_err(|cause| failed(&cause))?;
    let query = RUNTIME.compile(expression).map_err(|cause| failed(&cause.reason))?;
    // The search cannot be interrupted, so what it might build is reckoned beforehand.
    if copies(query.as_ast()).saturating_mul(data.to_string().len() + expression.len()) > RESULT_BYTES_MAX {
        return Err(failed(&format!("its result could take more than {} MiB", RESULT_BYTES_MAX >> 20)));
    }
    let found = query.search(&data).map_err(|cause| failed(&cause.reason))?;
    Ok(from_data(&serde_json::from_value(found).map_err(|cause| failed(&cause))?))
}
