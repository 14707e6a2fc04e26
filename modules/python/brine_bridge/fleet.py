"""The clients through which runners command agents and call other runners."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

from . import native
from .dunders import runners, salt


class _Client:
    def __init__(self, *_: Any, **__: Any) -> None:
        """Salt's take settings or their path. These use the master that runs the runner."""

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def destroy(self) -> None:
        """There is no connection to close."""


class LocalClient(_Client):
    cmd = staticmethod(native.publish)

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
        returns = self.cmd(*args, **{**kwargs, "full_return": True})
        return ({agent: each} for agent, each in returns.items() if each)


class RunnerClient(_Client):
    def cmd(
        self, fun: str, arg: Sequence[Any] = (), kwarg: dict[str, Any] | None = None, print_event: bool = False
    ) -> Any:
        return runners[fun](*arg, **(kwarg or {}))


def stand_in_for_salt() -> None:
    """An installed Salt's clients would look for a Salt master."""
    if salt.is_present:
        vars(importlib.import_module("salt.client")).update(LocalClient=LocalClient, get_local_client=LocalClient)
        vars(importlib.import_module("salt.runner")).update(RunnerClient=RunnerClient)
