"""The first code that a worker runs: it reads the other sources from standard input, and makes them importable."""

from __future__ import annotations

import importlib
import importlib.util
import json
import linecache
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class Bundle:
    """Finds and loads modules whose sources are in memory, by paths such as `salt/utils/files.py`."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in self.sources:
                return ModuleSpec(name, self, loader_state=path, is_package=path != f"{stem}.py")  # type: ignore[arg-type]
        return None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__spec__.loader_state if module.__spec__ else ""
        source, shown = self.sources[path], f"brine:{path}"
        linecache.cache[shown] = (len(source), None, source.splitlines(True), shown)
        exec(compile(source, shown, "exec", dont_inherit=True), vars(module))  # noqa: S102


def start() -> None:
    # A stale byte code file would hide an edit that was synced within the same second.
    sys.dont_write_bytecode = True
    order = json.loads(sys.stdin.buffer.readline())
    found = importlib.util.find_spec("salt") if order["use_salt"] else None
    has_salt = bool(found and found.origin and found.submodule_search_locations)
    sources = {path: text for path, text in order["sources"].items() if not (has_salt and path.startswith("salt/"))}
    sys.meta_path.insert(0, Bundle(sources))
    importlib.import_module("brine_bridge.main").run(has_salt, order)


start()
