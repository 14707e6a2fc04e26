//! Values that may come in either of two shapes.

use brine_proto::Value;

/// The items of a list, or else the value by itself.
pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

/// As [`one_or_many`], but `None` has no items.
pub fn listed(value: &Value) -> &[Value] {
    if value.is_null() { &[] } else { one_or_many(value) }
}

/// Text, or bytes if they are not UTF-8.
pub fn text_or_bytes(bytes: Vec<u8>) -> Value {
    String::from_utf8(bytes).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str)
}
