"""Paths and programs."""

from __future__ import annotations

import os
from collections.abc import Iterable

from brine_bridge import native

islink, readlink, os_walk = os.path.islink, os.readlink, os.walk


def which(exe: str | None = None) -> str | None:
    return native.call("cmd.which", exe) if exe else None


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Unlike in `os.path.join`, a later part that starts with a slash does not discard the earlier ones."""
    return os.path.normpath(os.path.join(parts[0], *(part.lstrip("/") for part in parts[1:]))) if parts else ""
