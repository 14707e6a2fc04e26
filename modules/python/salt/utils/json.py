"""JSON that keeps every script's letters as they are."""

from __future__ import annotations

import functools
import json
from typing import Any

load, loads = json.load, json.loads
dump = functools.partial(json.dump, ensure_ascii=False)
dumps = functools.partial(json.dumps, ensure_ascii=False)


def find_json(raw: str) -> Any:
    """The first object or list in text that has other output around it."""
    for start in (at for at, letter in enumerate(raw) if letter in "{["):
        try:
            return json.JSONDecoder().raw_decode(raw, start)[0]
        except ValueError:
            continue
    raise ValueError("the text holds no JSON")
