"""Brine's own functions, states and runners, as Python callables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from . import scene
from .link import brine


def function(name: str) -> Callable[..., Any] | None:
    return _proxy("function", name) if name in scene.native["functions"] else None


def runner(name: str) -> Callable[..., Any] | None:
    return _proxy("runner", name) if name in scene.native["runners"] else None


def state(name: str) -> Callable[..., Any] | None:
    module, _, own_name = name.partition(".")
    is_reaction = own_name == "mod_watch" and module in scene.native["watching_modules"]
    return _proxy("state", name) if is_reaction or name in scene.native["states"] else None


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _proxy("function", name)(*args, **kwargs)


def publish(
    tgt: Any,
    fun: str,
    arg: Sequence[Any] = (),
    timeout: float | None = None,
    tgt_type: str = "glob",
    full_return: bool = False,
    kwarg: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Runs a job, from a runner. An agent that did not answer has `False` for its return."""
    job = {"name": fun, "positional": arg, "named": kwarg or {}}
    returns = brine.ask("publish", target=tgt, target_type=tgt_type, timeout=timeout, **job)
    return {agent: each if full_return or not each else each["ret"] for agent, each in returns.items()}


def _proxy(kind: str, name: str) -> Callable[..., Any]:
    def proxy(*args: Any, **kwargs: Any) -> Any:
        return brine.ask(kind, name=name, positional=args, named=kwargs, test=bool(scene.opts.get("test")))

    proxy.__name__ = proxy.__qualname__ = name.partition(".")[2]
    return proxy
