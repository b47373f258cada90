"""Runs the jails over last week's logs.

Attackers wrote those, so a child process reads them, confined as `ips scan` is. Root takes nothing
from it but addresses, numbers, and text that it only shows.
"""

import os
import re
import signal
import socket
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, NoReturn

import click
import msgspec
from msgspec import Meta, Struct

from ips.base.addresses import Network, format_network, parse_network
from ips.base.errors import IpsError
from ips.base.terminal import printable
from ips.cli.scan.own_sources import confined_to, scan_history
from ips.cli.setup.services import Found, Host
from ips.engine.clients import set_host_networks
from ips.engine.scan import Scan
from ips.host.interfaces import own_addresses
from ips.host.protected import current_protections
from ips.host.sandbox.named_files import Opener
from ips.model.jail import Filter, Jail, Pattern, Rule
from ips.sources.history import History

_MAX_LISTED = 100_000  # clients of a jail, in each list
_MAX_FORWARDERS = 2000
_SHOW_CURSOR = "\x1b[?25h"
_MAX_RESULT_BYTES = 256 << 20
# The web jails pass over a proxy's requests, so this one looks for them. No other has such a name.
_FORWARDED = Jail("+forwarded", Filter(rules=(Rule((Pattern(".", request_field="forwarded"),)),)))
_EVENT = re.compile(
    rb'"event": "(ban|success)".*?"jail": "(.*?)", "address": "(.*?)", "time": (\d+|null)'
)


class Client(Struct):
    address: str
    failures: int
    last: Annotated[float, Meta(ge=0, le=2**33)]  # the Unix time of its last failure
    is_banned: bool
    logged_in_to: list[str]  # jails, if it was banned

    def __post_init__(self) -> None:
        self.address = format_network(self.network)

    @property
    def network(self) -> Network:
        return parse_network(self.address)


class Replay(Struct):
    sources: list[str]
    lines: int = 0
    clients: list[Client] = []  # that failed, those with the most failures first
    problem: str = ""
    forwarders: list[Client] = []  # whose requests name another client, each counted as a failure


Replays = dict[str, Replay]  # by jail


def replay(host: Host) -> Replays:
    if not host.readable:
        return {}
    set_host_networks(own_addresses())
    protected = [entry.network for entry in current_protections(host.config)]
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.close(reader)
        _serve(host, protected, writer)
    os.close(writer)
    try:
        with open(reader, "rb") as pipe:
            result = msgspec.json.decode(pipe.read(_MAX_RESULT_BYTES), type=Replays | str)
    except msgspec.DecodeError as error:
        result = f"its process gave no proper result ({error})"
    except KeyboardInterrupt:
        click.echo(_SHOW_CURSOR, err=True)  # the child's progress bar may have hidden it
        raise
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(result, str) or result.keys() != {it.jail.name for it in host.readable}:
        raise IpsError(f"cannot replay the logs: {result!s:.300}")
    replays: Replays = result
    return replays


def _serve(host: Host, protected: list[Network], writer: int) -> NoReturn:
    """It gives up the keyboard and the standard output, which may be a config file."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        result: Replays | str
        try:
            with confined_to([it for found in host.readable for it in found.histories]) as opener:
                result = _Replayer(host.since, protected, opener).run(host.readable)
        except (IpsError, OSError) as error:
            result = printable(str(error))
        with open(writer, "wb") as pipe:
            pipe.write(msgspec.json.encode(result))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


@dataclass
class _Replayer:
    since: float
    protected: list[Network]
    opener: Opener
    _banned: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by jail
    _logins: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def run(self, readable: Sequence[Found]) -> Replays:
        """Jails that have the same logs share a pass over them."""
        groups: dict[tuple[History, ...], list[Jail]] = {}
        for found in readable:
            groups.setdefault(tuple(found.histories), []).append(found.jail)
        replays: Replays = {}
        for choices, jails in groups.items():
            replays |= self._best_of(choices, jails)
        banned = [client for it in replays.values() for client in it.clients if client.is_banned]
        networks = [client.network for client in banned]
        sizes = {(network.version, network.prefixlen) for network in networks}
        for jail, logins in self._logins.items():
            addresses = [*map(parse_network, logins)]
            clients = {
                address.supernet(new_prefix=prefix)
                for version, prefix in sizes
                for address in addresses
                if address.version == version
            }
            for client, network in zip(banned, networks, strict=True):
                client.logged_in_to += [jail] * (network in clients)
        return replays

    def _best_of(self, choices: Sequence[History], jails: list[Jail]) -> Replays:
        """The first usual source that has failures, or else the first that has lines."""
        tried = []
        for history in choices:
            tried.append(replays := self._replay(history, jails))
            if any(it.clients for it in replays.values()):
                return replays
        return max(tried, key=lambda replays: any(it.lines for it in replays.values()))

    def _replay(self, history: History, jails: list[Jail]) -> Replays:
        rules = (rule for jail in jails for rule in jail.filter.rules)
        reads_requests = any(it.request_field for rule in rules for it in rule.patterns)
        jails, problem = jails + [_FORWARDED] * reads_requests, ""
        with self._noting_events() as events_fd:
            workers = min(4, len(os.sched_getaffinity(0)))
            scan = Scan(jails, workers=workers, ignoreip=self.protected, events_fd=events_fd)
            try:
                scan_history(scan, history, self.opener)
            except (IpsError, OSError) as error:
                problem = printable(str(error))
        sources = [printable(spec.source_name) for spec, _ in history.stored]
        replays = {jail.name: Replay(sources, scan.totals().lines, [], problem) for jail in jails}
        for it in scan.offenders():
            address, clients = format_network(it.client), replays[it.jail].clients
            is_banned = address in self._banned[it.jail]
            if (it.last or self.since) >= self.since and (is_banned or len(clients) < _MAX_LISTED):
                clients.append(Client(address, it.failures, it.last or 0, is_banned, []))
        if forwarded := replays.pop(_FORWARDED.name, None):
            for each in replays.values():
                each.forwarders = forwarded.clients[:_MAX_FORWARDERS]
        return replays

    @contextmanager
    def _noting_events(self) -> Iterator[int]:
        reader, writer = socket.socketpair()
        listener = threading.Thread(target=self._note_events, args=[reader], daemon=True)
        listener.start()
        try:
            yield writer.fileno()
        finally:
            writer.shutdown(socket.SHUT_WR)  # closing would not do: the scan has a copy
            listener.join()
            writer.close()

    def _note_events(self, reader: socket.socket) -> None:
        """Nearly all are failures, and a search passes over those faster than JSON is decoded."""
        with reader, reader.makefile("rb") as events:
            while lines := events.readlines(1 << 16):
                for kind, jail, address, time in _EVENT.findall(b"".join(lines)):
                    noted = (self._banned if kind == b"ban" else self._logins)[jail.decode()]
                    if (time == b"null" or int(time) >= self.since) and len(noted) < _MAX_LISTED:
                        noted.add(address.decode())
