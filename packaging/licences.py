#!/usr/bin/env python3
"""Check the licences of Brine's dependencies, or print the notices that they ask for.

licences.py check
licences.py notices PROGRAM    # with those of the conda-forge libraries that PROGRAM loads
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]

# These ask for no more than a notice.
ALLOWED = {
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
    "bzip2-1.0.6",
}

NOTICE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice)(?!.*\.rs$)", re.IGNORECASE)
NOT_COMPILED = {".github", "assets", "contrib", "examples", "programs", "tests"}
# RocksDB offers these beside the Apache License, which is the one that Brine takes.
GNU_LICENCE = re.compile(r"\s*GNU (AFFERO )?GENERAL PUBLIC LICENSE")

MIT = """\
Permission is hereby granted, free of charge, to any person obtaining a copy of this software and associated
documentation files (the "Software"), to deal in the Software without restriction, including without limitation the
rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell copies of the Software, and to permit
persons to whom the Software is furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all copies or substantial portions of the
Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT LIMITED TO THE
WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR
COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR
OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.
"""


@dataclass(frozen=True)
class Crate:
    name: str
    version: str
    licence: str
    authors: list[str]
    folder: Path

    def __str__(self) -> str:
        return f"{self.name} {self.version} ({self.licence or 'no licence'})"


def output(*command: str) -> str:
    return subprocess.run(command, cwd=TOP, check=True, text=True, stdout=subprocess.PIPE).stdout


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def crates(*selection: str) -> list[Crate]:
    """Others' crates in this `cargo tree`. The metadata alone also has those behind features that are off."""
    tree = output("cargo", "tree", "--locked", "--prefix=none", *selection)
    built = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    metadata = output("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple")
    return [
        Crate(it["name"], it["version"], it["license"] or "", it["authors"], Path(it["manifest_path"]).parent)
        for it in json.loads(metadata)["packages"]
        if it["source"] and (it["name"], it["version"]) in built
    ]


def is_met(expression: str, licences: set[str]) -> bool:
    """Whether these licences satisfy an SPDX expression. Older crates write `/` for OR."""
    if inner := re.search(r"\(([^()]*)\)", expression):
        verdict = min(licences) if is_met(inner[1], licences) else "unmet"
        return is_met(expression.replace(inner[0], verdict), licences)
    choices = re.split(r" OR |/", expression)
    return any(all(name.strip() in licences for name in choice.split(" AND ")) for choice in choices)


def crate_texts(crate: Crate) -> Iterator[str]:
    """Its own licence files, and those of the code that it bundles."""
    files = sorted(path for path in crate.folder.rglob("*") if NOTICE_FILE.match(path.name) and path.is_file())
    texts = (read(path) for path in files if NOT_COMPILED.isdisjoint(path.relative_to(crate.folder).parts))
    yield from (text for text in texts if not GNU_LICENCE.match(text))
    if all(path.parent != crate.folder for path in files):
        yield standard_text(crate)


def standard_text(crate: Crate) -> str:
    """For a crate that was published without its licence file."""
    if is_met(crate.licence, {"Apache-2.0"}):
        return read(TOP / "LICENSE")
    if not is_met(crate.licence, {"MIT"}):
        sys.exit(f"error: {crate} has no licence file\nhint: add the text to packaging/licences.py")
    sources = "\n".join(read(path) for path in crate.folder.rglob("*.rs"))
    holders = sorted(set(re.findall(r"^// (Copyright .*)", sources, re.MULTILINE)))
    holders = holders or [f"Copyright {name}" for name in crate.authors or [f"the authors of {crate.name}"]]
    return "\n".join([*holders, "", MIT])


def gpl_3() -> Path:
    """GCC's libraries come with their exception to this licence, but not with its text."""
    copies = [Path("/usr/share/common-licenses/GPL-3"), Path("/usr/share/licenses/libgcc/COPYING3")]
    return next(filter(Path.exists, copies), None) or sys.exit(f"error: {copies[0]} and {copies[1]} are missing")


def library_texts(program: Path) -> Iterator[tuple[str, str]]:
    """The titles and licence texts of the conda packages whose libraries the program loads."""
    loaded = {Path(path).resolve() for path in re.findall(r"=> (/.*) \(0x", output("ldd", str(program)))}
    for prefix in sorted({library.parents[1] for library in loaded}):
        for record in sorted(prefix.glob("conda-meta/*.json")):
            package = json.loads(read(record))
            if loaded.isdisjoint(prefix / file for file in package["files"]):
                continue
            title = f"{package['name']} {package['version']}, as built by conda-forge ({package['license']})"
            folder = Path(package["extracted_package_dir"], "info/licenses")
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            files += [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
            if not files:
                sys.exit(f"error: {folder} lacks the licence of {title}\nhint: delete {prefix}, and build again")
            if package["license"].startswith("GPL-3.0"):
                files.append(gpl_3())
            yield from ((title, read(path)) for path in files)


def check() -> None:
    found = crates("--workspace", "--all-features")
    if refused := [crate for crate in found if not is_met(crate.licence, ALLOWED)]:
        errors = "".join(f"error: {crate} has no licence that Brine allows\n" for crate in refused)
        sys.exit(errors + "hint: `cargo tree -i NAME` shows what needs it; packaging/licences.py has the list")
    for crate in found:
        list(crate_texts(crate))  # Fails here, and not first in `make package`, if a text is missing.


def notices(program: Path) -> None:
    linked = crates("--edges=normal,no-proc-macro")
    entries = [("The Rust standard library (MIT OR Apache-2.0)", read(TOP / "LICENSE"))]
    entries += [(str(crate), text) for crate in linked for text in crate_texts(crate)]
    entries += library_texts(program)
    # Most texts differ only in their white space, and are printed once.
    groups: dict[str, tuple[str, set[str]]] = {}
    for title, text in entries:
        groups.setdefault("".join(text.split()), (text, set()))[1].add(title)
    print("Brine's programs are built with the work of others. Each text below follows the names that it covers.")
    for text, titles in groups.values():
        print("", "=" * 79, *sorted(titles), "-" * 79, text.strip("\n"), sep="\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["check"]:
        check()
    elif len(sys.argv) == 3 and sys.argv[1] == "notices":
        notices(Path(sys.argv[2]).resolve())
    else:
        sys.exit(__doc__)
