"""Calling other runners, from a runner."""

from brine_bridge.fleet import RunnerClient

__all__ = ["RunnerClient"]
