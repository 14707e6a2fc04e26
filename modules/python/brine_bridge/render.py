"""Renderers and templates that need Python."""

from __future__ import annotations

import io
import linecache
import tempfile
import traceback
from typing import Any

from . import calls, errors, scene
from .dunders import COMMON, functions


def renderer(name: str, argline: str, source: Any, file: str, env: str, variables: dict[str, Any]) -> dict[str, Any]:
    """The result under `data`, or nothing if there is no such renderer."""
    sls = variables.get("sls", "")
    if name in ("py", "pyobjects"):
        return {"data": _run_script(name, source, file, {**variables, "saltenv": env, "sls": sls})}
    function = calls.find_anywhere("renderers", f"{name}.render")
    if function is None:
        return {}
    if isinstance(source, str) and source.startswith("#!"):
        source = source[source.find("\n") :] if "\n" in source else ""
    options: dict[str, Any] = {"argline": argline} if argline else {}
    context = {key: value for key, value in variables.items() if key not in ("sls", "saltenv")}
    given = io.StringIO(source) if isinstance(source, str) else source
    data = function(given, env, sls, context=context, tmplpath=None, **options)
    return {"data": data.read() if hasattr(data, "read") else data}


def template(language: str, source: str, file: str, env: str, variables: dict[str, Any]) -> dict[str, Any]:
    if language == "py":
        return {"data": _run_script("py", source, file, {**variables, "context": variables, "saltenv": env})}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="") as copy:
        copy.write(source)
        copy.flush()
        return calls.salt_template(language, copy.name, env, variables)


def _run_script(language: str, source: str, file: str, variables: dict[str, Any]) -> Any:
    given = {**COMMON, "__env__": variables["saltenv"], "__sls__": variables.get("sls", "")}
    given.update(salt=functions, grains=scene.grains, pillar=scene.pillar, opts=scene.opts)
    names = {"__name__": file.rpartition("/")[2].partition(".")[0], "__file__": file, **variables, **given}
    try:
        if language == "pyobjects":
            from . import pyobjects

            return pyobjects.render(source, file, names)
        run(source, file, names)
        # As in Salt, these win over what the file has defined or imported.
        names.update(given)
        if "run" not in names:
            raise errors.Failure("a Python file must define `run()`, which returns its result")
        return names["run"]()
    except SyntaxError as error:
        if error.filename != file:
            raise
        raise errors.Failure(f"SyntaxError: {error.msg}", error.lineno) from None
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        if not lines:
            raise
        raise errors.Failure(errors.summary(error), lines[-1]) from None


def run(source: str, file: str, names: dict[str, Any]) -> None:
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    exec(compile(source, file, "exec", dont_inherit=True), names)  # noqa: S102
