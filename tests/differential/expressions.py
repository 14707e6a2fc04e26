"""Templates that print one expression. Most are well typed, and some are not on purpose."""

from cases import Case, Dice, Grammar, rules

VARIABLES: dict[str, object] = {
    "name": "Web-01.example.com",
    "ports": [80, 443, 22],
    "words": ["b", "A", "a", "c d"],
    "users": [
        {"name": "ann", "uid": 1001, "team": "ops", "tags": ["x"]},
        {"name": "Bob", "uid": 7, "team": "Dev", "tags": []},
        {"name": "cy", "uid": 7, "team": "ops"},
    ],
    "conf": {"b": 1, "a": {"x": [1, {"y": None}], "on": True}, "items": "two\nlines", "c": 1.5},
}

LEAVES: Grammar = {
    "Int": rules("0;; 1;; 2;; 3;; 7;; 10;; 255;; 1_000;; 0x1f;; (-1);; (-3);; true;; 12345678901234"),
    "Small": rules("0;; 1;; 2;; 3;; 5;; 12;; -1;; -2"),
    "Float": rules("0.0;; 0.5;; 1.5;; 2.5;; 2.675;; 1e16;; 1e-5;; 123456.789;; (-0.25);; 100.0"),
    "Str": rules(r"""'';; 'a';; 'b';; ' ';; ',';; 'a,b,,c';; '  two  words ';; name;; 'éß Ñ';; "it's";; 'say "hi"'
        '12';; '-7';; '1.50';; '0x1F';; 'l1\nl2\n\nl4\n';; 'a\tb';; 'camelCaseHTTPWord';; 'snake_case_x';; 'yes'
        '<b>&amp;</b>';; '/etc/../a//b/';; 'a: b #c';; '\8 \400\x41';; '2 GiB';; 'a well-known long-winded phrase'
        '0644';; 'null';; 'see www.a.org, or (http://b.io/x) me@c.net'"""),
    "Bool": rules("true;; false"),
    "List": rules("[];; ports;; words;; [1, 2, 2, 3];; ['a', 'b'];; [[1, 2], [3, [4]]];; [0, none, '', 'x']"),
    "Dict": rules("{};; conf;; conf.a;; users[0];; {'b': 2, 'A': 3, 'a': 1};; {1: 'x', 2.5: none, false: 'z'}"),
    "Other": rules("none;; missing;; conf.nope;; (1, 2);; ('a',);; ();; range(3);; conf.keys();; (1 if false)"),
    "Key": rules("'a';; 'b';; 'name';; 'uid';; 'team';; 'tags';; 'tags.0';; 'a:x:1:y';; 'a:x:0';; 'items';; 1"),
    "Test": rules("""defined;; undefined;; none;; boolean;; true;; false;; integer;; float;; number;; string
        mapping;; list;; sequence;; iterable;; callable;; escaped;; lower;; upper;; odd;; even"""),
    "Address": rules("""'10.0.0.1';; '8.8.8.8';; '127.0.0.1';; '192.0.2.9/30';; '10.1.2.3/255.255.255.248';; '::1'
        '2001:DB8::1';; 'fe80::1';; '2a00::4/126';; '224.0.0.1';; '01.2.3.4';; 'host';; '1.2.3.4/33';; '0.0.0.0'
        '169.254.1.1/31';; '::ffff:1.2.3.4';; 'fe80::1%eth0';; '250.1.1.1'"""),
    "Option": rules("none;; 'private';; 'public';; 'lo';; 'll';; 'multicast';; 'reserved';; 'private, unspecified'"),
    "Query": rules("""'[].name';; '[?uid > `7`].name | [0]';; '[*].{n: name, t: tags}';; 'length(@)';; 'keys([0])'
        'sort_by(@, &uid)[].name';; 'max_by(@, &uid)';; 'sum([].uid)';; '[].tags[]';; '[0].*';; '[::-1].uid'"""),
}

