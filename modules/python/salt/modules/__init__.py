"""Brine's execution modules under the names of Salt's files, which grains import for want of `__salt__`."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, Callable

from brine_bridge import native, scene

FILE_NAMES = {"cmd": "cmdmod", "user": "useradd", "group": "groupadd", "ini": "ini_manage", "sys": "sysmod"}
QUIET = {"_run_quiet": "run", "_run_all_quiet": "run_all", "_retcode_quiet": "retcode"}


def _module(name: str) -> ModuleType:
    def function(attribute: str) -> Callable[..., Any]:
        found = native.function(f"{name}.{QUIET.get(attribute, attribute)}")
        if found is None:
            raise AttributeError(f"Brine has no `{name}.{attribute}`; install Salt on this machine")
        return found

    module = ModuleType(f"{__name__}.{FILE_NAMES.get(name, name)}")
    vars(module)["__getattr__"] = function
    return module


for _each in map(_module, {name.partition(".")[0] for name in scene.native["functions"]}):
    sys.modules[_each.__name__] = globals()[_each.__name__.rpartition(".")[2]] = _each
