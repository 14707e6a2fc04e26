"""YAML."""

from __future__ import annotations

from typing import Any

import salt.utils.yaml

deserialize = salt.utils.yaml.safe_load


def serialize(data: Any, **options: Any) -> str:
    return str(salt.utils.yaml.safe_dump(data, **options)).rstrip("\n")
