"""The modules of an installed Salt and its extensions, given Brine's settings, grains, pillar and files."""

from __future__ import annotations

import copy
import importlib
import os
from collections.abc import Mapping
from typing import Any, Callable

from . import scene
from .file_server import FileServer

#: Salt must not look for a master or for the user's modules, since Brine stands in for both.
FIXED_SETTINGS: dict[str, Any] = {
    "file_client": "local",
    "extension_modules": "",
    "cython_enable": False,
    "module_dirs": [],
    "states_dirs": [],
    "render_dirs": [],
    "pillar_dirs": [],
    "utils_dirs": [],
}


class Installed:
    def __init__(self, functions: Mapping[str, Any], states: Mapping[str, Any]) -> None:
        self.is_present = False
        self.functions, self.states = functions, states
        self.injected: dict[str, Any] = {}
        self._loaders: dict[str, Any] = {}
        self._changes = 0
        scene.on_reload.append(self._loaders.clear)
        scene.on_settings.append(self._loaders.clear)

    def find(self, kind: str, name: str) -> Callable[..., Any] | None:
        module = name.partition(".")[0]
        if not self.is_present or (kind == "modules" and module in scene.native["engine_modules"]):
            return None
        loader = self._loader(kind)
        if module in loader.missing_modules and self._changes != scene.counters["changes"]:
            # A state may have installed what the module was missing.
            self._changes = scene.counters["changes"]
            importlib.invalidate_caches()
            self._loaders.clear()
            loader = self._loader(kind)
        loader.opts["test"] = bool(scene.opts.get("test"))
        if kind == "states":
            loader.inject_globals = self.injected
        function: Callable[..., Any] | None = loader.get(name)
        return function

    def all(self, kind: str) -> dict[str, Callable[..., Any]]:
        found = {name: self.find(kind, name) for name in list(self._loader(kind))} if self.is_present else {}
        return {name: function for name, function in found.items() if function is not None}

    def refusal(self, kind: str, name: str) -> str | None:
        """Why Salt has the module of this function, but will not load it."""
        module = name.partition(".")[0]
        loader = self._loaders.get(kind)
        if loader is None or module not in loader.missing_modules or module in loader.loaded_modules:
            return None
        return str(loader.missing_fun_string(name))

    def settings(self) -> dict[str, Any]:
        config = importlib.import_module("salt.config")
        defaults = config.DEFAULT_MASTER_OPTS if scene.opts.get("__role") == "master" else {}
        return {**copy.deepcopy({**config.DEFAULT_MINION_OPTS, **defaults}), **scene.opts, **FIXED_SETTINGS}

    def _loader(self, kind: str) -> Any:
        if kind not in self._loaders:
            loader = self._make_loader(kind)
            loader.pack.update(__salt__=self.functions, __grains__=scene.grains, __pillar__=scene.pillar)
            if kind == "states":
                loader.pack["__states__"] = self.states
            if loader.pack_self in ("__salt__", "__states__"):
                loader.pack_self = None
            self._loaders[kind] = loader
        return self._loaders[kind]

    def _make_loader(self, kind: str) -> Any:
        vars(importlib.import_module("salt.fileserver"))["FSChan"] = FileServer
        make, opts = importlib.import_module("salt.loader"), self.settings()
        if kind == "utils":
            os.makedirs(opts["cachedir"], mode=0o700, exist_ok=True)
            return make.utils(opts, context=scene.context)
        utils = self._loader("utils")
        if kind == "modules":
            return make.minion_mods(opts, utils=utils, context=scene.context)
        if kind == "states":
            return make.states(opts, self.functions, utils, make.serializers(opts), context=scene.context)
        # These two come wrapped, so as to be looked up without the function's name.
        if kind == "pillar":
            return make.pillars(opts, self.functions, context=scene.context)._dict
        return make.render(opts, self.functions, states=self.states, context=scene.context)._dict
