"""Nested dictionaries and lists."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Callable

_ABSENT = object()


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for part in key if isinstance(key, (list, tuple)) else str(key).split(delimiter):
        data = _step(data, part)
        if data is _ABSENT:
            return default
    return data


traverse_dict = traverse_dict_and_list


def _step(data: Any, key: Any) -> Any:
    number = int(key) if str(key).lstrip("-").isdigit() else _ABSENT
    if isinstance(data, Mapping):
        return data.get(key, data.get(number, _ABSENT))
    if not isinstance(data, list):
        return _ABSENT
    for item in data:
        if isinstance(item, Mapping) and (found := _step(item, key)) is not _ABSENT:
            return found
    return data[number] if isinstance(number, int) and -len(data) <= number < len(data) else _ABSENT


def compare_dicts(old: Mapping[Any, Any] | None = None, new: Mapping[Any, Any] | None = None) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    differing = [key for key in {**old, **new} if old.get(key, _ABSENT) != new.get(key, _ABSENT)]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def compare_lists(old: Iterable[Any] = (), new: Iterable[Any] = ()) -> dict[str, list[Any]]:
    old, new = list(old), list(new)
    changes = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in changes.items() if items}


def _map_leaves(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, Mapping):
        return {_map_leaves(key, change): _map_leaves(value, change) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_map_leaves(item, change) for item in data]
    return change(data)


def decode(data: Any, encoding: str | None = None, errors: str = "strict", **_: Any) -> Any:
    return _map_leaves(data, lambda leaf: leaf.decode(encoding or "utf-8", errors) if isinstance(leaf, bytes) else leaf)


def encode(data: Any, encoding: str | None = None, errors: str = "strict", **_: Any) -> Any:
    return _map_leaves(data, lambda leaf: leaf.encode(encoding or "utf-8", errors) if isinstance(leaf, str) else leaf)


decode_dict = decode_list = decode
encode_dict = encode_list = encode


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list)


def is_iter(thing: Any, ignore: Any = str) -> bool:
    return isinstance(thing, Iterable) and not (ignore and isinstance(thing, ignore))


def is_dictlist(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(data: Any) -> dict[Any, Any]:
    if isinstance(data, dict):
        return dict(data)
    return dict(pair for item in data for pair in (item.items() if isinstance(item, dict) else [(item, None)]))


def exactly_n(iterable: Iterable[Any], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


exactly_one = exactly_n


def sorted_ignorecase(to_sort: Iterable[str]) -> list[str]:
    return sorted(to_sort, key=str.lower)
