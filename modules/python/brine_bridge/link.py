"""The conversation with Brine. Either side may ask something while the other waits for an answer."""

from __future__ import annotations

import importlib
import os
import select
import signal
import socket
import struct
import threading
from typing import Any, Callable

from . import errors, scene, wire

LENGTH = struct.Struct(">I")
#: The same limit as Brine's.
MESSAGE_BYTES_MAX = 512 << 20


class Link:
    def __init__(self) -> None:
        # Programs that modules start must not inherit the channel, and what modules print must not reach
        # the standard output of `salt-call`.
        self.socket = socket.socket(fileno=os.dup(0))
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.reader = self.socket.makefile("rb")
        self.operations: dict[str, Callable[..., Any]] = {}
        self.pid, self.depth = os.getpid(), 0
        self.writing, self.asking = threading.Lock(), threading.RLock()

    def serve(self) -> None:
        """Answers requests until Brine hangs up."""
        threading.Thread(target=self._end_with_brine, daemon=True).start()
        while (message := self._receive()) is not None:
            self._answer(message)

    def ask(self, question: str, **details: Any) -> Any:
        if os.getpid() != self.pid:
            raise RuntimeError("a forked process cannot call Brine's functions; use a thread")
        with self.asking:
            test = scene.opts.get("test")
            self._send(self._frame({"ask": question, **details}))
            while (message := self._receive()) is not None and "request" in message:
                self._answer(message)
            scene.opts["test"] = test
        if message is None:
            os._exit(1)
        if "error" in message:
            kind = "SaltInvocationError" if message["bad_arguments"] else "CommandExecutionError"
            raise getattr(importlib.import_module("salt.exceptions"), kind)(message["error"])
        return message["answer"]

    def tell(self, **message: Any) -> None:
        if os.getpid() == self.pid:
            self._send(self._frame(message))

    def _answer(self, message: dict[str, Any]) -> None:
        self.depth += 1
        try:
            reply = self._frame({"answer": self.operations[message.pop("request")](**message)})
        except BaseException as error:  # noqa: BLE001 - even `sys.exit` fails only this request.
            reply = self._frame(errors.describe(error))
        if os.getpid() != self.pid:  # A module forked, and its child came back here.
            os._exit(0)
        self.depth -= 1
        self._send(reply)

    def _frame(self, message: dict[str, Any]) -> bytes:
        data = wire.encode(message)
        if len(data) > MESSAGE_BYTES_MAX:
            raise ValueError(f"the data takes more than {MESSAGE_BYTES_MAX} bytes")
        return LENGTH.pack(len(data)) + data

    def _send(self, frame: bytes) -> None:
        with self.writing:
            self.socket.sendall(frame)

    def _receive(self) -> dict[str, Any] | None:
        head = self.reader.read(LENGTH.size)
        if len(head) < LENGTH.size:
            return None
        message: dict[str, Any] = wire.decode(self.reader.read(LENGTH.unpack(head)[0]))
        scene.update(message.pop("scene"))
        return message

    def _end_with_brine(self) -> None:
        """The worker has a process group of its own, which Ctrl-C does not reach."""
        poller = select.poll()
        poller.register(self.socket, select.POLLRDHUP)
        poller.poll()
        if self.depth:
            os.killpg(0, signal.SIGKILL)


brine = Link()
