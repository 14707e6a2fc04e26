"""The parts of Salt's library that users' modules commonly import, for machines without Salt."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Callable


def lazy_submodules(package: str) -> Callable[[str], ModuleType]:
    """Modules use submodules that they never import, since Salt has always imported those already."""

    def submodule(name: str) -> ModuleType:
        try:
            return importlib.import_module(f"{package}.{name}")
        except ModuleNotFoundError:
            raise AttributeError(f"Brine does not provide `{package}.{name}`; install Salt on this machine") from None

    return submodule


__getattr__ = lazy_submodules(__name__)
