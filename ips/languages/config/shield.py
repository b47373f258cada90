"""The `shield` section."""

from ips.languages.config import values
from ips.languages.config.node import Node, read_keys
from ips.languages.config.ports import read_ports
from ips.model.shield import MAX_SHIELDS, Shield

_MAX_RATE = 100_000_000
_MAX_WAIT_S = 86400
_wait = values.duration_within(1, _MAX_WAIT_S, "a time from 1s to 1d")


def read_shield(node: Node) -> tuple[Shield, ...]:
    shields: dict[str, Shield] = {}
    for key, entry in node.entries("shield").items():
        ports, *others = read_ports(entry._replace(content=key)) or [None]
        if others or not ports or not 0 < ports.first == ports.last:
            raise entry.error("name one port with its protocol, such as udp/53 or tcp/443")
        given = read_keys(entry, {"strangers": _rate, "regular_after": _wait})
        if "strangers" not in given:
            raise entry.error("needs a rate, such as `strangers: 20000/s`")
        shield = Shield(ports.protocol, ports.first, **given)
        if shields.setdefault(shield.name, shield) is not shield:
            raise entry.error(f"{shield.name} has a shield already")
    if len(shields) > MAX_SHIELDS:
        raise node.error(f"{len(shields)} ports, and the limit is {MAX_SHIELDS}")
    return tuple(sorted(shields.values()))


def _rate(node: Node) -> int:
    text = values.matching(node, r"[0-9]{1,12}/s", "a rate, such as 20000/s")
    return values.integer(1, _MAX_RATE)(node._replace(content=text.removesuffix("/s")))
