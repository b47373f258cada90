"""The top level of the config. A new key is a row in `_KEYS` and a field of `Config`."""

from dataclasses import fields
from functools import reduce
from pathlib import Path

from ips.languages.config import values
from ips.languages.config.actions import read_actions
from ips.languages.config.files import DEFAULT_PATH, config_files, merge, read_tree
from ips.languages.config.fleet import read_fleet
from ips.languages.config.jail import build_jail
from ips.languages.config.jails import read_defaults, read_jails
from ips.languages.config.lists import read_lists
from ips.languages.config.locations import LOCATION_KEYS, locations_of
from ips.languages.config.node import Keys, Node, read_keys
from ips.languages.config.policy import ipv6_prefix
from ips.languages.config.proxies import read_proxies
from ips.languages.config.shield import read_shield
from ips.languages.config.sources import read_rings
from ips.model.config import Config, Endpoint, Protect, RingConfig
from ips.model.geo import GeoFiles
from ips.model.shield import NEEDS_BPF
from ips.model.source import RingSpec


def _interfaces(node: Node) -> tuple[str, ...]:
    names = map(values.interface, values.words(node))
    return tuple(dict.fromkeys(names))


def _metrics(node: Node) -> Endpoint | None:
    if (enabled := values.switch(node)) is not None:
        return Config.metrics if enabled else None
    return values.listening_endpoint(node)


def _protect(node: Node) -> Protect:
    names = [field.name for field in fields(Protect)]
    if (enabled := values.switch(node)) is not None:
        return Protect(**dict.fromkeys(names, enabled))
    return Protect(**read_keys(node, dict.fromkeys(names, values.boolean)))


def _geo(node: Node) -> GeoFiles:
    return GeoFiles(**read_keys(node, {"country": values.path, "asn": values.path}))


def _later(node: Node) -> Node:
    """For a section that depends on others."""
    return node


_KEYS: Keys = {
    **dict.fromkeys(LOCATION_KEYS, values.path),
    "user": values.account,
    "interfaces": _interfaces,
    "firewall": values.choice("auto", "xdp", "nftables"),
    "xdp_mode": values.choice("auto", "native", "tc", "generic"),
    "max_bans": values.integer(1, 2**26),
    "metrics": _metrics,
    "workers": values.integer(1, 64),
    "tracker_memory": ("tracker_bytes", values.size(2**20, 64 * 2**30)),
    "history_retention": values.duration,
    "ipv6_prefix": ipv6_prefix,
    "ignoreip": values.networks,
    "protect": _protect,
    "blocklists": _later,
    "allowlists": _later,
    "geo": _geo,
    "shield": read_shield,
    "alert_file": values.path,
    "rings": read_rings,
    "actions": read_actions,
    "fleet": read_fleet,
    "proxies": _later,
    "defaults": _later,
    "jails": _later,
}


def load_config(path: Path | None) -> Config:
    """From `path`, or the default file, and the drop-ins beside it."""
    files = config_files(path)
    nothing = Node(None, path or DEFAULT_PATH, 1)
    root = reduce(merge, map(read_tree, files), nothing)
    given = read_keys(root, _KEYS)

    if given.get("shield") and given.get("firewall") == "nftables":
        raise root.entries()["shield"].error(
            f"{NEEDS_BPF}, and the config says `firewall: nftables`"
        )
    if given.get("shield") and given.get("interfaces") == ():
        raise root.entries()["shield"].error("`interfaces: []` leaves it no interface to protect")
    actions = given.get("actions", {})
    defaults = read_defaults(given.pop("defaults", nothing), actions)
    if "ipv6_prefix" in given:
        defaults.setdefault("ipv6_prefix", given.pop("ipv6_prefix"))
    ignoreip = given.pop("ignoreip", ()) + defaults.pop("ignoreip", ())
    jails = read_jails(given.pop("jails", nothing), defaults, actions)
    given["proxies"] = read_proxies(given.get("proxies", nothing), jails)

    rings = given.pop("rings", {})
    for jail in jails.values():
        for source in jail.sources:
            if isinstance(source, RingSpec):
                rings.setdefault(source.name, RingConfig())

    geo, has_fleet = given.get("geo", GeoFiles()), bool(given.get("fleet"))
    given["blocklists"] = read_lists(given.get("blocklists", nothing), "blocklist", geo, has_fleet)
    given["allowlists"] = read_lists(given.get("allowlists", nothing), "allowlist", geo, has_fleet)

    locations = locations_of(path, {key: given.pop(key) for key in LOCATION_KEYS if key in given})
    return Config(
        files=tuple(file.absolute() for file in files),
        locations=locations,
        ignoreip=tuple(dict.fromkeys(ignoreip)),
        rings=rings,
        defaults=build_jail("manual", defaults),
        jails=jails,
        origins={key: node.origin for key, node in root.entries().items()},
        **given,
    )
