use brine_sls::Error;
use brine_sls::matcher::{Subject, Target};

use crate::support::{assert_mentions, map};

fn parse(kind: &str, expression: &str) -> Result<Target, Error> {
    let nodegroups =
        map("{hosts: [db1, web1], numbered: ['db[0-9]', 'web[0-9]'], a: N@b, b: N@a, gold: I@tier:gold}");
    Target::parse(kind, &expression.into(), ":", &nodegroups)
}

fn matches(kind: &str, expression: &str) -> bool {
    let grains = map("{id: db1, os: Debian, ipv4: [10.1.2.3], ipv6: ['fe80::1'], disks: {a: {kind: ssd}}}");
    parse(kind, expression).unwrap().matches(&Subject {
        id: "web1",
        grains: &grains,
        pillar: &map("tier: gold"),
    })
}

#[test]
fn targets_of_every_kind_match() {
    let yes = [
        ("list", "a,web1"),
        ("pcre", r"web\d$"),
        ("grain", "disks:*:kind:ssd"),
        ("grain_pcre", r"os:\Debian"),
        ("pillar_exact", "tier:GOLD"),
        ("ipcidr", "10.0.0.0/255.0.0.0"),
        ("ipcidr", "fe80::/10"),
        ("nodegroup", "hosts"),
        ("nodegroup", "numbered"),
        ("compound", "db* or web* not G@os:Arch and N@gold"),
    ];
    yes.iter().for_each(|(kind, expression)| assert!(matches(kind, expression), "{expression}"));
    let no = [("pcre", "eb"), ("pillar_exact", "tier:g*"), ("ipcidr", "10.1.2.4"), ("grain", "os")];
    no.iter().for_each(|(kind, expression)| assert!(!matches(kind, expression), "{expression}"));
}

#[test]
fn an_id_in_the_grains_is_not_the_id() {
    for (kind, expression) in
        [("glob", "db1"), ("list", "db1"), ("pcre", "db1"), ("compound", "L@db1 or E@db1")]
    {
        assert!(!matches(kind, expression), "{kind}");
    }
}

#[test]
fn a_target_knows_what_it_reads() {
    let target = parse("compound", "web* and not N@gold").unwrap();
    assert!(target.uses_pillar() && !target.uses_grains());
    assert!(parse("ipcidr", "10.0.0.0/8").unwrap().uses_grains());
}

#[test]
fn malformed_targets_say_why() {
    let deep = "( ".repeat(100_000);
    let cases = [
        ("compound", "web* db*", "`db*` is out of place"),
        ("compound", "( web*", "never closed"),
        ("compound", &deep, "levels deep"),
        ("compound", "R@%cluster", "no `R@` targets"),
        ("nodegroup", "a", "a -> b -> a"),
        ("nodegroup", "host", "did you mean `hosts`?"),
        ("grains", "os:x", "did you mean `grain`?"),
        ("ipcidr", "10.1.2.3/8", "10.0.0.0/8"),
    ];
    for (kind, expression, words) in cases {
        assert_mentions(&parse(kind, expression).err().unwrap(), words);
    }
}
