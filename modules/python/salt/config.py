"""The settings. Whichever file is asked for, they are those of the program that runs the module."""

from __future__ import annotations

from typing import Any

from brine_bridge import scene


def minion_config(*_: Any, **__: Any) -> dict[str, Any]:
    return dict(scene.opts)


master_config = client_config = minion_config
