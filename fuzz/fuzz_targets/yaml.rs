//! The YAML loader, and the writer on whatever it loads.

#![no_main]

use brine_sls::source::Source;
use brine_sls::yaml::{self, DumpStyle};

libfuzzer_sys::fuzz_target!(|text: &str| {
    yaml::argument(text);
    match yaml::load(text, "init.sls") {
        Ok(value) => {
            Source::new("init.sls", text).locate(&["a".into(), 0.into()]);
            yaml::dump(&value, &DumpStyle::default());
        }
        Err(error) => drop(error.to_string()),
    }
});
