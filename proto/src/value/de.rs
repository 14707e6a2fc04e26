//! Reading a value into a typed struct.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::{Map, Value};

type Error = serde::de::value::Error;

/// A value that does not have the shape asked for.
#[derive(Debug, thiserror::Error)]
#[error("`{path}`: {problem}")]
pub struct ShapeError {
    /// Where in the value, such as `file_roots.base[0]`.
    pub path: String,
    pub problem: String,
}

fn parse<'de, T: Deserialize<'de>>(source: impl Deserializer<'de, Error = Error>) -> Result<T, ShapeError> {
    serde_path_to_error::deserialize(source)
        .map_err(|error| ShapeError { path: error.path().to_string(), problem: error.inner().to_string() })
}

impl Value {
    /// Reads this into `T`. Numbers are taken where text is wanted, as YAML users write `id: 42`.
    pub fn parse<'de, T: Deserialize<'de>>(&'de self) -> Result<T, ShapeError> {
        parse(self)
    }
}

impl Map {
    /// See [`Value::parse`].
    pub fn parse<'de, T: Deserialize<'de>>(&'de self) -> Result<T, ShapeError> {
        parse(MapDeserializer::new(self.iter()))
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &'de Value {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => match i64::try_from(*number) {
                Ok(small) => visitor.visit_i64(small),
                Err(_) => visitor.visit_i128(*number),
            },
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Str(text) => visitor.visit_borrowed_str(text),
            Value::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Value::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Value::Map(map) => MapDeserializer::new(map.iter()).deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Value::Int(number) => visitor.visit_string(number.to_string()),
            Value::Float(number) => visitor.visit_string(format!("{number:?}")),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Value::Str(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            other => Err(Error::custom(format!("got {}, expected one of {variants:?}", other.kind()))),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct ignored_any
    }
}
