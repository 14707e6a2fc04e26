"""The `pyobjects` renderer, in which calls such as `File.managed("id", ...)` declare states."""

from __future__ import annotations

import builtins
import inspect
import re
import types
from typing import Any, Callable, Dict, NamedTuple

from . import errors, native
from .dunders import functions
from .render import run

_KINDS = ("require", "watch", "listen", "onchanges", "onfail", "use")
REQUISITES = {*_KINDS, *(f"{kind}_in" for kind in _KINDS)}
IMPORT = re.compile(r"^[ \t]*(?:import +(salt://\S+)|from +(salt://\S+) +import +(.+?))[ \t\r]*$", re.MULTILINE)


class Extension(NamedTuple):
    """The id of a state from another file, which is to be extended."""

    id: str


class Document:
    def __init__(self) -> None:
        self.states: dict[str, Any] = {}
        #: The requisites of the `with` blocks that are open.
        self.enclosing: list[Reference] = []

    def include(self, *names: str) -> None:
        self.states.setdefault("include", []).extend(names)

    def declare(self, module: str, function: str, id_: str | Extension, arguments: dict[str, Any]) -> Reference:
        for name in REQUISITES & set(arguments):
            given = arguments[name]
            listed = given if isinstance(given, (list, tuple)) else [given]
            arguments[name] = [each.target() if isinstance(each, Reference) else each for each in listed]
        for reference in self.enclosing:
            arguments.setdefault(reference.requisite, []).append(reference.target())
        place, id_ = (
            (self.states.setdefault("extend", {}), id_.id) if isinstance(id_, Extension) else (self.states, id_)
        )
        declared = place.setdefault(id_, {})
        if f"{module}.{function}" in declared:
            raise ValueError(f"the state '{id_}' declares {module}.{function} twice")
        declared[f"{module}.{function}"] = [{name: arguments[name]} for name in sorted(arguments)]
        return Reference(self, module, id_, "require")


class Reference:
    def __init__(self, document: Document, module: str, id_: str, requisite: str) -> None:
        self.document, self.module, self.id, self.requisite = document, module, id_, requisite

    def target(self) -> dict[str, str]:
        return {self.module: self.id}

    def __enter__(self) -> None:
        self.document.enclosing.append(self)

    def __exit__(self, *_: object) -> None:
        self.document.enclosing.pop()


class StateModule:
    """`File`, `Pkg` and so on."""

    def __init__(self, document: Document, name: str) -> None:
        self._document, self._name = document, name

    def __call__(self, id_: str, requisite: str = "require") -> Reference:
        return Reference(self._document, self._name, id_, requisite)

    def __getattr__(self, function: str) -> Callable[..., Reference]:
        return lambda id_, **arguments: self._document.declare(self._name, function, id_, arguments)


class Map:
    """A class whose inner classes are alternatives, of which those that match the grains lend it their values."""

    def __init_subclass__(cls) -> None:
        priority = list(getattr(cls, "priority", ()))
        choices = [(name, each) for name, each in vars(cls).items() if inspect.isclass(each) and name[0] != "_"]
        grains = {name: getattr(choice, "__grain__", "os_family") for name, choice in choices}
        choices.sort(key=lambda pair: [*priority, grains[pair[0]]].index(grains[pair[0]]))
        values = {}
        for name, choice in choices:
            if functions["grains.get"](grains[name]) == getattr(choice, "__match__", name):
                values.update({key: value for key, value in vars(choice).items() if key[0] != "_"})
        if hasattr(cls, "merge"):
            values.update(functions["pillar.get"](cls.merge) or {})
        for key, value in values.items():
            setattr(cls, key, value)


class Vocabulary(Dict[str, Any]):
    """The built-in names, and a state module for any other name in capitals, so that none has to be loaded."""

    def __init__(self, document: Document) -> None:
        super().__init__(vars(builtins), include=document.include, extend=Extension, Map=Map)
        self.document = document

    def __missing__(self, name: str) -> StateModule:
        if not re.fullmatch(r"([A-Z][a-z0-9]+)+", name):
            raise KeyError(name)
        return StateModule(self.document, re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower())


def render(source: str, file: str, given: dict[str, Any]) -> dict[str, Any]:
    document = Document()
    shortcuts = {name: functions[f"{name}.get"] for name in ("pillar", "grains", "mine", "config")}
    _evaluate(source, (file,), {**given, **shortcuts, "__builtins__": Vocabulary(document)}, document)
    return document.states


def _evaluate(source: str, chain: tuple[str, ...], given: dict[str, Any], document: Document) -> dict[str, Any]:
    """Runs the last file of a chain of imports, and returns its names."""
    names = dict(given)
    for whole, partial, wanted in IMPORT.findall(source):
        address = whole or partial
        text = native.call("cp.get_file_str", address, given["saltenv"])
        if text is False or address in chain:
            raise errors.Failure(f"{address} " + ("is not in the file roots" if text is False else "imports itself"))
        imported = _evaluate(text.lstrip("\ufeff"), (*chain, address), given, document)
        # An imported file lends its names, and not its states.
        document.states.clear()
        if whole:
            names[address.rpartition("/")[2].rpartition(".")[0]] = types.SimpleNamespace(**imported)
        for words in filter(None, map(str.split, wanted.split(","))):
            names[words[-1]] = imported[words[0]]
    run(IMPORT.sub("", source), chain[-1], names)
    return names
