"""Merging dictionaries."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from brine_bridge import native


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    """Changes `dest` in place."""
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError("only dictionaries can be merged")
    target: Any = dest
    for key, new in upd.items():
        old = target.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            target[key] = old + [item for item in new if item not in old]
        else:
            target[key] = new
    return dest


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    if strategy == "recurse" or (strategy, renderer) == ("smart", "yaml"):
        return merge_recurse(obj_a, obj_b, merge_lists)
    return native.call("slsutil.merge", obj_a, obj_b, strategy, renderer, merge_lists)


def set_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    holder, last = _holder(in_dict, keys, delimiter)
    holder[last] = value
    return in_dict


def update_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    holder, last = _holder(in_dict, keys, delimiter)
    holder[last] = {**(holder.get(last) or {}), **value}
    return in_dict


def extend_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    holder, last = _holder(in_dict, keys, delimiter)
    holder[last] = [*(holder.get(last) or []), *value]
    return in_dict


def append_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    return extend_dict_key_value(in_dict, keys, [value], delimiter)


def _holder(data: Any, keys: str, delimiter: str) -> tuple[Any, str]:
    *parents, last = keys.split(delimiter)
    for key in parents:
        if not isinstance(data.get(key), dict):
            data[key] = {}
        data = data[key]
    return data, last
