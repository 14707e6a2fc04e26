//! The filters that translated code is made of.

use std::sync::LazyLock;
use std::time::Instant;

use minijinja::{Environment, State, Value};

use super::args::Args;
use super::error::{Result, fail};
use super::library::{FILTERS, TESTS};
use super::limits;
use super::run::Run;
use super::values::{
    self, Dict, Loop, Macro, Module, Object, Python, Undefined, View, access, compare, operators,
};

/// Its slice holds the value that it applies to, and then its arguments.
type Intrinsic = fn(&mut State, &[Value]) -> Result<Value>;

/// Each with the number of values that it needs.
const INTRINSICS: &[(&str, usize, Intrinsic)] = &[
    ("__list", 1, |_, values| Ok(values::list(values[0].try_iter()?.collect()))),
    ("__tuple", 1, |_, values| Ok(values::tuple(values[0].try_iter()?.collect()))),
    ("__dict", 1, dict),
    ("__defined", 1, |_, values| values[0].truth().map(|_| values[0].clone())),
    ("__not", 1, |_, values| Ok((!values[0].truth()?).into())),
    ("__negate", 1, |_, values| operators::signed(&values[0], -1)),
    ("__affirm", 1, |_, values| operators::signed(&values[0], 1)),
    ("__binary", 3, |_, values| operators::binary(&values[0], values[1].text()?, &values[2])),
    ("__compare", 3, chained_comparison),
    ("__concat", 1, |_, values| values::join("", values.iter().map(Python::string)).map(Value::from)),
    ("__attribute", 2, |state, values| look_up(state, values, access::attribute)),
    ("__item", 2, |state, values| look_up(state, values, access::item)),
    ("__slice", 4, |_, values| access::slice(&values[0], [&values[1], &values[2], &values[3]])),
    ("__assign", 3, assign),
    ("__unpack", 2, unpack),
    ("__named", 2, named),
    ("__call", 2, call),
    ("__filter", 2, |state, values| {
        let args = Args::parse(values[1].text()?, &values[2..])?;
        let output = FILTERS.call(state, &values[0], &args)?;
        if output.as_str().is_some()
            && let Some(seal) = &Run::of(state)?.scope.seal
        {
            seal.note_filter(args.callee, &output);
        }
        Ok(output)
    }),
    ("__test", 2, |state, values| {
        TESTS.call(state, &values[0], &Args::parse(values[1].text()?, &values[2..])?)
    }),
    ("__macro", 5, |_, values| {
        Ok(Macro::wrap(&values[0], values[1].text()?, values[2].text()?, values[3].text()?, &values[4]))
    }),
    ("__omitted", 1, is_omitted),
    ("__iterate", 1, |_, values| {
        Ok(Value::make_one_shot_iterator(values[0].iterate()?.map(|item| item.unwrap_or_else(Value::from))))
    }),
    ("__endless", 1, |_, _| Ok(Value::make_iterable(|| std::iter::repeat(())))),
    ("__loop", 4, |_, values| Loop::start(&values[0], &values[1], &values[2], values[3].size()?)),
    ("__advance", 1, |state, values| Loop::of(&values[0])?.advance(state).map(Value::from)),
    ("__current", 1, |_, values| Ok(Loop::of(&values[0])?.current())),
    ("__idle", 1, |_, values| Ok(Loop::of(&values[0])?.is_idle().into())),
    ("__find", 2, |state, values| Run::of(state)?.find(&values[0], values[1].is_true())),
    ("__source", 1, |state, values| Ok(Run::of(state)?.source(&values[0])?.id.as_str().into())),
    ("__module", 2, |state, values| Ok(Module::wrap(Run::of(state)?.source(&values[1])?, &values[0]))),
    ("__isolate", 2, |state, values| Run::of(state)?.isolate(state, &values[0], &values[1]).map(Value::from)),
    ("__keep", 2, |state, values| Ok(Run::of(state)?.keep(values[1].text()?, &values[0]).into())),
    ("__kept", 1, |state, values| Ok(Run::of(state)?.kept(values[0].text()?).into())),
    ("__inherit", 1, |state, _| Ok(Run::of(state)?.locals(state)?.into())),
    (
        "__escape",
        2,
        |_, values| if values[1].truth()? { values::escape(&values[0]) } else { Ok(values[0].clone()) },
    ),
    ("__wrote", 2, |_, values| limits::output(values[0].size()?, values[1].size()?).map(Value::from)),
    ("__clock", 1, |_, _| Ok(clock().into())),
    ("__profile", 2, |_, values| {
        tracing::debug!(
            "rendering '{}' took {:.6} seconds",
            values[0].string()?,
            clock() - values[1].float()?
        );
        Ok(().into())
    }),
];

