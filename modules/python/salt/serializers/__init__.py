"""Data to text and back."""

import salt

__getattr__ = salt.lazy_submodules(__name__)
