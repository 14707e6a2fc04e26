"""Exceptions as messages for the user."""

from __future__ import annotations

import sys
import traceback
from typing import Any

#: These say all that there is to say, with no traceback.
DELIBERATE = {"CommandExecutionError", "CommandNotFoundError", "SaltInvocationError", "SaltRenderError"}


class BadArguments(Exception):
    """A call does not fit the function's signature."""


class Failure(Exception):
    """Its text is the whole message. `line` is the place in the file that is being rendered."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def describe(error: BaseException) -> dict[str, Any]:
    is_deliberate = any(kind.__name__ in DELIBERATE for kind in type(error).__mro__)
    is_plain = is_deliberate or isinstance(error, (BadArguments, Failure))
    return {
        "error": str(error) if is_plain else with_traceback(error),
        "bad_arguments": isinstance(error, BadArguments),
        "line": error.line if isinstance(error, Failure) else None,
    }


def with_traceback(error: BaseException) -> str:
    """The traceback without the worker's own frames."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("brine:")]
    return "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames), summary(error)])


def summary(error: BaseException) -> str:
    """The exception's last lines, and what to install if something could not be imported."""
    text = "".join(traceback.format_exception_only(type(error), error)).rstrip()
    package = (error.name or "").split(".")[0] if isinstance(error, ImportError) else None
    if package == "salt" and not hasattr(sys.modules.get("salt"), "__file__"):
        return f"{text}; Brine provides only the common parts of `salt`, so install Salt on this machine"
    if package and isinstance(error, ModuleNotFoundError):
        return f"{text}; install the package that provides it for {sys.executable}"
    return text
