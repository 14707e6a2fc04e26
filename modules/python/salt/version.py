"""The release of Salt that Brine follows."""

from brine_bridge import scene

__version__ = scene.grains.get("saltversion", "")
__version_info__ = tuple(scene.grains.get("saltversioninfo", ()))
