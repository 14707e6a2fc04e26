"""Comparing versions."""

from __future__ import annotations

import functools
import operator
import re
from typing import Any, Callable

OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: str) -> None:
        self.vstring = str(vstring)
        self.version = [int(part) if part.isdigit() else part for part in re.findall(r"\d+|[A-Za-z]+", self.vstring)]

    def _key(self) -> tuple[Any, ...]:
        return tuple((isinstance(part, str), part) for part in self.version)

    def __eq__(self, other: object) -> bool:
        return self._key() == type(self)(str(other))._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < type(self)(str(other))._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return self.vstring


class Version(LooseVersion):
    """Zeros at the end do not count, and a pre-release comes before its release."""

    def _key(self) -> tuple[Any, ...]:
        release, rest = re.findall(r"^v?([\d.]*)(.*)", self.vstring)[0]
        numbers = tuple(map(int, re.findall(r"\d+", re.sub(r"(\.0*)+$", "", release))))
        stage = -1 if re.match(r"[-_]?(a|b|c|rc|pre|dev)", rest) else int(bool(rest))
        return numbers, stage, LooseVersion(rest)._key()


parse = Version


def version_cmp(pkg1: str, pkg2: str, ignore_epoch: bool = False) -> int:
    first, second = (LooseVersion(str(each).split(":", 1)[-1] if ignore_epoch else each) for each in (pkg1, pkg2))
    return (first > second) - (first < second)


def compare(
    ver1: str = "", oper: str = "==", ver2: str = "", cmp_func: Callable[..., int] | None = None, **options: Any
) -> bool:
    return oper in OPERATORS and bool(OPERATORS[oper]((cmp_func or version_cmp)(ver1, ver2, **options), 0))
