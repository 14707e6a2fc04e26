"""Templates made of tags: scopes, loops, macros, imports and mutation."""

from cases import Case, Dice, Grammar, rules

FILES = {
    "app/map.jinja": "{% set data = {'n': [1]} %}{% set where = tpldir ~ '|' ~ tplfile %}{% set _own = 1 %}"
    "{% macro show(v=0) %}({{ v }} {{ x|default('-') }} {{ tpldir }}){% endmacro %}map\n",
    "app/part.jinja": "[{{ x|default('-') }} {{ y|default('-') }} {{ tplfile }}{% set x = 'part' %}]\n",
    "app/values.yaml": "a: {{ x|default(0)|string|length }}\nb: [yes, 010]\n",
    "lib/map.jinja": "{% from 'app/map.jinja' import data as shared %}{% do shared.n.append(2) %}"
    "{% set data = 'lib' %}{% set where = tpldot %}{% macro show() %}{% include 'app/part.jinja' %}{% endmacro %}",
    "base.jinja": "<{% block head %}H{{ x }}{% endblock %}|{% block body %}B{% endblock %}|{{ self.head() }}>",
}

SIMPLE = """{{ <Value> }};; {{ <Value> }};; text;; {% set <Name> = <Value> %};; {% set <Name> = <Value> %}
    {% set x, y = y, <Value> %};; {% set ns.n = ns.n + 1 %};; {% do l.append(<Scalar>) if l|length < 9 %}
    {% do d.update({<Scalar>: <Scalar>}) %};; {% do d.setdefault('k', []).append(1) %};; {% do d.pop('a', 0) %}
    {% do l.insert(0, 5) if l|length < 9 %};; {{ l.pop() if l }};; {% do l.reverse() %};; {% do alias.clear() %}
    {% include 'app/part.jinja' %};; {% include ['nope', './part.jinja'] ignore missing %}
    {% from <File> import data, where, show <Context> %}{{ data }}{{ where }}{{ show() }}
    {% import <File> as module <Context> %}{{ module }}{{ module.where }}{{ module._own is defined }}
    {% import_yaml 'app/values.yaml' as y <Context> %};; {% import_text 'app/part.jinja' as y %}"""

GRAMMAR: Grammar = {
    "Name": rules("x;; y"),
    "Scalar": rules("1;; 'a';; 'b';; 2;; ns.n"),
    "Value": rules("x;; y;; x;; y;; l;; d;; ns.n;; <Scalar>;; x ~ '+';; [x, y];; z|default('no');; l|length"),
    "Condition": rules("x;; not y;; x == 1;; x in l;; x not in l;; ns.n < 2;; ns.n is odd;; true;; l|select"),
    "Items": rules("l;; [1, 2, 3];; [];; 'ab';; d;; d.copy();; range(4);; l[:]|map('string');; 1, 2"),
    "File": rules("'app/map.jinja';; 'lib/map.jinja';; './map.jinja';; '../lib/map.jinja'"),
    "Context": ["", "with context", "without context"],
    "Field": rules("""index;; index0;; first;; last;; length;; revindex;; revindex0;; depth;; cycle('o', 'e')
        previtem|default('^');; nextitem|default('$');; changed(ns.n)"""),
    "Arguments": ["", "1", "1, 2", "1, 2, 3", "b=5", "1, c=3", "*[7]", "**{'a': 4}", "x, b=y"],
    "Body": ["<Tag>", "<Tag><Tag>", "<Tag><Tag><Tag>"],
    "Turn": rules("""<Body>;; <Body>;; {{ loop.<Field> }}<Body>;; <Body>{% if <Condition> %}{% <Jump> %}{% endif %}<Tag>
        {% with y = 9 %}<Tag>{% if <Condition> %}{% <Jump> %}{% endif %}<Tag>{% endwith %}<Tag>"""),
    "Jump": ["break", "continue"],
    "Simple": rules(SIMPLE),
    "Tag": rules("""<Simple>;; <Simple>;; <Simple>;; <Simple>;; <Simple>;; <Simple>;; <Simple>;; <Simple>
        {% if <Condition> %}<Body>{% endif %};; {% if <Condition>: %}<Tag>{% elif y %}<Tag>{% else %}<Tag>{% endif %}
        {% for x in <Items> %}<Turn>{% endfor %};; {% for x in <Items> if <Condition> %}<Turn>{% endfor %}
        {% for x in <Items> %}<Body>{% else %}<Tag>{% endfor %};; {% for x, y in d.items() %}<Turn>{% endfor %}
        {% for x in [[1, [2]], 3] recursive %}{{ loop.depth }}{{ loop(x) if x is list }}<Tag>{% endfor %}
        {% with x = y, y = x %}<Body>{% endwith %};; {% filter upper|trim %}<Body>{% endfilter %}
        {% set <Name> %}<Body>{% endset %};; {% set y | replace('t', 'T') %}<Tag>{% endset %}
        {% load_text as y %}<Tag>{% endload %};; {% autoescape true %}{{ '<' ~ x }}{% endautoescape %}
        {% macro m(a, b=a) %}{{ a }}{{ b }}<Body>{% endmacro %}<Tag>{{ m(<Arguments>) }}
        {% macro v(a=0) %}{{ a }}{{ varargs }}{{ kwargs }}<Tag>{% endmacro %}{{ v(<Arguments>) }}
        {% macro c() %}<Tag>{{ caller(3) }}{% endmacro %}{% call(y) c() %}<Body>{% endcall %}
        {% macro r(n) %}{{ r(n - 1) if n }}<Tag>{% endmacro %}{{ r(2) }}"""),
}

START = "{% set x, y, l, d, ns = 1, 'y', [1, 2], {'a': 1}, namespace(n=0) %}{% set alias = l %}"
END = "|{{ x }}{{ y }}{{ l }}{{ d }}{% include 'app/part.jinja' <Context> %}"
CHILD = "{% extends 'base.jinja' %}{% set x = <Value> %}{% block head %}{{ super() }}<Body>{% endblock %}"


def generate(dice: Dice) -> Case:
    def pick(name: str, depth: int) -> str:
        return dice.choice(GRAMMAR["Simple" if name == "Tag" and depth <= 0 else name])

    text = START + dice.expand(CHILD if dice.chance(0.05) else "<Body>" + END, pick, 5)
    return Case(text, {"sls": "app"}, {"allow_undefined": dice.chance(0.1)})
