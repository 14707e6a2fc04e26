"""Renders generated templates and YAML with Salt and with Brine, and prints where they differ.

Run it with the Python that has Salt installed. It fails if Brine changes anything that Salt renders.
"""

import argparse
import copy
import dataclasses
import json
import logging
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, OrderedDict
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import documents
import expressions
import programs
import salt.utils.templates  # type: ignore[import-untyped]
import syntaxes
from cases import Case, Dice
from salt.exceptions import SaltRenderError  # type: ignore[import-untyped]

GENERATORS: dict[str, Callable[[Dice], Case]] = {
    "expressions": expressions.generate,
    "programs": programs.generate,
    "white-space": syntaxes.white_space,
    "formats": syntaxes.formats,
    "regexes": syntaxes.regexes,
    "yaml": documents.generate,
}

# Salt prints some objects with their address, and writes others to YAML as NULL.
UNMATCHABLE = re.compile(r" at 0[xX][0-9a-fA-F]+|NULL")
# Its order changes from one run of Python to the next.
SET_OF_STRINGS = re.compile(r"\{'[^']*', ")

DIFFERENT = "different"
LENIENT = "refused by Salt alone"

Outcome = dict[str, str]


def with_salt(case: Case, cache: Path) -> Outcome:
    settings = {"cachedir": str(cache), "file_roots": {}, **copy.deepcopy(case.settings)}
    # Salt's loader asks this client to fill the cache, which already holds the files.
    client = SimpleNamespace(opts=settings, get_file=lambda *_: True)
    # Variables that come from an SLS file are made of ordered dictionaries.
    variables = json.loads(json.dumps(case.variables), object_pairs_hook=OrderedDict)
    context = {"opts": settings, "saltenv": "base", "fileclient": client, **variables}
    if "sls" in context:
        context |= salt.utils.templates.generate_sls_context("app/init.sls", context["sls"])
    try:
        return {"output": salt.utils.templates.render_jinja_tmpl(case.text, context)}
    except SaltRenderError as error:
        return {"error": str(error).partition("\n")[0]}


def with_brine(program: Path, cases: list[Case], root: Path) -> list[Outcome]:
    batch = json.dumps([dataclasses.asdict(case) for case in cases])
    done = subprocess.run([program, root], input=batch, stdout=subprocess.PIPE, text=True, check=True)
    outcomes: list[Outcome] = json.loads(done.stdout)
    return outcomes


def judge(expected: Outcome, actual: Outcome) -> str:
    if "error" in expected:
        return "refused by both" if "error" in actual else LENIENT
    if expected == actual:
        return "equal"
    output = expected["output"]
    is_reordered_set = SET_OF_STRINGS.search(output) and sorted(output) == sorted(actual.get("output", ""))
    return "not comparable" if is_reordered_set or UNMATCHABLE.search(output) else DIFFERENT


def compare(name: str, cases: list[Case], options: argparse.Namespace, cache: Path) -> int:
    """Prints each difference and a summary. Returns how many there were."""
    tally: Counter[str] = Counter()
    for case, actual in zip(cases, with_brine(options.program, cases, cache / "files/base"), strict=True):
        expected = with_salt(case, cache)
        verdict = judge(expected, actual)
        tally[verdict] += 1
        if verdict == DIFFERENT or (verdict == LENIENT and options.lenient):
            given = {} if case.variables is expressions.VARIABLES else case.variables
            print(f"{case.text!r} {given or ''} {case.settings or ''}\n  salt:  {expected}\n  brine: {actual}")
    print(f"{name}: " + ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return tally[DIFFERENT]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built example `render_batch` of brine-sls")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2000, help="cases from each generator")
    parser.add_argument("--only", choices=GENERATORS, action="append", help="a generator to use")
    parser.add_argument("--lenient", action="store_true", help="also print what only Salt refuses")
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    differences = 0
    with tempfile.TemporaryDirectory() as cache:
        for name, text in programs.FILES.items():
            path = Path(cache, "files/base", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        for name in options.only or GENERATORS:
            dice = Dice(f"{name} {options.seed}")
            cases = [GENERATORS[name](dice) for _ in range(options.count)]
            differences += compare(name, cases, options, Path(cache))
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
