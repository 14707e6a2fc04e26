"""Functions under other names."""

from __future__ import annotations

import functools
from typing import Any, Callable


def alias_function(fun: Callable[..., Any], name: str, doc: str | None = None) -> Callable[..., Any]:
    @functools.wraps(fun)
    def alias(*args: Any, **kwargs: Any) -> Any:
        return fun(*args, **kwargs)

    alias.__name__, alias.__doc__ = name, doc or fun.__doc__
    return alias
