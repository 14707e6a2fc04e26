"""Commanding agents, from a runner."""

from brine_bridge.fleet import LocalClient

get_local_client = LocalClient
