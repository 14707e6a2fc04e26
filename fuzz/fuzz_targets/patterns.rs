//! The small parsers: format strings, regular expressions, globs and compound targets.
//!
//! An input is a letter that picks the parser, and then a pattern, a text and a replacement, one a line.

#![no_main]

use std::sync::LazyLock;

use brine_proto::map;
use brine_sls::jinja::Scope;
use brine_sls::matcher::{Subject, Target};
use brine_sls::python::{Regex, fnmatch};

static SCOPE: LazyLock<Scope> = LazyLock::new(brine_fuzz::scope);

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((parser, rest)) = input.split_at_checked(1) else { return };
    let mut lines = rest.splitn(3, '\n');
    let [pattern, text, replacement] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    let format = |template| brine_fuzz::render(template, &SCOPE, &map! { "p" => pattern, "t" => text });
    match parser {
        "%" => ["{{ p % (7, -1.5, t) }}", "{{ p % {'a': t} }}"].into_iter().for_each(format),
        "{" => format("{{ p.format(7, -1.5, t, a=[{'b': t}]) }}"),
        "r" => drop(Regex::new(pattern).and_then(|regex| regex.sub(replacement, text, 0))),
        "g" => _ = fnmatch(pattern, text),
        "c" => {
            let data = map! { "os" => text, "ipv4" => vec!["10.0.0.1"], "a" => map! { "b" => vec![1] } };
            if let Ok(target) = Target::parse("compound", &pattern.into(), ":", &map! { "n" => replacement })
            {
                target.matches(&Subject { id: text, grains: &data, pillar: &data });
            }
        }
        _ => {}
    }
});