BRANCHES: Grammar = {
    "Int": rules("""(<Int> + <Int>);; (<Int> - <Int>);; (<Int> * <Small>);; (<Int> // <Int>);; (<Int> % <Int>)
        (<Small> ** 2);; (-<Int>);; (+<Int>);; <Str>|length;; <List>|count;; <Any>|int;; <Str>|int(9, 16);; <Int>|abs
        <Str>.find(<Str>);; <Str>.rfind(<Str>, <Small>);; <Str>.count(<Str>);; <Str>.index(<Str>, <Small>, <Small>)
        <List>.index(<Any>);; <List>.count(<Any>);; <List>|sum;; users|sum(attribute='uid', start=<Int>)
        <Str>|wordcount;; <Any>|human_to_bytes;; <Int>|round(<Small>);; <Address>|network_size"""),
    "Float": rules("""(<Int> / <Int>);; (<Float> * <Int>);; (<Float> + <Float>);; (<Float> // <Float>)
        (<Float> % <Int>);; (2 ** <Small>);; <Any>|float;; <Float>|round(<Small>);; <Float>|round;; <Float>|abs
        <Float>|round(1, 'ceil');; <Float>|round(0, 'floor');; <List>|avg;; <Str>|to_num"""),
    "Str": rules("""(<Str> + <Str>);; (<Any> ~ <Any>);; (<Str> * <Small>);; (<Str>)[<Small>];; (<Str>)[<Small>:]
        (<Str>)[<Small>:<Small>:<Small>];; (<Str>)[::-1];; <Any>|string;; <Any>|lower;; <Str>|upper;; <Str>|title
        <Str>|capitalize;; <Any>|trim;; <Str>|trim(<Str>);; <Str>|center(<Small>);; <Str>|indent;; <Str>|reverse
        <Str>|indent(<Small>, <Bool>, <Bool>);; <Str>|replace(<Str>, <Any>);; <Str>|replace(<Str>, <Str>, <Small>)
        <Str>|truncate(9, <Bool>, leeway=0);; <Str>|wordwrap(<Small>);; <Str>|wordwrap(8, <Bool>, '|', <Bool>)
        <List>|join(<Any>);; users|join(',', attribute=<Key>);; <Str>.join(<List>);; <Any>|json;; <Any>|tojson
        <Any>|json(false, 2);; <Any>|yaml;; <Any>|yaml(false);; <Any>|python;; <Any>|pprint;; <Any>|yaml_encode
        <Any>|yaml_dquote;; <Any>|yaml_squote;; <Dict>|dict_to_sls_yaml_params;; <Any>|e;; <Str>|forceescape
        <Str>|striptags;; <Any>|urlencode;; <Str>|urlize;; <Dict>|xmlattr;; {'root': <Dict>}|xml;; <Str>|quote
        <Str>|md5;; <Str>|sha256;; <Str>|uuid;; <Str>|hmac_compute(<Str>);; <Str>|base64_encode|base64_decode
        <Str>|to_snake_case;; <Str>|to_camelcase(<Bool>);; <Str>|path_join(<Str>, <Str>);; <Str>|regex_escape
        <Int>|filesizeformat(<Bool>);; <Str>.strip();; <Str>.lstrip(<Str>);; <Str>.rstrip(<Str>);; <Str>.title()
        <Str>.swapcase();; <Str>.casefold();; <Str>.zfill(<Small>);; <Str>.ljust(<Small>, '.');; <Str>.rjust(<Small>)
        <Str>.center(<Small>, '*');; <Str>.expandtabs(<Small>);; <Str>.replace(<Str>, <Str>);; <Str>.encode()|string
        <Str>.removeprefix(<Str>);; <Str>.encode('ascii', 'ignore').decode();; ('%s-%r' % (<Any>, <Any>))
        ('%s' % <Any>);; '%s/%s'|format(<Any>, <Any>);; '{}|{!r}'.format(<Any>, <Any>);; <Str>|method_call('lower')
        '{a[0]}{b.a}'.format(a=<List>, b=<Dict>);; <Str>.translate(''.maketrans('ab', 'xy', ','))
        1040814000|strftime('%a %e %B %y %j %I:%M %p %f%z %%');; '2002/12/25'|strftime('%s %c')"""),
    "Bool": rules("""(<Any> == <Any>);; (<Any> != <Any>);; (<Any> < <Any>);; (<Int> <= <Float> < <Int>)
        (<Str> > <Str>);; (<List> >= <List>);; (<Any> in <Any>);; (<Str> not in <Str>);; (not <Any>);; <Any>|to_bool
        (<Any> is <Test>);; (<Any> is not <Test>);; (<Int> is divisibleby <Int>);; (<Any> is in <List>)
        (<Any> is sameas true);; (<Any> is eq(<Any>));; <Any>|is_list;; <Any>|is_iter;; <Str>|is_hex
        <Str>.startswith(<Str>);; <Str>.endswith((<Str>, <Str>), <Small>);; <Str>.isdigit();; <Str>.isalpha()
        <Str>.istitle();; <Str>.islower();; <Str>.isspace();; <Str>.isidentifier();; <List>|exactly_n_true(2)
        <Str>|substring_in_list(<List>);; <Str>|check_whitelist_blacklist(['a*', '.+c'], <Str>)
        <Address>|is_ip(<Option>);; <Address>|is_ipv4;; <Address>|is_ipv6(options=<Option>)"""),
    "List": rules("""[<Any>, <Any>];; (<List> + <List>);; (<List> * <Small>);; (<List>)[<Small>:<Small>]
        (<List>)[<Small>::<Small>];; <Any>|list;; <List>|sort;; <List>|sort(<Bool>, <Bool>);; <List>|reverse|list
        users|sort(attribute='uid,name');; <List>|unique;; <List>|union(<List>);; <List>|intersect(<List>)
        <List>|difference(<Any>);; <List>|symmetric_difference(<List>);; <List>|flatten;; <List>|flatten(1, true)
        <List>|select|list;; <List>|reject('<Test>')|list;; <List>|select('>', <Int>)|list;; <List>|map('upper')|list
        users|map(attribute=<Key>)|list;; users|map(attribute=<Key>, default=<Any>)|list;; <Any>|sequence
        users|selectattr(<Key>, '<Test>')|list;; users|rejectattr(<Key>, 'eq', <Any>)|list;; users|groupby(<Key>)|string
        <List>|batch(2, <Any>)|list;; <List>|slice(3, <Any>)|list;; <Dict>|dictsort;; <Dict>|dictsort(false, 'value')
        <Dict>|items|list;; <Dict>.items()|list;; <Dict>.values()|list;; <Str>.split();; <Str>.split(<Str>, <Small>)
        <Str>.rsplit(none, <Small>);; <Str>.split(maxsplit=1);; <Str>.rsplit(',', 1);; <Str>.splitlines(<Bool>)
        <Str>.partition(<Str>);; <Str>.rpartition(<Str>);; <List>|zip(<List>)|list;; range(<Small>, <Small>, 2)|list
        <List>|zip_longest(<Str>, fillvalue=0)|list;; ports|product(<List>)|list;; ports|permutations(2)|list
        words|combinations(3)|list;; ports|combinations_with_replacement(2)|list;; <List>|compress(<List>)|list
        <List>|sorted_ignorecase;; <Any>|to_entries;; range(40)|list|random_sample(7, <Str>);; range(40)|list|random_sample(2, name)
        <List>|random_shuffle(seed=<Str>);; [<Address>, <Address>]|ipaddr(<Option>);; <Address>|network_hosts
        [<Address>, <Address>]|ip_host;; <Address>|ipv4;; <Address>|ipwrap;; <List>|json_encode_list
        [<Address>]|filter_by_networks(['10.0.0.0/8', 'fe80::/10']);; (<Dict>.keys() - <List>)|sort"""),
    "Dict": rules("""{<Key>: <Any>, <Key>: <Any>};; dict(<Dict>, a=<Any>);; dict(<List>|zip(<List>));; <Dict>.copy()
        dict(**<Dict>);; <Dict>.copy()|set_dict_key_value('p:q', <Any>);; {}|append_dict_key_value(<Key>, <Any>)
        {'a': {}}|update_dict_key_value('a:b', <Dict>);; {}|extend_dict_key_value('a', <Any>)
        <List>|compare_lists(<List>);; dict(conf|compare_dicts(dict(<Dict>))|dictsort(true));; <Dict>|to_entries|from_entries
        <Any>|json|string|load_json;; <Any>|yaml|replace('?', '?')|load_yaml"""),
    "Other": rules("""<List>|first;; <List>|last;; <List>|min;; <List>|max;; (<List>)[<Small>];; (<Dict>)[<Key>]
        <Dict>.get(<Key>);; <Dict>.get(<Key>, <Any>);; <Dict>.a;; <Dict>|traverse(<Key>, <Any>);; <Any>|default(<Any>)
        <Any>|d(<Any>, true);; (<Any> and <Any>);; (<Any> or <Any>);; (<Any> if <Any> else <Any>);; (<Any>, <Any>)
        users|json_query(<Query>);; <Any>|attr('nope');; (<Any> + <Any>);; (<Any> * <Small>);; <Dict>.items()"""),
}

KINDS = list(BRANCHES)


def pick(dice: Dice, kind: str, depth: int) -> str:
    if kind == "Any" or (kind in KINDS and dice.chance(0.04)):
        kind = dice.choice(KINDS)
    if kind in KINDS and depth > 0 and dice.chance(0.3 + 0.35 * depth):
        return f"({dice.choice(BRANCHES[kind])})"
    return dice.choice(LEAVES[kind])


def generate(dice: Dice) -> Case:
    text = dice.expand("{{ <Any> }}", lambda kind, depth: pick(dice, kind, depth), dice.choice([1, 2, 2]))
    return Case(text, VARIABLES)
