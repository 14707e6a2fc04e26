//! What an earlier release sent or stored still decodes, to the same meaning.
//!
//! `tests/formats/N.messages` has a sample of every field and enum value of format N's schema, and all its calls.

use std::fs;
use std::path::{Path, PathBuf};

use prost::Message;
use protox::prost_reflect::{DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MapKey, Value};

use crate::props::files_in;

fn project() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
}

fn schema(folder: &Path) -> DescriptorPool {
    let mut compiler = protox::Compiler::new([folder]).unwrap();
    compiler.open_files(files_in(folder, "proto")).unwrap();
    compiler.descriptor_pool()
}

/// Values that no other type of field encodes the same way, as far as there are such.
fn samples(kind: &Kind) -> Vec<Value> {
    vec![match kind {
        Kind::Enum(values) => {
            return values.values().map(|value| Value::EnumNumber(value.number())).collect();
        }
        Kind::Message(message) => Value::Message(DynamicMessage::new(message.clone())),
        Kind::Bool => Value::Bool(true),
        Kind::Float => Value::F32(1.5),
        Kind::Double => Value::F64(1.5),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(u32::MAX),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(u64::MAX),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(-7),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(i64::MIN),
        Kind::String => Value::String("text".to_owned()),
        Kind::Bytes => Value::Bytes(vec![0xff].into()),
    }]
}

fn field_samples(field: &FieldDescriptor) -> Vec<Value> {
    let kind = field.kind();
    match kind.as_message().filter(|_| field.is_map()) {
        Some(entry) => {
            let key: MapKey = samples(&entry.map_entry_key_field().kind()).remove(0).into_map_key().unwrap();
            vec![Value::Map([(key, samples(&entry.map_entry_value_field().kind()).remove(0))].into())]
        }
        None if field.is_list() => vec![Value::List([samples(&kind), samples(&kind)].concat())],
        None => samples(&kind),
    }
}

/// The name and type of a field, and what a message says.
fn meaning(field: &FieldDescriptor, message: &DynamicMessage) -> String {
    format!("{:?} {}", field.kind(), message.to_text_format())
}

fn calls(schema: &DescriptorPool) -> Vec<String> {
    let methods = schema.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    let side = |is_stream, name: &str| format!("{}{name}", if is_stream { "stream " } else { "" });
    let describe = |method: protox::prost_reflect::MethodDescriptor| {
        let input = side(method.is_client_streaming(), method.input().full_name());
        format!(
            "rpc\t{}\t{input} -> {}",
            method.full_name(),
            side(method.is_server_streaming(), method.output().full_name())
        )
    };
    methods.map(describe).collect()
}

fn record(schema: &DescriptorPool) -> String {
    let mut lines = calls(schema);
    for kind in schema.all_messages().filter(|kind| !kind.is_map_entry()) {
        for (field, value) in kind
            .fields()
            .flat_map(|field| field_samples(&field).into_iter().map(move |value| (field.clone(), value)))
        {
            let mut message = DynamicMessage::new(kind.clone());
            message.set_field(&field, value);
            lines.push(format!(
                "{}\t{}\t{}",
                field.full_name(),
                hex::encode(message.encode_to_vec()),
                meaning(&field, &message)
            ));
        }
    }
    lines.sort();
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

fn still_holds(schema: &DescriptorPool, line: &str) -> Option<bool> {
    let [name, bytes, saved] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
    if name == "rpc" {
        return Some(calls(schema).iter().any(|call| call == line));
    }
    let (kind, field) = name.rsplit_once('.')?;
    let kind = schema.get_message_by_name(kind)?;
    let message = DynamicMessage::decode(kind.clone(), hex::decode(bytes).ok()?.as_slice()).ok()?;
    Some(meaning(&kind.get_field_by_name(field)?, &message).trim_end() == saved)
}

/// With `RECORD_SCHEMA` and `RECORD_MESSAGES` set, as tests/formats/record does, it first saves that schema's.
#[test]
fn the_saved_messages_of_every_format_decode_as_they_did() {
    if let (Some(folder), Some(file)) =
        (std::env::var_os("RECORD_SCHEMA"), std::env::var_os("RECORD_MESSAGES"))
    {
        fs::write(file, record(&schema(folder.as_ref()))).unwrap();
    }
    let (present, files) =
        (schema(&project().join("proto/schema")), files_in(&project().join("tests/formats"), "messages"));
    assert_eq!(files.len(), files_in(&project().join("tests/formats"), "gz").len(), "each format has both");
    for file in files {
        let saved = fs::read_to_string(&file).unwrap();
        let broken: Vec<_> = saved.lines().filter(|line| still_holds(&present, line) != Some(true)).collect();
        assert!(!saved.is_empty() && broken.is_empty(), "{} no longer holds: {broken:#?}", file.display());
    }
}
