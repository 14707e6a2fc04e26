"""The differences between dictionaries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class DictDiffer:
    def __init__(self, current_dict: Mapping[Any, Any], past_dict: Mapping[Any, Any]) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict

    def added(self) -> set[Any]:
        return set(self.current_dict) - set(self.past_dict)

    def removed(self) -> set[Any]:
        return set(self.past_dict) - set(self.current_dict)

    def unchanged(self) -> set[Any]:
        return {key for key in self._shared() if self.current_dict[key] == self.past_dict[key]}

    def changed(self) -> set[Any]:
        return self._shared() - self.unchanged()

    def _shared(self) -> set[Any]:
        return set(self.current_dict) & set(self.past_dict)


diff = DictDiffer


def deep_diff(old: Mapping[Any, Any], new: Mapping[Any, Any], ignore: Any = None) -> dict[str, Any]:
    """What only `old` has and what only `new` has, at any depth."""
    sides = {"old": _own(old, new, ignore or ()), "new": _own(new, old, ignore or ())}
    return {side: own for side, own in sides.items() if own}


def _own(one: Mapping[Any, Any], other: Mapping[Any, Any], ignore: Any) -> dict[Any, Any]:
    own = {}
    for key, value in one.items():
        if key not in ignore and (key not in other or other[key] != value):
            are_nested = isinstance(value, Mapping) and isinstance(other.get(key), Mapping)
            own[key] = _own(value, other[key], ()) if are_nested else value
    return own
