"""A worker's life: say hello, answer requests, end."""

from __future__ import annotations

import atexit
import functools
import logging
import os
import sys
from typing import Any

from . import calls, dunders, render, scene
from .link import brine

#: The levels that Salt adds to Python's.
EXTRA_LEVELS = {"garbage": 1, "trace": 5, "profile": 15}


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            brine.tell(log=self.format(record), level=record.levelno)
        except Exception:  # noqa: BLE001 - logging must not fail its caller.
            self.handleError(record)


class Logger(logging.Logger):
    """Takes the argument that Salt's loggers add."""

    def _log(self, *args: Any, exc_info_on_loglevel: int | None = None, once: bool = False, **kwargs: Any) -> None:
        if exc_info_on_loglevel is not None and self.isEnabledFor(exc_info_on_loglevel):
            kwargs["exc_info"] = True
        super()._log(*args, **kwargs)


def start_logging(level: int) -> None:
    logging.setLoggerClass(Logger)
    for name, number in EXTRA_LEVELS.items():
        setattr(logging.Logger, name, functools.partialmethod(logging.Logger.log, number))
    # Libraries' deprecation warnings are nothing that a user of their modules can act on.
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").disabled = level > logging.DEBUG
    logging.root.addHandler(Forwarder(level))
    logging.root.setLevel(level)


def run(has_salt: bool, order: dict[str, Any]) -> None:
    start_logging(order["log_level"])
    dunders.salt.is_present = has_salt
    scene.native.update({kind: frozenset(names) for kind, names in order["native"].items()})
    operations = (calls.look_up, calls.catalogue, calls.call, calls.state, calls.reaction, calls.grains)
    for operation in (*operations, calls.external_pillar, render.renderer, render.template):
        brine.operations[operation.__name__] = operation
    brine.tell(has_salt=has_salt)
    brine.serve()
    # Python's own ending would wait for any thread that a module has left running.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
