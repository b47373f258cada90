"""Reads and checks the config. `loader.py` lists the keys; each section has a module."""

from ips.config.builtin import builtin_jail, builtin_jails
from ips.config.loader import load_config
from ips.config.locations import load_locations

__all__ = ["builtin_jail", "builtin_jails", "load_config", "load_locations"]
