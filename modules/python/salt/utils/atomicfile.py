"""Replacing a file in one step."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

atomic_rename = os.replace


@contextlib.contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[IO[Any]]:
    if not mode.startswith("w"):
        raise TypeError("a file can only be replaced whole")
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=os.path.dirname(filename) or ".")
    try:
        with open(descriptor, mode, encoding=None if "b" in mode else "utf-8") as file:
            yield file
        if os.path.isfile(filename):
            old = os.stat(filename)
            os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(filename, draft)
        os.replace(draft, filename)
    except BaseException:
        os.remove(draft)
        raise
