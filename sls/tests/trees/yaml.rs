use brine_proto::{Value, map};
use brine_sls::python::repr;
use brine_sls::yaml::{self, DEPTH_MAX, DumpStyle, Flow};

use crate::support::{assert_mentions, place, value};

#[test]
fn scalars_resolve_as_in_salt() {
    let cases = [
        ("[yes, No, ON, off, y, yEs, ~, null]", "[True, False, True, False, 'y', 'yEs', None, None]"),
        ("[0644, 000, -0644, +0644, 08, 0o644]", "[644, 0, -420, 420, '08', '0o644']"),
        ("[0x1F, 0b11, 1_000, _1, 12345678901234567890123]", "[31, 3, 1000, '_1', 12345678901234567890123]"),
        ("[12:30, 8080:22, 12:30.5, 80:80, 05:30]", "[750, 484822, 750.5, '80:80', '05:30']"),
        (
            "[1.10, 1., .5, 1.0e+3, .inf, 1e3, 1.0e3, -.5]",
            "[1.1, 1.0, 0.5, 1000.0, inf, '1e3', '1.0e3', '-.5']",
        ),
        ("[2024-01-02, '1', !!int '0644', !!str 1, !!binary aGk]", "['2024-01-02', '1', 644, '1', b'hi']"),
    ];
    for (text, expected) in cases {
        assert_eq!(repr(&value(text)), expected);
    }
}

#[test]
fn own_keys_win_over_merged_ones() {
    let merged = value("a: &a {x: 1, y: 2}\nb: &b {z: 3}\nc: {y: 9, <<: [*a, *b]}");
    assert_eq!(repr(merged.get("c").unwrap()), "{'z': 3, 'x': 1, 'y': 9}");
}

#[test]
fn errors_point_at_the_slip_and_name_it() {
    let cases = [
        ("base\n  '*':\n    - a\n", "f:1:1", "a colon is missing after `base`"),
        ("a: 1\nb\nc: 2\n", "f:2:1", "a colon is missing after `b`"),
        ("a:\n\tb: 1\n", "f:2:1", "indent with spaces"),
        ("é: [1, 2\nb: 3\n", "f:1:4", "`[` is never closed"),
        ("a: 'x\n", "f:1:4", "quote is never closed"),
        ("a: *.log\n", "f:1:4", "in quotes"),
        ("a: b: c\n", "f:1:5", "quote a value that contains"),
        ("a: 1\nb: 2\na: 3\n", "f:3:1", "the first is at f:1"),
        ("1: a\ntrue: b\n", "f:2:1", "conflicting ID"),
        ("a: {{ b }}\n", "f:1:5", "Jinja"),
        ("a: !aggregate 1\n", "f:1:4", "yamlex"),
        ("a: 1\n---\nb: 2\n", "f:2:1", "second YAML document"),
        ("\u{feff}a: 1\r\nb: \u{1}\r\n", "f:2:4", "control characters"),
        ("a: &a [*a]\n", "f:1:8", "no anchor"),
    ];
    for (text, at, words) in cases {
        let error = yaml::load(text, "f").unwrap_err();
        assert_eq!(place(&error), at, "{error}");
        assert_mentions(&error, words);
    }
}

#[test]
fn nesting_is_limited_also_through_aliases() {
    let nested = |depth: usize, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(yaml::load(&nested(DEPTH_MAX, "1"), "f").is_ok());
    assert_mentions(&yaml::load(&"[".repeat(1_000_000), "f").unwrap_err(), "levels deep");
    let doubled = format!("- &a {}\n- {}", nested(DEPTH_MAX - 1, "1"), nested(DEPTH_MAX - 1, "*a"));
    assert_mentions(&yaml::load(&doubled, "f").unwrap_err(), "levels deep");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!("a0: &a0 {}\n{}", "x".repeat(1000), (1..20).map(level).collect::<String>());
    assert_mentions(&yaml::load(&bomb, "f").unwrap_err(), "aliases expand");
}

#[test]
fn arguments_stay_text_unless_yaml_was_plainly_meant() {
    let words = ["1", "None", "[1]", "{a: 1}", "a: b", "- a", "1_2", "a #b", "*", "", "true"];
    let read: Value = words.into_iter().map(yaml::argument).collect();
    assert_eq!(repr(&read), "[1, None, [1], {'a': 1}, 'a: b', '- a', '1_2', 'a #b', '*', '', True]");
}

#[test]
fn dumps_quote_what_would_read_back_as_something_else() {
    let data = value("{b: ['yes', '0644', '2024-01-02', '', 1.0e+17, ~, é], a: {k: \"x\\ny\"}}");
    let leaves = DumpStyle { flow: Flow::Leaves, ..DumpStyle::default() };
    assert_eq!(
        yaml::dump(&data, &leaves),
        "a: {k: 'x\n\n    y'}\nb: ['yes', '0644', '2024-01-02', '', 1.0e+17, null, é]\n"
    );
}

#[test]
fn a_shared_object_is_written_once() {
    let text = yaml::dump_shared(&value("{a: [1], b: [1]}"), &DumpStyle::default(), &|part| {
        part.as_list().map(|_| 7)
    });
    assert_eq!(text, "a: &id001\n- 1\nb: *id001\n");
}

const PIECES: [&str; 32] = [
    "a", " ", ":", ": ", "\n", "- ", "#", "'", "\"", "\\", "[", "]", "{", "}", ",", "&x ", "*x", "!", "|",
    ">", "?", "0", "7", ".", "e+1", "_", "yes", "<<", "é", "\t", "\r", "\u{85}",
];

fn random_text(random: &mut fastrand::Rng) -> String {
    (0..random.usize(..10)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

#[test]
fn any_text_survives_a_round_trip() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let data: Value = map! { random_text(&mut random) => vec![random_text(&mut random)] }.into();
        let flow = [Flow::Block, Flow::Inline, Flow::Leaves][random.usize(..3)];
        let text = yaml::dump(&data, &DumpStyle { flow, ..DumpStyle::default() });
        assert_eq!(yaml::load(&text, "f").as_ref(), Ok(&data), "{text}");
    }
}

#[test]
fn any_text_loads_or_gets_an_error_with_a_place() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let text = random_text(&mut random) + &random_text(&mut random);
        assert!(yaml::load(&text, "f").err().is_none_or(|error| error.at.is_some()), "{text:?}");
    }
}
