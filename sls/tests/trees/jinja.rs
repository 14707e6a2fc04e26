//! Where template errors point, and the limits. What templates print is in `tests/conformance/cases/jinja`.

use brine_proto::Map;
use brine_sls::Error;
use brine_sls::jinja::{self, Rendered, Template};

use crate::support::{Site, assert_mentions, map, place};

fn render_on(site: &Site, text: &str) -> Result<Rendered, Error> {
    let template = Template { env: "base", path: Some("web/init.sls"), text };
    jinja::render(&template, &site.scope(), &map("sls: web"))
}

fn render(text: &str) -> Result<Rendered, Error> {
    render_on(&Site::new(&[]), text)
}

#[test]
fn an_error_gives_its_place_and_a_hint() {
    for (text, at, hint) in [
        ("{% set port = 1 %}\né: {{ prot }}", "2:7", "did you mean `port`?"),
        ("{{ grains.oss.lower() }}", "1:15", "did you mean `os`?"),
        ("a\r\nb: {{ 1 | tojsn }}", "2:11", "did you mean `tojson`?"),
        ("{{ 1 is strng }}", "1:9", "did you mean `string`?"),
        ("{{ 'a'.strp() }}", "1:8", "did you mean `strip`?"),
        ("{{ 'a' | indent(widht=2) }}", "1:10", "did you mean `width`?"),
        ("{% macro m(name) %}{% endmacro %}\n{{ m(nmae=1) }}", "2:5", "did you mean `name`?"),
        ("{% if 1 %}\n{% endiff %}", "2:4", "did you mean `endif`?"),
        ("a\n {% for x in [] %}\nb", "2:5", "add `{% endfor %}`"),
        ("{{ 'port ' + 80 }}", "1:12", "join text with `~`"),
        ("{% set d['a'] = 1 %}", "1:9", "do name.update"),
        ("{{ [1, (2] }}", "1:8", "this `(` is never closed"),
        ("#jinja2: {\"trim_blocks\": true}\n\n{% for x in none %}{% endfor %}", "3:13", "not 'NoneType'"),
    ] {
        let error = render(text).unwrap_err();
        assert_eq!(place(&error), format!("web/init.sls:{at}"), "{error}");
        assert_mentions(&error, hint);
    }
}

#[test]
fn an_error_in_another_file_points_into_that_file() {
    let site = Site::new(&[
        ("salt/web/map.jinja", "{% macro half(n) %}\n  {{ n // 0 }}\n{% endmacro %}"),
        ("salt/web/broken.jinja", "\n\n{{ }}"),
        ("salt/web/defaults.yaml", "{% set a = 2 -%}\n{# note -#}\nport: 1\nport: {{ a }}\n"),
    ]);
    for (text, at) in [
        ("{% from './map.jinja' import half %}{{ half(1) }}", "web/map.jinja:2:8"),
        ("{% include 'web/broken.jinja' %}", "web/broken.jinja:3:4"),
        ("{% import_yaml 'web/defaults.yaml' as defaults %}", "web/defaults.yaml:4:1"),
        ("\n{% load_yaml as data %}\na: 1\na: 2\n{% endload %}", "web/init.sls:4:1"),
    ] {
        assert_eq!(place(&render_on(&site, text).unwrap_err()), at);
    }
    let missing = render_on(&site, "{% import 'web/map.jnija' as map %}").unwrap_err();
    assert_mentions(&missing, "did you mean `web/map.jinja`?");
}

#[test]
fn output_leads_back_to_the_source_through_loops_and_includes() {
    let site = Site::new(&[("salt/part.sls", "{# note #}\nincluded")]);
    let text =
        "{% for n in ['long', 'longer'] -%}\n{{ n }}: {a: 1}\n{% endfor -%}\n{% include 'part.sls' %}\n";
    let rendered = render_on(&site, text).unwrap();
    assert_eq!(rendered.text, "long: {a: 1}\nlonger: {a: 1}\n\nincluded\n");
    let at = |line, column| rendered.locate(line, column).map(|at| (at.file, at.line, at.column)).unwrap();
    assert_eq!(at(2, 3), ("web/init.sls".into(), 2, 4));
    assert_eq!(at(2, 10), ("web/init.sls".into(), 2, 11));
    assert_eq!(at(4, 3), ("part.sls".into(), 2, 3));
}

