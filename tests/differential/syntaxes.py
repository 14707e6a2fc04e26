"""Cases for the small languages: white space control, format strings and regular expressions."""

import json
import re

from cases import Case, Dice, rules

GAPS = [" ", "  ", "\t", "\n", "\n", "\r\n", "\n\n", "a", "{", "}", "#", "%", "é"]
TAGS = rules("""{%~ if true ~%}_{%~ endif ~%};; {{~ 'v' ~}};; {#~ note ~#};; {%~ raw ~%}_{{ r }}_{%~ endraw ~%}
    {%~ set a = {'k': {}} ~%};; {{ "}}" }}""") + ["\n_%% if true:_\n_%% endif\n", "_## note_\n"]

PERCENT = [*"-+ #0", "5", "12", ".", ".0", ".3", "*", "l"]
SPECS = [*"<>^=+ #0,_", "*^", "0>", "7", "12", ".0", ".2", ".10"]
NUMBERS = rules("0;; 7;; -42;; 1234567;; true;; 0.0;; -1.5;; 2.5;; 1e-7;; 1e21;; 99999.95;; 'é';; 'text';; none")

ATOMS = [*"abc.^$|()*+?{}[]- \n#é", "(a)", "(?:b|)", "(?P<n>.)", "(?P=n)", "[a-c]", "[^a]", r"[\w-]", "[]a]", "*?"]
ATOMS += [r"\d", r"\w", r"\W", r"\s", r"\b", r"\A", r"\Z", r"\1", r"\.", r"\<", r"\x41", "{2}", "{,2}", "{1,}", "++"]
ATOMS += ["(?=a).", "(?!b).", "(?<=a).", "(?<!b).", "(?i:A)", "(?#c)", "(a)?(?(1)b|c)", "(?>a*)"]
FLAGS = ["", "", "", "(?i)", "(?m)", "(?s)", "(?x)", "(?a)"]
REPLACEMENTS = ["-", "$1", r"\1", r"\g<0>", r"\g<n>", r"\n", "\\\\", r"\.", r"\0", r"\q"]


def white_space(dice: Dice) -> Case:
    options: dict[str, object] = {name: dice.chance(0.5) for name in ("trim_blocks", "lstrip_blocks")}
    options["keep_trailing_newline"] = dice.chance(0.2)
    options["newline_sequence"] = dice.choice(["\n", "\n", "\r\n"])
    if dice.chance(0.5):
        options |= {"line_statement_prefix": "%%", "line_comment_prefix": "##"}
    holes = {"~": lambda: dice.choice(["", "", "", "-", "+"]), "_": lambda: dice.soup([*GAPS, "", ""], 3)}
    text = "".join(holes[c]() if c in holes else c for c in dice.soup([*TAGS, "_", "_"], 5))
    # Salt lets a file end in a bare `{#`, and Brine reports it.
    text = re.sub(r"\{[#%](\r?\n)?\Z", "", text)
    if dice.chance(0.3):
        return Case(f"{dice.choice(['', '#!jinja|yaml' + chr(10)])}#jinja2: {json.dumps(options)}\n{text}")
    return Case(text, settings={"jinja_env": options})


def formats(dice: Dice) -> Case:
    value = dice.choice(NUMBERS)
    if dice.chance(0.5):
        field = "".join(piece for piece in PERCENT if dice.chance(0.15)) + dice.choice("srdixXoeEfgGc%a")
        return Case(f"{{{{ '[%{field}]' % ({'6, ' * field.count('*')}{value},) }}}}")
    spec = "".join(piece for piece in SPECS if dice.chance(0.12)) + dice.choice([*"sdbxXoeEfFgGn%c", "", "", ""])
    return Case(f"{{{{ '[{{{dice.choice(['', '', '0', '!r'])}:{spec}}}]'.format({value}) }}}}")


def regexes(dice: Dice) -> Case:
    variables: dict[str, object] = {
        "pattern": dice.choice(FLAGS) + dice.soup(ATOMS, 4),
        "text": dice.soup([*"aabbcA1 .\né-<"], 8),
        "new": dice.soup(REPLACEMENTS, 2),
    }
    call = dice.choice(["regex_search(pattern", "regex_match(pattern", "regex_replace(pattern, new"])
    return Case(f"{{{{ [text|{call}, multiline={dice.chance(0.3)})] }}}}", variables)
