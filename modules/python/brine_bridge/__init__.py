"""The Python side of the bridge: one process that loads and calls Python modules for Brine."""