#[test]
fn a_file_saved_on_windows_renders_like_a_clean_one() {
    let site = Site::new(&[("salt/part.jinja", "\u{feff}{% set a = 1 %}b\r\n")]);
    let text = "#jinja2: {\"trim_blocks\": true}\r\n{% if 1 %}\r\na\r\n{% endif %}\r\n{% include 'part.jinja' %}\r\n";
    assert_eq!(render_on(&site, text).unwrap().text, "a\nb\n");
}

#[test]
fn an_import_cannot_leave_the_file_roots() {
    let site = Site::new(&[("pillar/secret.sls", "secret"), ("salt/top.sls", "")]);
    for name in ["../../pillar/secret.sls", site.path("pillar/secret.sls").to_str().unwrap()] {
        assert_mentions(
            &render_on(&site, &format!("{{% include '{name}' %}}")).unwrap_err(),
            "is not in saltenv",
        );
    }
}

#[test]
fn the_settings_choose_the_syntax_by_kind_of_file() {
    let site =
        Site::new(&[]).with("{jinja_sls_env: {trim_blocks: true}, jinja_env: {variable_start_string: '${'}}");
    let text = "{% if 1 %}\n${ 1 }}{% endif %}";
    assert_eq!(render_on(&site, text).unwrap().text, "${ 1 }}");
    let plain = jinja::render(&Template { env: "base", path: None, text }, &site.scope(), &Map::new());
    assert_eq!(plain.unwrap().text, "\n1");
}

#[test]
fn each_limit_refuses_by_name() {
    let site = Site::new(&[("salt/self.jinja", "{% include 'self.jinja' %}")]);
    let cyclic = "{% set a, b = [], [] %}{% do a.append(a), b.append(b) %}";
    let large = "{% set text = 'x' * 60000000 %}{% for n in range(1000) %}";
    for (text, refusal) in [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nest too deeply"),
        ("{% include 'self.jinja' %}", "nest too deeply"),
        ("{% import 'self.jinja' as again %}", "nest too deeply"),
        (&format!("{cyclic}{{{{ a }}}}"), "contains itself"),
        (&format!("{cyclic}{{{{ a == b }}}}"), "contains itself"),
        (&format!("{cyclic}{{{{ a | yaml }}}}"), "contains itself"),
        (&format!("{cyclic}{{{{ a | flatten }}}}"), "contains itself"),
        ("{{ 'x' * 10 ** 12 }}", "longer than 64 MiB"),
        ("{{ '%999999999999d' % 1 }}", "longer than 64 MiB"),
        ("{{ [1] * 10 ** 12 }}", "more than 4000000 items"),
        ("{{ '2001:db8::/64' | network_hosts }}", "more than 4000000 items"),
        ("{{ range(10 ** 9) }}", "more than 100000 numbers"),
        ("{{ 1 | json_query('@' ~ '.[@, @]' * 40) }}", "more than 256 MiB"),
        ("{{ 2 ** 200 }}", "128 bits"),
        (&format!("{large}{{{{ text }}}}{{% endfor %}}"), "writes more than 128 MiB"),
        (&format!("{{% for n in range(999) %}}{}{{% endfor %}}", "x".repeat(1 << 18)), "writes more than"),
        (&format!("{large}{{% do text is string %}}{{% endfor %}}"), "more than 50000000 steps"),
        ("{{ (['x' * 60000000] * 1000) | map('upper') | list }}", "512 MiB of memory"),
        ("{{ (['x' * 60000000] * 1000) | json }}", "512 MiB of memory"),
        (&format!("{{{{ {} }}}}", "(".repeat(9999) + &")".repeat(9999)), "nest more than 48 deep"),
        (&"{% if 1 %}".repeat(9999), "nest more than 48 deep"),
        (&format!("{{{{ 1{} }}}}", "+1".repeat(9999)), "more than 1000 operations"),
    ] {
        assert_mentions(&render_on(&site, text).unwrap_err(), refusal);
    }
}

#[test]
fn what_is_deep_but_within_the_limits_renders() {
    let countdown =
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{% else %}done{% endif %}{% endmacro %}{{ m(300) }}";
    let branches = format!("{{% if 0 %}}{}{{% else %}}done{{% endif %}}", "{% elif 0 %}".repeat(990));
    let chain = format!("{{{{ 'done'{} }}}}", "|lower".repeat(990));
    let dropped =
        "{% set ns = namespace(l=1) %}{% for n in range(50000) %}{% set ns.l = [ns.l] %}{% endfor %}done";
    for text in [countdown, &branches, &chain, dropped] {
        assert_eq!(render(text).unwrap().text, "done");
    }
}
