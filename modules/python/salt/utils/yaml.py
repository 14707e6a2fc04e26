"""YAML, read and written by Brine, so that PyYAML is not needed."""

from __future__ import annotations

from typing import IO, Any

import salt.exceptions
import salt.utils.stringutils
from brine_bridge import native


class YAMLError(Exception):
    pass


def safe_load(stream: Any) -> Any:
    text = salt.utils.stringutils.to_str(stream.read() if hasattr(stream, "read") else stream)
    try:
        return native.call("slsutil.deserialize", "yaml", text)
    except salt.exceptions.CommandExecutionError as error:
        raise YAMLError(error) from None


def safe_dump(data: Any, stream: IO[str] | None = None, **options: Any) -> str | None:
    text = native.call("slsutil.serialize", "yaml", data, **{"allow_unicode": True, **options}).rstrip("\n") + "\n"
    if stream is None:
        return str(text)
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
