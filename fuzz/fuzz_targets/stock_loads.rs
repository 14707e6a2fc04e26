//! What an accepted stock minion can put inside a sealed request.

#![no_main]

use brine_compat::wire::command::Command;
use brine_compat::wire::{Fields, pack};

libfuzzer_sys::fuzz_target!(|load: &[u8]| {
    let Ok(value) = pack::decode(load, pack::ITEMS_MAX) else { return };
    assert_eq!(pack::decode(&pack::encode(&value), pack::ITEMS_MAX).as_ref(), Ok(&value));
    _ = Fields::of(value).and_then(|load| Command::of(&"web1".parse().unwrap(), load));
});
