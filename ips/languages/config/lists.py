"""`blocklists` and `allowlists`."""

import math
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from ips.base.addresses import parse_network
from ips.languages.config import values
from ips.languages.config.files import read_tree
from ips.languages.config.node import Keys, Node, read_keys, the_one_of, unknown
from ips.languages.config.ports import read_ports
from ips.model.geo import GeoFiles
from ips.model.jail import NO_PORT
from ips.model.lists import (
    MAX_PORT_LISTS,
    AddressList,
    Download,
    FleetAllowances,
    HostNames,
    Places,
    Role,
)

MAX_LISTS = 64  # of each role
MAX_SOURCES = 256  # URLs or names of one list
HOST_NAME = r"(?a)(?=.{1,253}$)(?:[\w-]{1,63}\.)*[A-Za-z][\w-]{0,62}\.?"

_KNOWN_LISTS = Path(__file__).with_name("known_lists.yaml")
_FLEET = "fleet"
_EVERY_S = {Download: 86400, HostNames: 300}


def read_lists(node: Node, role: Role, geo: GeoFiles, has_fleet: bool) -> tuple[AddressList, ...]:
    """Each is a short name, a path, `name: path` or `name: {settings}`."""
    lists: dict[str, AddressList] = {}
    for item in node.items():
        if isinstance(item.content, dict):
            for name, entry in item.entries(role).items():
                lists[name] = _named(entry, role, values.name(entry, name), geo)
        elif role == "allowlist" and item.content == _FLEET:
            if not has_fleet:
                raise item.error('"fleet" takes other hosts\' addresses, but there is no `fleet`')
            lists[_FLEET] = AddressList(role, _FLEET, FleetAllowances())
        else:
            found = _unnamed(item, role)
            if lists.setdefault(found.name, found) != found:
                raise item.error(
                    f'a second list called "{found.name}": write it as `name: {found.label}`'
                )
    if len(lists) > MAX_LISTS:
        raise node.error(f"{len(lists)} lists, and the limit is {MAX_LISTS}")
    if len({each.ports for each in lists.values() if each.ports}) > MAX_PORT_LISTS:
        raise node.error(f'the lists may have {MAX_PORT_LISTS} different sets of "ports" at most')
    return tuple(lists.values())


def _unnamed(item: Node, role: Role) -> AddressList:
    """A file beside the config goes before a short name."""
    text, path = item.text(), _file(item)
    if text == path.name and not path.suffix and not path.exists():
        known = _known(role)
        if text in known:
            return _named(known[text], role, text, GeoFiles())
    return AddressList(role, values.name(item, path.stem), path)


def _known(role: Role) -> dict[str, Node]:
    return read_tree(_KNOWN_LISTS).entries()[role].entries()


def _named(node: Node, role: Role, name: str, geo: GeoFiles) -> AddressList:
    if not isinstance(node.content, dict):
        return AddressList(role, name, _file(node))
    given = read_keys(node, _KEYS if role == "allowlist" else _BLOCKLIST_KEYS)
    places = "countries" if "countries" in given else "asns"  # the two may stand together
    key = the_one_of(node, ("file", "url", "use", "names", places, "only_countries"))
    source: Path | Download | HostNames | Places
    if key == "use":
        if given[key] not in (known := _known(role)):
            raise node.error(unknown(role, given[key], known))
        source = Download(_urls(known[given[key]].entries()["url"]), given.get("ca_file"))
    elif key == "url":
        source = Download(given[key], given.get("ca_file"))
    elif key == "names":
        source = HostNames(given[key])
    else:
        source = given[key] if key == "file" else _places(node, given, geo)
    ports = given.get("ports", ())
    if "ca_file" in given and not isinstance(source, Download):
        raise node.error('"ca_file" is only for a list with "url"')
    if ports == (NO_PORT,):
        raise node.error("a list that closes no port does nothing: remove it")
    if key == "only_countries" and not ports:
        raise node.error('"only_countries" needs "ports", or it would drop most servers\' replies')
    return AddressList(role, name, source, given.get("every", _EVERY_S.get(type(source))), ports)


def _places(node: Node, given: dict[str, tuple[str, ...]], geo: GeoFiles) -> Places:
    countries = given.get("countries") or given.get("only_countries", ())
    asns = tuple(map(int, given.get("asns", ())))
    if "every" in given:
        raise node.error('it follows the files under `geo`, and takes no "every"')
    for kind, wanted in ("country", countries), ("asn", asns):
        if not wanted:
            geo = replace(geo, **{kind: None})
        elif not getattr(geo, kind):
            raise node.error(f"needs a database: name an MMDB file as `geo: {{{kind}: PATH}}`")
    return Places(countries, asns, "only_countries" in given, geo)


def _file(node: Node) -> Path:
    if "://" in node.text("a path, or settings"):
        raise node.error("write a URL as `name: {url: ...}`")
    return values.path(node)


def _some(node: Node, items: list[str]) -> tuple[str, ...]:
    if not 0 < len(items) <= MAX_SOURCES:
        raise node.error(f"expected 1 to {MAX_SOURCES} values, found {len(items)}")
    return tuple(dict.fromkeys(items))


def _urls(node: Node) -> tuple[str, ...]:
    """No error shows a URL, since it may hold a key."""
    urls = [item.text("a URL").strip() for item in node.items()]
    for url in urls:
        if objection := objection_to(url):
            raise node.error(f"the URL {objection}")
    return _some(node, urls)


def objection_to(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        if not (url.isascii() and url.isprintable() and " " not in url and parts.hostname):
            raise ValueError
        if parts.port == 0:
            raise ValueError
    except ValueError:
        return "must be like https://HOST/PATH, in ASCII and with no spaces"
    if parts.username is not None:
        return "may not hold a user or password"
    if parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(parts.hostname)):
        return None
    return "must start with https://, or whoever is on the way could change the list"


def _is_loopback(host: str) -> bool:
    try:
        return parse_network(host).is_loopback
    except ValueError:
        return host == "localhost"


def _words(node: Node, pattern: str, wanted: str) -> tuple[str, ...]:
    return _some(node, [values.matching(word, pattern, wanted) for word in values.words(node)])


def _countries(node: Node) -> tuple[str, ...]:
    codes = tuple(map(str.upper, _words(node, "[A-Za-z]{2}", "a country's two letters, as DE")))
    if "UK" in codes:
        raise node.error("the United Kingdom's code is GB")
    return codes


def _asns(node: Node) -> tuple[str, ...]:
    found = _words(node, "(?i:AS)?[0-9]{1,10}", "an operator's number, as 64500 or AS64500")
    return tuple(each.upper().removeprefix("AS") for each in found)


_KEYS: Keys = {
    "file": _file,
    "url": _urls,
    "use": Node.text,
    "names": lambda node: _words(node, HOST_NAME, "a host's name"),
    "countries": _countries,
    "asns": _asns,
    "every": values.duration_within(1, math.inf, "a duration of 1s or more"),
    "ca_file": values.path,
}
_BLOCKLIST_KEYS: Keys = {**_KEYS, "ports": read_ports, "only_countries": _countries}
