use brine_sls::data::{Strategy, merge, traverse};

use crate::support::{map, value};

#[test]
fn look_ups_reach_through_lists_and_typed_keys() {
    let data = map("{a: [x, {b: 1}, {0: zero}], ports: {80: web, true: sure}, list: [p, q], 'u:v': 2}");
    let found = |key| traverse(&data, key, ":").cloned();
    for (key, expected) in
        [("a:b", "1"), ("a:0", "zero"), ("list:-1", "q"), ("ports:80", "web"), ("ports:True", "sure")]
    {
        assert_eq!(found(key), Some(value(expected)), "{key}");
    }
    for key in ["list:2", "list:-3", "a:b:c", "u:v", ""] {
        assert_eq!(found(key), None, "{key}");
    }
}

#[test]
fn each_strategy_merges_in_its_own_way() {
    let cases = [
        (Strategy::Recurse, false, "{a: {x: 1, l: [2, 3]}, b: 1}"),
        (Strategy::Recurse, true, "{a: {x: 1, l: [1, 2, 3]}, b: 1}"),
        (Strategy::None, true, "{a: {x: 1, l: [2, 3]}, b: 1}"),
        (Strategy::Overwrite, true, "{a: {l: [2, 3]}, b: 1}"),
        (Strategy::Aggregate, false, "{a: {l: [2, 3]}, b: 1}"),
        (Strategy::List, false, "{a: [{x: 1, l: [1, 2]}, {l: [2, 3]}]}"),
    ];
    for (strategy, merge_lists, expected) in cases {
        let mut data = map("a: {x: 1, l: [1, 2]}");
        merge(&mut data, map("{a: {l: [2, 3]}, b: 1}"), strategy, merge_lists);
        assert_eq!(data, map(expected), "{strategy:?}");
    }
}
