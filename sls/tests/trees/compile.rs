use brine_sls::Errors;
use brine_sls::compile::{High, Listener, Plan, Step};
use brine_sls::top::Matches;
use brine_sls::tree::INCLUDE_DEPTH_MAX;

use crate::support::{Site, assert_mentions, place};

/// Compiles the SLS `main`, with every error of both stages.
fn draft(site: &Site) -> (Plan, Errors) {
    let (high, mut errors) =
        High::gather(&site.scope(), &Matches::from([("base".into(), vec!["main".into()])]));
    let (plan, more) = high.draft(&site.settings, &|_| true);
    errors.extend(more);
    (plan, errors)
}

fn draft_of(main: &str) -> (Plan, Errors) {
    draft(&Site::new(&[("salt/main.sls", main)]))
}

fn order((plan, errors): (Plan, Errors)) -> String {
    assert_eq!(errors, []);
    let name = |step: &Step| match step {
        Step::Run(index) => plan.chunks[*index].id.clone(),
        Step::Probe(index) => format!("{}?", plan.chunks[*index].id),
    };
    plan.steps.iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn nested_prereqs_are_probed_from_the_inside_out_however_they_are_written() {
    let states = ["a: {test.nop: [prereq: [b]]}\n", "b: {test.nop: [prereq: [c]]}\n", "c: test.nop\n"];
    assert_eq!(order(draft_of(&states.concat())), "c? b? a b c");
    assert_eq!(order(draft_of(&states.into_iter().rev().collect::<String>())), "c? b? a b c");
}

#[test]
fn a_chain_of_twenty_thousand_states_needs_no_stack() {
    let link = |n: usize| format!("s{n}: {{test.nop: [require: [s{}]]}}\n", n + 1);
    let chain: String = (0..20_000).map(link).collect();
    let (plan, errors) = draft_of(&format!("#!yaml\n{chain}s20000: test.nop\n"));
    assert_eq!(errors, []);
    assert!(plan.steps.iter().rev().copied().eq((0..=20_000).map(Step::Run)));
    assert_eq!(plan.only("s1").steps.len(), 20_000);

    let (_, errors) = draft_of(&format!("#!yaml\n{chain}s20000: {{test.nop: [require: [s0]]}}\n"));
    assert_mentions(&errors[0], "s19 -> (19981 more) -> s0");
}

#[test]
fn each_cycle_is_printed_as_one() {
    let (_, errors) = draft_of(
        "outside: {test.nop: [require: [a]]}\na: {test.nop: [watch: [b]]}\nb: {test.nop: [require: [a]]}\n\
         c: {test.nop: [onchanges: [c]]}\n",
    );
    assert_eq!(errors.len(), 2);
    assert_mentions(&errors[0], "a -> b -> a");
    assert_mentions(&errors[0], "main.sls:2: a has `watch` on test: b");
    assert_mentions(&errors[1], "c -> c");
}

#[test]
fn every_dangling_requisite_is_reported_where_it_was_written() {
    let site = Site::new(&[
        ("salt/lib.sls", "nginx: pkg.installed\nsite: {test.nop: [require: [nginx]]}\n"),
        (
            "salt/main.sls",
            "include: [lib]\nextend:\n  site:\n    test:\n      - require:\n        - pkg: ngnix\n\
             a:\n  test.nop:\n    - watch:\n      - file: nginx\n      - sls: db\n    - require_in:\n      - test: sight\n",
        ),
    ]);
    let (_, errors) = draft(&site);
    let found: Vec<_> =
        errors.iter().map(|error| format!("{} {}", place(error), error.hint.as_ref().unwrap())).collect();
    let expected = [
        "main.sls:13:9 add the SLS that declares it to `include`",
        "main.sls:10:9 did you mean `pkg: nginx`?",
        "main.sls:11:9 add `db` to `include`",
        "main.sls:6:11 did you mean `nginx`?",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_broken_file_hides_no_other_error_and_causes_none() {
    let site = Site::new(&[
        (
            "salt/main.sls",
            "include: [broken, gone]\na: {test.nop: [require: [b]]}\nc:\n  test.nop:\nd: {file: []}\n",
        ),
        ("salt/broken.sls", "b: [\n"),
    ]);
    let places: Vec<_> = draft(&site).1.iter().map(|error| place(error).replace(".sls", "")).collect();
    assert_eq!(places.len(), 4, "{places:?}");
    assert_eq!([&places[0], &places[2], &places[3]], ["main:4:3", "main:1:19", "main:5:5"]);
}

#[test]
fn a_slip_in_a_loop_is_reported_once_at_its_line_in_the_template() {
    let (_, errors) =
        draft_of("{% for n in range(50) %}\ns{{ n }}:\n  test.nop:\n    - require: [gone]\n{% endfor %}\n");
    assert_eq!(errors.iter().map(place).collect::<Vec<_>>(), ["main.sls:4:17"]);
}

#[test]
fn common_slips_get_their_own_hint() {
    let cases = [
        ("a:\n  pkg.installed\n    - name: x\n", "a colon is missing after `pkg.installed`"),
        ("a:\n  pkg.installed:\n    name: x\n", "start each argument with `- `"),
        ("a:\n  pkg.installed:\n    - name x\n", "is its colon missing?"),
        ("a:\n  file.managed: []\n  file.comment: []\n", "an ID of its own"),
        ("a: {test.nop: [require: [pkg.installed: b]]}\n", "did you mean `pkg`?"),
        ("includes: [b]\n", "did you mean `include`?"),
        ("include: [b.sls]\n", "leave out the extension"),
        ("80: test.nop\n", "put it in quotes"),
        ("#!py\ndef run(): pass\n", "the renderer `py` is not available"),
    ];
    for (main, words) in cases {
        assert_mentions(&draft_of(main).1[0], words);
    }
}

#[test]
fn an_sls_without_states_of_its_own_can_be_required() {
    let site = Site::new(&[
        (
            "salt/main.sls",
            "include: [lib, bundle, empty]\na: {test.nop: [order: 1, require: [sls: bundle, sls: empty]]}",
        ),
        ("salt/bundle.sls", "include: [lib]"),
        ("salt/lib.sls", "b: test.nop"),
        ("salt/empty.sls", ""),
    ]);
    assert_eq!(order(draft(&site)), "b a");
}

#[test]
fn listeners_are_resolved_and_those_of_nothing_are_kept_apart() {
    let (plan, _) =
        draft_of("a: {test.nop: [listen_in: [test: b]]}\nb: {test.nop: [listen: [test: gone]]}\n");
    assert_eq!(plan.listeners, [Listener { chunk: 1, to: 0 }]);
    assert_eq!((plan.unheard[0].name.as_str(), plan.warnings.len()), ("gone", 1));
}

#[test]
fn a_chain_of_includes_is_limited() {
    let site = Site::new(&[("salt/main.sls", "include: [s0]")]);
    (0..INCLUDE_DEPTH_MAX)
        .for_each(|n| site.write(&format!("salt/s{n}.sls"), &format!("include: [s{}]", n + 1)));
    assert_mentions(&draft(&site).1[0], "includes are nested more than");
}
