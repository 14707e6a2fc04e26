"""Brine's file roots, behind the requests that Salt's file client makes."""

from __future__ import annotations

import os
from typing import Any, Callable

from . import native
from .link import brine

CHUNK_BYTES = 1 << 20


class FileServer:
    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def send(self, load: dict[str, Any], *_: Any, **__: Any) -> Any:
        env, path, prefix = load.get("saltenv", "base"), load.get("path", ""), load.get("prefix", "")
        answers: dict[str, Callable[[], Any]] = {
            "_file_envs": lambda: native.call("cp.envs"),
            "_file_list": lambda: native.call("cp.list_master", env, prefix),
            "_dir_list": lambda: native.call("cp.list_master_dirs", env, prefix),
            "_symlink_list": lambda: native.call("cp.list_master_symlinks", env, prefix),
            "_file_list_emptydirs": lambda: _empty_folders(env, prefix),
            "_file_hash": lambda: native.call("cp.hash_file", f"salt://{path}", env),
            "_file_find": lambda: _find(env, path),
            "_serve_file": lambda: _chunk(env, path, load.get("loc", 0)),
        }
        if load["cmd"] not in answers:
            raise RuntimeError(f"Brine does not answer the request `{load['cmd']}`, which is for a Salt master")
        return answers[load["cmd"]]()

    def close(self) -> None:
        """Salt's client calls this when it is done."""


def _empty_folders(env: str, prefix: str) -> list[str]:
    folders = native.call("cp.list_master_dirs", env, prefix)
    filled = {os.path.dirname(path) for path in folders + native.call("cp.list_master", env, prefix)}
    return [folder for folder in folders if folder not in filled]


def _find(env: str, path: str) -> dict[str, Any]:
    found = brine.ask("file", env=env, path=path)
    if found is None:
        return {"path": "", "rel": ""}
    return {"path": found["place"], "rel": path, "stat": [found["mode"], *list(os.stat(found["place"]))[1:]]}


def _chunk(env: str, path: str, offset: int) -> dict[str, Any]:
    found = brine.ask("file", env=env, path=path)
    if found is None:
        return {"data": "", "dest": ""}
    with open(found["place"], "rb") as file:
        file.seek(offset)
        return {"data": file.read(CHUNK_BYTES), "dest": path}
