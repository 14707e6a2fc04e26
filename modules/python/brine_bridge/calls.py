"""Brine's requests to find and call functions, states, grains and pillar sources."""

from __future__ import annotations

import functools
import getpass
import importlib
import inspect
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Callable

from . import errors, fleet, scene
from .dunders import Function, loaders, salt
from .link import brine

log = logging.getLogger(__name__)
#: The state modules whose `mod_init` has asked not to be called again.
initialised: set[str] = set()


def find(kind: str, origin: str, name: str) -> Function | None:
    return loaders[kind].find(name) if origin == "tree" else salt.find(kind, name)


def refusal(kind: str, origin: str, name: str) -> str | None:
    return loaders[kind].refusals.get(name.partition(".")[0]) if origin == "tree" else salt.refusal(kind, name)


def require(kind: str, origin: str, name: str) -> Function:
    function = find(kind, origin, name)
    if function is None:
        raise errors.Failure(refusal(kind, origin, name) or f"'{name}' is not available.")
    return function


def outline(origin: str, function: Function) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return {
        "origin": origin,
        "parameters": [each.name for each in named],
        "by_position": sum(each.kind is not each.KEYWORD_ONLY for each in named),
        "required": [each.name for each in named if each.default is each.empty],
        "rest": next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), None),
        "takes_extra": any(each.kind is each.VAR_KEYWORD for each in parameters),
        "outputter": getattr(function, "__outputter__", None),
    }


def look_up(kind: str, origin: str, name: str) -> dict[str, Any]:
    function = find(kind, origin, name)
    return {"refusal": refusal(kind, origin, name)} if function is None else {"found": outline(origin, function)}


def catalogue(kind: str, origin: str) -> dict[str, Any]:
    def entry(function: Function) -> dict[str, Any]:
        defaults = [each.default for each in inspect.signature(function).parameters.values()]
        given = [default for default in defaults if default is not inspect.Parameter.empty]
        return {"found": outline(origin, function), "doc": function.__doc__, "defaults": given}

    functions = loaders[kind].all() if origin == "tree" else salt.all(kind)
    return {name: entry(function) for name, function in functions.items()}


def call(kind: str, origin: str, name: str, positional: list[Any], named: dict[str, Any]) -> dict[str, Any]:
    if kind == "runners":
        fleet.stand_in_for_salt()
    function = require(kind, origin, name)
    try:
        inspect.signature(function).bind(*positional, **named)
    except TypeError as error:
        raise errors.BadArguments(error) from None
    scene.context.pop("retcode", None)
    value = function(*positional, **named)
    return {"value": value, "retcode": scene.context.pop("retcode", None)}


class _Asked:
    """Data that is large and seldom read, so that it is fetched only if it is."""

    def __init__(self, question: str) -> None:
        self._fetch: Callable[[], Any] = functools.lru_cache(1)(lambda: brine.ask(question))

    def __getitem__(self, key: Any) -> Any:
        return self._fetch()[key]

    def __iter__(self) -> Iterator[Any]:
        yield from self._fetch()

    def __len__(self) -> int:
        return len(self._fetch())


class _AskedList(_Asked, Sequence):  # type: ignore[type-arg]
    pass


class _AskedMap(_Asked, Mapping):  # type: ignore[type-arg]
    pass


def state(
    origin: str,
    name: str,
    positional: list[Any],
    named: dict[str, Any],
    low: dict[str, Any] | None,
    env: str,
    test: bool,
    umask: int | None,
) -> Any:
    """`low` is `None` where one state calls another, which goes on seeing the caller's."""
    usual_test, scene.opts["test"] = scene.opts.get("test"), test
    usual_umask = None if umask is None else os.umask(umask)
    try:
        if low is not None:
            _enter_state(origin, low, env)
        return require("states", origin, name)(*positional, **named)
    finally:
        scene.opts["test"] = usual_test
        if low is not None:
            scene.context.pop("runas", None)
        if usual_umask is not None:
            os.umask(usual_umask)


def _enter_state(origin: str, low: dict[str, Any], env: str) -> None:
    salt.injected.update(
        __low__=low,
        __env__=env,
        __lowstate__=_AskedList("lowstate"),
        __running__=_AskedMap("running"),
        __instance_id__=str(os.getpid()),
        __user__=scene.opts.get("user") or getpass.getuser(),
    )
    loaders["states"].inject(salt.injected)
    scene.context["runas"] = low.get("runas")
    module = low["state"]
    initialise = None if module in initialised else sibling(origin, f"{module}.{low['fun']}", "mod_init")
    if initialise and initialise(low):
        initialised.add(module)


def sibling(origin: str, name: str, hook: str) -> Function | None:
    """A hook of a state's module. Looking for one that is absent would load every other module."""
    function = find("states", origin, name)
    module_globals = getattr(inspect.unwrap(function), "__globals__", {}) if function else {}
    return find("states", origin, f"{name.partition('.')[0]}.{hook}") if hook in module_globals else None


def reaction(origin: str, name: str) -> dict[str, Any] | None:
    function = sibling(origin, name, "mod_watch")
    return None if function is None else outline(origin, function)


def grains() -> list[Any]:
    """What each function of `_grains` returns. Each sees what the earlier ones found."""
    found = []
    for name, function in loaders["grains"].all().items():
        offered = {"grains": scene.grains, "proxy": None}
        try:
            wanted = inspect.signature(function).parameters
            answer = function(**{key: value for key, value in offered.items() if key in wanted})
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the other grains are still good.
            log.error("the grains of %s are missing: %s", name, errors.with_traceback(error))
            continue
        if isinstance(answer, Mapping):
            scene.grains.update(answer)
            found.append(answer)
    return found


def external_pillar(name: str, minion_id: str, options: Any) -> dict[str, Any]:
    """The source's data under `data`, or nothing if there is no such source."""
    function = find_anywhere("pillar", f"{name}.ext_pillar")
    if function is None:
        return {}
    if isinstance(options, dict):
        return {"data": function(minion_id, scene.pillar, **options)}
    return {"data": function(minion_id, scene.pillar, *(options if isinstance(options, list) else [options]))}


def find_anywhere(kind: str, name: str) -> Function | None:
    """Fails if the module is there but will not load."""
    for origin in ("tree", "salt"):
        if (function := find(kind, origin, name)) is not None:
            return function
        if reason := refusal(kind, origin, name):
            raise errors.Failure(reason)
    return None


def salt_template(language: str, path: str, env: str, variables: dict[str, Any]) -> dict[str, Any]:
    """The text from one of Salt's template languages under `data`, or nothing if there is no such language."""
    languages = importlib.import_module("salt.utils.templates").TEMPLATE_REGISTRY if salt.is_present else {}
    if language not in languages:
        return {}
    shared = {"salt": salt.functions, "opts": salt.settings(), "grains": scene.grains, "pillar": scene.pillar}
    salt.find("utils", "files.fopen")  # Points Salt's file client, which finds included templates, at Brine.
    rendered = languages[language](path, to_str=True, saltenv=env, context=variables, **shared)
    if not rendered["result"]:
        raise errors.Failure(rendered["data"])
    return {"data": rendered["data"]}
