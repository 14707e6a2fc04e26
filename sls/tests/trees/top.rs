use brine_sls::Errors;
use brine_sls::top::{self, Matches, Query};

use crate::support::{Site, assert_mentions, place, value};

fn matches(top: &str) -> Result<Matches, Errors> {
    top::states(&Site::new(&[("salt/top.sls", top)]).scope(), "web1", &Query::default())
}

#[test]
fn a_missing_colon_is_named() {
    let cases = [
        ("base\n  '*':\n    - a\n", "top.sls:1:1", "a colon is missing after `base`"),
        ("base:\n  web*\n    - a\n", "top.sls:2:3", "a colon is missing after `web*`"),
        ("base:\n  '*'\n    - a\n", "top.sls:2:3", "a colon is missing after `'*'`"),
        ("base:\n  '*':\n    - a\n  'web*'\n    - b\n", "top.sls:4:3", "a colon is missing after `'web*'`"),
    ];
    for (top, at, words) in cases {
        let errors = matches(top).unwrap_err();
        assert_mentions(&errors[0], words);
        assert_eq!(place(&errors[0]), at);
    }
}

#[test]
fn every_malformed_rule_is_reported() {
    let errors = matches("base:\n  a: b\n  c:\n    - match: grains\n    - web:\n").unwrap_err();
    assert_eq!(errors.iter().map(place).collect::<Vec<_>>(), ["top.sls:2:3", "top.sls:4:7", "top.sls:5:7"]);
    assert_mentions(&errors[1], "did you mean `grain`?");
}

#[test]
fn a_target_that_cannot_be_understood_matches_nobody_and_warns() {
    let matches = matches("base:\n  'web* and': [a]\n  '*': [b]\n").unwrap();
    assert_eq!(matches.to_value(), value("base: [b]"));
    assert_eq!(place(&matches.warnings[0]), "top.sls:2:3");
}
