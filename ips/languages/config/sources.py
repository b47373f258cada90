"""The `sources` of a jail, and the `rings` section."""

import glob
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from ips.base.units import format_size
from ips.languages.config import values
from ips.languages.config.node import Keys, Node, quoted, read_keys, the_one_of
from ips.model.config import RingConfig
from ips.model.source import (
    ContainerSpec,
    FileSpec,
    JournalSpec,
    PacketSpec,
    RingSpec,
    SourceSpec,
    SyslogSpec,
)

JOURNAL_TERM = re.compile(r"(?!__)[A-Z_][A-Z0-9_]*=[^\0]+")

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/|(?i:unix|udp|tcp):")
# A port, a host with a port, an IP address, or rsyslog's @host.
_NETWORK_ADDRESS = re.compile(r"[\d.]*\d|[^/]*:[^/]*|@.*|localhost|\d+/(udp|tcp)|(udp|tcp)/\d+")
_MAX_SOCKET_PATH_BYTES = 107
_MIN_LANE_BYTES = 128 * 2**10


def _file(node: Node) -> FileSpec:
    if _URL.match(node.text()):
        raise node.error(f"{quoted(node.text())} is a URL: give the path of a file on this host")
    path, folder = values.path(node), values.folder_of(node)
    if not Path(node.text()).is_absolute() and path.is_relative_to(folder):
        path = glob.escape(str(folder)) / path.relative_to(folder)
    return FileSpec(str(path))


def _journal_group(node: Node) -> tuple[str, ...]:
    if isinstance(node.content, dict):
        terms = [
            f"{field}={item.text()}"
            for field, value in node.entries().items()
            for item in value.items()
        ]
    else:
        terms = [
            term
            for item in node.items()
            for term in values.parsed(item, shlex.split, "FIELD=value terms")
        ]
    if not terms:
        raise node.unexpected("FIELD=value terms")
    for term in terms:
        if not JOURNAL_TERM.fullmatch(term):
            hint = ", and start a new list item in place of `+`" if term == "+" else ""
            raise node.error(
                f"{quoted(term)} is not a journal match: write FIELD=value, "
                f"such as _SYSTEMD_UNIT=ssh.service{hint}"
            )
    return tuple(terms)


def _journal(node: Node) -> JournalSpec:
    if not (groups := values.list_of(_journal_group)(node)):
        raise node.error("needs a match, such as '_UID=0 _SYSTEMD_UNIT=ssh.service'")
    return JournalSpec(groups)


def _socket_path(node: Node) -> str:
    if _URL.match(node.text()) or _NETWORK_ADDRESS.fullmatch(node.text()):
        raise node.error(
            f"{quoted(node.text())} is not a path: syslog is read from a Unix socket, such as "
            "/run/ips/app.sock, and not from the network, where anyone could forge a line"
        )
    path = values.path(node)
    if len(bytes(path)) > _MAX_SOCKET_PATH_BYTES:
        raise node.error(f"a socket's path has at most {_MAX_SOCKET_PATH_BYTES} bytes: {path}")
    return str(path)


_ACCESS_KEYS: Keys = {"owner": values.account, "group": values.account, "mode": values.mode}


def _syslog(node: Node) -> SyslogSpec:
    if not isinstance(node.content, dict):
        return SyslogSpec(_socket_path(node))
    given = read_keys(node, {"path": _socket_path, **_ACCESS_KEYS})
    if "path" not in given:
        raise node.error('needs a "path"')
    return SyslogSpec(**given)


def _container_name(node: Node) -> str:
    return values.matching(node, r"[\w.*?!\[\]-]+", "a container's name, or a glob for one")


def read_image(node: Node) -> str:
    return values.matching(node, r"[a-z0-9_.*/-]+", "an image with no tag, such as gitea/gitea")


def _inner_glob(node: Node) -> str:
    wanted = "a full path inside the container, with no **"
    return os.path.normpath(values.matching(node, r"(?!.*\*\*)/[^\0-\x1f]+", wanted))


_CONTAINER_KEYS: Keys = {
    "name": _container_name,
    "label": lambda node: values.matching(node, r"[^\0- =]+(=[^\0-\x1f]*)?", "KEY or KEY=VALUE"),
    "image": read_image,
    "file": _inner_glob,
}


def read_container(node: Node) -> ContainerSpec:
    if not isinstance(node.content, dict):
        return ContainerSpec(_container_name(node))
    given = read_keys(node, _CONTAINER_KEYS)
    if not given.keys() - {"file"}:
        raise node.error('needs a "name", a "label" or an "image"')
    return ContainerSpec(**given)


_SOURCE_KEYS: Keys = {
    "ring": lambda node: RingSpec(values.name(node)),
    "file": _file,
    "journal": _journal,
    "syslog": _syslog,
    "container": read_container,
    "packets": lambda node: PacketSpec(values.interface(node)),
}
_USUAL_FILE_KEYS: Keys = {"service_config": lambda node: _file(node).glob, "beside": values.boolean}


def read_source(node: Node) -> SourceSpec:
    if not isinstance(node.content, dict):
        raise node.unexpected("a source such as {file: /var/log/app.log} or {ring: NAME}")
    given = read_keys(node, {**_SOURCE_KEYS, **_USUAL_FILE_KEYS})
    source: SourceSpec = given.pop(the_one_of(node, _SOURCE_KEYS))
    if isinstance(source, FileSpec):
        return replace(source, **given)
    if given:
        raise node.error(f'{quoted(next(iter(given)))} goes with "file"')
    return source


_RING_KEYS: Keys = {
    **_ACCESS_KEYS,
    "lanes": values.integer(1, 1024),
    "size": ("size_bytes", values.size(_MIN_LANE_BYTES, 4 * 2**30)),
}


def read_rings(node: Node) -> dict[str, RingConfig]:
    return {values.name(ring, name): _ring(ring) for name, ring in node.entries("ring").items()}


def _ring(node: Node) -> RingConfig:
    given = read_keys(node, _RING_KEYS)
    if "group" in given:
        given.setdefault("mode", 0o660)
    ring = RingConfig(**given)
    if ring.size_bytes < (needed := ring.lanes * _MIN_LANE_BYTES):
        raise node.error(
            f"{ring.lanes} lanes need a size of at least {format_size(needed)}: "
            'raise "size", or lower "lanes"'
        )
    return ring