pub fn install(environment: &mut Environment) {
    for &(name, needed, intrinsic) in INTRINSICS {
        environment.add_filter(name, move |state: &mut State, values: &[Value]| {
            if values.len() < needed {
                fail!("`{name}` needs {needed} values");
            }
            let unsealed = super::seal::unsealed(state, name, values);
            let result = limits::with_stack(|| intrinsic(state, unsealed.as_deref().unwrap_or(values)))?;
            match result.view() {
                View::Undefined(_) if Run::of(state)?.allows_undefined => Ok(Value::UNDEFINED),
                View::Str(text) => limits::text(text.len()).map(|()| result),
                _ => Ok(result),
            }
        });
    }
    environment.set_formatter(|out, state, value| {
        let mut text = limits::with_stack(|| values::printed(value))?;
        limits::output(text.len(), 1)?;
        if let Some(seal) = Run::of(state).ok().and_then(|run| run.scope.seal.clone()) {
            text = seal.print(value, text);
        }
        Ok(out.write_str(&text)?)
    });
}

fn clock() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}

/// Makes a dictionary from a list in which keys and values take turns.
fn dict(_: &mut State, values: &[Value]) -> Result<Value> {
    let mut items = values[0].try_iter()?;
    Dict::from_entries(std::iter::from_fn(|| items.next().zip(items.next()))).map(Value::from)
}

/// Operands and operators take turns, as in `a < b <= c`.
fn chained_comparison(_: &mut State, values: &[Value]) -> Result<Value> {
    for link in values.windows(3).step_by(2) {
        if !compare::holds(&link[0], link[1].text()?, &link[2])? {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn look_up(
    state: &mut State,
    values: &[Value],
    access: fn(&Value, &Value) -> Result<Value>,
) -> Result<Value> {
    // A loop may have to run its filter to know whether more items come.
    if let (View::Other(Object::Loop(looping)), Some(name)) = (values[0].view(), values[1].as_str())
        && let Some(value) = looping.attribute(state, name)?
    {
        return Ok(value);
    }
    access(&values[0], &values[1])
}

fn is_omitted(state: &mut State, values: &[Value]) -> Result<Value> {
    Ok(Value::from(match values[0].view() {
        View::Undefined(Undefined::Parameter(_)) => true,
        View::Blank => Run::of(state)?.allows_undefined,
        _ => false,
    }))
}

fn assign(_: &mut State, values: &[Value]) -> Result<Value> {
    let View::Other(Object::Namespace(attributes)) = values[0].view() else {
        return Err(values[0].expected("a `namespace()`, whose attributes can be set"));
    };
    attributes.insert(&values[1], values[2].clone()).map(Value::from)
}

fn unpack(_: &mut State, values: &[Value]) -> Result<Value> {
    let (items, wanted) = (values[0].items()?, values[1].size()?);
    if items.len() != wanted {
        fail!("cannot unpack {} value(s) into {wanted} names", items.len());
    }
    Ok(items.into())
}

/// Marks a named argument, or with no name the dictionary after `**`.
fn named(_: &mut State, values: &[Value]) -> Result<Value> {
    let entries = if values[1].is_none() {
        values[0].dict()?.entries()
    } else {
        vec![(values[1].clone(), values[0].clone())]
    };
    entries.iter().try_for_each(|(name, _)| name.text().map(drop))?;
    Ok(Object::Named(entries).into())
}

/// Calls a value, or the method of it that is named.
fn call(state: &mut State, values: &[Value]) -> Result<Value> {
    let (subject, method, arguments) = (&values[0], &values[1], &values[2..]);
    if method.is_none() {
        values::call(state, subject, &Args::parse("the function", arguments)?)
    } else {
        values::call(state, &access::attribute(subject, method)?, &Args::parse(method.text()?, arguments)?)
    }
}
