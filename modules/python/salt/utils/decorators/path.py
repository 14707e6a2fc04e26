"""Decorators that require a program."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable

import salt.exceptions
import salt.utils.path

from . import Function


def which(exe: str) -> Callable[[Function], Function]:
    return which_bin([exe])


def which_bin(exes: Sequence[str]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checking(*args: Any, **kwargs: Any) -> Any:
            if salt.utils.path.which_bin(exes) is None:
                raise salt.exceptions.CommandNotFoundError(f"{' or '.join(exes)} is not installed")
            return function(*args, **kwargs)

        return checking

    return decorate
