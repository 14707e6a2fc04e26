//! The outputters against what Salt prints, and where they do better.

use brine_proto::map;
use brine_proto::settings::Role;
use brine_sls::yaml;

use super::*;
use crate::settings;

fn value(text: &str) -> Value {
    yaml::load(text, "test").unwrap()
}

fn sample(name: &str) -> Value {
    value(include_str!("../../testdata/samples.yaml")).get(name).unwrap().clone()
}

fn printer(overrides: Map) -> Printer {
    let mut settings = settings::defaults(Role::Master).unwrap();
    settings.0.insert("color", false);
    settings.0.extend(overrides);
    Printer::new(&settings).unwrap()
}

#[test]
fn outputs_are_salts_byte_for_byte() {
    for section in include_str!("../../testdata/outputs.txt").split("=== ").skip(1) {
        let (heading, expected) = section.split_once('\n').unwrap();
        let words: Vec<_> = heading.splitn(3, ' ').collect();
        let overrides = value(words[2]).into_map().unwrap();
        let failed = overrides.contains_key("failed");
        let text = printer(overrides).render(&sample(words[0]), Outputter::named(words[1]), failed);
        assert_eq!(text.trim_end().replace('\x1b', "␛"), expected.trim_end(), "{heading}");
    }
}

#[test]
fn no_outputter_lets_an_agent_drive_the_terminal() {
    let hostile = "\x1b]0;title\x07\u{9b}2J\x08\rx";
    let state = map! { "result" => false, "comment" => hostile, "changes" => map! { hostile => hostile }, "warnings" => vec![hostile] };
    let run = map! { format!("{hostile}_|-{hostile}_|-name_|-{hostile}") => state };
    let results = [run.into(), Value::from(hostile), vec![hostile].into()];
    let mut printer = printer(Map::new());
    printer.palette.guard = Guard::Controls;
    for (name, outputter) in OUTPUTTERS {
        for result in &results {
            let text = printer.render(&map! { "minions" => result.clone() }.into(), *outputter, false);
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{name}: {text:?}");
        }
    }
}

#[test]
fn values_only_and_quiet_suit_scripts() {
    let data = value("{web1: [10.0.0.1, 10.0.0.2], web2: true}");
    assert_eq!(printer(Map::new()).render(&data, Outputter::ValuesOnly, false), "10.0.0.1\n10.0.0.2\nTrue");
    assert_eq!(printer(Map::new()).render(&data, Outputter::Quiet, false), "");
}

#[test]
fn choosing_highstate_applies_to_state_runs_only() {
    let printer = printer(map! { "output" => "highstate" });
    assert!(printer.render(&sample("run"), Outputter::Nested, false).contains("Summary for web1"));
    assert_eq!(printer.render(&value("{web1: [a]}"), Outputter::Nested, false), "web1:\n    - a\n");
}
