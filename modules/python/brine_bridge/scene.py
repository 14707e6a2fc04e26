"""What modules see of the job. Brine sends each part when it has changed, and it is replaced in place."""

from __future__ import annotations

import os
from typing import Any, Callable, Dict


class Dunder(Dict[Any, Any]):
    def value(self) -> Dunder:
        """Salt's dunders are proxies, which modules unwrap with this."""
        return self


opts, grains, pillar, context = Dunder(), Dunder(), Dunder(), Dunder()
#: For each kind of module, the folders that hold the user's own.
folders: dict[str, list[str]] = {}
#: For `modules` and `states`, the names of Brine's own that those folders may replace.
overridden: dict[str, list[str]] = {}
#: What never changes in a worker: the names of Brine's `functions`, `states`, `runners` and so on.
native: dict[str, frozenset[str]] = {}
#: The number of states that have changed the machine so far.
counters = {"changes": 0}
#: Called when all modules must be loaded anew.
on_reload: list[Callable[[], None]] = []
#: Called when the settings have been replaced.
on_settings: list[Callable[[], None]] = []
_PARTS: dict[str, dict[Any, Any]] = {
    "opts": opts,
    "grains": grains,
    "pillar": pillar,
    "folders": folders,
    "overridden": overridden,
}


def update(parts: dict[str, Any]) -> None:
    for name, held in _PARTS.items():
        if name in parts:
            held.clear()
            held.update(parts[name])
    opts.update(grains=grains, pillar=pillar)
    if "environ" in parts:
        for name in set(os.environ) - set(parts["environ"]):
            del os.environ[name]
        os.environ.update(parts["environ"])
    counters["changes"] = parts["changes"]
    for hook in (on_settings if "opts" in parts else []) + (on_reload if "folders" in parts else []):
        hook()
