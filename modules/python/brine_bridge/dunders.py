"""`__salt__`, `__states__` and their kin: who provides a function, in which order."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Callable, MutableMapping, Optional

from . import native, scene, tree
from .installed import Installed

Function = Callable[..., Any]
Source = Callable[[str], Optional[Function]]


class Functions(MutableMapping[str, Function]):
    """Functions by `["module.name"]` or `.module.name`, from the first source that has them."""

    def __init__(self, names: Callable[[], Iterable[str]], *sources: Source) -> None:
        self._names, self._sources = names, sources
        self._assigned: dict[str, Function] = {}

    def __getitem__(self, name: str) -> Function:
        if name in self._assigned:
            return self._assigned[name]
        for source in self._sources if isinstance(name, str) and "." in name else ():
            if (function := source(name)) is not None:
                return function
        raise KeyError(name)

    def __setitem__(self, name: str, function: Function) -> None:
        self._assigned[name] = function

    def __delitem__(self, name: str) -> None:
        del self._assigned[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._names(), *self._assigned}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, module: str) -> _Module:
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def value(self) -> Functions:
        return self


class _Module:
    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, name: str) -> Function:
        try:
            return self._functions[f"{self._name}.{name}"]
        except KeyError:
            raise AttributeError(f"'{self._name}.{name}' is not available") from None


def _imported(package: str) -> Source:
    def find(name: str) -> Function | None:
        module, _, function = name.partition(".")
        try:
            return getattr(importlib.import_module(f"{package}.{module}"), function, None)
        except ImportError:
            return None

    return find


def _of_tree(kind: str) -> Source:
    return lambda name: loaders[kind].find(name)


def _overriding(kind: str, native_kind: str) -> Source:
    """No file is loaded for one of Brine's own functions, unless Brine has seen that one may replace it."""

    def find(name: str) -> Function | None:
        is_settled = name in scene.native[native_kind] and name not in scene.overridden[kind]
        return None if is_settled else loaders[kind].find(name)

    return find


def _of_salt(kind: str) -> Source:
    return lambda name: salt.find(kind, name)


def _bridging_runner(name: str) -> Function | None:
    """The two runners through which others reach execution functions: on the master, and on agents."""
    bridging: dict[str, Function] = {
        "salt.cmd": lambda fun, *args, **kwargs: functions[fun](*args, **kwargs),
        "salt.execute": native.publish,
    }
    return bridging.get(name)


def _names(kind: str, native_kind: str) -> Callable[[], Iterable[str]]:
    return lambda: [*scene.native[native_kind], *loaders[kind].all()]


def _reload() -> None:
    """Makes `_utils` importable, anew."""
    folders = tuple(scene.folders.get("utils", []))
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__dict__", {}).get("__file__") or "").startswith(folders):
            del sys.modules[name]
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    importlib.invalidate_caches()


_own_functions, _own_states = _overriding("modules", "functions"), _overriding("states", "states")
_function_names, _state_names = _names("modules", "functions"), _names("states", "states")

functions = Functions(_function_names, _own_functions, native.function, _of_salt("modules"))
states = Functions(_state_names, _own_states, native.state, _of_salt("states"))
runners = Functions(_names("runners", "runners"), native.runner, _of_tree("runners"), _bridging_runner)
utils = Functions(lambda: loaders["utils"].all(), _of_tree("utils"), _of_salt("utils"), _imported("salt.utils"))
serializers = Functions(lambda: loaders["serializers"].all(), _of_tree("serializers"), _imported("salt.serializers"))

# Salt's modules rely on each other's every detail, so for them Salt's come before Brine's.
salt = Installed(
    functions=Functions(_function_names, _own_functions, _of_salt("modules"), native.function),
    states=Functions(_state_names, _own_states, _of_salt("states"), native.state),
)

COMMON: dict[str, Any] = {
    "__opts__": scene.opts,
    "__grains__": scene.grains,
    "__pillar__": scene.pillar,
    "__context__": scene.context,
    "__salt__": functions,
    "__utils__": utils,
    "__proxy__": {},
}
_PARTICULAR: dict[str, dict[str, Any]] = {
    "modules": {},
    "grains": {},
    "pillar": {},
    "utils": {},
    "serializers": {},
    "renderers": {"__states__": states},
    "states": {"__states__": states, "__serializers__": serializers, "__env__": "base"},
    "runners": {"__salt__": runners},
}
scene.on_reload.append(_reload)
loaders: dict[str, tree.Loader] = {kind: tree.Loader(kind, {**COMMON, **own}) for kind, own in _PARTICULAR.items()}
