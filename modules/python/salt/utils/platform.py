"""The kind of system. Brine runs on Linux alone."""

import platform


def is_linux() -> bool:
    return True


def _is_not() -> bool:
    return False


is_windows = is_darwin = is_freebsd = is_netbsd = is_openbsd = is_aix = is_sunos = is_smartos = _is_not
is_junos = is_proxy = _is_not


def is_aarch64() -> bool:
    return platform.machine() == "aarch64"
