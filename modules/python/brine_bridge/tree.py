"""Loading the user's own modules of one kind, each only when a function is looked for."""

from __future__ import annotations

import collections
import functools
import importlib.util
import inspect
import logging
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Callable

from . import errors, scene

log = logging.getLogger(__name__)
PACKAGE = "brine_tree"


class Loader:
    def __init__(self, kind: str, dunders: dict[str, Any]) -> None:
        self.kind, self.dunders = kind, dunders
        self.functions: dict[str, Callable[..., Any]] = {}
        #: Why a module is not there, by its file's name and by its virtual name.
        self.refusals: dict[str, str] = {}
        self.modules: list[ModuleType] = []
        self.pending: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        self.changes = 0
        scene.on_reload.append(self.forget)

    def forget(self) -> None:
        self.functions, self.refusals, self.modules, self.refused = {}, {}, [], {}
        self.pending = {}
        for name, path in self._files():
            self.pending.setdefault(name, path)

    def find(self, name: str) -> Callable[..., Any] | None:
        if name not in self.functions and self.changes != scene.counters["changes"]:
            # A state may have installed what a module was missing.
            self.changes = scene.counters["changes"]
            importlib.invalidate_caches()
            self.pending, self.refused = {**self.refused, **self.pending}, {}
        module = name.partition(".")[0]
        for file in sorted(self.pending, key=lambda file: (file != module, module not in file)):
            if name in self.functions:
                break
            self._load(file)
        return self.functions.get(name)

    def all(self) -> dict[str, Callable[..., Any]]:
        for file in list(self.pending):
            self._load(file)
        return self.functions

    def inject(self, names: dict[str, Any]) -> None:
        """Sets global names in all modules, loaded or not."""
        self.dunders.update(names)
        for module in self.modules:
            vars(module).update(names)

    def _files(self) -> Iterator[tuple[str, str]]:
        for folder in filter(os.path.isdir, scene.folders.get(self.kind, [])):
            for entry in sorted(os.listdir(folder)):
                name, suffix = os.path.splitext(entry)
                path = os.path.join(folder, entry, *([] if suffix else ["__init__.py"]))
                if not name.startswith(("_", ".")) and path.endswith(".py") and os.path.isfile(path):
                    yield name, path

    def _load(self, file: str) -> None:
        path = self.pending.pop(file, None)
        if path is None:  # Another module's `__virtual__` has had it loaded meanwhile.
            return
        try:
            module = self._import(file, path)
            name, reason = _virtual_name(module, file)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - one broken file must not hide the others.
            level = logging.DEBUG if isinstance(error, ImportError) and self.kind != "grains" else logging.ERROR
            log.log(level, "cannot load %s: %s", path, errors.with_traceback(error))
            self.refused[file] = path
            self.refusals[file] = f"'{file}' failed to load: {errors.summary(error)}"
            return
        if name is None:
            self.refused[file] = path
            for known_as in (file, getattr(module, "__virtualname__", file)):
                self.refusals[known_as] = f"'{known_as}' __virtual__ returned False" + (f": {reason}" if reason else "")
            return
        self.modules.append(module)
        for known_as in (name, *getattr(module, "__virtual_aliases__", ())):
            self.refusals.pop(known_as, None)
            for function_name, function in _public_functions(module):
                self.functions.setdefault(f"{known_as}.{function_name}", function)
        depends = getattr(sys.modules.get("salt.utils.decorators"), "Depends", None)
        if depends:  # Salt's own decorator only takes notes, for its loader to act on.
            depends.enforce_dependencies(self.functions, self.kind, file)

    def _import(self, file: str, path: str) -> ModuleType:
        spec = importlib.util.spec_from_file_location(f"{PACKAGE}.{self.kind}.{file}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        vars(module).update(self.dunders)
        sys.path.append(os.path.dirname(path))
        try:
            spec.loader.exec_module(module)
        finally:
            sys.path.remove(os.path.dirname(path))
        defaults = vars(module)["__opts__"]
        vars(module).update(self.dunders)
        if defaults and defaults is not scene.opts:
            vars(module)["__opts__"] = collections.ChainMap(scene.opts, defaults)
        if inspect.isfunction(vars(module).get("__init__")):
            vars(module)["__init__"](scene.opts)
        return module


def _virtual_name(module: ModuleType, file: str) -> tuple[str | None, str | None]:
    """The name to load a module under, or else the reason that it gives for staying away."""
    answer = getattr(module, "__virtual__", lambda: file)()
    answer, reason = answer[:2] if isinstance(answer, tuple) else (answer, None)
    if not answer:
        return None, reason
    return answer if isinstance(answer, str) else getattr(module, "__virtualname__", file), None


def _public_functions(module: ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    names = getattr(module, "__load__", None) or getattr(module, "__all__", None) or dir(module)
    for name in names:
        function: Any = getattr(module, name)
        is_own = inspect.isfunction(function) and (function.__module__ or "").startswith(PACKAGE)
        if not name.startswith("_") and (is_own or isinstance(function, functools.partial)):
            if name in getattr(module, "__outputter__", ()):
                function.__outputter__ = module.__outputter__[name]
            yield getattr(module, "__func_alias__", {}).get(name, name), function
