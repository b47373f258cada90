"""The `fleet` section."""

import re
import socket

from ips.languages.config import values
from ips.languages.config.node import Keys, Node, quoted, read_keys
from ips.model.config import FleetSettings
from ips.model.notation import FLEET_HOST_NAME

_NATS_PORT = 4222
_LOGINS = ("password_file", "token_file", "nkey_file", "credentials_file")


def _server(node: Node) -> str:
    scheme, _, place = node.text().rpartition("://")
    if "@" in node.text():
        raise node.error('a secret does not belong in the address: use "password_file"')
    if scheme.lower() not in ("", "nats", "tls"):
        raise node.unexpected("nats://HOST:PORT or tls://HOST:PORT")
    endpoint = values.endpoint(node._replace(content=place.removesuffix("/")), _NATS_PORT)
    return f"{scheme.lower() or 'nats'}://{endpoint}"


def _name(node: Node) -> str:
    return values.matching(node, FLEET_HOST_NAME, 'up to 63 letters, digits, "_" and "-"')


_FLEET_KEYS: Keys = {
    "servers": lambda node: tuple(dict.fromkeys(map(_server, values.words(node)))),
    "name": _name,
    "user": values.line_of_text,
    **dict.fromkeys((*_LOGINS, "ca_file", "cert_file", "key_file"), values.path),
    "widest_ipv4": values.integer(0, 32),
    "widest_ipv6": values.integer(0, 128),
    "max_bantime": values.duration_or_forever,
    "max_failure_rate": values.integer(1, 20_000),
    "replicas": values.integer(1, 5),
    "stream_size": ("stream_bytes", values.size(2**20, 2**40)),
    "stream_age": values.duration_within(10, 365 * 86400, "a duration from 10s to 365d"),
}


def read_fleet(node: Node) -> FleetSettings | None:
    if values.switch(node) is False:
        return None
    given = read_keys(node, _FLEET_KEYS)
    if not given.get("servers"):
        raise node.error('needs "servers", such as [nats://192.0.2.10:4222]')
    if len(logins := [key for key in _LOGINS if key in given]) > 1:
        raise node.error(f'"{logins[0]}" and "{logins[1]}" exclude each other')
    for key, needed in ("user", "password_file"), ("key_file", "cert_file"):
        if key in given and needed not in given:
            raise node.error(f'"{key}" needs "{needed}"')
    name = given.setdefault("name", socket.gethostname().partition(".")[0])
    if not re.fullmatch(FLEET_HOST_NAME, name):
        raise node.error(f'needs a "name": this host\'s own, {quoted(name)}, cannot be one')
    return FleetSettings(**given)
