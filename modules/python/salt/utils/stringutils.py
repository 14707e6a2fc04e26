"""Text and bytes."""

from __future__ import annotations

import difflib
import fnmatch
import re
from typing import Any


def to_str(s: Any, encoding: str | None = None, errors: str = "strict") -> str:
    return s if isinstance(s, str) else str(s, encoding or "utf-8", errors)


to_unicode = to_str


def to_bytes(s: Any, encoding: str | None = None, errors: str = "strict") -> bytes:
    return bytes(s) if isinstance(s, (bytes, bytearray)) else bytes(s, encoding or "utf-8", errors)


def to_num(text: Any) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def to_none(text: Any) -> Any:
    return None if str(text).lower() == "none" else text


def is_quoted(value: Any) -> str:
    is_text = isinstance(value, str) and len(value) > 1
    return str(value[0]) if is_text and value[0] == value[-1] and value[0] in "'\"" else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def expr_match(line: str, expr: str) -> bool:
    """Whether `expr` matches all of `line`, as a glob or as a regular expression."""
    try:
        return fnmatch.fnmatch(line, expr) or bool(re.fullmatch(expr, line))
    except re.error:
        return False


def get_diff(a: Any, b: Any, *args: Any, **kwargs: Any) -> str:
    return "".join(difflib.unified_diff(list(map(to_str, a)), list(map(to_str, b)), *args, **kwargs))
