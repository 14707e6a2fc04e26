"""Helpers, by topic."""

import salt

__getattr__ = salt.lazy_submodules(__name__)
