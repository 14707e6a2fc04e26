"""YAML documents, each read and then written again."""

from cases import Case, Dice, rules

# Characters above U+FFFF are left out: Brine writes them as they are, and Salt escapes them.
SCALARS = rules(r"""a;; two words;; yes;; No;; on;; y;; ~;; null;; None;; 0;; -7;; 0644;; -0644;; 08;; 0x1F;; 0o7;; 0b11
    1_000;; 12:30;; 80:80;; 1.10;; 1e3;; 1.0e+3;; .5;; -.inf;; .NaN;; 2001-12-14;; 2001-12-14 21:59:43;; é日;; =
    'it''s';; "tab\t\u00e9\n";; '';; "0644";; u'x';; a#b;; a # note;; http://x/y;; !!str 12;; !!int "7";; !!float 1
    !!binary aGk=;; !!null '';; &one 1;; *one;; 12345678901234567890123;; 1.2.3;; +1;; @a;; a: b;; ' lead'""")
DIGITS = [*"0011789_.:-+eExob"]
DAMAGE = [*" \t\n:-#[]{},'\"&*?|>", "\r\n", "---\n", "...\n", "<<: "]


def scalar(dice: Dice) -> str:
    return dice.soup(DIGITS, 6) if dice.chance(0.25) else dice.choice(SCALARS)


def key(dice: Dice) -> str:
    return scalar(dice) if dice.chance(0.15) else dice.soup("abcdef", 3)


def flow(dice: Dice, depth: int) -> str:
    if depth == 0 or dice.chance(0.6):
        return scalar(dice)
    items = [flow(dice, depth - 1) for _ in range(dice.randint(0, 3))]
    if dice.chance(0.5):
        return f"[{', '.join(items)}]"
    return "{" + ", ".join(f"{key(dice)}: {item}" for item in items) + "}"


def block(dice: Dice, indent: str, depth: int) -> str:
    """What follows a key's colon or an item's dash."""
    if depth == 0 or dice.chance(0.4):
        return f" {flow(dice, 2)}\n"
    if dice.chance(0.2):
        lines = dice.soup([f"{indent}text here\n", f"{indent}  deeper\n", "\n", f"{indent}{'long ' * 20}\n"], 3)
        return f" {dice.choice('|>')}{dice.choice(['', '-', '+'])}\n{lines}"
    is_list = dice.chance(0.4)
    heads = ["-" if is_list else f"{key(dice)}:" for _ in range(dice.randint(1, 3))]
    merge = f"{indent}<<: {dice.choice(['*base', '[*base, {z: 1}]'])}\n" if not is_list and dice.chance(0.2) else ""
    return "\n" + merge + "".join(indent + head + block(dice, indent + "  ", depth - 1) for head in heads)


def generate(dice: Dice) -> Case:
    text = "base: &base {a: 1, b: [2]}\ndata:" + block(dice, "  ", 3)
    if dice.chance(0.25):
        at = dice.randrange(len(text))
        text = text[:at] + dice.choice(DAMAGE) + text[at + dice.randint(0, 1) :]
    shown = dice.choice(["string", "string", "yaml", "yaml(false)"])
    return Case(f"{{{{ text|load_yaml|{shown} }}}}", {"text": text})
