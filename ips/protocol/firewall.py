"""What the daemon may ask about the firewall. Nothing here names an interface, or can take
from the allowlist what the root process has put there."""

from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec

from ips.base.addresses import Network
from ips.model.firewall import FirewallStatus
from ips.model.jail import PortRange
from ips.protocol.descriptor import Descriptor
from ips.protocol.requests import Request, Root

JailId = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]  # the ban table's


class OpenedFirewall(msgspec.Struct, frozen=True):
    status: FirewallStatus
    writers: tuple[Descriptor, ...]  # see `BanAccess`
    used_records: int
    adopted: Descriptor  # a file of packed bans: those that were in force already
    adopted_jails: dict[int, tuple[str, tuple[PortRange, ...]]]  # name and ports, by number
    regulars: Descriptor | None = None  # the shield's table


class OpenFirewall(Request[OpenedFirewall], frozen=True):
    """Once for each daemon."""


class KeepFirewall(Request[None], frozen=True):
    """The daemon has started. Until then, a firewall that is new goes when the daemon does."""


class ReadFirewallStatus(Request[FirewallStatus], frozen=True):
    pass


class IsStillBanned(Request[bool], frozen=True):
    """By an earlier daemon's firewall, which this one has not taken over: it only detects."""

    network: Network


class DefineJail(Request[int], frozen=True):
    """The reply is its slot."""

    id: JailId
    name: str
    ports: tuple[PortRange, ...]


class ForgetJail(Request[None], frozen=True):
    id: JailId


class OpenListFile(Request[Descriptor], frozen=True):
    """A list, the authorities for its server, or a database under `geo`."""

    path: Path


def open_list_file(root: Root, path: Path) -> BinaryIO:
    return open(root.ask(OpenListFile(path)).detach(), "rb")


class SetAllowlists(Request[None], frozen=True):
    """What all of the config's `allowlists` hold."""

    ranges: Descriptor  # a file of packed ranges, IPv4's first
    ipv4_bytes: Annotated[int, msgspec.Meta(ge=0)]


class SetBlocklist(Request[None], frozen=True):
    """What the blocklists with these ports hold."""

    ranges: Descriptor  # likewise
    ipv4_bytes: Annotated[int, msgspec.Meta(ge=0)]
    ports: tuple[PortRange, ...] = ()
