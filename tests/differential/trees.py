"""Compares Brine with Salt on generated pillar trees and state trees.

Run it with the Python that Salt is installed in:

    VENV/bin/python tests/differential/trees.py --bin DIR [--seed N] [--cases N] [KIND...]
"""

import argparse
import ast
import json
import logging
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import salt.client  # type: ignore[import-untyped]
import salt.config  # type: ignore[import-untyped]

FAILED = "(an error)"

DIRECT = ["require", "require_any", "watch", "watch_any", "onchanges", "onchanges_any", "onfail", "onfail_all"]
INVERSE = ["require_in", "watch_in", "onchanges_in", "onfail_in"]


@dataclass
class Bench:
    """One folder of roots that both programs read."""

    root: Path
    programs: Path

    def write(self, files: dict[str, Any], **settings: Any) -> None:
        for old in self.root.glob("*/*.sls"):
            old.unlink()
        roots = {f"{kind}_roots": {"base": [str(self.root / kind)]} for kind in ("file", "pillar")}
        local = {"id": "web1", "file_client": "local", "root_dir": str(self.root), "fileserver_list_cache_time": 0}
        for path, data in {"etc/minion": local | roots | settings, **files}.items():
            (self.root / path).parent.mkdir(exist_ok=True)
            (self.root / path).write_text(json.dumps(data))

    def brine(self, *words: str) -> Any:
        command = [f"{self.programs}/salt-call", "-c", f"{self.root}/etc", "--out=raw", "--skip-grains", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return FAILED if done.returncode else done.stdout.strip()

    def salt(self) -> Any:
        options = salt.config.minion_config(str(self.root / "etc/minion"))
        options["skip_grains"] = True
        return salt.client.Caller(mopts=options)


def random_data(dice: random.Random, depth: int) -> Any:
    """`a` and `b` hold dictionaries and `l` a list, but now and then any of them holds a number."""
    shapes = {key: random_data(dice, depth - 1) if depth else 0 for key in "ab"}
    shapes |= {"l": dice.sample(range(5), 2), "n": dice.randrange(100)}
    return {key: value if dice.random() < 0.9 else 1 for key, value in shapes.items() if dice.random() < 0.7}


def compare_pillar(bench: Bench, dice: random.Random) -> tuple[Any, Any]:
    names = ["p0", "p1", "p2", "p3", "p4"]
    files: dict[str, Any] = {f"pillar/{name}.sls": random_data(dice, 2) for name in names}
    for own, data in zip(names, files.values()):
        includes = dice.sample([name for name in names if name != own], dice.choice([0, 0, 1, 2]))
        data["include"] = [name if dice.random() < 0.7 else {name: {"key": "a:b"}} for name in includes]
    rules = {glob: [{"order": dice.randrange(2)}, *dice.sample(names, 2)] for glob in ("*", "web*", "db*")}
    bench.write(
        files | {"pillar/top.sls": {"base": rules}},
        pillar_source_merging_strategy=dice.choice(["smart", "recurse", "none"]),
        pillar_merge_lists=dice.random() < 0.5,
        pillar_includes_override_sls=dice.random() < 0.3,
    )
    expected = bench.salt().cmd("pillar.items", unmask=True)
    return json.loads(json.dumps(expected)), unwrap(bench.brine("pillar.items", "unmask=True"))


def random_state(dice: random.Random, rank: int, ranked: list[str]) -> list[Any]:
    """Requisites run from higher ranks to lower ones, so that there is no cycle."""

    def some(ids: list[str]) -> list[Any]:
        return [dice.choice([other, {"test": other}]) for other in dice.sample(ids, min(len(ids), dice.randint(1, 2)))]

    earlier, later = ranked[:rank], ranked[rank + 1 :]
    choices: list[tuple[float, str, Any]] = [
        (0.2, "order", dice.choice([1, 5, 10003, 20000, -1, "first", "last"])),
        (0.2, "names", [f"{ranked[rank]}-b", {f"{ranked[rank]}-a": [{"text": "own"}]}]),
        (0.3, "text", ranked[rank]),
        (0.1, "use", [{"test": other} for other in earlier[:1]]),
        (0.05, "prereq", some(later)),
        *[(0.1, kind, some(earlier)) for kind in DIRECT],
        *[(0.06, kind, some(later)) for kind in INVERSE],
    ]
    return [{key: value} for chance, key, value in choices if value and dice.random() < chance]


def compare_states(bench: Bench, dice: random.Random) -> tuple[Any, Any]:
    names = ["f0", "f1", "f2"]
    ranked = dice.sample([f"s{number}" for number in range(9)], 9)
    files: dict[str, Any] = {name: {"include": dice.sample(names, dice.randrange(3))} for name in names}
    for state in sorted(ranked):
        files[dice.choice(names)][state] = {"test.nop": random_state(dice, ranked.index(state), ranked)}
    extended = dice.randrange(len(ranked))
    files["f0"]["extend"] = {ranked[extended]: {"test": random_state(dice, extended, ranked)}}
    files["top"] = {"base": {"*": dice.sample(names, 3)}}
    bench.write({f"file/{name}.sls": data for name, data in files.items()}, state_auto_order=dice.random() < 0.8)
    return low_view(bench.salt().cmd("state.show_lowstate")), low_view(unwrap(bench.brine("state.show_lowstate")))


def low_view(chunks: Any) -> Any:
    """Salt repeats entries of the requisite lists that `_in` forms fill, so lists compare as sets."""
    if not isinstance(chunks, list) or not all(isinstance(chunk, dict) for chunk in chunks):
        return FAILED

    def view(value: Any) -> Any:
        return sorted({json.dumps(item) for item in value}) if isinstance(value, list) else value

    return [{key: view(value) for key, value in sorted(chunk.items())} for chunk in chunks]


def unwrap(printed: str) -> Any:
    return printed if printed == FAILED else ast.literal_eval(printed)["local"]


KINDS: dict[str, Callable[[Bench, random.Random], tuple[Any, Any]]] = {
    "pillar": compare_pillar,
    "states": compare_states,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the folder with Brine's salt-call")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first case")
    parser.add_argument("--cases", type=int, default=100, help="how many cases of each kind")
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    flags = parser.parse_args()
    logging.disable()
    differences = refused = 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), flags.bin)
        for kind in flags.kinds or KINDS:
            for seed in range(flags.seed, flags.seed + flags.cases):
                expected, found = KINDS[kind](bench, random.Random(seed))
                refused += expected == found == FAILED
                if expected != found:
                    differences += 1
                    sources = {path.name: path.read_text() for path in sorted(bench.root.glob("*/*.sls"))}
                    print(f"{kind} {seed}: {sources}\n  Salt:  {expected}\n  Brine: {found}", flush=True)
    print(f"{differences} differences; both programs refused {refused} cases")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
