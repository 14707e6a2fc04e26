"""Functions' arguments."""

from __future__ import annotations

import shlex
from typing import Any, Callable

import salt.exceptions


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {name: value for name, value in kwargs.items() if not name.startswith("__")}


def invalid_kwargs(invalid_kwargs: Any, raise_exc: bool = True) -> str:
    if isinstance(invalid_kwargs, dict):
        invalid_kwargs = [f"{name}={value}" for name, value in invalid_kwargs.items()]
    message = f"The following keyword arguments are not valid: {', '.join(invalid_kwargs)}"
    if raise_exc:
        raise salt.exceptions.SaltInvocationError(message)
    return message


def shlex_split(s: Any, **kwargs: Any) -> Any:
    return shlex.split(s, **kwargs) if isinstance(s, str) else s


def split_input(val: Any, mapper: Callable[[Any], Any] | None = None) -> list[Any]:
    items = val if isinstance(val, list) else [item.strip() for item in str(val).split(",")]
    return list(map(mapper, items)) if mapper else items
