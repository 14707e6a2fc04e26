"""The loaders that modules make for themselves."""

from __future__ import annotations

import functools
from typing import Any

from brine_bridge import dunders, native, scene


def minion_mods(*_: Any, **__: Any) -> dunders.Functions:
    return dunders.functions


def utils(*_: Any, **__: Any) -> dunders.Functions:
    return dunders.utils


def grains(*_: Any, **__: Any) -> dict[str, Any]:
    return dict(scene.grains)


def matchers(*_: Any, **__: Any) -> dict[str, Any]:
    """They match the machine whose grains and pillar the module sees."""
    kinds = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar", "pillar_pcre")
    return {f"{kind}_match.match": functools.partial(native.call, f"match.{kind}") for kind in kinds}
