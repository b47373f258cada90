"""The message format. Records stay tuples of bytes and numbers: a burst has 65,000 of them."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import starmap
from typing import Any, Literal

from ips.base.addresses import IPV4_PREFIX
from ips.model.jail import NO_PORT, PortRange
from ips.model.notation import FLEET_HOST_NAME, MAX_NAME_LENGTH, NAME

VERSION = 1
MAX_RECORDS = 8192
MAX_RANGES = 64
FOREVER = 2**63 - 1
ANY_JAIL = ""

_MAGIC = b"FIPS"
_HEADER = struct.Struct(">4sBBQQH")  # magic, version, kind, run, number, records
_PORTS = struct.Struct(">BHH")
_PROTOCOLS: dict[int, Literal["tcp", "udp"]] = {6: "tcp", 17: "udp"}
_PROTOCOL_NUMBERS = {name: number for number, name in _PROTOCOLS.items()}
_HOST = re.compile(FLEET_HOST_NAME)
_JAIL = re.compile(NAME)
_LATEST_END_NS = 8 * 10**18  # leaves room to move a time between clocks within 64 bits
_IPV4_MAPPED = bytes(10) + b"\xff\xff"


class Kind(IntEnum):
    BANS = 1
    UNBANS = 2
    FAILURES = 3
    SETTLED = 4  # failures that were sent before, and that a good login has settled since
    VALUES = 5  # failures of a jail with `distinct`: each has a hash of its value for a count


_RECORDS = {
    Kind.BANS: struct.Struct(">17sqq"),  # client, since, expires
    Kind.UNBANS: struct.Struct(">17sqB"),  # network, time, exact
    Kind.FAILURES: struct.Struct(">16sqH"),  # address, time, count
    Kind.SETTLED: struct.Struct(">16sqH"),
    Kind.VALUES: struct.Struct(">16sqH"),
}
COUNTED_KINDS = (Kind.FAILURES, Kind.SETTLED, Kind.VALUES)
BAN_BYTES = _RECORDS[Kind.BANS].size  # the longest record
_LONGEST_HEAD_BYTES = _HEADER.size + 2 * 64 + 1 + MAX_RANGES * _PORTS.size

Record = tuple[bytes, int, int]


class Refused(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True)
class Message:
    kind: Kind
    origin: str  # the host that decided; the sender is named by the subject
    jail: str
    records: Sequence[Record]
    ports: tuple[PortRange, ...] = ()
    run: int = 0  # drawn at random when the sender starts
    number: int = 0  # rises within a run


@dataclass(frozen=True)
class Delivery:
    """A message's bytes, with what the broker says of them."""

    sender: str
    payload: bytes
    sequence: int
    stored_ns: int


def records_fitting(payload_bytes: int) -> int:
    fitting = (payload_bytes - _LONGEST_HEAD_BYTES) // BAN_BYTES
    return max(1, min(MAX_RECORDS, fitting))


def is_ipv4(client: bytes) -> bool:
    return client.startswith(_IPV4_MAPPED)


def prefix_length(client: bytes) -> int:
    """As it is written: 24 for an IPv4 /24."""
    return client[16] - (IPV4_PREFIX if is_ipv4(client) else 0)


def supernet(client: bytes, prefix: int) -> bytes:
    """The prefix counts all 128 bits."""
    spare = 128 - prefix
    return ((int.from_bytes(client[:16]) >> spare << spare + 8) | prefix).to_bytes(17)


def is_jail_name(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and bool(_JAIL.fullmatch(name))


def encode(message: Message) -> bytes:
    kind, records = message.kind, message.records
    parts = [_HEADER.pack(_MAGIC, VERSION, kind, message.run, message.number, len(records))]
    for name in message.origin, message.jail:
        parts += [bytes([len(name)]), name.encode("ascii")]
    parts.append(bytes([len(message.ports)]))
    parts += [_PORTS.pack(_PROTOCOL_NUMBERS[p.protocol], p.first, p.last) for p in message.ports]
    parts += starmap(_RECORDS[kind].pack, records)
    return b"".join(parts)


def decode(delivery: Delivery) -> Message:
    """All of it, or Refused."""
    payload = delivery.payload
    if len(payload) <= len(_MAGIC) or not payload.startswith(_MAGIC):
        raise Refused("malformed", "it is no fleet message")
    if (version := payload[len(_MAGIC)]) != VERSION:
        raise Refused("unknown_version", f"its format is version {version}; upgrade this host")
    try:
        _require(_HOST.fullmatch(delivery.sender), "its subject names no host")
        return _parse(payload)
    except (IndexError, struct.error):
        raise Refused("malformed", "it is cut short") from None


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Refused("malformed", otherwise)


def _parse(payload: bytes) -> Message:
    _, _, kind, run, number, count = _HEADER.unpack_from(payload)
    _require(kind in _RECORDS, f"it is of the unknown kind {kind}")
    origin, at = _counted(payload, _HEADER.size, 1)
    jail, at = _counted(payload, at, 1)
    ports, at = _counted(payload, at, _PORTS.size)
    _require(0 < count <= MAX_RECORDS, f"it must have 1 to {MAX_RECORDS} records")
    _require(len(payload) - at == count * _RECORDS[kind].size, "its length is wrong")
    records: list[Record] = list(_RECORDS[kind].iter_unpack(payload[at:]))
    names = origin.decode("latin-1"), jail.decode("latin-1")
    message = Message(Kind(kind), *names, records, _ports(ports), run, number)
    _require(_HOST.fullmatch(message.origin), "its origin is no host's name")
    for_any_jail = kind == Kind.UNBANS and message.jail == ANY_JAIL
    _require(for_any_jail or is_jail_name(message.jail), "its jail is no jail's name")
    _check_records(message.kind, records)
    return message


def _counted(payload: bytes, at: int, item_bytes: int) -> tuple[bytes, int]:
    end = at + 1 + payload[at] * item_bytes
    return payload[at + 1 : end], end


def _ports(packed: bytes) -> tuple[PortRange, ...]:
    ranges = list(_PORTS.iter_unpack(packed))
    if ranges == [(_PROTOCOL_NUMBERS[NO_PORT.protocol], NO_PORT.first, NO_PORT.last)]:
        return (NO_PORT,)
    sound = all(protocol in _PROTOCOLS and 0 < first <= last for protocol, first, last in ranges)
    _require(sound and len(ranges) <= MAX_RANGES, "its ports are no ports")
    return tuple(PortRange(_PROTOCOLS[protocol], first, last) for protocol, first, last in ranges)


def _check_records(kind: Kind, records: Sequence[Record]) -> None:
    clients, times, lasts = zip(*records, strict=True)
    _require(min(times) >= 0, "a time is out of range")
    if kind in COUNTED_KINDS:
        _require(min(lasts) > 0, "a count is zero")
        return
    networks = [client for client in clients if client[16] != 128]
    sound = all(each[16] < 128 and supernet(each, each[16]) == each for each in networks)
    _require(sound, "a network has host bits, or too long a prefix")
    if kind is Kind.UNBANS:
        _require(max(lasts) <= 1, "an unban has unknown flags")
    else:
        sound = all(0 <= end <= _LATEST_END_NS or end == FOREVER for end in set(lasts))
        _require(sound, "a time is out of range")
