//! The Jinja lexer and translator, and the code that they generate.

#![no_main]

use brine_proto::map;

/// Filters that would reach the network or walk the disk.
const HOST_FILTERS: [&str; 2] = ["dns_", "list_files"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    if !HOST_FILTERS.iter().any(|name| text.contains(name)) {
        let variables =
            map! { "sls" => "init", "l" => vec![1, 2], "d" => map! { "a" => "b" }, "s" => "é a,b" };
        brine_fuzz::render(text, &brine_fuzz::scope(), &variables);
    }
});
