"""JSON."""

from __future__ import annotations

from typing import Any

import salt.utils.json

serialize = salt.utils.json.dumps


def deserialize(source: Any, **options: Any) -> Any:
    return salt.utils.json.loads(source.read() if hasattr(source, "read") else source, **options)
