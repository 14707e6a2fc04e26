"""Web requests."""

from __future__ import annotations

from typing import Any

from brine_bridge import native


def query(url: str, method: str = "GET", opts: Any = None, **options: Any) -> Any:
    return native.call("http.query", url, method=method, **options)
