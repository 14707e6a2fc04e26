//! The methods of Python's types.

mod collections;
mod encoding;
mod splitting;
pub mod text;

use minijinja::Value;

pub use self::collections::update;
pub use self::encoding::encode;
use super::args::Builtin::{Bare, Plain};
use super::args::Table;
use super::values::{Kind, Loop, Object, Python, Rota, View, access};

pub fn of(value: &Value) -> Table {
    match value.view() {
        View::Str(_) => text::METHODS,
        View::Bytes(_) => encoding::BYTES,
        View::Dict(_) => collections::DICT,
        View::Seq(seq) if seq.kind == Kind::List => collections::LIST,
        View::Seq(seq) if seq.kind == Kind::Set => collections::SET,
        View::Seq(_) => collections::TUPLE,
        View::Int(_) => INT,
        View::Float(_) => FLOAT,
        View::Other(Object::Loop(_)) => LOOP,
        View::Other(Object::Cycler(_)) => CYCLER,
        View::Other(Object::Salt(salt)) if salt.is_root() => SALT,
        _ => &[],
    }
}

const INT: Table =
    &[("bit_length", Bare(|number| Ok((i128::BITS - number.int()?.unsigned_abs().leading_zeros()).into())))];

const FLOAT: Table = &[("is_integer", Bare(|number| Ok((number.float()?.fract() == 0.0).into())))];

const LOOP: Table = &[
    ("changed", Plain(|looping, args| Loop::of(looping)?.changed(&args.positional).map(Value::from))),
    ("cycle", Plain(|looping, args| Loop::of(looping)?.cycle(&args.positional))),
];

const CYCLER: Table = &[
    ("next", Bare(|cycler| Ok(Rota::of(cycler)?.advance()))),
    ("reset", Bare(|cycler| Rota::of(cycler).map(Rota::reset).map(Value::from))),
];

const SALT: Table = &[
    (
        "get",
        Plain(|salt, args| {
            let ([name], [default]) = args.bind(["key"], ["default"])?;
            Ok(access::own_attribute(salt, name).unwrap_or_else(|| default.or(())))
        }),
    ),
    ("keys", Bare(|salt| salt.items().map(super::values::list))),
];
