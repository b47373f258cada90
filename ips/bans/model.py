"""What this package takes and gives, as plain values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from typing import Any

from ips.addresses import Network
from ips.engine.ban_records import Ban, EventKind
from ips.engine.bans import TableStats
from ips.errors import IpsError
from ips.jails.model import Jail

MANUAL_JAIL = "manual"


class NotStored(IpsError):
    """The command may have taken effect, but a restart could undo it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class Numbering(dict[str, int]):
    """Asks for a name's number the first time that it is looked up."""

    def __init__(self, number: Callable[[str], int]) -> None:
        self._number = number

    def __missing__(self, name: str) -> int:
        self[name] = number = self._number(name)
        return number


@dataclass(frozen=True)
class Unban:
    """Selects the bans of a network, of all inside it, and of the IPv6 client that it is in."""

    network: Network | None  # None: all
    jail: str | None
    time_ns: int
    ipv6_prefixes: Mapping[str, int] = field(default_factory=dict)  # by jail

    @property
    def networks(self) -> list[Network]:
        return [self.network] if self.network else [IPv4Network("0.0.0.0/0"), IPv6Network("::/0")]

    def selects_covering(self, ban: Ban) -> bool:
        """For a ban that is known to cover the network."""
        client_prefix = self.ipv6_prefixes.get(ban.jail, Jail.ipv6_prefix)
        is_its_client = ban.client.version == 6 and ban.client.prefixlen == client_prefix
        return self.jail in (None, ban.jail) and (ban.client == self.network or is_its_client)


@dataclass(frozen=True)
class Unbanned:
    count: int
    bans: list[Ban]  # the first thousand


@dataclass(frozen=True)
class StoredBan:
    ban: Ban
    ended: EventKind | None = None  # None: in force
    ended_ns: int | None = None
    failures: int = 0
    evidence: tuple[bytes, ...] = ()  # hostile text


@dataclass(frozen=True)
class StoreStats:
    written: int = 0  # rows
    errors: int = 0
    backlog: int = 0  # events that wait for the disk
    evidence_shed: int = 0  # lines


@dataclass(frozen=True)
class BanStats:
    table: TableStats
    store: StoreStats
