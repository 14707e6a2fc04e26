"""The part of CBOR (RFC 8949) that Brine's values use. Python's own library has none, and a worker may rely on no other."""

from __future__ import annotations

import datetime
import struct
from collections.abc import Iterable, Mapping
from typing import Any

UNSIGNED, NEGATIVE, BYTES, TEXT, LIST, MAP, TAG, SIMPLE = range(8)
BIG_UNSIGNED, BIG_NEGATIVE = 2, 3
CONSTANTS = {20: False, 21: True, 22: None}
FLOATS = {25: ">e", 26: ">f", 27: ">d"}
# Below Brine's own limit, so that the message around a value fits too.
NESTING_MAX = 190
INTEGER_BITS_MAX = 127


def encode(value: Any) -> bytes:
    out = bytearray()
    _write(out, value, 0)
    return bytes(out)


def _head(major: int, number: int) -> bytes:
    return bytes([major << 5 | number]) if number < 24 else struct.pack(">BQ", major << 5 | 27, number)


def _write(out: bytearray, value: Any, depth: int) -> None:
    if depth > NESTING_MAX:
        raise ValueError(f"the data contains itself, or is nested more than {NESTING_MAX} levels deep")
    if isinstance(value, str):
        out += _text(value)
    elif value is None or isinstance(value, bool):
        out += _head(SIMPLE, 22 if value is None else 20 + value)
    elif isinstance(value, int):
        out += _integer(value)
    elif isinstance(value, float):
        out += struct.pack(">Bd", SIMPLE << 5 | 27, value)
    elif isinstance(value, (bytes, bytearray)):
        out += _head(BYTES, len(value)) + value
    elif isinstance(value, Mapping):
        entries = list(value.items())
        out += _head(MAP, len(entries))
        for key, item in entries:
            _write(out, key, depth + 1)
            _write(out, item, depth + 1)
    elif isinstance(value, Iterable) and not hasattr(value, "num_addresses"):  # A network would list its hosts.
        items = list(value)
        out += _head(LIST, len(items))
        for item in items:
            _write(out, item, depth + 1)
    else:
        out += _text(value.isoformat() if isinstance(value, datetime.date) else str(value))


def _text(text: str) -> bytes:
    try:
        major, data = TEXT, text.encode()
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        major, data = BYTES, text.encode(errors="surrogateescape")
    return _head(major, len(data)) + data


def _integer(number: int) -> bytes:
    size = number if number >= 0 else -1 - number
    if size.bit_length() <= 64:
        return _head(UNSIGNED if number >= 0 else NEGATIVE, size)
    if size.bit_length() > INTEGER_BITS_MAX:
        return _text(str(number))
    return _head(TAG, BIG_UNSIGNED if number >= 0 else BIG_NEGATIVE) + _head(BYTES, 16) + size.to_bytes(16, "big")


def decode(data: bytes) -> Any:
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, count: int) -> bytes:
        self.at += count
        return self.data[self.at - count : self.at]

    def value(self) -> Any:
        major, detail = divmod(self.take(1)[0], 32)
        argument = self.take(1 << (detail - 24)) if detail >= 24 else bytes([detail])
        if major == SIMPLE:
            return struct.unpack(FLOATS[detail], argument)[0] if detail in FLOATS else CONSTANTS[detail]
        number = int.from_bytes(argument, "big")
        if major == TEXT:
            return self.take(number).decode()
        if major == MAP:
            return {_hashable(self.value()): self.value() for _ in range(number)}
        if major == LIST:
            return [self.value() for _ in range(number)]
        if major == BYTES:
            return self.take(number)
        if major == TAG:
            major, number = number - BIG_UNSIGNED, int.from_bytes(self.value(), "big")
        return number if major == UNSIGNED else -1 - number


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key
