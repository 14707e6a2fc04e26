"""The exceptions that modules raise and catch."""

from __future__ import annotations

import pprint
from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    """`info` holds details. States read `strerror_without_changes` when they report its `changes` apart."""

    def __init__(self, message: Any = "", info: Any = None) -> None:
        self.error, self.info = str(message), info
        details = {key: value for key, value in info.items() if key != "changes"} if isinstance(info, dict) else info
        self.strerror_without_changes = self._with(details)
        super().__init__(self._with(info))

    def _with(self, info: Any) -> str:
        return f"{self.error.rstrip('.')}. Additional info follows:\n\n{pprint.pformat(info)}" if info else self.error


class SaltInvocationError(SaltException, TypeError): ...


class ArgumentValueError(CommandExecutionError): ...


class CheckError(CommandExecutionError): ...


class CommandNotFoundError(SaltException): ...


class FileLockError(SaltException): ...


class LoaderError(SaltException): ...


class MinionError(SaltException): ...


class NotImplemented(SaltException): ...


class PkgParseError(SaltException): ...


class SaltClientError(SaltException): ...


class SaltConfigurationError(SaltException): ...


class SaltRenderError(SaltException): ...


class SaltRunnerError(SaltException): ...


class TemplateError(SaltException): ...


class TimedProcTimeoutError(SaltException): ...


class TimeoutError(SaltException): ...
